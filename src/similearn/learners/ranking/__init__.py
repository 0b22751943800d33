"""Learners of a distance that ranks items for a query (the book's 6.2)."""

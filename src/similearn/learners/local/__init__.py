"""Learners of a metric that varies across the space (the book's 5.2)."""

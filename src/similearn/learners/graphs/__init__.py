"""Learned edit distances between graphs (the book's 7.2)."""

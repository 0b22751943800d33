"""Learned edit distances between trees (the book's 7.2)."""

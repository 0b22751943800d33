"""Learned distances between time series (the book's 7.3)."""

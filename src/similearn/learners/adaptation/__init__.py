"""Learners for a shift between a source and a target domain (the book's 6.3.2)."""

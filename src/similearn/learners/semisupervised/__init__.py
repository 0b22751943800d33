"""Learners that also use the rows without supervision (the book's 6.3.1)."""

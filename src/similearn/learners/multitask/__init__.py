"""Learners of a metric for each of several related tasks (the book's 6.1)."""

"""Learners of a nonlinear map (the book's 5.1)."""

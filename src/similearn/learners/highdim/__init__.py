"""Learners whose cost does not grow as the square of the number of features."""

"""Learners that update their metric one tuple, or one small batch, at a time."""

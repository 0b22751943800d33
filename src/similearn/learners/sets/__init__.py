"""Learners whose items are sets of vectors: bags, and sites."""

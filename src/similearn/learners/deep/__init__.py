"""Learners that train a network with PyTorch (the book's 5.1.2)."""

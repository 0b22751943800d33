"""Bilinear and cosine similarities, learned from all the constraints at once."""

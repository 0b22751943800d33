"""Learned edit distances and alignment scores."""

"""Matching the nodes of two graphs."""

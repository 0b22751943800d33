"""Metrics on strings: text, or sequences of any hashable tokens."""

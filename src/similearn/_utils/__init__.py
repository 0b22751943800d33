"""Helpers that know nothing of metrics or learners."""

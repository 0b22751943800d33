"""Similarities that are learned for a linear classifier, and come with its guarantees."""

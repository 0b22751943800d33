"""Learners of distances between histograms."""

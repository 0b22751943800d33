"""Distances between time series."""

"""Data, oracles and toy models that several test files use."""

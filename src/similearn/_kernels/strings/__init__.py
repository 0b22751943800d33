"""Dynamic programmes on strings."""

"""Edit distances between graphs."""

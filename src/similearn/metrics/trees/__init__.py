"""Edit distances between trees."""

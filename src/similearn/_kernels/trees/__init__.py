"""Dynamic programmes over pairs of trees."""

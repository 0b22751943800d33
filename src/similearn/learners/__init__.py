"""The learners: one folder for each family, one file for each method."""

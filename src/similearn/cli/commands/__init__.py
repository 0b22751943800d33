"""One module for each subcommand. Its `run` is the command, and that docstring its help."""

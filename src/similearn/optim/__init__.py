"""Forms, losses, penalties and solvers. They see only arrays and callables."""

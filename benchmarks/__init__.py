"""Benchmarks beside other libraries: `python -m benchmarks DATA_FOLDER`."""

"""Every Numba loop. Kernels check nothing: their callers validate shapes and indices."""

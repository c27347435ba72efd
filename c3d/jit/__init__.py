"""Compiling with Numba: kernels, their cache, and the operations that Numba lacks."""

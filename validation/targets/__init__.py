"""Declare and load what is checked: a user's functions, other libraries, padcheck's kernels."""

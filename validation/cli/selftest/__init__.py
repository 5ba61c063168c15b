"""Planted faults, kept apart from the shipped kernels, and the run that must catch them."""

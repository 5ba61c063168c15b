"""Check one case on one runtime: poison, run, compare every byte, and explain a difference."""

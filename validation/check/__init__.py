"""Poison, compare and explain, for any operator on any runtime."""

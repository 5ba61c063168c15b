"""What becomes of a failure: it is repeated, shrunk, and given the conditions of its cause."""

"""`replay --script`: a failure as a short program that needs no padcheck."""

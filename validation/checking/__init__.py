"""What runs inside a worker: memory, one checked run, and the evidence of a failure."""

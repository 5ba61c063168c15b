"""What runs in the parent: the worker pool, the tally, triage and shrinking."""

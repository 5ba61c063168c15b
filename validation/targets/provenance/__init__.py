"""Which code a target is: found in the worker, and kept up to date in the parent."""

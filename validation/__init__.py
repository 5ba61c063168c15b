"""Cases, targets, workers, checks, reports, the benchmark and the command line."""

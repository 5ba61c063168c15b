"""Plans: sweeps, derived cases and the Hypothesis search."""

"""Making cases: domains, samplers, sweeps, the Hypothesis search, and plans."""

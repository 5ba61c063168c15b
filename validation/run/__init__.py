"""Workers and the pool, and the tally of what they report."""

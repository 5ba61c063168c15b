"""What a target accepts, and the random choices that cases are made of."""

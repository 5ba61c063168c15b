"""Which calls are valid and what they produce. The golden model and the back ends share this."""

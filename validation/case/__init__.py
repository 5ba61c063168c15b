"""What a case is, the data that fills it, and how its values are spelled."""

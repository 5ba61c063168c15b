"""What a case is, what it means, and how it is stored."""

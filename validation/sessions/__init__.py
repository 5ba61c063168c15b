"""One command's work: its tasks, its budget, and what becomes of its failures."""

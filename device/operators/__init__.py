"""Each operator: its object, its function on arrays, and how it reduces to moves."""

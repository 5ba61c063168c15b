"""The kinds of argument that operators are declared with."""

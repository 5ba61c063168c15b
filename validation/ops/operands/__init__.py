"""The kinds of operand that operators are declared with."""

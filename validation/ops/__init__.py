"""The operator seam: from a declaration and a case to operands, results and drawn cases."""

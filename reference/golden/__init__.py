"""The golden model: each operator from its index formula. Elements move as unsigned bits."""

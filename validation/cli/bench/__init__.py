"""Time kernels beside the roof, which is a plain copy, and beside other libraries."""

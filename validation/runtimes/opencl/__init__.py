"""The OpenCL runtime. Only `drivers` may be imported without pyopencl."""

"""The OpenCL back end. Each kernel in kernels/ has a launcher of the same name here."""

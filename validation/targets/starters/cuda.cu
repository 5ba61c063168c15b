// {{ op }} on dense tensors. One thread writes one element.

extern "C" __global__ void my_{{ op }}(Element *output, const Element *source, long count)
{
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i < count) {
        // Your kernel: write output[i].
    }
}

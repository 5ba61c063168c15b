// {{ op }} on dense tensors.

void my_{{ op }}(float *output, const float *source, int64_t count)
{
    // Your kernel: write the `count` elements of the output.
}

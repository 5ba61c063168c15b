// {{ op }} on dense tensors. One work-item writes one element.

kernel void my_{{ op }}(global ELEMENT *output, global const ELEMENT *source)
{
    // Your kernel: write output[get_global_id(0)].
}

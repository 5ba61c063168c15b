// Faults that the simulator must report before anything it says is believed.

kernel void out_of_bounds(global int *one)
{
    int unused = one[1];
}

kernel void race(global int *one)
{
    one[0] = get_global_id(0);
}

// The plainest copy there is: the limit for anything that only moves bytes.

kernel void roof(global uint4 *restrict to, global const uint4 *restrict from)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}

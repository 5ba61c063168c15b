// Transposes a dense matrix. One block of 32 by 8 threads turns one tile in shared memory.

extern "C" __global__ void transpose(Element *output, const Element *source, long height,
                                     long width)
{
    __shared__ Element tile[32][33];
    long across = (width + 31) / 32;
    long top = blockIdx.x / across * 32, left = blockIdx.x % across * 32;
    for (int y = threadIdx.y, x = threadIdx.x; y < 32; y += 8)
        if (top + y < height && left + x < width)
            tile[y][x] = source[(top + y) * width + left + x];
    __syncthreads();
    for (int x = threadIdx.y, y = threadIdx.x; x < 32; x += 8)
        if (top + y < height && left + x < width)
            output[(left + x) * height + top + y] = tile[y][x];
}

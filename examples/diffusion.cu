// Two chemicals that diffuse and react (the Gray-Scott model), on a grid that wraps round.

__device__ float2 react(const float2 *cell, int row_length, float feed, float kill) {
    float2 here = cell[0], left = cell[-1], right = cell[1], up = cell[-row_length], down = cell[row_length];
    float reaction = here.x * here.y * here.y;
    float u = 0.2f * (left.x + right.x + up.x + down.x - 4 * here.x) - reaction + feed * (1 - here.x);
    float v = 0.1f * (left.y + right.y + up.y + down.y - 4 * here.y) + reaction - (feed + kill) * here.y;
    return make_float2(here.x + u, here.y + v);
}

// A block loads a square tile into shared memory and takes several steps there. Each step spoils one more
// ring of cells at the tile's edge, so the tiles overlap, and only their middles are stored.
__global__ void diffuse(const float2 *from, float2 *to, int size, int side, int steps, float feed,
                        float kill) {
    extern __shared__ float2 tiles[]; // two: a step reads one and writes the other
    int cells = side * side, kept = side - 2 * steps, left = blockIdx.x * kept, top = blockIdx.y * kept;

    for (int i = threadIdx.x; i < cells; i += blockDim.x) {
        int x = (left + i % side + steps * (size - 1)) % size,
            y = (top + i / side + steps * (size - 1)) % size;
        tiles[i] = tiles[cells + i] = from[(size_t)y * size + x];
    }
    __syncthreads();

    for (int step = 0; step < steps; step++) {
        for (int i = side + threadIdx.x; i < cells - side; i += blockDim.x)
            tiles[(step + 1) % 2 * cells + i] = react(&tiles[step % 2 * cells + i], side, feed, kill);
        __syncthreads();
    }

    for (int i = threadIdx.x; i < kept * kept; i += blockDim.x) {
        int column = i % kept, row = i / kept;
        if (left + column < size && top + row < size)
            to[(size_t)(top + row) * size + left + column] =
                tiles[steps % 2 * cells + (row + steps) * side + column + steps];
    }
}

// Gravity between all pairs. A body is a place and a mass (w); the constant of gravity is 1.

enum { TILE = 256 };

// Two discs of stars, each round a heavy core, on their way to a close pass. Even bodies are in the first.
__global__ void start(float4 *bodies, float4 *velocities, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, star = i / 2;
    if (i >= count)
        return;
    float side = i % 2 ? -1 : 1, tilt = i % 2 ? 0.6f : 0.1f;
    float radius = star ? 0.12f + 0.68f * star / (count / 2) : 0, speed = star ? rsqrtf(radius) * 0.97f : 0;
    float turns = star * 40503U % 65536 / 65536.0f, c = cospif(2 * turns), s = sinpif(2 * turns);
    bodies[i] = make_float4(radius * c - 1.5f * side, radius * s * cosf(tilt) - 0.9f * side,
                            radius * s * sinf(tilt), star ? 0.05f / count : 1);
    velocities[i] = make_float4(0.55f * side - speed * s, speed * c * cosf(tilt), speed * c * sinf(tilt), 0);
}

// A block of TILE threads takes the bodies through shared memory, a tile at a time.
__global__ void accelerate(const float4 *bodies, float4 *velocities, int count, float dt) {
    __shared__ float4 tile[TILE];
    int i = blockIdx.x * TILE + threadIdx.x;
    float4 own = bodies[min(i, count - 1)];
    float ax = 0, ay = 0, az = 0;
    for (int first = 0; first < count; first += TILE) {
        int j = first + threadIdx.x;
        tile[threadIdx.x] = j < count ? bodies[j] : make_float4(0, 0, 0, 0);
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            float dx = tile[k].x - own.x, dy = tile[k].y - own.y, dz = tile[k].z - own.z;
            float nearness = rsqrtf(dx * dx + dy * dy + dz * dz + 0.002f); // softened
            float pull = tile[k].w * nearness * nearness * nearness;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        __syncthreads();
    }
    if (i < count)
        velocities[i] =
            make_float4(velocities[i].x + dt * ax, velocities[i].y + dt * ay, velocities[i].z + dt * az, 0);
}

__global__ void drift(float4 *bodies, const float4 *velocities, int count, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    bodies[i].x += dt * velocities[i].x;
    bodies[i].y += dt * velocities[i].y;
    bodies[i].z += dt * velocities[i].z;
}

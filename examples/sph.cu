// Smoothed-particle hydrodynamics with Wendland's kernel. A particle is a place (x, y) and a velocity (z, w).
#include "sph.h"

__constant__ sph_settings tank;
__device__ float top_speed; // since the host last cleared it

__device__ int2 cell_of(float4 p) {
    return make_int2(min(max(int(p.x / tank.reach), 0), tank.columns - 1),
                     min(max(int(p.y / tank.reach), 0), tank.rows - 1));
}

// Calls visit(j, dx, dy, q) for each particle j within reach, where q is the distance over the reach. The
// particles are sorted by cell, so three cells side by side are one run of them.
template <class Visit>
__device__ void each_neighbour(float4 p, const float4 *all, const int *starts, Visit visit) {
    int2 cell = cell_of(p);
    for (int row = max(cell.y - 1, 0); row <= min(cell.y + 1, tank.rows - 1); row++) {
        const int *cells = starts + row * tank.columns;
        for (int j = cells[max(cell.x - 1, 0)], end = cells[min(cell.x + 2, tank.columns)]; j < end; j++) {
            float dx = p.x - all[j].x, dy = p.y - all[j].y, squared = dx * dx + dy * dy;
            if (squared < tank.reach * tank.reach)
                visit(j, dx, dy, sqrtf(squared) / tank.reach);
        }
    }
}

__global__ void find_cells(const float4 *particles, int *cells, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    int2 cell = cell_of(particles[i]);
    cells[i] = cell.y * tank.columns + cell.x;
}

// Gives each particle its pressure over its density squared. Water does not pull, so none is negative.
__global__ void find_pressures(const float4 *particles, const int *starts, float *pressures, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float sum = 0;
    each_neighbour(particles[i], particles, starts, [&](int, float, float, float q) {
        sum += (1 - q) * (1 - q) * (1 - q) * (1 - q) * (1 + 4 * q);
    });
    float density = sum * tank.mass * 7 / (float(M_PI) * tank.reach * tank.reach);
    pressures[i] = tank.sound * tank.sound * fmaxf(density - 1, 0) / (density * density);
}

__global__ void move(const float4 *particles, const int *starts, const float *pressures, float4 *moved,
                     int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float4 p = particles[i];
    float area = tank.reach * tank.reach, scale = tank.mass * 140 / (float(M_PI) * area * area);

    // The walls are springs.
    float spring = tank.sound * tank.sound / area;
    float ax = spring * (fmaxf(-p.x, 0) - fmaxf(p.x - tank.width, 0));
    float ay = spring * (fmaxf(-p.y, 0) - fmaxf(p.y - tank.height, 0)) - tank.gravity;

    each_neighbour(p, particles, starts, [&](int j, float dx, float dy, float q) {
        float closing = fmaxf((particles[j].z - p.z) * dx + (particles[j].w - p.w) * dy, 0);
        float friction = tank.viscosity * closing / (area * (q * q + 0.01f));
        float push = scale * (pressures[i] + pressures[j] + friction) * (1 - q) * (1 - q) * (1 - q);
        ax += push * dx;
        ay += push * dy;
    });

    float dt = tank.time_step, vx = p.z + dt * ax, vy = p.w + dt * ay, speed = sqrtf(vx * vx + vy * vy);
    moved[i] = make_float4(p.x + dt * vx, p.y + dt * vy, vx, vy);
    // Floats that are not negative have the order of their bits.
    atomicMax((int *)&top_speed, __float_as_int(speed));
}

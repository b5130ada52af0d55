/* diffusion and fluid. */
#include "examples.h"

/* Cells that are brighter in the field must be so in the picture. */
static void assert_glows(const char *path, const float *field, int stride, int size) {
    const uint8_t *pixels = picture(path, size, size);
    int least = 0, most = 0;
    for (int i = 0; i < size * size; i++) {
        least = field[i * stride] < field[least * stride] ? i : least;
        most = field[i * stride] > field[most * stride] ? i : most;
    }
    assert_in_range(pixels[3 * least], 0, 20);
    assert_in_range(pixels[3 * most], 235, 255);
}

void diffusion_matches(void **state) {
    (void)state;
    enter_new_folder();
    int n = sized(75, 512), steps = sized(23, 200);
    run_example("diffusion --size %d --steps 0 --save start.npy", n);
    float(*now)[2] = saved("start.npy", n * n * sizeof *now), (*next)[2] = zeroed(n * n, sizeof *next);
    run_example("diffusion --size %d --steps %d --feed 0.04 --kill 0.06 --save end.npy", n, steps);

    begin_reference();
    for (int step = 0; step < steps; step++) {
        for (int y = 0; y < n; y++) {
            float(*row)[2] = now + y * n, (*up)[2] = now + (y + n - 1) % n * n,
            (*down)[2] = now + (y + 1) % n * n;
            for (int x = 0; x < n; x++) {
                int left = x ? x - 1 : n - 1, right = x + 1 < n ? x + 1 : 0;
                float u = row[x][0], v = row[x][1], bend[2];
                for (int k = 0; k < 2; k++)
                    bend[k] = row[left][k] + row[right][k] + up[x][k] + down[x][k] - 4 * row[x][k];
                next[y * n + x][0] = u + 0.2f * bend[0] - u * v * v + 0.04f * (1 - u);
                next[y * n + x][1] = v + 0.1f * bend[1] + u * v * v - (0.04f + 0.06f) * v;
            }
        }
        void *old = now;
        now = next;
        next = old;
    }
    end_reference();

    const float *got = saved("end.npy", n * n * sizeof *now);
    for (int i = 0; i < 2 * n * n; i++)
        assert_near(got[i], now[i / 2][i % 2], 1e-6 * steps);
    assert_glows("diffusion.png", got + 1, 2, n);
}

static float between(const float *field, int n, float x, float y) {
    float last = (float)(n - 1);
    x = x < 0 ? 0 : x > last ? last : x;
    y = y < 0 ? 0 : y > last ? last : y;
    int column = clamp((int)x, 0, n - 2), row = clamp((int)y, 0, n - 2);
    const float *at = field + row * n + column;
    float top = at[0] + (x - column) * (at[1] - at[0]), bottom = at[n] + (x - column) * (at[n + 1] - at[n]);
    return top + (y - row) * (bottom - top);
}

/* The pressures have a border of zeros. Returns the one that holds the result. */
static float *relax(float *p, float *spare, const float *divergence, int n, int sweeps) {
    for (int sweep = 0; sweep < sweeps; sweep++) {
        for (int y = 0; y < n; y++)
            for (int x = 0, i = (y + 1) * (n + 2) + 1; x < n; x++, i++)
                spare[i] = (p[i - n - 2] + p[i + n + 2] + p[i - 1] + p[i + 1] - divergence[y * n + x]) / 4;
        float *old = p;
        p = spare;
        spare = old;
    }
    return p;
}

void fluid_matches(void **state) {
    (void)state;
    enter_new_folder();
    int n = sized(61, 512), steps = sized(60, 100), sweeps = sized(7, 40), cells = n * n;
    run_example("fluid --size %d --steps %d --sweeps %d --save heat.npy", n, steps, sweeps);

    begin_reference();
    float *u = zeroed(7 * cells, sizeof *u), *v = u + cells, *heat = v + cells, *next_u = heat + cells;
    float *next_v = next_u + cells, *next_heat = next_v + cells, *divergence = next_heat + cells;
    float *p = zeroed((n + 2) * (n + 2), sizeof *p), *spare = zeroed((n + 2) * (n + 2), sizeof *p);
    for (int step = 0; step < steps; step++) {
        float burners[3];
        for (int k = -1; k <= 1; k++)
            burners[k + 1] = (float)(0.5 + 0.2 * k + 0.015 * sin(0.03 * step) * (k - 0.5));
        for (int y = 0, i = 0; y < n; y++)
            for (int x = 0; x < n; x++, i++) {
                bool edge = x == 0 || y == 0 || x == n - 1 || y == n - 1;
                float warmth = edge ? 0 : 0.9985f * between(heat, n, x - u[i], y - v[i]);
                for (int k = 0; k < 3; k++) {
                    float dx = (float)x / n - burners[k], dy = (float)y / n - 0.9f,
                          flame = 4 - 3000 * (dx * dx + dy * dy);
                    warmth = flame > 1 ? 1 : flame > warmth ? flame : warmth;
                }
                next_heat[i] = warmth;
                next_u[i] = between(u, n, x - u[i], y - v[i]);
                next_v[i] = between(v, n, x - u[i], y - v[i]) - 3e-5f * n * warmth;
            }
        memcpy(heat, next_heat, cells * sizeof *heat);
        for (int y = 0, i = 0; y < n; y++)
            for (int x = 0; x < n; x++, i++)
                divergence[i] =
                    next_u[x + 1 < n ? i + 1 : i] - next_u[i] + next_v[y + 1 < n ? i + n : i] - next_v[i];
        float *result = relax(p, spare, divergence, n, sweeps);
        spare = result == p ? spare : p;
        p = result;
        for (int y = 0, i = 0; y < n; y++)
            for (int x = 0, k = (y + 1) * (n + 2) + 1; x < n; x++, i++, k++) {
                u[i] = next_u[i] - (p[k] - p[k - 1]);
                v[i] = next_v[i] - (p[k] - p[k - n - 2]);
            }
    }
    end_reference();

    const float *got = saved("heat.npy", cells * sizeof *got);
    for (int i = 0; i < cells; i++)
        assert_near(got[i], heat[i], sized(1, 20) * 5e-4);
    assert_glows("fluid.png", got, 1, n);
}

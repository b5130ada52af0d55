/* Programs that repeat a step on a square or cubic grid. Each is followed by its reference. */
#include "programs.h"

#include <complex.h>
#include <stdlib.h>

static void one_square(problem *p) { p->in[0] = stream_matrix(p->dev, p->size.n, p->size.n); }

static int64_t clamp(int64_t i, int64_t n) { return i < 0 ? 0 : i < n ? i : n - 1; }
static int64_t wrap(int64_t i, int64_t n) { return (i % n + n) % n; }

/* ---- Heat in a plate (five points) and in a cube (seven), with clamped edges ---- */

enum { PLATE_STEPS = 100, CUBE_STEPS = 20 };

static void diffusion(problem *p) {
    kiln_array *u = kiln_copy(p->in[0]);
    for (int step = 0; step < PLATE_STEPS; step++)
        kiln_set(&u, kiln_stencil(KILN_C(float (const float w[3][3]) { return 0.6f * w[1][1] + 0.1f * (w[0][1] + w[2][1] + w[1][0] + w[1][2]);
        }),
                                         KILN_CLAMP, u));
    p->out[0] = u;
}

static void one_cube(problem *p) {
    int64_t n = p->size.n;
    p->in[0] = kiln_reshape(stream_matrix(p->dev, n * n, n), KILN_SHAPE(n, n, n));
}

static void diffusion_3d(problem *p) {
    kiln_array *u = kiln_copy(p->in[0]);
    for (int step = 0; step < CUBE_STEPS; step++)
        kiln_set(&u, kiln_stencil(KILN_C(float (const float w[3][3][3]) {
            return 0.4f * w[1][1][1] + 0.1f * (w[0][1][1] + w[2][1][1] + w[1][0][1] + w[1][2][1] + w[1][1][0] + w[1][1][2]);
        }), KILN_CLAMP, u));
    p->out[0] = u;
}

/* One point's heat, from the box of points within reach; the error at its cut sides never gets to the point.
 * A plate is a cube one point deep, where both neighbours in depth are the point itself. */
static double heat_at(int64_t depth, int64_t n, int steps, int64_t at) {
    int64_t whole[] = {depth, n, n}, point[] = {at / n / n, at / n % n, at % n}, first[3], box[3];
    for (int axis = 0; axis < 3; axis++) {
        first[axis] = clamp(point[axis] - steps, whole[axis]);
        box[axis] = clamp(point[axis] + steps, whole[axis]) + 1 - first[axis];
    }
    int64_t row = box[2], plane = box[1] * row, count = box[0] * plane;
    double *both = allocate(2 * count, sizeof *both);
    for (int64_t i = 0; i < count; i++)
        both[i] =
            datum(X, ((first[0] + i / plane) * n + first[1] + i % plane / row) * n + first[2] + i % row);
    for (int step = 0; step < steps; step++) {
        const double *u = both + step % 2 * count;
        double *next = both + (step + 1) % 2 * count;
        for (int64_t z = 0; z < box[0]; z++)
            for (int64_t y = 0; y < box[1]; y++)
                for (int64_t x = 0, i = z * plane + y * row; x < row; x++, i++)
                    next[i] = 0.4 * u[i] + 0.1 * (u[z ? i - plane : i] + u[z + 1 < box[0] ? i + plane : i] +
                                                  u[y ? i - row : i] + u[y + 1 < box[1] ? i + row : i] +
                                                  u[x ? i - 1 : i] + u[x + 1 < row ? i + 1 : i]);
    }
    double heat = both[steps % 2 * count + (point[0] - first[0]) * plane + (point[1] - first[1]) * row +
                       point[2] - first[2]];
    free(both);
    return heat;
}

static double plate_at(extent size, int64_t at) { return heat_at(1, size.n, PLATE_STEPS, at); }
static double cube_at(extent size, int64_t at) { return heat_at(size.n, size.n, CUBE_STEPS, at); }

static double diffusion_reference(extent size, sampled *out) {
    sample_function(out, plate_at, size, size.n * size.n);
    return 2e-5;
}

static double diffusion_3d_reference(extent size, sampled *out) {
    sample_function(out, cube_at, size, size.n * size.n * size.n);
    return 1e-5;
}

/* ---- The game of Life on bytes, on a torus ---- */

enum { GENERATIONS = 50 };

static void life_inputs(problem *p) {
    const char *seed = KILN_C(uint8_t (int64_t row, int64_t column, int64_t n, int stream) { return datum(stream, row * n + column) < 0.375f;
    });
    p->in[0] = kiln_generate(p->dev, KILN_SHAPE(p->size.n, p->size.n), seed, p->size.n, X);
}

static void life(problem *p) {
    kiln_array *cells = kiln_copy(p->in[0]);
    for (int step = 0; step < GENERATIONS; step++)
        kiln_set(&cells, kiln_stencil(KILN_C(uint8_t (const uint8_t w[3][3]) {
            uint8_t around = w[0][0] + w[0][1] + w[0][2] + w[1][0] + w[1][2] + w[2][0] + w[2][1] + w[2][2];
            return (around | w[1][1]) == 3;
        }), KILN_WRAP, cells));
    p->out[0] = cells;
}

static double life_at(extent size, int64_t at) {
    enum { SIDE = 2 * GENERATIONS + 1 };
    int64_t n = size.n, top = at / n - GENERATIONS, left = at % n - GENERATIONS;
    bool cells[2][SIDE][SIDE];
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            cells[0][y][x] = datum(X, wrap(top + y, n) * n + wrap(left + x, n)) < 0.375F;
    for (int step = 1; step <= GENERATIONS; step++)
        for (int y = step; y < SIDE - step; y++)
            for (int x = step; x < SIDE - step; x++) {
                int block = 0, before = (step - 1) % 2;
                for (int k = 0; k < 9; k++)
                    block += cells[before][y + k / 3 - 1][x + k % 3 - 1];
                cells[step % 2][y][x] = block == 3 || (block == 4 && cells[before][y][x]);
            }
    return cells[GENERATIONS % 2][GENERATIONS][GENERATIONS];
}

static double life_reference(extent size, sampled *out) {
    sample_function(out, life_at, size, size.n * size.n);
    return 0;
}

/* ---- The Mandelbrot set, up to 256 steps ---- */

KILN_SHARED(
    spaced_source, static inline float spaced(int64_t i, int64_t n, double first) {
        return (float)(first + 2.5 * (double)i / (double)(n - 1));
    })

static void mandelbrot_inputs(problem *p) {
    int64_t n = p->size.n;
    kiln_define(p->dev, spaced_source);
    p->in[0] = kiln_generate(
        p->dev, KILN_SHAPE(n, n),
        KILN_C(float (int64_t row, int64_t column, int64_t n) { return spaced(column, n, -2);
    }), n);
    p->in[1] = kiln_generate(
        p->dev, KILN_SHAPE(n, n),
        KILN_C(float (int64_t row, int64_t column, int64_t n) { return spaced(row, n, -1.25);
    }), n);
}

static void mandelbrot(problem *p) {
    p->out[0] = kiln_map(KILN_C(int (float re, float im) {
        float a = 0, b = 0;
        int count = 0;
        while (count < 256 && a * a + b * b < 4) {
            float next = a * a - b * b + re;
            b = 2 * a * b + im;
            a = next;
            count++;
        }
        return count;
    }), p->in[0], p->in[1]);
}

static double mandelbrot_at(extent size, int64_t at) {
    double _Complex c = spaced(at % size.n, size.n, -2) + spaced(at / size.n, size.n, -1.25) * I, z = 0;
    int count = 0;
    for (; count < 256 && cabs(z) < 2; count++)
        z = z * z + c;
    return count;
}

static double mandelbrot_reference(extent size, sampled *out) {
    sample_function(out, mandelbrot_at, size, size.n * size.n);
    return 3e-2; /* near the set's edge, rounding changes the count */
}

/* ---- Conjugate gradients on a small periodic grid: bound by launches ---- */

enum { CG_STEPS = 200 };

static kiln_array *inner(kiln_array *a, kiln_array *b) { return kiln_sum(kiln_map("*", a, b), KILN_ALL); }

static void cg_small(problem *task) {
    const char *laplacian = KILN_C(float (float p, float up, float down, float left, float right) { return 4.001f * p - up - down - left - right;
    });
    const char *add_scaled = KILN_C(float (float a, float k, float b) { return a + k * b; });
    const char *subtract_scaled = KILN_C(float (float a, float k, float b) { return a - k * b; });
    kiln_array *b = task->in[0], *u = kiln_zeros(task->dev, "float", kiln_shape_of(b));
    kiln_array *r = kiln_copy(b), *p = kiln_copy(b), *rr = inner(b, b);
    for (int step = 0; step < CG_STEPS; step++) {
        kiln_scope *scope = kiln_scope_begin(task->dev);
        kiln_array *q = kiln_map(laplacian, p, kiln_roll(p, 0, 1), kiln_roll(p, 0, -1), kiln_roll(p, 1, 1),
                                 kiln_roll(p, 1, -1));
        kiln_array *alpha = kiln_map("/", rr, inner(p, q));
        kiln_set(&u, kiln_map(add_scaled, u, alpha, p));
        kiln_set(&r, kiln_map(subtract_scaled, r, alpha, q));
        kiln_array *next_rr = inner(r, r);
        kiln_set(&p, kiln_map(add_scaled, r, kiln_map("/", next_rr, rr), p));
        kiln_set(&rr, next_rr);
        kiln_scope_end(scope);
    }
    task->out[0] = u;
}

static double plain_inner(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double cg_small_reference(extent size, sampled *out) {
    int64_t n = size.n, count = n * n;
    double *u = allocate(4 * count, sizeof *u), *r = u + count, *p = r + count, *q = p + count;
    for (int64_t i = 0; i < count; i++)
        r[i] = p[i] = datum(X, i);
    double rr = plain_inner(r, r, count);
    for (int step = 0; step < CG_STEPS; step++) {
        for (int64_t y = 0; y < n; y++) {
            const double *row = p + y * n, *up = p + wrap(y - 1, n) * n, *down = p + wrap(y + 1, n) * n;
            for (int64_t x = 0; x < n; x++)
                q[y * n + x] =
                    4.001F * row[x] - up[x] - down[x] - row[x ? x - 1 : n - 1] - row[x + 1 < n ? x + 1 : 0];
        }
        double alpha = rr / plain_inner(p, q, count), before = rr;
        for (int64_t i = 0; i < count; i++) {
            u[i] += alpha * p[i];
            r[i] -= alpha * q[i];
        }
        rr = plain_inner(r, r, count);
        for (int64_t i = 0; i < count; i++)
            p[i] = r[i] + rr / before * p[i];
    }
    sample_array(out, u, count);
    free(u);
    return 1e-4;
}

/* clang-format off */
const program grid_programs[] = {
    {"diffusion", 1, one_square, diffusion, diffusion_reference,
     {{256, 0}, {5003, 0}, {8192, 0}}, {{128, 0}, {701, 0}, {2048, 0}}},
    {"diffusion_3d", 1, one_cube, diffusion_3d, diffusion_3d_reference,
     {{40, 0}, {301, 0}, {512, 0}}, {{24, 0}, {101, 0}, {192, 0}}},
    {"life", 1, life_inputs, life, life_reference,
     {{256, 0}, {5003, 0}, {8192, 0}}, {{128, 0}, {1009, 0}, {4096, 0}}},
    {"mandelbrot", 1, mandelbrot_inputs, mandelbrot, mandelbrot_reference,
     {{256, 0}, {2003, 0}, {4096, 0}}, {{128, 0}, {401, 0}, {1024, 0}}},
    {"cg_small", 1, one_square, cg_small, cg_small_reference,
     {{128, 0}, {211, 0}, {256, 0}}, {{128, 0}, {211, 0}, {256, 0}}},
    {0},
};
/* clang-format on */

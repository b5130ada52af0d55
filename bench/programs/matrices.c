/* Programs that broadcast, and fold along one axis. Each is followed by its reference. */
#include "programs.h"

#include <math.h>

/* NumPy's a[:, None]. */
static kiln_array *as_column(kiln_array *a) { return kiln_reshape(a, KILN_SHAPE(-1, 1)); }

/* ---- Gravity between all pairs of bodies ---- */

static void nbody_inputs(problem *p) {
    for (int k = 0; k < 4; k++)
        p->in[k] = stream_part(p->dev, X, k * p->size.n, p->size.n);
}

static void nbody(problem *p) {
    kiln_array *x = p->in[0], *y = p->in[1], *z = p->in[2], *mass = p->in[3];
    kiln_array *pulls = kiln_map(KILN_C(float3 (float xi, float yi, float zi, float xj, float yj, float zj, float m) {
        float dx = xj - xi, dy = yj - yi, dz = zj - zi;
        float inverse = rsqrtf(0.01f + dx * dx + dy * dy + dz * dz);
        float w = m * inverse * inverse * inverse;
        return make_float3(dx * w, dy * w, dz * w);
    }), as_column(x), as_column(y), as_column(z), x, y, z, mass);
    p->out[0] = kiln_sum(kiln_field(pulls, "x"), 1);
    p->out[1] = kiln_sum(kiln_field(pulls, "y"), 1);
    p->out[2] = kiln_sum(kiln_field(pulls, "z"), 1);
}

static double nbody_reference(extent size, sampled *out) {
    int64_t n = size.n;
    for (int k = 0; k < sample_count(n); k++) {
        int64_t i = sample_position(n, k);
        double pull[3] = {0};
        for (int64_t j = 0; j < n; j++) {
            double gap[3], square = 0.01;
            for (int axis = 0; axis < 3; axis++) {
                gap[axis] = datum(X, axis * n + j) - datum(X, axis * n + i);
                square += gap[axis] * gap[axis];
            }
            for (int axis = 0; axis < 3; axis++)
                pull[axis] += gap[axis] * datum(X, 3 * n + j) / (square * sqrt(square));
        }
        for (int axis = 0; axis < 3; axis++) {
            out[axis].length = n;
            out[axis].values[k] = pull[axis];
        }
    }
    return 1e-5;
}

/* ---- One step of k-means on points in the plane ---- */

enum { CENTRES = 16 };

static void kmeans_inputs(problem *p) {
    p->in[0] = stream_part(p->dev, X, 0, p->size.n);
    p->in[1] = stream_part(p->dev, Y, 0, p->size.n);
    p->in[2] = stream_part(p->dev, X, 0, CENTRES);
    p->in[3] = stream_part(p->dev, Y, 0, CENTRES);
}

static void kmeans(problem *p) {
    kiln_array *x = p->in[0], *y = p->in[1];
    kiln_array *distances = kiln_map(KILN_C(float (float x, float y, float cx, float cy) { return (x - cx) * (x - cx) + (y - cy) * (y - cy);
    }),
        as_column(x), as_column(y), p->in[2], p->in[3]);
    kiln_array *nearest = kiln_argmin(distances, 1);
    kiln_array *counts = kiln_scatter("+", kiln_zeros(p->dev, "int", KILN_SHAPE(CENTRES)), nearest, 1);
    kiln_array *zeros = kiln_zeros(p->dev, "float", KILN_SHAPE(CENTRES));
    const char *mean = KILN_C(float (float sum, int count) { return sum / count; });
    p->out[0] = kiln_map(mean, kiln_scatter("+", zeros, nearest, x), counts);
    p->out[1] = kiln_map(mean, kiln_scatter("+", zeros, nearest, y), counts);
}

static double kmeans_reference(extent size, sampled *out) {
    double xs[CENTRES] = {0}, ys[CENTRES] = {0}, counts[CENTRES] = {0};
#pragma omp parallel for reduction(+ : xs[:CENTRES], ys[:CENTRES], counts[:CENTRES])
    for (int64_t i = 0; i < size.n; i++) {
        float x = datum(X, i), y = datum(Y, i), least = INFINITY;
        int nearest = 0;
        for (int c = 0; c < CENTRES; c++) {
            float dx = x - datum(X, c), dy = y - datum(Y, c), distance = dx * dx + dy * dy;
            nearest = distance < least ? c : nearest;
            least = distance < least ? distance : least;
        }
        xs[nearest] += x;
        ys[nearest] += y;
        counts[nearest]++;
    }
    for (int c = 0; c < CENTRES; c++) {
        xs[c] /= counts[c];
        ys[c] /= counts[c];
    }
    sample_array(&out[0], xs, CENTRES);
    sample_array(&out[1], ys, CENTRES);
    return 1e-4;
}

/* ---- The softmax of each row ---- */

static void one_matrix(problem *p) { p->in[0] = stream_matrix(p->dev, p->size.n, p->size.columns); }

static void softmax(problem *p) {
    kiln_array *x = p->in[0];
    const char *power = KILN_C(float (float v, float most) { return expf(v - most); });
    kiln_array *powers = kiln_map(power, x, as_column(kiln_max(x, 1)));
    p->out[0] = kiln_map("/", powers, as_column(kiln_sum(powers, 1)));
}

static double softmax_at(extent size, int64_t at) {
    double sum = 0;
    for (int64_t column = 0; column < size.columns; column++)
        sum += expf(datum(X, at - at % size.columns + column));
    return expf(datum(X, at)) / sum;
}

static double softmax_reference(extent size, sampled *out) {
    sample_function(out, softmax_at, size, size.n * size.columns);
    return 1e-5;
}

/* ---- Four statistics of each column ---- */

static void column_stats(problem *p) {
    kiln_array *x = p->in[0];
    p->out[0] = kiln_mean(x, 0);
    p->out[1] = kiln_variance(x, 0);
    p->out[2] = kiln_min(x, 0);
    p->out[3] = kiln_max(x, 0);
}

static double column_stats_reference(extent size, sampled *out) {
#pragma omp parallel for
    for (int k = 0; k < sample_count(size.columns); k++) {
        int64_t column = sample_position(size.columns, k);
        double sum = 0, squares = 0, least = 1, most = 0;
        for (int64_t row = 0; row < size.n; row++) {
            double x = datum(X, row * size.columns + column);
            sum += x;
            squares += x * x;
            least = x < least ? x : least;
            most = x > most ? x : most;
        }
        double mean = sum / size.n;
        out[0].values[k] = mean;
        out[1].values[k] = squares / size.n - mean * mean;
        out[2].values[k] = least;
        out[3].values[k] = most;
    }
    for (int k = 0; k < 4; k++)
        out[k].length = size.columns;
    return 1e-5;
}

/* clang-format off */
const program matrix_programs[] = {
    {"nbody", 3, nbody_inputs, nbody, nbody_reference,
     {{1024, 0}, {10007, 0}, {32768, 0}}, {{256, 0}, {1531, 0}, {4096, 0}}},
    {"kmeans", 2, kmeans_inputs, kmeans, kmeans_reference,
     {{1 << 16, 0}, {10000019, 0}, {1 << 25, 0}}, {{1 << 14, 0}, {300007, 0}, {1 << 22, 0}}},
    {"softmax", 1, one_matrix, softmax, softmax_reference,
     {{256, 256}, {50021, 1001}, {32768, 4096}}, {{128, 128}, {1009, 1001}, {4096, 4096}}},
    {"column_stats", 4, one_matrix, column_stats, column_stats_reference,
     {{1024, 64}, {1350011, 37}, {1 << 19, 256}}, {{256, 64}, {27011, 37}, {1 << 16, 256}}},
    {0},
};
/* clang-format on */

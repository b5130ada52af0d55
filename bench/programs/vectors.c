/* Programs that make one pass over long vectors. Each is followed by its reference. */
#include "programs.h"

#include <math.h>

static void one_vector(problem *p) { p->in[0] = stream_part(p->dev, X, 0, p->size.n); }

static void two_vectors(problem *p) {
    one_vector(p);
    p->in[1] = stream_part(p->dev, Y, 0, p->size.n);
}

static void dot(problem *p) { p->out[0] = kiln_sum(kiln_map("*", p->in[0], p->in[1]), KILN_ALL); }

static double dot_reference(extent size, sampled *out) {
    double sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (int64_t i = 0; i < size.n; i++)
        sum += (double)datum(X, i) * datum(Y, i);
    sample_array(out, &sum, 1);
    return 1e-5;
}

/* ---- The prices of European options ---- */

static void black_scholes(problem *p) {
    kiln_array *prices = kiln_map(KILN_C(float2 (float u, float v) {
        float s = 5 + 25 * u, t = 0.25f + 9.75f * v;
        float w = 0.3f * sqrtf(t);
        float d1 = (logf(s * 0.05f) + 0.065f * t) / w;
        float c1 = 0.5f + 0.5f * erff(d1 * 0.70710678f), c2 = 0.5f + 0.5f * erff((d1 - w) * 0.70710678f);
        float k = 20 * expf(-0.02f * t);
        return make_float2(s * c1 - k * c2, k * (1 - c2) - s * (1 - c1));
    }), p->in[0], p->in[1]);
    p->out[0] = kiln_field(prices, "x");
    p->out[1] = kiln_field(prices, "y");
}

/* `side` is 1 for a call and -1 for a put. */
static double option_price(int64_t i, int side) {
    double s = 5 + 25.0 * datum(X, i), t = 0.25 + 9.75 * datum(Y, i), w = 0.3 * sqrt(t);
    double d1 = (log(s / 20) + 0.065 * t) / w, k = 20 * exp(-0.02 * t);
    return side * (s * erfc(-side * d1 * M_SQRT1_2) - k * erfc(-side * (d1 - w) * M_SQRT1_2)) / 2;
}
static double call_at(extent size, int64_t i) { return (void)size, option_price(i, 1); }
static double put_at(extent size, int64_t i) { return (void)size, option_price(i, -1); }

static double black_scholes_reference(extent size, sampled *out) {
    sample_function(&out[0], call_at, size, size.n);
    sample_function(&out[1], put_at, size, size.n);
    return 1e-5;
}

/* ---- Five statistics ---- */

static void stats(problem *p) {
    kiln_array *x = p->in[0];
    p->out[0] = kiln_mean(x, KILN_ALL);
    p->out[1] = kiln_variance(x, KILN_ALL);
    p->out[2] = kiln_min(x, KILN_ALL);
    p->out[3] = kiln_max(x, KILN_ALL);
    p->out[4] = kiln_argmax(x, KILN_ALL);
}

static double stats_reference(extent size, sampled *out) {
    double sum = 0, squares = 0, least = 1, most = 0;
#pragma omp parallel for simd reduction(+ : sum, squares) reduction(min : least) reduction(max : most)
    for (int64_t i = 0; i < size.n; i++) {
        double x = datum(X, i);
        sum += x;
        squares += x * x;
        least = x < least ? x : least;
        most = x > most ? x : most;
    }
    int64_t where = 0;
    while (datum(X, where) != most)
        where++;
    double mean = sum / size.n, all[] = {mean, squares / size.n - mean * mean, least, most, where};
    for (int k = 0; k < 5; k++)
        sample_array(&out[k], &all[k], 1);
    return 1e-5;
}

/* ---- The roots of the larger half ---- */

static void filter_map(problem *p) {
    kiln_array *large = kiln_filter(KILN_C(bool (float v) { return v > 0.5f; }), p->in[0]);
    p->out[0] = kiln_map(KILN_C(float (float v) { return sqrtf(v); }), large);
}

static double filter_map_reference(extent size, sampled *out) {
    enum { PARTS = 1024 };
    int64_t kept[PARTS], length = 0;
#pragma omp parallel for reduction(+ : length)
    for (int part = 0; part < PARTS; part++) {
        int64_t count = 0, end = size.n * (part + 1) / PARTS;
        for (int64_t i = size.n * part / PARTS; i < end; i++)
            count += datum(X, i) > 0.5F;
        length += kept[part] = count;
    }
    out->length = length;
    for (int k = 0; k < sample_count(length); k++) {
        int64_t to_skip = sample_position(length, k), part = 0;
        while (part < PARTS - 1 && to_skip >= kept[part])
            to_skip -= kept[part++];
        int64_t i = size.n * part / PARTS;
        while (datum(X, i) <= 0.5F || to_skip-- > 0)
            i++;
        out->values[k] = sqrtf(datum(X, i));
    }
    return 1e-6;
}

/* ---- h[i] = a[i] * h[i - 1] + b[i] ---- */

static void recurrence(problem *p) {
    kiln_array *steps =
        kiln_map(KILN_C(float2 (float a, float b) { return make_float2(a, b); }), p->in[0], p->in[1]);
    const char *compose =
        KILN_C(float2 (float2 f, float2 g) { return make_float2(f.x * g.x, g.x * f.y + g.y); });
    p->out[0] = kiln_field(kiln_scan(compose, KILN_NONE, steps, 0, KILN_INCLUSIVE), "y");
}

/* The product of 200 factors is too small to carry anything from further back. */
static double recurrence_at(extent size, int64_t at) {
    double h = 0;
    for (int64_t i = at > 200 ? at - 200 : 0; i <= at; i++)
        h = datum(X, i) * h + datum(Y, i);
    return (void)size, h;
}

static double recurrence_reference(extent size, sampled *out) {
    sample_function(out, recurrence_at, size, size.n);
    return 1e-5;
}

/* ---- 256 skewed bins ---- */

enum { BINS = 256 };

static void histogram(problem *p) {
    kiln_array *bins = kiln_map(KILN_C(int (float v) { return (int)(v * v * v * 256); }), p->in[0]);
    p->out[0] = kiln_scatter("+", kiln_zeros(p->dev, "int", KILN_SHAPE(BINS)), bins, 1);
}

static double histogram_reference(extent size, sampled *out) {
    double counts[BINS] = {0};
#pragma omp parallel for reduction(+ : counts[:BINS])
    for (int64_t i = 0; i < size.n; i++) {
        float v = datum(X, i);
        counts[(int)(v * v * v * BINS)]++;
    }
    sample_array(out, counts, BINS);
    return 0;
}

/* ---- The integral of exp(-x^2 - y^2) over the unit square, with each library's own random numbers ---- */

static void no_inputs(problem *p) { (void)p; }

static void monte_carlo(problem *p) {
    kiln_array *x = kiln_random_uniform(p->dev, "float", KILN_SHAPE(p->size.n), 1);
    kiln_array *y = kiln_random_uniform(p->dev, "float", KILN_SHAPE(p->size.n), 2);
    kiln_array *heights = kiln_map(KILN_C(float (float x, float y) { return expf(-x * x - y * y); }), x, y);
    p->out[0] = kiln_mean(heights, KILN_ALL);
}

static double monte_carlo_reference(extent size, sampled *out) {
    double exact = M_PI / 4 * erf(1) * erf(1);
    sample_array(out, &exact, 1);
    return 2 / sqrt((double)size.n); /* five standard errors */
}

#define LENGTHS_TO_TRY                                                                                       \
    {{1 << 16, 0}, {50000017, 0}, {1 << 27, 0}}, {                                                           \
        {1 << 14, 0}, {1000003, 0}, { 1 << 24, 0 }                                                           \
    }

const program vector_programs[] = {
    {"dot", 1, two_vectors, dot, dot_reference, LENGTHS_TO_TRY},
    {"black_scholes", 2, two_vectors, black_scholes, black_scholes_reference, LENGTHS_TO_TRY},
    {"stats", 5, one_vector, stats, stats_reference, LENGTHS_TO_TRY},
    {"filter_map", 1, one_vector, filter_map, filter_map_reference, LENGTHS_TO_TRY},
    {"recurrence", 1, two_vectors, recurrence, recurrence_reference, LENGTHS_TO_TRY},
    {"histogram", 1, one_vector, histogram, histogram_reference, LENGTHS_TO_TRY},
    {"monte_carlo", 1, no_inputs, monte_carlo, monte_carlo_reference, LENGTHS_TO_TRY},
    {0},
};

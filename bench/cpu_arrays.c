/* Array operations on the CPU, each beside a hand-written OpenMP loop over the same memory. A timed run
 * builds the operation, evaluates it and releases it. Each figure is the best of several, and the results are
 * compared. cpu_arrays.py adds NumPy.
 *
 * Usage: cpu_arrays [PATTERN...], where a pattern such as 'sum*' or '* 1000000' picks by "name elements". */
#include <kiln.h>

#include "base/thread.h"
#include "cpu_loops.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static kiln_device *dev;
static inputs in;
static kiln_array *x, *y, *places, *offsets;
static kiln_array *matrix, *row; /* x in the case's shape, and as many of y as it has columns */

static void check(bool passed) {
    if (!passed) {
        fprintf(stderr, "%s\n", kiln_error());
        exit(1);
    }
}

/* ---- The operations ---- */

#define OPERATION(name, expression)                                                                          \
    static kiln_array *name##_kiln(void) { return expression; }

static const char compose[] =
    "float2 (float2 p, float2 q) { return make_float2(p.x * q.x, q.x * p.y + q.y); }";
static const char laplace[] =
    "float (const float w[3][3]) { return w[0][1] + w[2][1] + w[1][0] + w[1][2] - 4 * w[1][1]; }";
static const char escape[] = "float (float x, int most) { int n = 0; for (x = fabsf(x); n < most && x < 100; "
                             "n++) x *= 1.5f; return n; }";
static const char pull[] =
    "float (float a, float b, float m) { float d = b - a, s = d * d + 0.01f; return m * d / (s * s); }";

static kiln_array *steps(void) {
    return kiln_map("float2 (float a, float b) { return make_float2(a, b); }", x, y);
}
static kiln_array *first(kiln_array *a, int64_t count) { return kiln_slice(a, 0, 0, count, 1); }

OPERATION(map, kiln_map("float (float a, float x, float y) { return a * x + y; }", 2, x, y))
OPERATION(strided, kiln_map("+", kiln_slice(x, 0, 0, KILN_END, 2), kiln_slice(y, 0, 1, KILN_END, 2)))
OPERATION(reverse, kiln_reverse(x, 0))
OPERATION(gather, kiln_gather(x, places))
OPERATION(broadcast, kiln_map("-", matrix, row))
OPERATION(roll, kiln_roll(matrix, 1, in.columns / 3))
OPERATION(concatenate, kiln_concatenate(0, x, y))
OPERATION(transpose, kiln_transpose(matrix))
OPERATION(stencil, kiln_stencil(laplace, KILN_CLAMP, matrix))
OPERATION(escape, kiln_map(escape, x, (int)ESCAPE_STEPS))
OPERATION(random, kiln_random_uniform(dev, "float", KILN_SHAPE(in.n), 7))
OPERATION(dot, kiln_sum(kiln_map("*", x, y), KILN_ALL))
OPERATION(sum_columns, kiln_sum(matrix, 0))
OPERATION(sum_rows, kiln_sum(matrix, 1))
OPERATION(max, kiln_max(x, KILN_ALL))
OPERATION(max_rows, kiln_max(matrix, 1))
OPERATION(argmax, kiln_argmax(x, KILN_ALL))
OPERATION(all_pairs,
          kiln_sum(kiln_map(pull, kiln_replicate(first(x, in.side), 1, 1), first(x, in.side), row), 1))
OPERATION(fold_in_order, kiln_field(kiln_fold(compose, KILN_NONE, steps(), 0), "y"))
OPERATION(scan_in_order, kiln_field(kiln_scan(compose, KILN_NONE, steps(), 0, KILN_INCLUSIVE), "y"))
OPERATION(scan, kiln_scan("+", KILN_NONE, x, 0, KILN_INCLUSIVE))
OPERATION(scan_rows, kiln_scan("+", KILN_NONE, matrix, 1, KILN_INCLUSIVE))
OPERATION(scan_columns, kiln_scan("+", KILN_NONE, matrix, 0, KILN_INCLUSIVE))
OPERATION(fold_segments, kiln_fold_segments("+", 0, x, offsets))
OPERATION(scan_segments, kiln_scan_segments("+", KILN_NONE, x, offsets, KILN_INCLUSIVE))
OPERATION(histogram, kiln_scatter("+", kiln_zeros(dev, "int", KILN_SHAPE(BINS)),
                                  kiln_map("int (float x) { return (x + 0.5f) * 256; }", x), 1))
OPERATION(scatter, kiln_scatter("+", kiln_zeros(dev, "float", KILN_SHAPE(in.n)), places, x))
OPERATION(filter, kiln_filter("bool (float x) { return x > 0; }", x))
OPERATION(expand, kiln_expand("int (float x) { return x > 0 ? 2 : 0; }",
                              "float (float x, int64_t k) { return x; }", x))
OPERATION(sort, kiln_sort(x))
OPERATION(argsort, kiln_argsort(x))

static kiln_array *statistics_kiln(void) {
    kiln_array *all[] = {kiln_mean(x, 0), kiln_variance(x, 0), kiln_min(x, 0), kiln_max(x, 0),
                         kiln_argmax(x, 0)};
    return kiln_eval_v(5, all) == KILN_OK ? all[0] : NULL;
}

typedef enum layout { SQUARE, WIDE, TALL, NARROW } layout;

typedef struct operation {
    const char *name;
    kiln_array *(*build)(void);
    void (*loop)(inputs, float *);
    layout layout;
} operation;

#define CASE(name, suffix, layout)                                                                           \
    { #name suffix, name##_kiln, name##_loop, layout }
#define PLAIN(name) CASE(name, "", SQUARE)
#define SHAPED(name)                                                                                         \
    PLAIN(name), CASE(name, "_3xN", WIDE), CASE(name, "_Nx3", TALL), CASE(name, "_Nx7", NARROW)

static const operation operations[] = {
    PLAIN(map),           PLAIN(dot),           PLAIN(strided),    PLAIN(reverse),
    PLAIN(gather),        SHAPED(broadcast),    PLAIN(roll),       PLAIN(concatenate),
    SHAPED(transpose),    PLAIN(stencil),       PLAIN(escape),     PLAIN(random),
    SHAPED(sum_columns),  SHAPED(sum_rows),     PLAIN(max),        CASE(max_rows, "_Nx7", NARROW),
    PLAIN(argmax),        PLAIN(statistics),    PLAIN(all_pairs),  PLAIN(fold_in_order),
    PLAIN(scan),          PLAIN(scan_in_order), SHAPED(scan_rows), SHAPED(scan_columns),
    PLAIN(fold_segments), PLAIN(scan_segments), PLAIN(histogram),  PLAIN(scatter),
    PLAIN(filter),        PLAIN(expand),        PLAIN(sort),       PLAIN(argsort)};

/* ---- Measuring ---- */

static void *address_of(kiln_array *a, kiln_access access) {
    void *address = kiln_borrow(a, access, NULL);
    check(address);
    return address;
}

static void make_inputs(int64_t side) {
    int64_t n = side * side;
    x = kiln_map("-", kiln_random_uniform(dev, "float", KILN_SHAPE(n), 1), 0.5f);
    y = kiln_map("-", kiln_random_uniform(dev, "float", KILN_SHAPE(n), 2), 0.5f);
    places = kiln_map("int (unsigned bits, unsigned n) { return bits % n; }",
                      kiln_random_uniform(dev, "unsigned", KILN_SHAPE(n), 3), n);
    offsets = kiln_generate(
        dev, KILN_SHAPE(n / SEGMENT + 1),
        "int (int64_t i, int each, int count) { return i * each + (i < count ? i * i % 47 : 0); }",
        (int)SEGMENT, n / SEGMENT);
    in = (inputs){side,
                  n,
                  0,
                  0,
                  address_of(x, KILN_READ),
                  address_of(y, KILN_READ),
                  address_of(places, KILN_READ),
                  address_of(offsets, KILN_READ),
                  address_of(kiln_zeros(dev, "uint64_t", KILN_SHAPE(2 * n)), KILN_WRITE)};
}

/* The loop sums floats from left to right, so its own error sets the tolerance. */
static bool agrees(kiln_array *result, const float *expected) {
    kiln_array *flat = kiln_reshape(kiln_cast(result, "float"), KILN_SHAPE(-1));
    int64_t count = kiln_shape_of(flat).dims[0];
    const float *values = address_of(flat, KILN_READ);
    float largest = 0, worst = 0;
#pragma omp parallel for simd reduction(max : largest, worst)
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(expected[i]), error = isnan(values[i]) ? INFINITY : fabsf(values[i] - expected[i]);
        largest = size > largest ? size : largest;
        worst = error > worst ? error : worst;
    }
    check(kiln_return(flat, NULL) == KILN_OK);
    return count > 0 && worst <= 1e-3f * largest;
}

static double time_once(const operation *op, bool ours, float *out) {
    double start = kiln__now();
    if (ours) {
        kiln_scope *scope = kiln_scope_begin(dev);
        check(kiln_eval(op->build()) == KILN_OK && kiln_scope_end(scope) == KILN_OK);
    } else {
        op->loop(in, out);
    }
    return kiln__now() - start;
}

static bool measure(const operation *op, const char *label, float *out) {
    kiln_scope *scope = kiln_scope_begin(dev);
    in.columns = (int64_t[]){[SQUARE] = in.side, [WIDE] = in.n / 3, [TALL] = 3, [NARROW] = 7}[op->layout];
    in.rows = in.n / in.columns;
    matrix = kiln_reshape(first(x, in.rows * in.columns), KILN_SHAPE(in.rows, in.columns));
    row = first(y, in.columns);
    check(kiln_eval(matrix, row) == KILN_OK);
    op->loop(in, out);
    kiln_scope *checking = kiln_scope_begin(dev);
    kiln_array *result = op->build();
    check(kiln_eval(result) == KILN_OK);
    bool right = agrees(result, out);
    kiln_scope_end(checking);

    /* The sides take turns of some milliseconds, so that each finds its own data in the caches. */
    double best[2] = {INFINITY, INFINITY};
    for (int turn = 0; turn < 6; turn++)
        for (double spent = 0; spent < 4e-3;) {
            double seconds = time_once(op, turn % 2 == 0, out);
            best[turn % 2] = fmin(best[turn % 2], seconds);
            spent += seconds;
        }
    printf("%-28s %10.1f %10.1f %7.2f%s\n", label, best[0] * 1e6, best[1] * 1e6, best[0] / best[1],
           right ? "" : "  WRONG");
    fflush(stdout);
    kiln_scope_end(scope);
    return right;
}

int main(int argc, char **argv) {
    static const int64_t sides[] = {100, 1000, 4096};
    bool right = true;
    omp_set_num_threads(omp_get_max_threads() < MAX_THREADS ? omp_get_max_threads() : MAX_THREADS);
    printf("%-28s %10s %10s %7s\n", "operation, elements", "kiln us", "OpenMP us", "ratio");
    for (size_t size = 0; size < sizeof sides / sizeof *sides; size++) {
        float *out = NULL;
        for (const operation *op = operations; op < operations + sizeof operations / sizeof *op; op++) {
            char label[64];
            snprintf(label, sizeof label, "%s %d", op->name, (int)(sides[size] * sides[size]));
            bool wanted = argc == 1;
            for (int i = 1; i < argc; i++)
                wanted |= fnmatch(argv[i], label, 0) == 0 || fnmatch(argv[i], op->name, 0) == 0;
            if (wanted && !out) {
                check((dev = kiln_open("cpu")));
                make_inputs(sides[size]);
                out = address_of(kiln_zeros(dev, "float", KILN_SHAPE(2 * in.n)), KILN_WRITE);
            }
            right &= !wanted || measure(op, label, out);
        }
        if (out)
            kiln_close(dev);
    }
    return !right;
}

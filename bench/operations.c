/* Times each array operation on 2^27 floats beside CUB or a device copy, and checks samples of its result.
 *
 *   operations [TEXT...]    only the cases whose names hold one of the texts
 *
 * Times are medians between device events, with building the graph inside. The first call is by the host's
 * clock, with the disk cache off. */
#include "base/system.h"
#include "base/thread.h"

#include <kiln.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 15, BINS = 256 };

KILN_SHARED(
    data_source, static inline float datum(int64_t i) {
        uint64_t h = (uint64_t)(i + 1) * 0x9E3779B97F4A7C15U;
        h = (h ^ h >> 32) * 0xD6E8FEB86659FD93U;
        return (float)(h >> 40) / 16777216.0F;
    })

/* kiln recognises `return a + b;`. This it must take for an operator that may not commute. */
static const char opaque_add[] = "float (float a, float b) { float sum = a; sum += b; return sum; }";

static kiln_device *dev;
static int64_t n;
static kiln_array *x, *y;

typedef struct bench_case bench_case;
struct bench_case {
    const char *name;
    kiln_array *(*build)(const bench_case *);
    double (*expected)(const bench_case *, int64_t at); /* of the result, flattened */
    const char *reference;                              /* CUB's, or NULL for a copy */
    double floats_moved;                                /* for each element */
    const char *fn;
    int axis;
    int64_t rows, columns;
    kiln_array *offsets;
    int64_t *host_offsets;
};

static double sum_of(int64_t first, int64_t count, int64_t stride) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum) if (count > 100000)
    for (int64_t i = 0; i < count; i++)
        sum += datum(first + i * stride);
    return sum;
}

static kiln_array *matrix(const bench_case *c) {
    return kiln_reshape(kiln_slice(x, 0, 0, c->rows * c->columns, 1), KILN_SHAPE(c->rows, c->columns));
}

/* ---- The cases ---- */

static kiln_array *map(const bench_case *c) { return kiln_map(c->fn, x); }
static double map_at(const bench_case *c, int64_t at) { return (void)c, 2 * datum(at) + 1; }

static kiln_array *add(const bench_case *c) { return kiln_map(c->fn, x, y); }
static double add_at(const bench_case *c, int64_t at) { return (void)c, datum(at) + datum(n + at); }

static kiln_array *dot(const bench_case *c) { return kiln_fold(c->fn, 0, kiln_map("*", x, y), KILN_ALL); }
static double dot_at(const bench_case *c, int64_t at) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < n; i++)
        sum += (double)datum(i) * datum(n + i);
    return (void)c, (void)at, sum;
}

static kiln_array *statistics(const bench_case *c) {
    kiln_array *variance = kiln_variance(x, c->axis);
    kiln_eval(kiln_mean(x, c->axis), variance, kiln_min(x, c->axis), kiln_max(x, c->axis),
              kiln_argmax(x, c->axis));
    return variance;
}
static double variance_at(const bench_case *c, int64_t at) {
    double mean = sum_of(0, n, 1) / (double)n, squares = 0;
#pragma omp parallel for reduction(+ : squares)
    for (int64_t i = 0; i < n; i++)
        squares += (datum(i) - mean) * (datum(i) - mean);
    return (void)c, (void)at, squares / (double)n;
}

static kiln_array *fold(const bench_case *c) { return kiln_fold(c->fn, 0, matrix(c), c->axis); }
static double fold_at(const bench_case *c, int64_t at) {
    return c->axis ? sum_of(at * c->columns, c->columns, 1) : sum_of(at, c->rows, c->columns);
}

static kiln_array *scan(const bench_case *c) {
    return kiln_scan(c->fn, KILN_NONE, matrix(c), c->axis, KILN_INCLUSIVE);
}
static double scan_at(const bench_case *c, int64_t at) {
    int64_t row = at / c->columns, column = at % c->columns;
    return c->axis ? sum_of(row * c->columns, column + 1, 1) : sum_of(column, row + 1, c->columns);
}

static kiln_array *recurrence(const bench_case *c) {
    kiln_array *steps = kiln_map("affine (float a, float b) { return (affine){a, b}; }", x, y);
    return kiln_field(kiln_scan(c->fn, KILN_NONE, steps, 0, KILN_INCLUSIVE), "b");
}
static double recurrence_at(const bench_case *c, int64_t at) {
    double h = 0;
    for (int64_t i = at > 200 ? at - 200 : 0; i <= at; i++)
        h = datum(i) * h + datum(n + i);
    return (void)c, h;
}

static kiln_array *transpose(const bench_case *c) { return kiln_transpose(matrix(c)); }
static double transpose_at(const bench_case *c, int64_t at) {
    return datum(at % c->rows * c->columns + at / c->rows);
}

/* Of a square matrix with itself or, along axis 2, with its transpose. */
static kiln_array *product(const bench_case *c) {
    kiln_array *left = kiln_replicate(matrix(c), 3 - c->axis, 1);
    return kiln_sum(kiln_map("*", left, matrix(c)), c->axis);
}
static double product_at(const bench_case *c, int64_t at) {
    int64_t side = c->rows, line = at / side, place = at % side;
    double sum = 0;
    for (int64_t k = 0; k < side; k++)
        sum += (double)datum(line * side + k) * datum(c->axis == 1 ? k * side + place : place * side + k);
    return sum;
}

static kiln_array *stencil(const bench_case *c) {
    return kiln_stencil(
        "float (const float w[3][3]) { return w[1][1] + w[0][1] + w[2][1] + w[1][0] + w[1][2]; }", KILN_CLAMP,
        matrix(c));
}
static double stencil_at(const bench_case *c, int64_t at) {
    int64_t row = at / c->columns, column = at % c->columns;
    return (double)datum(at) + datum(at - (row > 0) * c->columns) +
           datum(at + (row + 1 < c->rows) * c->columns) + datum(at - (column > 0)) +
           datum(at + (column + 1 < c->columns));
}

static kiln_array *filter(const bench_case *c) {
    kiln_array *kept = kiln_filter("bool (float v) { return v > 0.5f; }", x);
    return c->fn ? kiln_map(c->fn, kept) : kept;
}
static double filter_at(const bench_case *c, int64_t at) {
    int64_t i = -1;
    for (int64_t found = -1; found<at; found += datum(++i)> 0.5F)
        continue;
    return c->fn ? sqrtf(datum(i)) : datum(i);
}

static kiln_array *histogram(const bench_case *c) {
    const char *bin =
        c->axis ? "int (float v) { return v * v * v * 256; }" : "int (float v) { return v * 256; }";
    return kiln_scatter(c->fn, kiln_zeros(dev, "int", KILN_SHAPE(BINS)), kiln_map(bin, x), 1);
}
static double histogram_at(const bench_case *c, int64_t at) {
    int64_t count = 0;
#pragma omp parallel for reduction(+ : count)
    for (int64_t i = 0; i < n; i++) {
        float v = datum(i);
        count += (int)((c->axis ? v * v * v : v) * BINS) == at;
    }
    return (double)count;
}

static kiln_array *sort(const bench_case *c) { return kiln_sort(matrix(c)); }
static kiln_array *sort_by(const bench_case *c) { return kiln_sort_by(matrix(c), matrix(c)); }
static kiln_array *sort_doubles(const bench_case *c) {
    kiln_array *thirds = kiln_map("double (float v) { return v / 3.0; }", matrix(c));
    return kiln_map("float (double v) { return v * 3; }", kiln_sort(thirds));
}

/* The values are multiples of 2^-24, so they can be counted. */
static double sort_at(const bench_case *c, int64_t at) {
    int64_t first = at - at % c->columns;
    static int counts[1 << 24];
    memset(counts, 0, sizeof counts);
#pragma omp parallel for if (c->columns > 100000)
    for (int64_t i = 0; i < c->columns; i++) {
#pragma omp atomic
        counts[(int)(datum(first + i) * 16777216)]++;
    }
    int value = 0;
    for (int64_t below = counts[0]; below <= at - first; below += counts[++value])
        continue;
    return value / 16777216.0;
}

static kiln_array *segments(const bench_case *c) { return kiln_fold_segments(c->fn, 0, x, c->offsets); }
static double segment_at(const bench_case *c, int64_t at) {
    return sum_of(c->host_offsets[at], c->host_offsets[at + 1] - c->host_offsets[at], 1);
}

/* ---- Measuring ---- */

static int pattern_count, failures;
static char **patterns;
static double copy_ms;
static double (*reference_time)(const char *name, const float *in, float *out, int n, int runs);

static bool is_wanted(const char *name) {
    for (int i = 0; i < pattern_count; i++)
        if (strstr(name, patterns[i]))
            return true;
    return pattern_count == 0;
}

static double time_reference(const char *name) {
    if (!reference_time)
        return NAN;
    kiln_array *out = kiln_zeros(dev, "float", KILN_SHAPE(n));
    const float *from = kiln_borrow(x, KILN_READ, NULL);
    float *to = kiln_borrow(out, KILN_WRITE, NULL);
    double ms = from && to && kiln_wait(dev) == KILN_OK ? reference_time(name, from, to, (int)n, RUNS) : NAN;
    kiln_return(x, NULL);
    kiln_return(out, NULL);
    kiln_release(out);
    return ms;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool samples_agree(const bench_case *c, kiln_array *result) {
    kiln_array *flat = kiln_reshape(result, KILN_SHAPE(-1));
    int64_t size = kiln_shape_of(flat).dims[0], places[] = {0, size / 3, size - 1};
    bool counts = c->build == histogram;
    for (int i = size == 1 ? 2 : 0; i < 3; i++) {
        union {
            float real;
            int count;
        } got;
        if (kiln_read(kiln_pick(flat, 0, places[i]), (void *)&got, sizeof got) != KILN_OK)
            return false;
        double want = c->expected(c, places[i]), value = counts ? (double)got.count : got.real;
        if (!(fabs(value - want) <= (counts ? 0 : 2e-5 * fabs(want)))) {
            printf("%s: element %lld is %.9g, not %.9g\n", c->name, (long long)places[i], value, want);
            return false;
        }
    }
    return true;
}

static void measure(bench_case c) {
    if (!is_wanted(c.name))
        return;
    double times[RUNS + 1], first = 0;
    bool right = true;
    for (int run = 0; run <= RUNS && right; run++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        double start = kiln__now();
        kiln_event *timer = kiln_timer_start(dev, NULL);
        kiln_array *result = c.build(&c);
        right = kiln_eval(result) == KILN_OK;
        right &= kiln_timer_stop(timer, &times[run]) == KILN_OK;
        first = run ? first : (kiln__now() - start) * 1e3;
        right = right && (run < RUNS || samples_agree(&c, result));
        kiln_scope_end(scope);
    }
    failures += !right;
    if (!right) {
        printf("%-34s WRONG %s\n", c.name, kiln_error());
        return;
    }
    qsort(times + 1, RUNS, sizeof *times, by_value);
    double ms = times[1 + RUNS / 2], share = c.rows ? (double)(c.rows * c.columns) / (double)n : 1;
    printf("%-34s %7.3f ms  first %4.0f ms", c.name, ms, first);
    if (c.reference) {
        double reference = time_reference(c.reference);
        printf("  %.2f x CUB's %.3f ms\n", ms / reference, reference);
    } else if (c.build == product) {
        printf("  %.1f TFLOP/s\n", 2e-9 * pow((double)c.rows, 3) / ms);
    } else {
        printf("  %3.0f%% of copy bandwidth\n", 100 * share * c.floats_moved / 2 * copy_ms / ms);
    }
}

static void measure_shapes(void) {
    int64_t side = (int64_t)sqrt((double)n) | 1;
    const int64_t short_sides[] = {3, 16, 33, 100, 1000, 8192, side};
    for (size_t i = 0; i < 2 * (sizeof short_sides / sizeof *short_sides) - 1; i++) {
        int64_t shorter = short_sides[i / 2] < side ? short_sides[i / 2] : side - 2, longer = n / shorter;
        int64_t rows = i % 2 ? longer : shorter, columns = i % 2 ? shorter : longer;
        bench_case cases[] = {
            {"fold 0", fold, fold_at, NULL, 1 + 1 / (double)rows, "+", 0, rows, columns, NULL, NULL},
            {"fold 1", fold, fold_at, NULL, 1 + 1 / (double)columns, "+", 1, rows, columns, NULL, NULL},
            {"fold 0 user", fold, fold_at, NULL, 1 + 1 / (double)rows, opaque_add, 0, rows, columns, NULL,
             NULL},
            {"fold 1 user", fold, fold_at, NULL, 1 + 1 / (double)columns, opaque_add, 1, rows, columns, NULL,
             NULL},
            {"scan 0", scan, scan_at, NULL, 2, opaque_add, 0, rows, columns, NULL, NULL},
            {"scan 1", scan, scan_at, NULL, 2, opaque_add, 1, rows, columns, NULL, NULL},
            {"transpose", transpose, transpose_at, NULL, 2, NULL, 0, rows, columns, NULL, NULL},
            {"stencil", stencil, stencil_at, NULL, 2, NULL, 0, rows, columns, NULL, NULL}};
        for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
            char name[64];
            snprintf(name, sizeof name, "%s [%lldx%lld]", cases[k].name, (long long)rows, (long long)columns);
            cases[k].name = name;
            measure(cases[k]);
        }
    }
}

/* A `length` of 0 draws lengths from a power law. */
static void measure_segments(const char *name, const char *fn, int64_t length) {
    int64_t count = 0, *offsets = is_wanted(name) ? calloc((size_t)n / 8 + 2, sizeof *offsets) : NULL;
    if (!offsets)
        return;
    for (; offsets[count] < n; count++) {
        int64_t drawn = (int64_t)fmin(12 * (pow(1 - datum(count), -1 / 1.3) - 1), 200000);
        int64_t end = offsets[count] + (length ? length : drawn);
        offsets[count + 1] = end < n ? end : n;
    }
    kiln_array *uploaded =
        kiln_upload(dev, "int64_t", KILN_SHAPE(count + 1), offsets, (size_t)(count + 1) * sizeof *offsets);
    measure((bench_case){name, segments, segment_at, NULL, 1 + 3 * (double)count / (double)n, fn, 0, 0, 0,
                         uploaded, offsets});
    kiln_release(uploaded);
    free(offsets);
}

static void measure_small_map(void) {
    enum { CALLS = 5000 };
    if (!is_wanted("small map"))
        return;
    kiln_array *small = kiln_iota(dev, "float", KILN_SHAPE(1000));
    kiln_eval(small);
    double times[RUNS];
    for (int run = 0; run < RUNS; run++) {
        double start = kiln__now();
        for (int i = 0; i < CALLS; i++) {
            kiln_array *sum = kiln_map("float (float a, float b) { return 2 * a + b; }", small, small);
            failures += kiln_eval(sum) != KILN_OK;
            kiln_release(sum);
        }
        failures += kiln_wait(dev) != KILN_OK;
        times[run] = (kiln__now() - start) * 1e6 / CALLS;
    }
    qsort(times, RUNS, sizeof *times, by_value);
    printf("%-34s %7.2f us to build and run\n", "small map", times[RUNS / 2]);
}

#define FLAT .rows = 1, .columns = n, .axis = 1
#define CASE(...) measure((bench_case){__VA_ARGS__})

static void measure_all(void) {
    const char *opaque_count = "int (int a, int b) { int sum = a; sum += b; return sum; }";
    CASE("map", map, map_at, .floats_moved = 2, .fn = "float (float v) { return 2 * v + 1; }");
    CASE("map of two", add, add_at, .floats_moved = 3, .fn = "+");
    measure_small_map();
    CASE("dot", dot, dot_at, .floats_moved = 2, .fn = "+");
    CASE("statistics", statistics, variance_at, .floats_moved = 1, .axis = KILN_ALL);
    CASE("flat fold", fold, fold_at, "sum", .fn = "+", FLAT);
    CASE("flat fold user", fold, fold_at, "sum", .fn = opaque_add, FLAT);
    CASE("flat scan", scan, scan_at, "scan", .fn = "+", FLAT);
    CASE("flat scan user", scan, scan_at, "scan", .fn = opaque_add, FLAT);
    CASE("recurrence", recurrence, recurrence_at, .floats_moved = 3,
         .fn = "affine (affine p, affine q) { return (affine){p.a * q.a, q.a * p.b + q.b}; }");
    CASE("filter", filter, filter_at, .reference = "select");
    CASE("filter and map", filter, filter_at, "select", .fn = "float (float v) { return sqrtf(v); }");
    CASE("histogram", histogram, histogram_at, "histogram", .fn = "+");
    CASE("histogram skewed", histogram, histogram_at, "histogram", .fn = "+", .axis = 1);
    CASE("histogram user", histogram, histogram_at, "histogram", .fn = opaque_count);
    CASE("sort", sort, sort_at, "sort", FLAT);
    CASE("sort by key", sort_by, sort_at, .floats_moved = 2, FLAT);
    CASE("sort doubles", sort_doubles, sort_at, .floats_moved = 2, FLAT);
    CASE("sort rows of 8", sort, sort_at, .floats_moved = 2, .rows = n / 8, .columns = 8);
    CASE("sort rows of 4096", sort, sort_at, .floats_moved = 2, .rows = n / 4096, .columns = 4096);
    CASE("sort rows of 100", sort, sort_at, .floats_moved = 2, .rows = n / 100, .columns = 100);
    CASE("sort rows of 8192", sort, sort_at, .floats_moved = 2, .rows = n / 8192, .columns = 8192);
    CASE("matrix product", product, product_at, .axis = 1, .rows = 1024, .columns = 1024);
    CASE("matrix product, odd", product, product_at, .axis = 1, .rows = 1001, .columns = 1001);
    CASE("matrix product, transposed", product, product_at, .axis = 2, .rows = 1024, .columns = 1024);
    measure_segments("segments of 32", "+", 32);
    measure_segments("segments of 1000", "+", 1000);
    measure_segments("segments by power law", "+", 0);
    measure_segments("segments by power law, user", opaque_add, 0);
    measure_segments("segments: one", "+", n);
    measure_shapes();
}

int main(int argc, char **argv) {
    pattern_count = argc - 1;
    patterns = argv + 1;
    setenv("KILN_CACHE_SIZE", "0", 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    dev = kiln_open(NULL);
    kiln_properties properties = kiln_properties_of(dev);
    bool gpu = strcmp(properties.name, "cpu") != 0;
    n = INT64_C(1) << (gpu ? 27 : 20);
    kiln_define(dev, data_source);
    kiln_define(dev, "typedef struct { float a, b; } affine;");
    const char *fill = "float (int64_t i, int64_t first) { return datum(first + i); }";
    x = kiln_generate(dev, KILN_SHAPE(n), fill, 0);
    y = kiln_generate(dev, KILN_SHAPE(n), fill, n);
    if (kiln_eval(x, y) != KILN_OK) {
        fprintf(stderr, "%s\n", kiln_error());
        return EXIT_FAILURE;
    }
    char path[4096];
    const char *slash = strrchr(argv[0], '/');
    snprintf(path, sizeof path, "%.*slibcub_reference.so", slash ? (int)(slash + 1 - argv[0]) : 0, argv[0]);
    kiln__library *references = gpu ? kiln__library_open(path) : NULL;
    if (references)
        *(void **)&reference_time = kiln__library_symbol(references, "reference_time");
    copy_ms = time_reference("copy");
    printf("%s, %lld floats; a copy takes %.3f ms\n", properties.model, (long long)n, copy_ms);
    measure_all();
    kiln_close(dev);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

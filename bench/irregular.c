/* Times scatters and segmented folds over kinds of skew, function and bin count. The tests check results.
 *
 *   irregular [TEXT...]    only the cases whose names hold one of the texts */
#include <kiln.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RUNS = 7, CENTRES = 16 };

KILN_SHARED(
    data_source, static inline float uniform(int64_t i) {
        uint64_t h = (uint64_t)(i + 1) * 0xD1342543DE82EF95U;
        return (float)(((h ^ h >> 29) * 0xAF251AF3B0F025B5U) >> 40) / 16777216.0F;
    })

/* kiln cannot tell that these are sums. */
static const char opaque_add[] = "float (float a, float b) { float sum = a; sum += b; return sum; }";
static const char opaque_add4[] =
    "float4 (float4 a, float4 b) { a.x += b.x, a.y += b.y, a.z += b.z, a.w += b.w; return a; }";

static kiln_device *dev;
static kiln_array *x, *y;
static int64_t n;
static char **patterns;
static int failures;

typedef struct bench_case {
    const char *fn, *place; /* `place` gives an element's bin */
    int bins;
    bool counts;
    kiln_array *offsets, *columns;
} bench_case;

static kiln_array *part(kiln_array *a, int64_t count) { return kiln_slice(a, 0, 0, count, 1); }

static kiln_status scatter(const bench_case *c) {
    kiln_array *places = kiln_map(c->place, x, c->bins);
    bool wide = c->fn == opaque_add4;
    kiln_array *base = kiln_zeros(dev, wide ? "float4" : "float", KILN_SHAPE(c->bins));
    kiln_array *values =
        wide ? kiln_map("float4 (float v) { return make_float4(1, v, v * v, v * v * v); }", x) : x;
    return kiln_eval(c->counts ? kiln_scatter(c->fn, base, places, 1)
                               : kiln_scatter(c->fn, base, places, values));
}

static kiln_status k_means(const bench_case *c) {
    kiln_array *a = part(x, n / 4), *b = part(y, n / 4);
    kiln_array *far = kiln_map(
        "float (float a, float b, float c, float d) { return (a - c) * (a - c) + (b - d) * (b - d); }",
        kiln_reshape(a, KILN_SHAPE(-1, 1)), kiln_reshape(b, KILN_SHAPE(-1, 1)), part(x, CENTRES),
        part(y, CENTRES));
    kiln_array *near = kiln_argmin(far, 1), *zeros = kiln_zeros(dev, "float", KILN_SHAPE(CENTRES));
    kiln_array *count = kiln_scatter(c->fn, zeros, near, 1);
    return kiln_eval(kiln_map("/", kiln_scatter(c->fn, zeros, near, a), count),
                     kiln_map("/", kiln_scatter(c->fn, zeros, near, b), count));
}

static kiln_status segments(const bench_case *c) {
    kiln_array *a = x;
    if (c->columns)
        a = kiln_map("*", part(x, kiln_shape_of(c->columns).dims[0]), kiln_gather(y, c->columns));
    return kiln_eval(c->offsets ? kiln_fold_segments(c->fn, 0, a, c->offsets) : kiln_sum(a, 0));
}

static bool is_wanted(const char *name) {
    for (char **pattern = patterns; *pattern; pattern++)
        if (strstr(name, *pattern))
            return true;
    return !*patterns;
}

static void measure(const char *name, kiln_status (*run)(const bench_case *), bench_case c) {
    double best = INFINITY;
    if (!is_wanted(name))
        return;
    for (int i = 0; i < RUNS && (i < 2 || best < 20); i++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_event *timer = kiln_timer_start(dev, NULL);
        double ms = INFINITY;
        kiln_status status = run(&c);
        if (kiln_timer_stop(timer, &ms) != KILN_OK || status != KILN_OK || kiln_wait(dev) != KILN_OK) {
            printf("%s: %s\n", name, kiln_error());
            failures++;
        }
        best = fmin(best, ms);
        kiln_scope_end(scope);
    }
    printf("%-34s %8.3f ms\n", name, best);
}

static void measure_scatters(void) {
    const char *const places[][2] = {
        {"even", "int (float v, int bins) { return v * bins; }"},
        {"skewed", "int (float v, int bins) { return v * v * v * bins; }"},
        {"crowded", "int (float v, int bins) { return v < 0.9f ? 0 : v * bins; }"}};
    const char *const kinds[][2] = {
        {"count", "+"}, {"sum", "+"}, {"user", opaque_add}, {"struct", opaque_add4}, {"replace", "replace"}};
    const int bin_counts[] = {16, 256, 8192, 1 << 22};
    for (int kind = 0; kind < 5; kind++)
        for (int i = 0; i < 12; i++) {
            char name[64];
            (void)snprintf(name, sizeof name, "%s %d %s", kinds[kind][0], bin_counts[i / 3],
                           places[i % 3][0]);
            measure(name, scatter,
                    (bench_case){.fn = kinds[kind][1], places[i % 3][1], bin_counts[i / 3], kind == 0});
        }
    measure("k-means", k_means, (bench_case){.fn = "+"});
}

/* A `length` of 0 draws lengths from a power law. With `gathers`, it is a sparse matrix times a vector. */
static void measure_segments(const char *name, int64_t length, bool gathers) {
    int64_t count = 0, most = gathers ? n / 128 : n;
    int32_t *offsets = is_wanted(name) ? calloc((size_t)most + 1, sizeof *offsets) : NULL;
    if (!offsets)
        return;
    for (; count < most && offsets[count] < n; count++) {
        double drawn = length ? (double)length : fmin(12 * (pow(1 - uniform(count), -1 / 1.3) - 1), 200000);
        offsets[count + 1] = (int32_t)fmin(offsets[count] + floor(drawn), (double)n);
    }
    kiln_scope *scope = kiln_scope_begin(dev);
    bench_case c = {.fn = "+",
                    .offsets = kiln_upload(dev, "int32_t", KILN_SHAPE(count + 1), offsets,
                                           (size_t)(count + 1) * sizeof *offsets)};
    if (gathers) {
        c.columns = kiln_map("int (float v, int rows) { return v * rows; }", part(y, offsets[count]), count);
        failures += kiln_eval(c.columns) != KILN_OK;
        printf("(%d entries) ", (int)offsets[count]);
    }
    measure(name, segments, c);
    if (gathers)
        measure("the same gathers in a plain sum", segments, (bench_case){.columns = c.columns});
    kiln_scope_end(scope);
    free(offsets);
}

int main(int argc, char **argv) {
    patterns = argv + (argc > 0);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    dev = kiln_open(NULL);
    n = INT64_C(1) << (strcmp(kiln_properties_of(dev).name, "cpu") != 0 ? 27 : 22);
    kiln_define(dev, data_source);
    const char *fill = "float (int64_t i, int64_t first) { return uniform(first + i); }";
    x = kiln_generate(dev, KILN_SHAPE(n), fill, 0);
    y = kiln_generate(dev, KILN_SHAPE(n), fill, n);
    if (kiln_eval(x, y) != KILN_OK) {
        (void)fprintf(stderr, "%s\n", kiln_error());
        return EXIT_FAILURE;
    }
    measure_scatters();
    measure_segments("segments of 4", 4, false);
    measure_segments("segments of 16", 16, false);
    measure_segments("segments of 1000", 1000, false);
    measure_segments("segments by power law", 0, false);
    measure_segments("segments: one", n, false);
    measure_segments("sparse product", 0, true);
    kiln_close(dev);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

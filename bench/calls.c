/* Times each call on arrays, for several element types, on a small and a large input. It looks for slow
 * corners; the other benchmarks check results and have references.
 *
 * Usage: calls [PATTERN...], where a pattern such as 'sort*' picks by name. */
#include <kiln.h>

#include "base/thread.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static kiln_device *dev;
static const char *type;
static int64_t side, n;
static size_t bytes;
static void *host;
static kiln_array *x, *square, *cube, *places, *offsets, *mask;
static kiln_function *doubling;
static char blur[160], positive[64], times[64], repeated[96];

static void check(bool passed) {
    if (!passed) {
        fprintf(stderr, "%s\n", kiln_error());
        exit(1);
    }
}

static void double_it(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[0] = kiln_map("+", in[0], in[0]);
}

static kiln_array *called(void) {
    kiln_array *out = NULL;
    kiln_call(doubling, &out, x);
    return out;
}

static kiln_array *then(kiln_status status, kiln_array *a) { return status == KILN_OK ? a : NULL; }

static kiln_array *written(void) {
    kiln_array *a = kiln_zeros(dev, type, KILN_SHAPE(n));
    return then(kiln_write(a, host, bytes), a);
}

static kiln_array *assigned(void) {
    kiln_array *a = kiln_zeros(dev, type, KILN_SHAPE(n));
    return then(kiln_assign(a, kiln_map("+", x, x)), a);
}

static kiln_array *turned(void) {
    kiln_array *state = kiln_copy(x);
    return then(kiln_repeat(4, doubling, state), state);
}

#define CALLS(X)                                                                                             \
    X(map, kiln_map("+", x, x))                                                                              \
    X(upload, kiln_upload(dev, type, KILN_SHAPE(n), host, bytes))                                            \
    X(read, then(kiln_read(x, host, bytes), x))                                                              \
    X(write, written())                                                                                      \
    X(assign, assigned())                                                                                    \
    X(copy_to, kiln_copy_to(dev, x))                                                                         \
    X(borrow, kiln_borrow(x, KILN_READ, NULL) ? then(kiln_return(x, NULL), x) : NULL)                        \
    X(explain, kiln_explain(KILN_TEXT, kiln_sum(x, 0)) ? x : NULL)                                           \
    X(zeros, kiln_zeros(dev, type, KILN_SHAPE(n)))                                                           \
    X(full, kiln_full(dev, type, KILN_SHAPE(n), 3))                                                          \
    X(iota, kiln_iota(dev, type, KILN_SHAPE(n)))                                                             \
    X(random_uniform, kiln_random_uniform(dev, type, KILN_SHAPE(n), 1))                                      \
    X(random_normal, kiln_cast(kiln_random_normal(dev, "float", KILN_SHAPE(n), 1), type))                    \
    X(generate,                                                                                              \
      kiln_cast(kiln_generate(dev, KILN_SHAPE(side, side), "int (int64_t i, int64_t j) { return i ^ j; }"),  \
                type))                                                                                       \
    X(cast, kiln_cast(x, "short"))                                                                           \
    X(transpose, kiln_transpose(square))                                                                     \
    X(permute, kiln_permute(cube, KILN_AXES(2, 0, 1)))                                                       \
    X(permute_outer, kiln_permute(cube, KILN_AXES(1, 0, 2)))                                                 \
    X(slice, kiln_slice(square, 1, 1, KILN_END, 3))                                                          \
    X(pick, kiln_pick(cube, 2, 1))                                                                           \
    X(reverse, kiln_reverse(square, 1))                                                                      \
    X(roll, kiln_roll(square, 1, 7))                                                                         \
    X(replicate, kiln_replicate(x, 1, 2))                                                                    \
    X(broadcast, kiln_broadcast(kiln_pick(square, 0, 0), KILN_SHAPE(side, side)))                            \
    X(concatenate, kiln_concatenate(1, square, square))                                                      \
    X(gather, kiln_gather(x, places))                                                                        \
    X(gather_rows, kiln_gather(square, kiln_reverse(kiln_iota(dev, "int", KILN_SHAPE(side)), 0)))            \
    X(fold, kiln_fold("max", 0, cube, 1))                                                                    \
    X(scan, kiln_scan("+", 0, x, 0, KILN_INCLUSIVE))                                                         \
    X(scan_reversed, kiln_scan("+", 0, square, 1, KILN_EXCLUSIVE | KILN_REVERSE))                            \
    X(scan_with_total, kiln_scan("+", 0, square, 0, KILN_WITH_TOTAL))                                        \
    X(fold_segments, kiln_fold_segments("+", 0, x, offsets))                                                 \
    X(scan_segments, kiln_scan_segments("+", 0, x, offsets, KILN_EXCLUSIVE))                                 \
    X(scan_segments_reversed, kiln_scan_segments("+", 0, x, offsets, KILN_INCLUSIVE | KILN_REVERSE))         \
    X(scan_segments_with_total, kiln_scan_segments("+", 0, x, offsets, KILN_WITH_TOTAL))                     \
    X(sum, kiln_sum(x, 0))                                                                                   \
    X(mean, kiln_mean(square, 0))                                                                            \
    X(variance, kiln_variance(square, 1))                                                                    \
    X(min, kiln_min(x, 0))                                                                                   \
    X(argmax, kiln_argmax(x, 0))                                                                             \
    X(argmin, kiln_argmin(square, 0))                                                                        \
    X(any, kiln_any(x, 0))                                                                                   \
    X(all, kiln_all(square, 1))                                                                              \
    X(scatter, kiln_scatter("+", x, places, x))                                                              \
    X(scatter_replace, kiln_scatter("replace", x, places, x))                                                \
    X(scatter_if, kiln_scatter_if("max", x, places, x, mask))                                                \
    X(filter, kiln_filter(positive, x))                                                                      \
    X(compress, kiln_compress(mask, x))                                                                      \
    X(expand, kiln_expand(times, repeated, x))                                                               \
    X(sort, kiln_sort(x))                                                                                    \
    X(sort_rows, kiln_sort(square))                                                                          \
    X(sort_short_rows, kiln_sort(cube))                                                                      \
    X(argsort, kiln_argsort(x))                                                                              \
    X(sort_by, kiln_sort_by(x, places))                                                                      \
    X(stencil_mirror, kiln_stencil(blur, KILN_MIRROR, square))                                               \
    X(stencil_wrap, kiln_stencil(blur, KILN_WRAP, square))                                                   \
    X(stencil_fill, kiln_stencil(blur, KILN_FILL(0), square))                                                \
    X(call, called())                                                                                        \
    X(repeat, turned())

#define DEFINE(name, expression)                                                                             \
    static kiln_array *name##_call(void) { return expression; }
#define LIST(name, expression) {#name, name##_call},
CALLS(DEFINE)
static const struct {
    const char *name;
    kiln_array *(*build)(void);
} calls[] = {CALLS(LIST)};

static const struct {
    const char *name;
    size_t size;
} types[] = {{"uint8_t", 1}, {"half", 2}, {"float", 4}, {"double", 8}};

enum { CALL_COUNT = sizeof calls / sizeof *calls, TYPE_COUNT = sizeof types / sizeof *types };

static void make_inputs(size_t element_size) {
    n = side * side;
    bytes = (size_t)n * element_size;
    check((host = calloc(1, bytes)));
    kiln_array *bits = kiln_random_uniform(dev, "unsigned", KILN_SHAPE(n), 1);
    x = kiln_cast(kiln_map("float (unsigned bits) { return (bits >> 16) / 256.0f; }", bits), type);
    places = kiln_map("int (unsigned bits, unsigned n) { return bits % n; }", bits, n);
    mask = kiln_map("bool (unsigned bits) { return bits & 1; }", bits);
    offsets = kiln_map("*", kiln_iota(dev, "int", KILN_SHAPE(n / 37 + 1)), 37);
    check(kiln_eval(x, places, mask, offsets) == KILN_OK);
    square = kiln_reshape(x, KILN_SHAPE(side, side));
    cube = kiln_reshape(x, KILN_SHAPE(side, -1, 10));
    snprintf(blur, sizeof blur, "%s (const %s w[3][3]) { return w[0][1] + w[1][0] + w[1][2] + w[2][1]; }",
             type, type);
    snprintf(positive, sizeof positive, "bool (%s x) { return x > 128; }", type);
    snprintf(times, sizeof times, "int (%s x) { return (int)x & 3; }", type);
    snprintf(repeated, sizeof repeated, "%s (%s x, int64_t k) { return x; }", type, type);
}

/* The best of several runs after the first. */
static double microseconds(kiln_array *(*build)(void)) {
    double best = INFINITY, spent = 0;
    for (int run = 0; run < 4 || spent < 0.005; run++) {
        double start = kiln__now();
        kiln_scope *scope = kiln_scope_begin(dev);
        check(kiln_eval(build()) == KILN_OK && kiln_wait(dev) == KILN_OK && kiln_scope_end(scope) == KILN_OK);
        double seconds = kiln__now() - start;
        best = fmin(best, seconds);
        spent += run ? seconds : 0;
    }
    return best * 1e6;
}

static bool is_wanted(const char *name, int argc, char **argv) {
    bool wanted = argc == 1;
    for (int i = 1; i < argc; i++)
        wanted |= fnmatch(argv[i], name, 0) == 0;
    return wanted;
}

int main(int argc, char **argv) {
    static double figures[CALL_COUNT][2][TYPE_COUNT];
    check((dev = kiln_open(NULL)));
    doubling = kiln_function_new(dev, double_it, NULL, 1, 1);
    const int64_t sides[] = {30, kiln_properties_of(dev).host_memory ? 1010 : 7010};
    for (int size = 0; size < 2; size++)
        for (int t = 0; t < TYPE_COUNT; t++) {
            kiln_scope *scope = kiln_scope_begin(dev);
            side = sides[size], type = types[t].name;
            make_inputs(types[t].size);
            for (int c = 0; c < CALL_COUNT; c++)
                if (is_wanted(calls[c].name, argc, argv))
                    figures[c][size][t] = microseconds(calls[c].build);
            kiln_scope_end(scope);
            free(host);
        }

    printf("Microseconds for %d, then %d elements\n%-24s", (int)(sides[0] * sides[0]), (int)n, "");
    for (int column = 0; column < 2 * TYPE_COUNT; column++)
        printf(" %9s", types[column % TYPE_COUNT].name);
    for (int c = 0; c < CALL_COUNT; c++)
        for (int column = 0; column < 2 * TYPE_COUNT && is_wanted(calls[c].name, argc, argv); column++)
            printf("%s%-*s %9.1f", column ? "" : "\n", column ? 0 : 24, column ? "" : calls[c].name,
                   figures[c][column / TYPE_COUNT][column % TYPE_COUNT]);
    printf("\n");
    kiln_close(dev);
}

/* Scatters and gathers against serial loops. The sizes and bin counts reach each way of scattering. */
#include "runtime/device.h"
#include "support/arrays.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = (1 << 18) + 37 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A third fall in bin 0, a stretch is sorted, and the rest are even. */
static int32_t *skewed_indices(int n, int bins) {
    int32_t *indices = test_calloc((size_t)n, sizeof *indices);
    int64_t seed = n + bins;
    for (int i = 0; i < n; i++) {
        uint32_t random = scrambled(seed++);
        indices[i] = i < n / 8 ? i / 50 % bins : random % 3 ? (int32_t)(random / 3 % (uint32_t)bins) : 0;
    }
    return indices;
}

static kiln_array *vector(kiln_device *dev, const char *type, int n, const void *data, size_t size) {
    return kiln_upload(dev, type, KILN_SHAPE(n), data, (size_t)n * size);
}

static void assert_holds(kiln_array *a, const void *expected, size_t bytes) {
    void *got = test_malloc(bytes);
    assert_ok(kiln_read(a, got, bytes));
    for (size_t i = 0; i < bytes; i++)
        if (((const char *)got)[i] != ((const char *)expected)[i])
            fail_msg("byte %zu of %zu differs", i, bytes);
    test_free(got);
}

typedef struct operation {
    const char *type, *fn;
    size_t size;
    void (*make)(void *element, int64_t *seed, size_t size);
    void (*apply)(void *old, const void *value, size_t size);
} operation;

static void random_bytes(void *element, int64_t *seed, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)element)[i] = (uint8_t)scrambled((*seed)++);
}

/* Their sums are exact in any order. */
static void small_float(void *element, int64_t *seed, size_t size) {
    int value = (int)(scrambled((*seed)++) % 9) - 3;
    if (size == sizeof(float))
        *(float *)element = (float)value;
    else
        *(double *)element = value;
}

#define APPLY(name, T, result)                                                                               \
    static void name(void *old, const void *value, size_t size) {                                            \
        for (size_t i = 0; i < size / sizeof(T); i++) {                                                      \
            T a = ((T *)old)[i], b = ((const T *)value)[i];                                                  \
            ((T *)old)[i] = (T)(result);                                                                     \
        }                                                                                                    \
    }
APPLY(add_floats, float, a + b)
APPLY(add_doubles, double, a + b)
APPLY(add_bytes, uint8_t, a + b)
APPLY(add_words, uint32_t, a + b)
APPLY(add_longs, uint64_t, a + b)
APPLY(least_int, int32_t, a < b ? a : b)
APPLY(greatest_long, int64_t, a > b ? a : b)
APPLY(xor_shorts, uint16_t, a ^ b)
APPLY(add_and_one, uint32_t, a + b + 1)

static void check_scatter(kiln_device *dev, const operation *op, int n, int bins) {
    kiln_scope *scope = kiln_scope_begin(dev);
    int32_t *indices = skewed_indices(n, bins);
    char *values = test_malloc((size_t)n * op->size), *expected = test_malloc((size_t)bins * op->size);
    int64_t seed = 1;
    for (int i = 0; i < bins; i++)
        op->make(expected + (size_t)i * op->size, &seed, op->size);
    kiln_array *base = vector(dev, op->type, bins, expected, op->size);
    for (int i = 0; i < n; i++) {
        op->make(values + (size_t)i * op->size, &seed, op->size);
        op->apply(expected + (size_t)indices[i] * op->size, values + (size_t)i * op->size, op->size);
    }
    assert_holds(kiln_scatter(op->fn, base, vector(dev, "int32_t", n, indices, 4),
                              vector(dev, op->type, n, values, op->size)),
                 expected, (size_t)bins * op->size);
    test_free(indices);
    test_free(values);
    test_free(expected);
    kiln_scope_end(scope);
}

static void float_sums_at_every_size(void **state) {
    const operation sum = {"float", "+", 4, small_float, add_floats};
    const int shapes[][2] = {{1, 1},       {31, 5},       {33, 100},      {1025, 3},
                             {70000, 7},   {LARGE, 1},    {LARGE, 16},    {LARGE, 256},
                             {LARGE, 700}, {LARGE, 9001}, {LARGE, 300007}};
    for (size_t i = 0; i < COUNT(shapes); i++)
        check_scatter(*state, &sum, shapes[i][0], shapes[i][1]);
}

static void built_in_functions(void **state) {
    const operation operations[] = {
        {"uint32_t", "+", 4, random_bytes, add_words},      {"int32_t", "min", 4, random_bytes, least_int},
        {"int64_t", "max", 8, random_bytes, greatest_long}, {"double", "+", 8, small_float, add_doubles},
        {"uint8_t", "+", 1, random_bytes, add_bytes},       {"uint16_t", "^", 2, random_bytes, xor_shorts}};
    for (size_t i = 0; i < COUNT(operations); i++) {
        check_scatter(*state, &operations[i], 40000, i % 2 ? 5 : 1501);
        check_scatter(*state, &operations[i], 3001, 1501);
    }
}

static void define_structs(kiln_device *dev) {
    assert_ok(kiln_define(dev, "typedef struct { uint8_t at[3]; } three;\n"
                               "typedef struct { uint64_t at[3]; } triple;\n"
                               "typedef struct { uint32_t at[256]; } page;\n"));
}

#define SUM_OF(T, count)                                                                                     \
#T " (" #T " a, " #T " b) { for (int i = 0; i < " #count "; i++) a.at[i] += b.at[i]; return a; }"

static void users_functions_on_any_size(void **state) {
    define_structs(*state);
    const operation word = {"uint32_t", "uint32_t (uint32_t a, uint32_t b) { return a + b + 1; }", 4,
                            random_bytes, add_and_one};
    const operation three = {"three", SUM_OF(three, 3), 3, random_bytes, add_bytes};
    const operation triple = {"triple", SUM_OF(triple, 3), 24, random_bytes, add_longs};
    const operation page = {"page", SUM_OF(page, 256), 1024, random_bytes, add_words};
    const int bins[] = {9, 1000, 200003};
    for (size_t i = 0; i < COUNT(bins); i++) {
        check_scatter(*state, &word, LARGE, bins[i]);
        check_scatter(*state, &triple, LARGE, bins[i]);
    }
    check_scatter(*state, &three, 5000, 4001);
    check_scatter(*state, &three, 5000, 11);
    check_scatter(*state, &page, 3000, 7);
    check_scatter(*state, &page, 500, 400);
}

/* The GPU's tables mark an empty bin and a locked one with these. */
static void marker(void *element, int64_t *seed, size_t size) {
    const uint32_t markers[] = {0xFFB7A5C3U, 0xFFB7A5C2U, 0, 0, 0, 1};
    for (size_t i = 0; i < size / 4; i++)
        ((uint32_t *)element)[i] = markers[scrambled((*seed)++) % COUNT(markers)];
}

static void no_value_is_special(void **state) {
    define_structs(*state);
    const operation word = {"uint32_t", "uint32_t (uint32_t a, uint32_t b) { return a + b + 1; }", 4, marker,
                            add_and_one};
    const operation pair = {"uint64_t", "uint64_t (uint64_t a, uint64_t b) { return a + b; }", 8, marker,
                            add_longs};
    const operation triple = {"triple", SUM_OF(triple, 3), 24, marker, add_longs};
    for (int bins = 9; bins <= 1000; bins += 991) {
        check_scatter(*state, &word, LARGE, bins);
        check_scatter(*state, &pair, 50000, bins);
        check_scatter(*state, &triple, LARGE, bins);
    }
}

static void one_value_under_any_function(void **state) {
    kiln_device *dev = *state;
    const int shapes[][2] = {{10, 4}, {5000, 3}, {LARGE, 256}, {LARGE, 20000}, {LARGE, 300007}};
    for (size_t s = 0; s < COUNT(shapes); s++) {
        int n = shapes[s][0], bins = shapes[s][1];
        int32_t *indices = skewed_indices(n, bins);
        uint32_t *expected = test_calloc((size_t)bins, sizeof *expected);
        for (int i = 0; i < n; i++)
            expected[indices[i]] = expected[indices[i]] * 6 + expected[indices[i]] + 6;
        assert_holds(kiln_scatter("uint32_t (uint32_t a, uint32_t b) { return a * b + a + b; }",
                                  kiln_zeros(dev, "uint32_t", KILN_SHAPE(bins)),
                                  vector(dev, "int32_t", n, indices, 4), 6),
                     expected, (size_t)bins * sizeof *expected);
        test_free(indices);
        test_free(expected);
    }
}

static void float_sums_do_not_stall(void **state) {
    kiln_device *dev = *state;
    const int64_t n = (1 << 24) + (1 << 20);
    kiln_array *places = kiln_generate(dev, KILN_SHAPE(n), "int (int64_t i) { return i < 0; }");
    kiln_array *ones = kiln_generate(dev, KILN_SHAPE(n), "float (int64_t i) { return i >= 0; }");
    const float total = (float)n;
    assert_holds(kiln_scatter("+", kiln_zeros(dev, "float", KILN_SHAPE(1)), places, 1), &total, 4);
    assert_holds(kiln_scatter("+", kiln_zeros(dev, "float", KILN_SHAPE(1)), places, ones), &total, 4);
    if (getenv("KILN_SKELETONS")) {
        print_message("skipped the case of many bins, which is slow on fibers\n");
        return;
    }
    kiln_array *many = kiln_scatter("+", kiln_zeros(dev, "float", KILN_SHAPE(1 << 22)), places, ones);
    assert_holds(kiln_slice(many, 0, 0, 1, 1), &total, 4);
}

static void more_elements_than_32_bits_count(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    for (int64_t n = INT64_C(3) << 30; n < INT64_C(1) << 33; n *= 2) {
        kiln_array *places = kiln_generate(dev, KILN_SHAPE(n), "int (int64_t i) { return i % 8 == 0; }");
        assert_holds(kiln_scatter("+", kiln_zeros(dev, "int64_t", KILN_SHAPE(2)), places, 3),
                     (int64_t[]){n / 8 * 21, n / 8 * 3}, 16);
    }
    const int64_t bins = (INT64_C(1) << 32) + 5;
    kiln_array *places =
        kiln_generate(dev, KILN_SHAPE(LARGE), "int64_t (int64_t i) { return (i % 2 << 32) + 1; }");
    kiln_array *counts = kiln_scatter("+", kiln_zeros(dev, "uint8_t", KILN_SHAPE(bins)), places, 1);
    assert_holds(kiln_slice(counts, 0, 1, KILN_END, bins - 5),
                 (uint8_t[]){(LARGE + 1) / 2 % 256, LARGE / 2 % 256}, 2);
}

static void subnormal_numbers_are_kept(void **state) {
    const float base[] = {0x1p-140F, 0x1p-140F, 0x1.8p-126F}, values[] = {0, 0x1p-141F, -0x1p-126F};
    const float expected[] = {0x1p-140F, 0x1.8p-140F, 0x1p-127F};
    assert_holds(kiln_scatter("+", vector(*state, "float", 3, base, 4),
                              vector(*state, "int32_t", 3, (int32_t[]){0, 1, 2}, 4),
                              vector(*state, "float", 3, values, 4)),
                 expected, sizeof expected);
}

static void min_and_max_pass_nan_on(void **state) {
    kiln_device *dev = *state;
    for (int n = 12; n < 20000; n *= 1000) {
        kiln_array *places = kiln_generate(dev, KILN_SHAPE(n), "int (int64_t i) { return i % 3; }");
        kiln_array *values =
            kiln_generate(dev, KILN_SHAPE(n), "float (int64_t i) { return i == 4 ? NAN : i; }");
        kiln_array *base = vector(dev, "float", 3, (float[]){5, 5, NAN}, 4);
        kiln_array *low = kiln_scatter("min", base, places, values),
                   *high = kiln_scatter("max", base, places, values);
        float lows[3], highs[3];
        assert_ok(kiln_eval(low, high));
        assert_ok(kiln_read(low, lows, sizeof lows));
        assert_ok(kiln_read(high, highs, sizeof highs));
        assert_true(lows[0] == 0 && isnan(lows[1]) && isnan(lows[2]));
        assert_true(highs[0] == (float)(n - 3) && isnan(highs[1]) && isnan(highs[2]));
    }
}

/* Each of element i's words is i + 1, so a mixture of two shows. */
static void check_replace(kiln_device *dev, const char *type, int words, int n, int bins) {
    int32_t *indices = skewed_indices(n, bins);
    int32_t *values = test_calloc((size_t)n * (size_t)words, 4),
            *got = test_calloc((size_t)bins * (size_t)words, 4);
    bool *hit = test_calloc((size_t)bins, 1);
    for (int i = 0; i < n * words; i++) {
        values[i] = i / words + 1;
        hit[indices[i / words]] = true;
    }
    assert_ok(kiln_read(kiln_scatter("replace", kiln_zeros(dev, type, KILN_SHAPE(bins)),
                                     vector(dev, "int32_t", n, indices, 4),
                                     vector(dev, type, n, values, (size_t)words * 4)),
                        (void *)got, (size_t)bins * (size_t)words * 4));
    for (int i = 0; i < bins * words; i++) {
        int bin = i / words, winner = got[i - i % words];
        assert_int_equal(got[i], winner);
        assert_true(hit[bin] ? winner > 0 && winner <= n && indices[winner - 1] == bin : winner == 0);
    }
    test_free(indices);
    test_free(values);
    test_free(got);
    test_free(hit);
}

static void one_duplicate_wins_whole(void **state) {
    const char *const types[] = {"int32_t", "int2", "int3", "int4"};
    for (int i = 0; i < 4; i++) {
        check_replace(*state, types[i], i + 1, 20000, 301);
        check_replace(*state, types[i], i + 1, LARGE, 100003);
    }
}

static void scatters_with_one_index_share_a_pass(void **state) {
    kiln_device *dev = *state;
    for (int bins = 16; bins < 1000000; bins *= 100) {
        int32_t *indices = skewed_indices(LARGE, bins);
        uint8_t *counts = test_calloc((size_t)bins, 1);
        double *sums = test_calloc((size_t)bins, 8);
        int32_t *lasts = test_calloc((size_t)bins, 4);
        for (int i = 0; i < LARGE; i++) {
            counts[indices[i]]++;
            sums[indices[i]] += i;
            lasts[indices[i]] = i;
        }
        kiln_array *places = vector(dev, "int32_t", LARGE, indices, 4);
        kiln_array *i = kiln_generate(dev, KILN_SHAPE(LARGE), "int32_t (int64_t i) { return i; }");
        kiln_array *count = kiln_scatter("+", kiln_zeros(dev, "uint8_t", KILN_SHAPE(bins)), places, 1);
        kiln_array *sum =
            kiln_scatter("+", kiln_zeros(dev, "double", KILN_SHAPE(bins)), places, kiln_cast(i, "double"));
        kiln_array *last = kiln_scatter("max", kiln_zeros(dev, "int32_t", KILN_SHAPE(bins)), places, i);
        uint64_t before = kiln_stats_of(dev).launches;
        assert_ok(kiln_eval(count, sum, last));
        assert_in_range(kiln_stats_of(dev).launches - before, 1, 3);
        assert_holds(count, counts, (size_t)bins);
        assert_holds(sum, sums, (size_t)bins * 8);
        assert_holds(last, lasts, (size_t)bins * 4);
        test_free(indices);
        test_free(counts);
        test_free(sums);
        test_free(lasts);
    }
}

static void a_mask_drops_elements_unchecked(void **state) {
    kiln_device *dev = *state;
    for (int n = 100; n < 1000000; n *= 3000) {
        kiln_array *i = kiln_generate(dev, KILN_SHAPE(n), "int32_t (int64_t i) { return i % 10 - 3; }");
        kiln_array *mask = kiln_map("bool (int32_t i) { return i >= 0 && i < 3; }", i);
        kiln_array *base = kiln_zeros(dev, "int32_t", KILN_SHAPE(4));
        assert_holds(kiln_scatter_if("+", base, i, i, mask), (int32_t[]){0, n / 10, n / 5, 0}, 16);
        kiln_array *two = kiln_map("int32_t (int32_t a) { return a + 1; }",
                                   kiln_upload(dev, "int32_t", KILN_SHAPE(1), (int32_t[]){1}, 4));
        assert_holds(kiln_scatter_if("+", base, i, two, mask), (int32_t[]){n / 5, n / 5, n / 5, 0}, 16);
        int32_t got[4];
        mask = kiln_generate(dev, KILN_SHAPE(n), "bool (int64_t i) { return i % 10 == 3 || i == 58; }");
        assert_int_equal(kiln_read(kiln_scatter_if("+", base, i, i, mask), got, sizeof got),
                         KILN_ERROR_INDEX);
        assert_error_has("index 5 is out of range");
    }
}

static void rows_of_a_matrix(void **state) {
    kiln_device *dev = *state;
    const int32_t base[] = {1, 2, 3, 4, 5, 6}, values[] = {10, 20, 30, 40, 50, 60};
    kiln_array *matrix = kiln_upload(dev, "int32_t", KILN_SHAPE(3, 2), base, sizeof base);
    kiln_array *rows = kiln_upload(dev, "int32_t", KILN_SHAPE(3, 2), values, sizeof values);
    kiln_array *places = vector(dev, "int32_t", 3, (int32_t[]){2, 0, 2}, 4);
    assert_holds(kiln_scatter("+", matrix, places, rows), (int32_t[]){31, 42, 3, 4, 65, 86}, 24);
    assert_holds(kiln_scatter("replace", matrix, 1, 9), (int32_t[]){1, 2, 9, 9, 5, 6}, 24);
    assert_holds(
        kiln_scatter_if("+", matrix, places, rows, vector(dev, "bool", 3, (bool[]){true, true, false}, 1)),
        (int32_t[]){31, 42, 3, 4, 15, 26}, 24);
    assert_holds(kiln_gather(matrix, places), (int32_t[]){5, 6, 1, 2, 5, 6}, 24);
    assert_holds(kiln_gather(matrix, 1), (int32_t[]){3, 4}, 8);
    kiln_array *square =
        kiln_gather(matrix, kiln_upload(dev, "int32_t", KILN_SHAPE(2, 2), ((int32_t[]){0, 1, 1, 0}), 16));
    assert_int_equal(kiln_shape_of(square).rank, 3);
    assert_holds(square, (int32_t[]){1, 2, 3, 4, 3, 4, 1, 2}, 32);
}

static void indices_of_every_integer_type(void **state) {
    kiln_device *dev = *state;
    const char *const types[] = {"int8_t",  "uint8_t",  "int16_t", "uint16_t",
                                 "int32_t", "uint32_t", "int64_t", "uint64_t"};
    const char *const all_ones[] = {"-1", "255",        "-1", "65535",
                                    "-1", "4294967295", "-1", "18446744073709551615"};
    kiln_array *base = kiln_generate(dev, KILN_SHAPE(255), "int32_t (int64_t i) { return 10 * i; }");
    assert_ok(kiln_eval(base));
    for (size_t t = 0; t < COUNT(types); t++) {
        size_t size = (size_t)1 << t / 2;
        uint8_t bytes[24] = {0};
        bytes[0] = bytes[2 * size] = 127;
        kiln_array *places = vector(dev, types[t], 3, bytes, size);
        assert_holds(kiln_gather(kiln_scatter("+", base, places, 1), places), (int32_t[]){1272, 1, 1272}, 12);

        memset(bytes + size, 0xFF, size);
        places = vector(dev, types[t], 3, bytes, size);
        char message[80];
        (void)snprintf(message, sizeof message, "index %s is out of range for an axis of 255", all_ones[t]);
        int32_t got[3];
        assert_int_equal(kiln_read(kiln_gather(kiln_scatter("+", base, places, 1), places), got, sizeof got),
                         KILN_ERROR_INDEX);
        assert_error_has(message);
    }
}

static void a_bad_index_fails_the_next_read(void **state) {
    kiln_device *dev = *state;
    const int shapes[][2] = {{5, 4}, {LARGE, 16}, {LARGE, 300007}};
    for (size_t s = 0; s < COUNT(shapes); s++) {
        int n = shapes[s][0], bins = shapes[s][1];
        int32_t *indices = skewed_indices(n, bins);
        indices[n / 2] = bins;
        kiln_array *places = vector(dev, "int32_t", n, indices, 4),
                   *base = kiln_zeros(dev, "float", KILN_SHAPE(bins));
        float *got = test_malloc((size_t)(n + bins) * sizeof *got);
        char message[80];
        assert_int_equal(kiln_read(kiln_scatter("+", base, places, 1), got, (size_t)bins * 4),
                         KILN_ERROR_INDEX);
        (void)snprintf(message, sizeof message, "kiln_scatter: index %d is out of range", bins);
        assert_error_has(message);
        assert_int_equal(kiln_read(kiln_gather(base, places), got, (size_t)n * 4), KILN_ERROR_INDEX);
        (void)snprintf(message, sizeof message, "kiln_gather: index %d is out of range", bins);
        assert_error_has(message);
        test_free(indices);
        test_free(got);
    }
    check_scatter(dev, &(operation){"float", "+", 4, small_float, add_floats}, 100, 10);
}

static void the_base_keeps_its_value(void **state) {
    kiln_device *dev = *state;
    const int32_t start[] = {1, 2, 0};
    kiln_array *base = vector(dev, "int32_t", 3, start, 4), *doubled = kiln_map("+", base, base);
    kiln_array *own = kiln_scatter("+", base, base, base), *other = kiln_scatter("replace", doubled, base, 7);
    assert_holds(own, (int32_t[]){1, 3, 2}, 12);
    assert_holds(other, (int32_t[]){7, 7, 7}, 12);
    assert_holds(base, start, sizeof start);
    assert_holds(doubled, (int32_t[]){2, 4, 0}, 12);

    kiln_array *state_of_loop = vector(dev, "int32_t", 3, start, 4);
    kiln_array *view = kiln_slice(state_of_loop, 0, 1, KILN_END, 1);
    for (int step = 0; step < 5; step++) {
        kiln_set(&state_of_loop, kiln_scatter("+", state_of_loop, base, state_of_loop));
        assert_ok(kiln_eval(state_of_loop));
    }
    assert_holds(state_of_loop, (int32_t[]){33, 32, 31}, 12);
    assert_holds(view, start + 1, 8);
}

static void calls_that_cannot_work_are_refused(void **state) {
    kiln_device *dev = *state;
    kiln_array *base = kiln_zeros(dev, "float", KILN_SHAPE(4)),
               *places = kiln_zeros(dev, "int", KILN_SHAPE(3));
    assert_null(kiln_scatter("-", base, places, 1));
    assert_error_has("\"-\"");
    assert_null(kiln_scatter("+", base, base, 1));
    assert_error_has("float");
    assert_null(kiln_scatter("+", base, places, base));
    assert_error_has("[4]");
    assert_null(kiln_scatter("+", base, places, places));
    assert_error_has("float");
    assert_null(kiln_scatter_if("+", base, places, 1, places));
    assert_error_has("bool");
    assert_null(kiln_gather(kiln_zeros(dev, "float", KILN_SHAPE(0)), places));
    assert_holds(kiln_scatter("+", base, kiln_zeros(dev, "int", KILN_SHAPE(0)), 1), (float[4]){0}, 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(float_sums_at_every_size),
                                       cmocka_unit_test(built_in_functions),
                                       cmocka_unit_test(users_functions_on_any_size),
                                       cmocka_unit_test(no_value_is_special),
                                       cmocka_unit_test(one_value_under_any_function),
                                       cmocka_unit_test(float_sums_do_not_stall),
                                       cmocka_unit_test(more_elements_than_32_bits_count),
                                       cmocka_unit_test(subnormal_numbers_are_kept),
                                       cmocka_unit_test(min_and_max_pass_nan_on),
                                       cmocka_unit_test(one_duplicate_wins_whole),
                                       cmocka_unit_test(scatters_with_one_index_share_a_pass),
                                       cmocka_unit_test(a_mask_drops_elements_unchecked),
                                       cmocka_unit_test(rows_of_a_matrix),
                                       cmocka_unit_test(indices_of_every_integer_type),
                                       cmocka_unit_test(a_bad_index_fails_the_next_read),
                                       cmocka_unit_test(the_base_keeps_its_value),
                                       cmocka_unit_test(calls_that_cannot_work_are_refused)};
    return RUN_ON_EACH_DEVICE(tests);
}

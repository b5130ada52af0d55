/* Segmented folds against serial loops, with an operator that is not commutative, over many kinds of offsets.
 */
#include "runtime/device.h"
#include "support/arrays.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { LARGE = (1 << 18) + 37 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum layout { ONE_GIANT, ONES, SIXTY_FOURS, POWER_LAW, MOSTLY_EMPTY, INNER_THIRD, LAYOUTS } layout;

typedef struct cuts {
    int count; /* of the segments */
    int32_t *offsets;
} cuts;

static int next_length(layout kind, int segment, int length, int64_t *seed) {
    uint32_t random = scrambled((*seed)++);
    switch (kind) {
    case ONE_GIANT: return length;
    case ONES: return 1;
    case SIXTY_FOURS: return 64;
    case MOSTLY_EMPTY: return segment % 20000 < 40 ? (int)(random % (uint32_t)(length / 20 + 2)) : 0;
    default: return (int)(3 / pow((random + 1.0) / 0x1p32, 0.9)) % 100000 - 3 + (kind == INNER_THIRD);
    }
}

static cuts cut(layout kind, int length) {
    int most = 3 * length + 70000, end = kind == INNER_THIRD ? length - length / 3 : length;
    cuts c = {0, test_calloc((size_t)most + 1, sizeof(int32_t))};
    int64_t seed = length;
    c.offsets[0] = length - end;
    while (c.count < most && (c.offsets[c.count] < end || (kind == MOSTLY_EMPTY && c.count % 20000 < 9000))) {
        int next = c.offsets[c.count] + next_length(kind, c.count, length, &seed);
        c.offsets[++c.count] = next < end ? next : end;
    }
    return c;
}

static kiln_array *offsets_of(kiln_device *dev, cuts c) {
    return kiln_upload(dev, "int32_t", KILN_SHAPE(c.count + 1), c.offsets, ((size_t)c.count + 1) * 4);
}

/* An element is `words` numbers: pairs that stand for x -> ax + b, or else one that is added. */
typedef struct operation {
    const char *type, *fn;
    size_t words;
} operation;

static const operation sum = {"uint32_t", "+", 1};
static const operation compose = {
    "uint2", "uint2 (uint2 p, uint2 q) { return make_uint2(p.x * q.x, q.x * p.y + q.y); }", 2};

static void apply(uint32_t *p, const uint32_t *q, size_t words) {
    if (words == 1)
        *p += *q;
    for (size_t i = 0; i + 1 < words; i += 2) {
        p[i] *= q[i];
        p[i + 1] = q[i] * p[i + 1] + q[i + 1];
    }
}

static uint32_t *odd_numbers(size_t count, int64_t seed) {
    uint32_t *numbers = test_calloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = scrambled(seed++) | 1;
    return numbers;
}

/* Each segment has an init of its own, or none has any. */
static void check_fold(kiln_device *dev, const operation *op, int rows, int length, layout kind,
                       bool has_init) {
    kiln_scope *scope = kiln_scope_begin(dev);
    cuts c = cut(kind, length);
    size_t words = op->words, results = (size_t)rows * (size_t)c.count, size = words * 4;
    uint32_t *data = odd_numbers((size_t)rows * (size_t)length * words, 1),
             *expected = odd_numbers(results * words, 2);
    uint32_t *got = test_malloc(results * size);
    kiln_array *a = kiln_upload(dev, op->type, KILN_SHAPE(rows, length), (void *)data,
                                (size_t)rows * (size_t)length * size);
    kiln_array *inits =
        kiln_upload(dev, op->type, KILN_SHAPE(rows, c.count), (void *)expected, results * size);
    assert_ok(kiln_read(has_init ? kiln_fold_segments(op->fn, inits, a, offsets_of(dev, c))
                                 : kiln_fold_segments(op->fn, KILN_NONE, a, offsets_of(dev, c)),
                        (void *)got, results * size));
    for (size_t i = 0; i < results; i++) {
        size_t segment = i % (size_t)c.count, at = (size_t)c.offsets[segment];
        const uint32_t *row = data + i / (size_t)c.count * (size_t)length * words;
        if (!has_init)
            memcpy(expected + i * words, row + at++ * words, size);
        for (; at < (size_t)c.offsets[segment + 1]; at++)
            apply(expected + i * words, row + at * words, words);
        if (memcmp(got + i * words, expected + i * words, size) != 0)
            fail_msg("%s[%d,%d], layout %d: result %zu differs", op->type, rows, length, (int)kind, i);
    }
    test_free(c.offsets);
    test_free(data);
    test_free(expected);
    test_free(got);
    kiln_scope_end(scope);
}

static void order_is_kept_at_every_size(void **state) {
    const int lengths[] = {1, 31, 33, 1025, 20011, LARGE};
    for (size_t i = 0; i < COUNT(lengths); i++)
        for (layout kind = 0; kind < LAYOUTS; kind++)
            check_fold(*state, &compose, 1, lengths[i], kind, true);
    check_fold(*state, &compose, 1, 1000003, ONE_GIANT, true);
}

static void sums_with_and_without_an_init(void **state) {
    for (layout kind = 0; kind < LAYOUTS; kind++) {
        bool has_empties = kind == POWER_LAW || kind == MOSTLY_EMPTY;
        check_fold(*state, &sum, 1, 777, kind, has_empties);
        check_fold(*state, &sum, 1, LARGE, kind, has_empties);
    }
}

static void rows_of_a_matrix(void **state) {
    const int shapes[][2] = {{70000, 3}, {3, 70000}, {3, 100001}, {300, 1024}, {7, 100}};
    for (size_t i = 0; i < COUNT(shapes); i++) {
        check_fold(*state, &compose, shapes[i][0], shapes[i][1], POWER_LAW, true);
        check_fold(*state, &sum, shapes[i][0], shapes[i][1], i % 2 ? ONE_GIANT : INNER_THIRD, false);
    }
}

static void large_elements(void **state) {
    assert_ok(kiln_define(*state, "typedef struct { uint32_t at[6]; } six;\n"
                                  "typedef struct { uint32_t at[256]; } page;\n"
                                  "template <class T> T compose_all(T p, T q) {\n"
                                  "    for (size_t i = 0; i < sizeof p / 4; i += 2) {\n"
                                  "        p.at[i] *= q.at[i];\n"
                                  "        p.at[i + 1] = q.at[i] * p.at[i + 1] + q.at[i + 1];\n"
                                  "    }\n"
                                  "    return p;\n"
                                  "}\n"));
    const operation six = {"six", "six (six p, six q) { return compose_all(p, q); }", 6};
    const operation page = {"page", "page (page p, page q) { return compose_all(p, q); }", 256};
    check_fold(*state, &six, 1, LARGE, POWER_LAW, true);
    check_fold(*state, &page, 2, 1500, POWER_LAW, true);
}

static void float_sums_are_accurate_and_repeatable(void **state) {
    kiln_device *dev = *state;
    const int64_t n = 1 << 22, offsets[] = {0, 1000, n};
    kiln_array *a = kiln_generate(dev, KILN_SHAPE(n), "float (int64_t i) { return i % 2 ? 0.1f : 0.7f; }");
    const char *const functions[] = {"+", "float (float a, float b) { return a + b; }"};
    for (size_t f = 0; f < COUNT(functions); f++) {
        float sums[2][2];
        for (int run = 0; run < 2; run++) {
            kiln_array *ends = kiln_upload(dev, "int64_t", KILN_SHAPE(3), offsets, sizeof offsets);
            assert_ok(kiln_read(kiln_fold_segments(functions[f], 0, a, ends), sums[run], sizeof sums[run]));
        }
        for (int i = 0; i < 2; i++) {
            double exact = (double)(offsets[i + 1] - offsets[i]) / 2 * ((double)0.1F + (double)0.7F);
            assert_true(fabs(sums[0][i] - exact) < 1e-6 * exact && sums[0][i] == sums[1][i]);
        }
    }
}

static void more_elements_than_32_bits_count(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    const int64_t n = (INT64_C(1) << 32) + 1000, offsets[] = {7, n - 900, n - 900, n - 1};
    kiln_array *ones = kiln_generate(dev, KILN_SHAPE(n), "int64_t (int64_t i) { return i >= 0; }");
    kiln_array *ends = kiln_upload(dev, "int64_t", KILN_SHAPE(4), offsets, sizeof offsets);
    int64_t got[3];
    assert_ok(kiln_read(kiln_fold_segments("+", 2, ones, ends), got, sizeof got));
    for (int i = 0; i < 3; i++)
        assert_int_equal(got[i], offsets[i + 1] - offsets[i] + 2);
}

static void producers_and_followers_fuse(void **state) {
    kiln_device *dev = *state;
    cuts c = cut(POWER_LAW, LARGE);
    uint32_t *values = odd_numbers(LARGE, 3), *got = test_calloc((size_t)c.count, 4);
    kiln_array *a = kiln_upload(dev, "uint32_t", KILN_SHAPE(LARGE), values, (size_t)LARGE * 4);
    kiln_array *columns = kiln_map("int (uint32_t a) { return a % 1000; }", a), *offsets = offsets_of(dev, c);
    kiln_array *total = kiln_fold_segments("+", 5, kiln_map("*", a, kiln_gather(a, columns)), offsets);
    kiln_array *result = kiln_map("^", total, kiln_fold_segments("max", 7, a, offsets));
    uint64_t before = kiln_stats_of(dev).launches;
    assert_ok(kiln_read(result, got, (size_t)c.count * 4));
    assert_int_equal(kiln_stats_of(dev).launches - before, 1);
    for (int segment = 0; segment < c.count; segment++) {
        uint32_t products = 5, greatest = 7;
        for (int i = c.offsets[segment]; i < c.offsets[segment + 1]; i++) {
            products += values[i] * values[values[i] % 1000];
            greatest = values[i] > greatest ? values[i] : greatest;
        }
        assert_int_equal(got[segment], products ^ greatest);
    }
    test_free(c.offsets);
    test_free(values);
    test_free(got);
}

static void a_run_of_elements_may_cross_its_producers_rows(void **state) {
    enum { ROWS = 70, COLUMNS = 37, ALL = ROWS * COLUMNS, CUT = 1001 };
    kiln_device *dev = *state;
    uint32_t *data = odd_numbers(2 * ALL, 5), expected[2][2] = {{1, 0}, {1, 0}}, got[2][2];
    kiln_array *matrix = kiln_upload(dev, "uint2", KILN_SHAPE(ROWS, COLUMNS), data, sizeof *data * 2 * ALL);
    kiln_array *flat = kiln_reshape(kiln_transpose(matrix), KILN_SHAPE(ALL));
    assert_ok(kiln_read(
        kiln_fold_segments(compose.fn, KILN_NONE, flat, offsets_of(dev, (cuts){2, (int32_t[]){0, CUT, ALL}})),
        got, sizeof got));
    for (size_t i = 0; i < ALL; i++)
        apply(expected[i >= CUT], data + 2 * (i % ROWS * COLUMNS + i / ROWS), 2);
    assert_memory_equal(got, expected, sizeof got);
    test_free(data);
}

static void elements_outside_are_not_computed(void **state) {
    kiln_device *dev = *state;
    kiln_array *places =
        kiln_generate(dev, KILN_SHAPE(LARGE), "int (int64_t i) { return i < 1001 || i >= 200003 ? -1 : 0; }");
    kiln_array *ones = kiln_gather(kiln_upload(dev, "int32_t", KILN_SHAPE(1), (int32_t[]){1}, 4), places);
    int32_t got[2];
    assert_ok(kiln_read(
        kiln_fold_segments("+", 0, ones, offsets_of(dev, (cuts){2, (int32_t[]){1001, 1002, 200003}})), got,
        sizeof got));
    assert_true(got[0] == 1 && got[1] == 199001);
}

static void offsets_of_every_integer_type(void **state) {
    kiln_device *dev = *state;
    const char *const types[] = {"int8_t",  "uint8_t",  "int16_t", "uint16_t",
                                 "int32_t", "uint32_t", "int64_t", "uint64_t"};
    const char *const all_ones[] = {"-1", "255",        "-1", "65535",
                                    "-1", "4294967295", "-1", "18446744073709551615"};
    kiln_array *a = kiln_generate(dev, KILN_SHAPE(200), "int32_t (int64_t i) { return i; }");
    for (size_t t = 0; t < COUNT(types); t++) {
        size_t size = (size_t)1 << t / 2;
        uint8_t bytes[24] = {2};
        bytes[size] = 5;
        bytes[2 * size] = 127;
        int32_t got[2];
        assert_ok(kiln_read(
            kiln_fold_segments("+", 1, a, kiln_upload(dev, types[t], KILN_SHAPE(3), (void *)bytes, 3 * size)),
            got, sizeof got));
        assert_true(got[0] == 10 && got[1] == 7992);

        memset(bytes + size, 0xFF, size);
        assert_int_equal(
            kiln_read(kiln_fold_segments("+", 1, a,
                                         kiln_upload(dev, types[t], KILN_SHAPE(3), (void *)bytes, 3 * size)),
                      got, sizeof got),
            KILN_ERROR_INDEX);
        char message[80];
        (void)snprintf(message, sizeof message, "offset %s is out of range for an axis of 200", all_ones[t]);
        assert_error_has(message);
    }
}

static void assert_fold_fails(kiln_device *dev, int length, cuts c, const char *format, int value) {
    kiln_array *a = kiln_upload(dev, "uint32_t", KILN_SHAPE(1), (uint32_t[]){1}, 4);
    a = kiln_map("+", a, kiln_generate(dev, KILN_SHAPE(length), "uint32_t (int64_t i) { return i; }"));
    uint32_t *got = test_calloc((size_t)c.count, 4);
    assert_int_equal(
        kiln_read(kiln_fold_segments("+", KILN_NONE, a, offsets_of(dev, c)), got, (size_t)c.count * 4),
        KILN_ERROR_INDEX);
    char message[80];
    (void)snprintf(message, sizeof message, format, value);
    assert_error_has(message);
    test_free(got);
}

static void bad_offsets_fail_the_next_read(void **state) {
    kiln_device *dev = *state;
    const int lengths[] = {20, 5000, LARGE};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        int length = lengths[i];
        cuts c = cut(length < 100 ? ONES : SIXTY_FOURS, length);
        const int places[] = {0, c.count / 2, c.count};
        for (size_t p = 0; p < COUNT(places); p++) {
            int32_t *at = &c.offsets[places[p]], right = *at;
            *at = length + 1;
            assert_fold_fails(dev, length, c, "offset %d is out of range", *at);
            *at = INT32_MIN;
            assert_fold_fails(dev, length, c, "offset %d is out of range", *at);
            if (p > 0) {
                *at = 3;
                assert_fold_fails(dev, length, c, "must rise, but %d follows", *at);
                *at = at[-1];
                assert_fold_fails(dev, length, c, "segment %d is empty", places[p] - 1);
            }
            *at = right;
        }
        int64_t seed = 4;
        for (int k = 0; k <= c.count; k++)
            c.offsets[k] = (int32_t)(scrambled(seed++) % (uint32_t)length);
        assert_fold_fails(dev, length, c, "segment", 0);
        test_free(c.offsets);
        check_fold(dev, &sum, 1, length, INNER_THIRD, false);
    }
}

static void empty_arrays_and_refusals(void **state) {
    kiln_device *dev = *state;
    kiln_array *none = kiln_zeros(dev, "int32_t", KILN_SHAPE(0)),
               *some = kiln_zeros(dev, "int32_t", KILN_SHAPE(3));
    int32_t got[2];
    assert_ok(kiln_read(kiln_fold_segments("+", 4, none, some), got, sizeof got));
    assert_true(got[0] == 4 && got[1] == 4);
    assert_ok(kiln_read(kiln_fold_segments("+", 6, some, some), got, sizeof got));
    assert_true(got[0] == 6 && got[1] == 6);
    assert_int_equal(kiln_shape_of(kiln_fold_segments("+", 0, some, kiln_slice(some, 0, 0, 1, 1))).dims[0],
                     0);
    assert_null(kiln_fold_segments("+", KILN_NONE, none, some));
    assert_error_has("KILN_NONE");
    assert_null(kiln_fold_segments("+", 0, some, none));
    assert_error_has("one or more integers");
    assert_null(kiln_fold_segments("+", 0, some, kiln_cast(some, "float")));
    assert_error_has("float[3]");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(order_is_kept_at_every_size),
                                       cmocka_unit_test(sums_with_and_without_an_init),
                                       cmocka_unit_test(rows_of_a_matrix),
                                       cmocka_unit_test(large_elements),
                                       cmocka_unit_test(float_sums_are_accurate_and_repeatable),
                                       cmocka_unit_test(more_elements_than_32_bits_count),
                                       cmocka_unit_test(producers_and_followers_fuse),
                                       cmocka_unit_test(a_run_of_elements_may_cross_its_producers_rows),
                                       cmocka_unit_test(elements_outside_are_not_computed),
                                       cmocka_unit_test(offsets_of_every_integer_type),
                                       cmocka_unit_test(bad_offsets_fail_the_next_read),
                                       cmocka_unit_test(empty_arrays_and_refusals)};
    return RUN_ON_EACH_DEVICE(tests);
}

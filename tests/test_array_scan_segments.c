/* Segmented scans against a serial scan of each segment. */
#include "support/affine.h"

typedef struct cuts {
    int64_t length, count; /* of the axis, and of the offsets */
    const int *offsets;
} cuts;

#define CUTS(length, ...)                                                                                    \
    (cuts) {                                                                                                 \
        length, sizeof((int[]){__VA_ARGS__}) / sizeof(int), (int[]) { __VA_ARGS__ }                          \
    }

static kiln_array *offsets_of(kiln_device *dev, cuts c) {
    return kiln_upload(dev, "int", KILN_SHAPE(c.count), c.offsets, (size_t)c.count * sizeof *c.offsets);
}

/* Where `seeded`, each row has an init of its own. */
static void check_segments(kiln_device *dev, int64_t rows, cuts c, int mode, bool seeded) {
    affine *in = affine_random(rows * c.length, 1), *inits = affine_random(rows, 2);
    affine *wanted = must_allocate(rows * (c.length + c.count), sizeof *wanted);
    int64_t made = 0;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t k = 0; k + 1 < c.count; k++)
            made += affine_scan(in + row * c.length + c.offsets[k], c.offsets[k + 1] - c.offsets[k], 1,
                                seeded ? inits + row : NULL, mode, wanted + made);

    kiln_array *a =
        kiln_upload(dev, "affine", KILN_SHAPE(rows, c.length), in, (size_t)(rows * c.length) * sizeof *in);
    kiln_array *init = kiln_upload(dev, "affine", KILN_SHAPE(rows), inits, (size_t)rows * sizeof *in);
    kiln_array *scanned = seeded ? kiln_scan_segments(affine_then, init, a, offsets_of(dev, c), mode)
                                 : kiln_scan_segments(affine_then, KILN_NONE, a, offsets_of(dev, c), mode);
    assert_made(scanned);
    assert_shape(scanned, rows, made / rows);
    int64_t wrong = first_difference(scanned, wanted, made, sizeof *wanted);
    if (wrong >= 0)
        fail_msg("%lld offsets, mode %d: element %lld is wrong", (long long)c.count, mode, (long long)wrong);
    free(in);
    free(inits);
    free(wanted);
}

static void check_every_mode(kiln_device *dev, int64_t rows, cuts c) {
    for (int reverse = 0; reverse <= KILN_REVERSE; reverse += KILN_REVERSE) {
        check_segments(dev, rows, c, KILN_INCLUSIVE | reverse, false);
        for (int mode = KILN_INCLUSIVE; mode <= KILN_WITH_TOTAL; mode++)
            check_segments(dev, rows, c, mode | reverse, true);
    }
}

static void empty_segments_and_elements_left_out(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    check_every_mode(*state, 3, CUTS(5000, 7, 7, 8, 11, 11, 11, 300, 4000, 4001, 4990, 4990));
}

static void no_segments_or_no_elements(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    check_every_mode(*state, 2, CUTS(9, 4));
    check_every_mode(*state, 2, CUTS(9, 4, 4, 4));
    check_every_mode(*state, 2, CUTS(0, 0, 0, 0));
    check_segments(*state, 1, CUTS(1, 0, 1), KILN_EXCLUSIVE, true);
    check_segments(*state, 1, CUTS(1, 0, 1), KILN_WITH_TOTAL | KILN_REVERSE, true);
}

static void many_segments_beside_a_giant(void **state) {
    enum { COUNT = 5000 };
    static int offsets[COUNT];
    for (int k = 1; k < COUNT; k++)
        offsets[k] = offsets[k - 1] + (k == 1234 ? 250000 : (int)(scrambled(k) % 12));
    cuts c = {offsets[COUNT - 1], COUNT, offsets};
    assert_ok(kiln_define(*state, affine_source));
    check_segments(*state, 1, c, KILN_INCLUSIVE, false);
    check_segments(*state, 2, c, KILN_EXCLUSIVE, true);
    check_segments(*state, 1, c, KILN_WITH_TOTAL | KILN_REVERSE, true);
}

/* The two differ only in the length of the axis. */
static void equal_segments_of_longer_axes(void **state) {
    for (int length = 6; length <= 12; length += 6) {
        kiln_array *ones = kiln_full(*state, "int", KILN_SHAPE(length), 1);
        kiln_array *offsets = offsets_of(*state, CUTS(length, length - 6, length - 3, length));
        assert_elements(int, kiln_scan_segments("+", 0, ones, offsets, KILN_EXCLUSIVE), i % 3);
    }
}

static void a_long_float_sum_stays_accurate(void **state) {
    enum { LENGTH = 20000000 };
    kiln_array *ones = kiln_full(*state, "float", KILN_SHAPE(LENGTH), 1);
    kiln_array *sums =
        kiln_scan_segments("+", KILN_NONE, ones, offsets_of(*state, CUTS(LENGTH, 0, LENGTH)), KILN_INCLUSIVE);
    float last;
    assert_ok(kiln_read(kiln_slice(sums, 0, LENGTH - 1, LENGTH, 1), &last, sizeof last));
    assert_in_range((int)last, LENGTH - 200, LENGTH + 200);
}

static void check_fails(kiln_device *dev, cuts c, int mode, const char *message) {
    kiln_array *a = kiln_iota(dev, "int", KILN_SHAPE(c.length));
    kiln_array *scanned = kiln_scan_segments("+", 0, a, offsets_of(dev, c), mode);
    int out[32];
    size_t bytes = scanned ? (size_t)elements_in(kiln_shape_of(scanned)) * sizeof *out : 0;
    assert_int_not_equal(kiln_read(scanned, out, bytes), KILN_OK);
    assert_error_has(message);
}

static void bad_offsets_are_named(void **state) {
    const int modes[] = {KILN_INCLUSIVE, KILN_WITH_TOTAL | KILN_REVERSE};
    for (int i = 0; i < 2; i++) {
        check_fails(*state, CUTS(10, 0, 4, 11), modes[i], "11");
        check_fails(*state, CUTS(10, -3, 4, 10), modes[i], "-3");
        check_fails(*state, CUTS(10, 0, 77777, 10), modes[i], "77777");
        check_fails(*state, CUTS(10, 0, -5, 10), modes[i], "-5");
        check_fails(*state, CUTS(10, 0, 7, 3, 10), modes[i], "rise");
        check_fails(*state, CUTS(10, 8, 8, 2), modes[i], "rise");
        check_fails(*state, CUTS(10, 4, 9, 4), modes[i], "rise");
        check_fails(*state, CUTS(0, 0, 6, 0), modes[i], "6");
    }
    kiln_array *ones = kiln_full(*state, "int", KILN_SHAPE(6), 1);
    assert_null(kiln_scan_segments("+", 0, ones, kiln_iota(*state, "float", KILN_SHAPE(2)), KILN_INCLUSIVE));
    assert_error_has("float[2]");
    assert_elements(
        int, kiln_scan_segments("+", 0, ones, offsets_of(*state, CUTS(6, 0, 3, 6)), KILN_EXCLUSIVE), i % 3);
}

static int64_t start_of(int64_t segment) { return segment * (segment - 1) / 2; }

static int64_t segment_at(int64_t i) {
    int64_t segment = 0;
    while (start_of(segment + 1) <= i)
        segment++;
    return segment;
}

/* Segment k has k ones, so each count of lanes ends one. No init is neutral. */
static void built_in_operators_take_every_length_and_width(void **state) {
    enum { SEGMENTS = 100 };
    static const char *const types[] = {"int8_t", "half", "float", "int64_t"};
    kiln_array *offsets =
        kiln_generate(*state, KILN_SHAPE(SEGMENTS + 1), "int (int64_t k) { return k * (k - 1) / 2; }");
    assert_ok(kiln_eval(offsets));
    for (size_t t = 0; t < sizeof types / sizeof *types; t++) {
        kiln_array *ones = kiln_full(*state, types[t], KILN_SHAPE(start_of(SEGMENTS)), 1);
        kiln_array *rows = kiln_reshape(ones, KILN_SHAPE(-1, SEGMENTS - 1));
        assert_ok(kiln_eval(ones));
        assert_elements(int, kiln_cast(kiln_fold_segments("+", 7, ones, offsets), "int"), 7 + i);
        assert_elements(int, kiln_cast(kiln_scan_segments("+", 7, ones, offsets, KILN_EXCLUSIVE), "int"),
                        7 + i - start_of(segment_at(i)));
        kiln_array *rising = kiln_scan_segments("+", KILN_NONE, ones, offsets, KILN_INCLUSIVE);
        assert_elements(int, kiln_cast(kiln_fold_segments("max", 3, rising, offsets), "int"), i < 3 ? 3 : i);
        assert_elements(int, kiln_cast(kiln_scan("+", 7, rows, 1, KILN_INCLUSIVE), "int"),
                        8 + i % (SEGMENTS - 1));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_segments_and_elements_left_out),
        cmocka_unit_test(no_segments_or_no_elements),
        cmocka_unit_test(many_segments_beside_a_giant),
        cmocka_unit_test(equal_segments_of_longer_axes),
        cmocka_unit_test(a_long_float_sum_stays_accurate),
        cmocka_unit_test(built_in_operators_take_every_length_and_width),
        cmocka_unit_test(bad_offsets_are_named),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

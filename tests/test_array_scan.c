/* Scans against a serial loop: every mode, axis and kind of init, with an operator whose order matters. */
#include "runtime/device.h"
#include "support/affine.h"

typedef struct shape {
    int64_t outer, length, inner;
} shape;

typedef enum init_kind { NO_INIT, ONE_INIT, INIT_FOR_EACH_ROW } init_kind;

static void scan_serially(const affine *in, const affine *inits, init_kind kind, shape s, int mode,
                          affine *out) {
    int64_t results = s.length + (mode & KILN_WITH_TOTAL ? 1 : 0);
    for (int64_t o = 0; o < s.outer; o++)
        for (int64_t i = 0; i < s.inner; i++) {
            const affine *init = kind == NO_INIT ? NULL : inits + (kind == ONE_INIT ? 0 : o * s.inner + i);
            affine_scan(in + o * s.length * s.inner + i, s.length, s.inner, init, mode,
                        out + o * results * s.inner + i);
        }
}

static void check_scan(kiln_device *dev, shape s, int mode, init_kind kind) {
    int64_t rows = s.outer * s.inner, results = rows * (s.length + (mode & KILN_WITH_TOTAL ? 1 : 0));
    affine *in = affine_random(rows * s.length, 1), *inits = affine_random(rows + 1, 2);
    affine *wanted = affine_random(results, 3);
    scan_serially(in, inits, kind, s, mode, wanted);

    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *a = kiln_upload(dev, "affine", KILN_SHAPE(s.outer, s.length, s.inner), in,
                                (size_t)(rows * s.length) * sizeof *in);
    kiln_array *each =
        kiln_upload(dev, "affine", KILN_SHAPE(s.outer, s.inner), inits, (size_t)rows * sizeof *in);
    kiln_array *scanned = kind == NO_INIT    ? kiln_scan(affine_then, KILN_NONE, a, 1, mode)
                          : kind == ONE_INIT ? kiln_scan(affine_then, KILN_VALUE(inits[0]), a, 1, mode)
                                             : kiln_scan(affine_then, each, a, -2, mode);
    int64_t wrong = first_difference(scanned, wanted, results, sizeof *wanted);
    if (wrong >= 0)
        fail_msg("shape (%lld, %lld, %lld), mode %d, init %d: element %lld is wrong", (long long)s.outer,
                 (long long)s.length, (long long)s.inner, mode, kind, (long long)wrong);
    assert_ok(kiln_scope_end(scope));
    free(in);
    free(inits);
    free(wanted);
}

static void every_mode_and_init(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    for (int reverse = 0; reverse <= KILN_REVERSE; reverse += KILN_REVERSE) {
        check_scan(*state, (shape){1, 5000, 1}, KILN_INCLUSIVE | reverse, NO_INIT);
        for (int mode = KILN_INCLUSIVE; mode <= KILN_WITH_TOTAL; mode++) {
            check_scan(*state, (shape){1, 5000, 1}, mode | reverse, ONE_INIT);
            check_scan(*state, (shape){3, 300, 37}, mode | reverse, INIT_FOR_EACH_ROW);
        }
    }
}

static void vectors_of_every_length(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    const int64_t lengths[] = {0, 1, 2, 31, 32, 33, 64, 65, 1024, 1025, 40000, 300003};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        check_scan(*state, (shape){1, lengths[i], 1}, KILN_INCLUSIVE, NO_INIT);
        check_scan(*state, (shape){1, lengths[i], 1}, KILN_EXCLUSIVE, ONE_INIT);
    }
    check_scan(*state, (shape){1, 0, 1}, KILN_WITH_TOTAL, ONE_INIT);
    check_scan(*state, (shape){1, 300000, 1}, KILN_EXCLUSIVE | KILN_REVERSE, ONE_INIT);
    check_scan(*state, (shape){1, 300000, 1}, KILN_WITH_TOTAL, ONE_INIT);
}

static void both_axes_of_small_matrices(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    const int64_t extents[][2] = {{7, 1}, {5, 7}, {33, 65}, {3, 3001}, {130, 300}, {0, 5}};
    for (size_t i = 0; i < sizeof extents / sizeof *extents; i++)
        for (int first = 0; first < 2; first++) {
            int64_t rows = extents[i][first], length = extents[i][!first];
            check_scan(*state, (shape){rows, length, 1}, KILN_EXCLUSIVE, INIT_FOR_EACH_ROW);
            check_scan(*state, (shape){1, length, rows}, KILN_INCLUSIVE, NO_INIT);
        }
}

static void both_axes_of_large_matrices(void **state) {
    assert_ok(kiln_define(*state, affine_source));
    const int64_t extents[][2] = {{3, 90001}, {20, 14000}, {67, 4099}, {516, 520}};
    for (size_t i = 0; i < sizeof extents / sizeof *extents; i++)
        for (int first = 0; first < 2; first++) {
            int64_t rows = extents[i][first], length = extents[i][!first];
            check_scan(*state, (shape){rows, length, 1}, first ? KILN_INCLUSIVE : KILN_EXCLUSIVE,
                       first ? NO_INIT : INIT_FOR_EACH_ROW);
            check_scan(*state, (shape){1, length, rows}, first ? KILN_EXCLUSIVE : KILN_INCLUSIVE,
                       first ? INIT_FOR_EACH_ROW : NO_INIT);
        }
    check_scan(*state, (shape){2, 30001, 5}, KILN_INCLUSIVE | KILN_REVERSE, INIT_FOR_EACH_ROW);
    check_scan(*state, (shape){2, 7001, 19}, KILN_EXCLUSIVE | KILN_REVERSE, INIT_FOR_EACH_ROW);
    check_scan(*state, (shape){9000, 10, 3}, KILN_INCLUSIVE | KILN_REVERSE, INIT_FOR_EACH_ROW);
}

/* Thousands of tiles, so that a GPU's blocks wait at every level of their tree. */
static void more_tiles_than_run_at_once(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    assert_ok(kiln_define(dev, affine_source));
    const shape shapes[] = {
        {1, 12000001, 1}, {3, 6000001, 1}, {2, 200001, 31}, {1, 150001, 67}, {1, 100, 100001}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        check_scan(dev, shapes[i], KILN_EXCLUSIVE, INIT_FOR_EACH_ROW);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mode_and_init),         cmocka_unit_test(vectors_of_every_length),
        cmocka_unit_test(both_axes_of_small_matrices), cmocka_unit_test(both_axes_of_large_matrices),
        cmocka_unit_test(more_tiles_than_run_at_once),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

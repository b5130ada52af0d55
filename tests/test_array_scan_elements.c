/* Scans of each kind of element, their accuracy and their bits, what fuses with them, and bad input. */
#include "runtime/device.h"
#include "support/affine.h"

#include <math.h>
#include <stdio.h>

enum { LARGE = 300007 };

KILN_SHARED(
    matrix_source, typedef struct { uint32_t a, b, c, d; } matrix; static inline matrix matrix_at(int64_t i) {
        uint32_t x = (uint32_t)i * 2654435761U + 1, y = x >> 7;
        matrix m = {1 + x * y, x, y, 1};
        return m;
    } static inline matrix times(matrix p, matrix q) {
        matrix m = {p.a * q.a + p.b * q.c, p.a * q.b + p.b * q.d, p.c * q.a + p.d * q.c,
                    p.c * q.b + p.d * q.d};
        return m;
    })

static void products_of_matrices(void **state) {
    assert_ok(kiln_define(*state, matrix_source));
    const int64_t lengths[] = {1, 31, 33, 1025, 1000003};
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        matrix *wanted = must_allocate(lengths[k], sizeof *wanted);
        for (int64_t i = 0; i < lengths[k]; i++)
            wanted[i] = i ? times(wanted[i - 1], matrix_at(i)) : matrix_at(0);
        kiln_array *a =
            kiln_generate(*state, KILN_SHAPE(lengths[k]), "matrix (int64_t i) { return matrix_at(i); }");
        a = kiln_scan("matrix (matrix p, matrix q) { return times(p, q); }", KILN_NONE, a, 0, KILN_INCLUSIVE);
        assert_int_equal(first_difference(a, wanted, lengths[k], sizeof *wanted), -1);
        free(wanted);
    }
}

/* Joining two ranges that do not touch is a fault here, even if the result is then dropped. */
static void the_operator_sees_only_neighbours(void **state) {
    assert_ok(kiln_define(*state, "#include <assert.h>\ntypedef struct { int first, last; } range;"));
    const char *join =
        "range (range p, range q) { assert(p.last + 1 == q.first); p.last = q.last; return p; }";
    const int64_t shapes[][3] = {{1, LARGE, 1}, {1, 77, 1}, {301, 99, 1}, {7, 1001, 3}, {1, 1001, 67}};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        const int64_t *dims = shapes[k];
        kiln_array *a = kiln_generate(*state, KILN_SHAPE(dims[0], dims[1], dims[2]),
                                      "range (int64_t o, int64_t i, int64_t k) {"
                                      "    int at = i + 2000 * (o + k); return (range){at, at}; }");
        a = kiln_map("int (range r) { return r.last - r.first; }",
                     kiln_scan(join, KILN_NONE, a, 1, KILN_INCLUSIVE));
        assert_elements(int, a, i / dims[2] % dims[1]);
    }
}

static void check_block_of_bytes(kiln_device *dev, int size, int64_t length, int64_t inner) {
    char source[400], make[200], join[200], ends[200];
    snprintf(source, sizeof source, "typedef struct { uint8_t at[%d]; } bytes%d;", size, size);
    snprintf(make, sizeof make,
             "bytes%d (int64_t i, int64_t k) { bytes%d b = {}; b.at[0] = 1; b.at[%d] = k + 1; return b; }",
             size, size, size - 1);
    snprintf(join, sizeof join, "bytes%d (bytes%d p, bytes%d q) { q.at[0] += p.at[0]; return q; }", size,
             size, size);
    snprintf(ends, sizeof ends, "int (bytes%d b) { return b.at[0] * 256 + b.at[%d]; }", size, size - 1);
    assert_ok(kiln_define(dev, source));
    kiln_array *a = kiln_generate(dev, KILN_SHAPE(length, inner), make);
    assert_elements(int, kiln_map(ends, kiln_scan(join, kiln_pick(a, 0, 0), a, 0, KILN_INCLUSIVE)),
                    (i / inner + 2) % 256 * 256 + i % inner + 1);
}

static void elements_of_every_size(void **state) {
    check_block_of_bytes(*state, 3, LARGE / 5, 5);
    check_block_of_bytes(*state, 12, LARGE, 1);
    check_block_of_bytes(*state, 60, 5000, 7);
    check_block_of_bytes(*state, 131, 20, 9);
    check_block_of_bytes(*state, 1024, 1200, 2);
    kiln_array *ones = kiln_full(*state, "uint8_t", KILN_SHAPE(LARGE), 1);
    assert_ok(kiln_eval(ones));
    assert_elements(uint8_t, kiln_scan("+", 7, ones, 0, KILN_EXCLUSIVE), i + 7);
    kiln_array *halves = kiln_cast(kiln_iota(*state, "int", KILN_SHAPE(2000)), "half");
    assert_elements(int, kiln_cast(kiln_scan("max", 5, halves, 0, KILN_INCLUSIVE), "int"), i < 5 ? 5 : i);
}

static void float_sums_are_accurate_and_repeat_their_bits(void **state) {
    kiln_device *dev = *state;
    int64_t length = dev->traits.host_memory ? 90000 : 9000000;
    kiln_array *x = kiln_random_uniform(dev, "float", KILN_SHAPE(length, 3), 1);
    float *in = read_all(x, sizeof *in);
    const int64_t widths[] = {1, 3, 100};
    for (size_t k = 0; k < sizeof widths / sizeof *widths; k++) {
        float *first = NULL;
        for (int run = 0; run < (dev->traits.host_memory ? 2 : 6); run++) {
            kiln_array *sums =
                kiln_scan("+", KILN_NONE, kiln_reshape(x, KILN_SHAPE(-1, widths[k])), 0, KILN_INCLUSIVE);
            if (first)
                assert_int_equal(first_difference(sums, first, 3 * length, sizeof *first), -1);
            else
                first = read_all(sums, sizeof *first);
            kiln_release(sums);
        }
        double exact[100] = {0}, worst = 0;
        for (int64_t i = 0; i < 3 * length; i++) {
            double sum = exact[i % widths[k]] += in[i];
            worst = fmax(worst, fabs(first[i] - sum) / sum);
        }
        assert_true(worst < 2e-6);
        free(first);
    }
    free(in);
}

static void producers_followers_and_siblings_share_one_launch(void **state) {
    kiln_array *x = kiln_iota(*state, "int64_t", KILN_SHAPE(600, 500));
    assert_ok(kiln_eval(x));
    kiln_array *doubled = kiln_map("int64_t (int64_t v) { return 2 * v; }", x);
    kiln_array *sums = kiln_map("-", kiln_scan("+", KILN_NONE, doubled, KILN_ALL, KILN_INCLUSIVE),
                                kiln_reshape(x, KILN_SHAPE(-1)));
    kiln_array *most = kiln_scan("max", KILN_NONE, kiln_cast(x, "int"), KILN_ALL, KILN_INCLUSIVE);
    uint64_t before = kiln_stats_of(*state).launches;
    assert_ok(kiln_eval(sums, most));
    assert_int_equal(kiln_stats_of(*state).launches - before, 1);
    assert_shape(sums, 300000);
    assert_elements(int64_t, sums, i * i);
    assert_elements(int, most, i);
    assert_elements(int64_t, kiln_scan("min", KILN_NONE, kiln_transpose(x), 1, KILN_INCLUSIVE), i / 600);
}

static void arrays_too_large_for_a_small_machine(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    const char *is_wrong =
        "bool (int64_t o, int64_t i, int64_t k, uint8_t v) { return v != (uint8_t)(i + 1); }";
    const int64_t shapes[][3] = {{1, 4300000003, 1}, {3, 400000001, 3}, {1, 20000001, 67}, {1, 1 << 27, 1}};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_shape shape = KILN_SHAPE(shapes[k][0], shapes[k][1], shapes[k][2]);
        kiln_array *sums = kiln_scan("+", KILN_NONE, kiln_full(dev, "uint8_t", shape, 1), 1, KILN_INCLUSIVE);
        assert_elements(bool, kiln_any(kiln_generate(dev, shape, is_wrong, sums), KILN_ALL), false);
        assert_ok(kiln_scope_end(scope));
    }
}

static void bad_input_is_named(void **state) {
    kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(4, 5));
    assert_null(kiln_scan("+", KILN_NONE, x, 0, KILN_EXCLUSIVE));
    assert_error_has("KILN_NONE");
    assert_null(kiln_scan("+", 0, x, 0, 3));
    assert_error_has("mode");
    assert_null(kiln_scan("+", 0, x, 2, KILN_INCLUSIVE));
    assert_error_has("axis");
    assert_null(kiln_scan("-", 0, x, 0, KILN_INCLUSIVE));
    assert_error_has("\"-\"");
    assert_null(kiln_scan("float (float a, float b) { return a + b; }", 0, x, 0, KILN_INCLUSIVE));
    assert_error_has("float");
    assert_null(kiln_scan("+", kiln_iota(*state, "int", KILN_SHAPE(4)), x, 0, KILN_INCLUSIVE));
    assert_error_has("int[4]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_of_matrices),
        cmocka_unit_test(the_operator_sees_only_neighbours),
        cmocka_unit_test(elements_of_every_size),
        cmocka_unit_test(float_sums_are_accurate_and_repeat_their_bits),
        cmocka_unit_test(producers_followers_and_siblings_share_one_launch),
        cmocka_unit_test(arrays_too_large_for_a_small_machine),
        cmocka_unit_test(bad_input_is_named),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

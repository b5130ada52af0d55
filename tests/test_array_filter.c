/* Filter, compress and expand against serial loops. */
#include "runtime/device.h"
#include "support/affine.h"
#include "support/counts.h"

enum { LARGE = 300007 };

static const char is_odd[] = "bool (int x) { return x % 2; }";

static kiln_array *stored_iota(kiln_device *dev, const char *type, int64_t length) {
    kiln_array *a = kiln_iota(dev, type, KILN_SHAPE(length));
    assert_ok(kiln_eval(a));
    return a;
}

/* About `density` of each thousand are kept. */
static void check_filter(kiln_device *dev, int64_t count, uint32_t density) {
    int *in = must_allocate(count, sizeof *in), *wanted = must_allocate(count, sizeof *in);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        in[i] = (int)i * 2 + (scrambled(i) % 1000 < density);
        if (in[i] % 2)
            wanted[kept++] = in[i];
    }
    kiln_array *a = kiln_upload(dev, "int", KILN_SHAPE(count), in, (size_t)count * sizeof *in);
    assert_int_equal(first_difference(kiln_filter(is_odd, a), wanted, kept, sizeof *wanted), -1);
    free(in);
    free(wanted);
}

static void every_length_and_density(void **state) {
    const int64_t lengths[] = {0, 1, 31, 33, 64, 1025, 70001, 1 << 18, (1 << 18) + 3};
    const uint32_t densities[] = {0, 2, 500, 1000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        for (size_t k = 0; k < sizeof densities / sizeof *densities; k++)
            check_filter(*state, lengths[i], densities[k]);
    check_filter(*state, 1000003, 500);
}

static void elements_of_every_size(void **state) {
    kiln_array *bytes =
        kiln_filter("int (uint8_t x) { return x & 1; }", stored_iota(*state, "uint8_t", LARGE));
    assert_shape(bytes, LARGE / 2);
    assert_elements(uint8_t, bytes, 2 * i + 1);
    kiln_array *doubles =
        kiln_filter("bool (double x) { return (int)x % 3 == 0; }", stored_iota(*state, "double", LARGE));
    assert_shape(doubles, LARGE / 3 + 1);
    assert_elements(double, doubles, 3 * i);

    assert_ok(kiln_define(*state, "typedef struct { int at[256]; } page;"));
    kiln_array *pages = kiln_generate(*state, KILN_SHAPE(3001),
                                      "page (int64_t i) { page p = {}; p.at[0] = p.at[255] = i; return p; }");
    pages = kiln_filter("bool (page p) { return p.at[0] % 2; }", pages);
    assert_shape(pages, 1500);
    assert_elements(int, kiln_map("int (page p) { return p.at[255]; }", pages), 2 * i + 1);
}

static void compress_broadcasts_its_mask(void **state) {
    const bool mask[] = {true, false, true};
    kiln_array *kept = kiln_compress(kiln_upload(*state, "bool", KILN_SHAPE(3), mask, sizeof mask),
                                     kiln_iota(*state, "int", KILN_SHAPE(50, 3)));
    assert_shape(kept, 100);
    assert_elements(int, kept, i / 2 * 3 + i % 2 * 2);
}

static void maps_and_siblings_share_the_launch(void **state) {
    kiln_array *x = stored_iota(*state, "int", LARGE), *mask = kiln_map(is_odd, x);
    uint64_t before = kiln_stats_of(*state).launches;
    kiln_array *scaled = kiln_map("double (int v, int k) { return v * k; }", kiln_compress(mask, x), 3);
    kiln_array *narrow = kiln_cast(kiln_compress(mask, x), "uint16_t");
    assert_ok(kiln_eval(scaled, narrow));
    assert_int_equal(kiln_stats_of(*state).launches - before, 1);
    assert_shape(scaled, LARGE / 2);
    assert_shape(narrow, LARGE / 2);
    assert_elements(double, scaled, 6 * i + 3);
    assert_elements(uint16_t, narrow, 2 * i + 1);
}

static void a_map_after_a_filter_sees_only_survivors(void **state) {
    assert_ok(kiln_define(*state, "#include <assert.h>"));
    kiln_array *odd = kiln_filter(is_odd, stored_iota(*state, "int", 1000));
    assert_elements(int, kiln_map("int (int v) { assert(v % 2); return 1000 / v; }", odd),
                    1000 / (2 * i + 1));
    kiln_array *low = kiln_filter("bool (int v) { return v < 10; }", stored_iota(*state, "int", 1000));
    kiln_array *table = stored_iota(*state, "int", 10);
    assert_elements(int, kiln_map("int (int v, kiln_view<int, 1> t) { return t(v); }", low, table), i);
    assert_elements(int, kiln_gather(table, low), i);
}

static void other_calls_take_a_filter(void **state) {
    kiln_array *x = stored_iota(*state, "int", 1000);
    assert_elements(int64_t, kiln_sum(kiln_filter(is_odd, x), KILN_ALL), 500 * 500);
    assert_elements(int, kiln_scan("+", 0, kiln_filter(is_odd, x), 0, KILN_EXCLUSIVE), i *i);
    assert_elements(int, kiln_map("+", kiln_filter(is_odd, x), kiln_filter(is_odd, x)), 4 * i + 2);
    assert_elements(int, kiln_map("-", kiln_filter(is_odd, x), kiln_slice(x, 0, 0, 500, 1)), i + 1);
    kiln_array *twice = kiln_filter("bool (int v) { return v % 3 == 0; }", kiln_filter(is_odd, x));
    assert_shape(twice, 167);
    assert_elements(int, twice, 6 * i + 3);
    kiln_array *none = kiln_filter("bool (int v) { return v < 0; }", x);
    assert_elements(int, kiln_fold("+", 9, none, 0), 9);
    assert_shape(kiln_filter(is_odd, kiln_full(*state, "int", KILN_SHAPE(), 1)), 1);
}

static void check_expand(kiln_device *dev, int64_t count, int most) {
    int *in = must_allocate(count, sizeof *in);
    int64_t *wanted = must_allocate(count * most, sizeof *wanted), made = 0;
    for (int64_t i = 0; i < count; i++) {
        in[i] = (int)(scrambled(i) % (uint32_t)(most + 1));
        for (int k = 0; k < in[i]; k++)
            wanted[made++] = in[i] * INT64_C(1000000) + k;
    }
    kiln_array *a = kiln_upload(dev, "int", KILN_SHAPE(count), in, (size_t)count * sizeof *in);
    a = kiln_expand("int (int x) { return x; }", "int64_t (int x, int64_t k) { return x * 1000000LL + k; }",
                    a);
    assert_int_equal(first_difference(a, wanted, made, sizeof *wanted), -1);
    free(in);
    free(wanted);
}

static void expand_yields_in_order(void **state) {
    check_expand(*state, 0, 3);
    check_expand(*state, 1, 50);
    check_expand(*state, 100, 0);
    check_expand(*state, 1001, 3);
    check_expand(*state, 9, 100000);
    check_expand(*state, LARGE, 6);
}

static void expand_takes_large_elements_and_rare_yields(void **state) {
    assert_ok(kiln_define(*state, "struct wide { int at[40]; };"));
    kiln_array *a =
        kiln_generate(*state, KILN_SHAPE(LARGE), "wide (int64_t i) { wide w = {}; w.at[39] = i; return w; }");
    a = kiln_expand("uint8_t (wide w) { return w.at[39] % 100000 ? 0 : 200; }",
                    "int (wide w, int k) { return w.at[39] + k; }", a);
    assert_shape(a, 800);
    assert_elements(int, a, i / 200 * 100000 + i % 200);
}

static void more_elements_than_32_bits_count(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    const int64_t length = 4400000000;
    kiln_array *kept =
        kiln_filter("bool (uint8_t x) { return x != 255; }", stored_iota(dev, "uint8_t", length));
    assert_shape(kept, length / 256 * 255);
    const char *is_wrong = "bool (int64_t i, uint8_t v) { return v != i % 255; }";
    assert_elements(bool, kiln_any(kiln_generate(dev, kiln_shape_of(kept), is_wrong, kept), KILN_ALL), false);
}

static void bad_input_is_named(void **state) {
    kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(6));
    assert_null(kiln_filter("bool (float v) { return v; }", x));
    assert_error_has("float");
    assert_null(kiln_filter("int2 (int v) { return make_int2(v, v); }", x));
    assert_error_has("int2");
    assert_null(kiln_compress(x, x));
    assert_error_has("mask");
    assert_null(kiln_compress(kiln_zeros(*state, "bool", KILN_SHAPE(5)), x));
    assert_error_has("bool[5]");
    const char *same = "int (int v, int64_t k) { return v; }";
    assert_null(kiln_expand("int (int v) { return 3 - v; }", same, x));
    assert_error_has("-2");
    assert_null(kiln_expand("float (int v) { return v; }", same, x));
    assert_error_has("integer");
    assert_null(kiln_expand("int64_t (int v) { return 1LL << 62; }", same, kiln_slice(x, 0, 0, 4, 1)));
    assert_error_has("results");
    assert_null(kiln_map("+", kiln_filter(is_odd, x), x));
    assert_error_has("int[3]");
}

static void a_result_that_is_kept_gives_up_its_unused_room(void **state) {
    enum { SIZE = 1 << 20 };
    kiln_array *x = ramp(*state, SIZE), *low = kiln_filter("bool (float v) { return v < 4; }", x);
    assert_shape(low, SIZE / 2);
    const float *address = kiln_borrow(low, KILN_READ, NULL);
    uint64_t roomy = live_bytes(*state);
    for (int i = 0; i < 20; i++)
        assert_ok(kiln_wait(*state));
    assert_ptr_equal(kiln_borrow(low, KILN_READ, NULL), address);
    assert_int_equal(live_bytes(*state), roomy);
    assert_ok(kiln_return(low, NULL));
    assert_ok(kiln_return(low, NULL));
    assert_ok(kiln_wait(*state));
    assert_int_equal(live_bytes(*state), roomy - SIZE / 2 * sizeof(float));
    assert_elements(float, low, i % 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_and_density),
        cmocka_unit_test(elements_of_every_size),
        cmocka_unit_test(compress_broadcasts_its_mask),
        cmocka_unit_test(maps_and_siblings_share_the_launch),
        cmocka_unit_test(a_map_after_a_filter_sees_only_survivors),
        cmocka_unit_test(other_calls_take_a_filter),
        cmocka_unit_test(expand_yields_in_order),
        cmocka_unit_test(expand_takes_large_elements_and_rare_yields),
        cmocka_unit_test(more_elements_than_32_bits_count),
        cmocka_unit_test(bad_input_is_named),
        cmocka_unit_test(a_result_that_is_kept_gives_up_its_unused_room),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

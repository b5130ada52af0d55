/* Filter, compress and expand against serial loops. */
#include "support/affine.h"

static void check_filter(kiln_device *dev, int64_t count, uint32_t limit) {
    affine *pairs = affine_random(count, 4);
    uint32_t *in = calloc((size_t)count + 1, sizeof *in), *wanted = calloc((size_t)count + 1, sizeof *in);
    assert_made(in);
    assert_made(wanted);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        in[i] = pairs[i].b % 1000000 * 2 + (pairs[i].a / 2 % 1000 < limit);
        if (in[i] % 2)
            wanted[kept++] = in[i];
    }
    kiln_array *a = kiln_upload(dev, "uint32_t", KILN_SHAPE(count), in, (size_t)count * sizeof *in);
    kiln_array *odd = kiln_filter("bool (uint32_t x) { return x % 2; }", a);
    assert_int_equal(kiln_shape_of(odd).dims[0], kept);
    assert_int_equal(first_difference(odd, wanted, kept, sizeof *wanted), -1);
    free(pairs);
    free(in);
    free(wanted);
}

static void every_length_and_density(void **state) {
    const int64_t lengths[] = {0, 1, 31, 33, 64, 1025, 70001, 1 << 18};
    const uint32_t densities[] = {0, 2, 500, 1000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        for (size_t k = 0; k < sizeof densities / sizeof *densities; k++)
            check_filter(*state, lengths[i], densities[k]);
    check_filter(*state, 1000003, 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_and_density),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

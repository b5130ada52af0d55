/* Bundles on every device, and the damage that a file may come to. */
#include "support/bundles.h"

#include <string.h>

static void assert_shipped_kernels_work(kiln_device *dev, kiln_program *program) {
    int xs[] = {1, 2, 3, 4}, ys[4], bias = 100, calls = -1;
    const struct { int scale, offset; } w = {3, 5};
    kiln_array *x = kiln_upload(dev, "int", KILN_SHAPE(2, 2), xs, sizeof xs), *y = zero_ints(dev, 4);
    kiln_kernel *weigh = kernel_of(program, "weigh");
    assert_ok(kiln_variable_write(program, "tuning::bias", &bias, sizeof bias));
    assert_ok(
        kiln_launch(weigh, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(4)), x, y, KILN_VALUE(w)));
    assert_ok(kiln_read(y, ys, sizeof ys));
    for (int i = 0; i < 4; i++)
        assert_int_equal(ys[i], 3 * xs[i] + 5 + bias);
    assert_ok(kiln_variable_read(program, "calls", &calls, sizeof calls));
    assert_int_equal(calls, 4);

    double real = 0;
    kiln_array *out = kiln_upload(dev, "double", KILN_SHAPE(1), &real, sizeof real);
    assert_ok(kiln_launch(kernel_of(program, "put< double >"), ONE_THREAD, out, 0.5));
    assert_ok(kiln_read(out, &real, sizeof real));
    assert_true(real == 140.5);
    assert_fails(kiln_launch(weigh, ONE_THREAD, out, y, KILN_VALUE(w)), KILN_ERROR_ARGUMENT,
                 "argument 1 (const int32_t *): got an array of double");

    kiln_array *cell = zero_ints(dev, 1);
    assert_ok(kiln_launch(kernel_of(program, "corner"), ONE_THREAD, x, 1, cell));
    assert_int_equal(read_int(cell), 4);
    kiln_launch(kernel_of(program, "corner"), ONE_THREAD, x, 77, cell);
    assert_fails(kiln_read(cell, &calls, sizeof calls), KILN_ERROR_INDEX, "77");
}

static void version_1_runs_without_nvrtc(void **state) {
    kiln_close(*state);
    kiln_device *dev = *state = open_without_nvrtc(support_device_name());
    assert_int_equal(read_int(kiln_zeros(dev, "int", KILN_SHAPE(1))), 0);
    kiln_program *program = kiln_load_file(dev, VERSION_1, NULL);
    if (!program && strstr(kiln_error(), "make it with --arch"))
        skip(); /* a GPU from before sm_80 */
    assert_shipped_kernels_work(dev, program);
    if (!kiln_properties_of(dev).host_memory)
        assert_int_equal(kiln_stats_of(dev).compiles + kiln_stats_of(dev).cache_hits, 0);
}

static void ptx_and_source_alone_each_run(void **state) {
    kiln_device *dev = *state;
    opened_bundle b;
    open_version_1(&b);
    b.contents.image_count = 1;
    b.contents.images[0].cubin.length = 0;
    assert_shipped_kernels_work(dev, load_contents(dev, &b.contents));
    if (!kiln_properties_of(dev).host_memory && strtol(kiln_properties_of(dev).target + 3, NULL, 10) >= 80)
        assert_int_equal(kiln_stats_of(dev).compiles + kiln_stats_of(dev).cache_hits, 0);
    b.contents.image_count = 0;
    assert_shipped_kernels_work(dev, load_contents(dev, &b.contents));
    close_bundle(&b);
}

static int put_seven(kiln_device *dev, kiln_program *program) {
    kiln_array *out = zero_ints(dev, 1);
    assert_ok(kiln_launch(kernel_of(program, "put<int>"), ONE_THREAD, out, 7));
    return read_int(out);
}

static void the_source_serves_new_instances_and_macros(void **state) {
    kiln_device *dev = *state;
    kiln_program *program = kiln_load_file(dev, VERSION_1, NULL);
    assert_ok(kiln_variable_write(program, "tuning::bias", &(int){100}, sizeof(int)));
    assert_int_equal(put_seven(dev, program), 147);
    kiln_options options = {.defines = LIST("BASE=2"), .kernels = LIST("put<int>")};
    assert_int_equal(put_seven(dev, kiln_load_file(dev, VERSION_1, &options)), 9);

    options = (kiln_options){.defines = LIST("offset=1")};
    assert_null(kiln_kernel_get(kiln_load_file(dev, VERSION_1, &options), "weigh"));
    assert_error_has("include/shapes.h:4");
}

static void assert_refused(kiln_device *dev, const void *bytes, size_t count, const char *part) {
    assert_null(kiln_load(dev, bytes, count, NULL));
    assert_fails(kiln__last_status(), KILN_ERROR_FILE, part);
}

/* Makes the checksum right again. */
static void seal(kiln__text *file) {
    kiln__digest digest = kiln__digest_of(file->data, file->length - sizeof digest);
    memcpy(file->data + file->length - sizeof digest, &digest, sizeof digest);
}

static void a_cut_damaged_or_newer_bundle_is_refused(void **state) {
    kiln_device *dev = *state;
    opened_bundle b;
    open_version_1(&b);
    char *bytes = b.file.data;
    size_t length = b.file.length;
    for (size_t at = 0; at < length; at += at < 64 || at > length - 200 ? 1 : 131) {
        assert_refused(dev, bytes, at, at ? "cut short" : "empty");
        bytes[at] ^= 4;
        assert_refused(dev, bytes, length,
                       at < 8        ? "not a kiln bundle"
                       : at / 8 == 2 ? "should have"
                                     : "checksum");
        bytes[at] ^= 4;
    }
    assert_refused(dev, bytes, length + 1, "damaged");
    bytes[8] = 2;
    seal(&b.file);
    assert_refused(dev, bytes, length, "has format 2, and kiln " KILN_VERSION " reads up to 1: update kiln");
    close_bundle(&b);

    assert_null(kiln_load_file(dev, "tests/bundles/shipped.cu", NULL));
    assert_error_has("shipped.cu is not a kiln bundle");
    assert_null(kiln_load_file(dev, "absent.bundle", NULL));
    assert_error_has("absent.bundle");
    assert_null(kiln_load_file(dev, NULL, NULL));
    assert_error_has("NULL");
    assert_null(kiln_load(dev, NULL, 9, NULL));
    assert_error_has("NULL");
    assert_int_equal(kiln_stats_of(dev).compiles, 0);
}

/* A faulty writer would get the checksum right. Whatever is accepted must be a bundle that kiln would write.
 */
static void wrong_fields_are_found_without_the_checksum(void **state) {
    (void)state;
    opened_bundle b;
    open_version_1(&b);
    for (size_t i = 0; i < b.contents.image_count; i++)
        b.contents.images[i].cubin.length = b.contents.images[i].ptx.length = 4;
    kiln__text small = {0};
    assert_ok(kiln__bundle_write(&b.contents, &small));
    size_t refused = 0;
    for (size_t at = 24; at < small.length - 16; at++) {
        small.data[at] ^= 0x20;
        seal(&small);
        kiln__arena arena = {0};
        kiln__text again = {0};
        kiln__bundle read;
        if (kiln__bundle_read(&arena, "it", (kiln__span){small.data, small.length}, &read)) {
            assert_error_has("do not follow the format");
            refused++;
        } else {
            assert_ok(kiln__bundle_write(&read, &again));
            assert_int_equal(again.length, small.length);
            assert_memory_equal(again.data, small.data, small.length);
        }
        kiln__text_free(&again);
        kiln__arena_free(&arena);
        small.data[at] ^= 0x20;
    }
    assert_true(refused > small.length / 4);
    kiln__text_free(&small);
    close_bundle(&b);
}

int main(void) {
    const struct CMUnitTest once[] = {cmocka_unit_test(wrong_fields_are_found_without_the_checksum)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_runs_without_nvrtc),
        cmocka_unit_test(ptx_and_source_alone_each_run),
        cmocka_unit_test(the_source_serves_new_instances_and_macros),
        cmocka_unit_test(a_cut_damaged_or_newer_bundle_is_refused),
    };
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    return failures + RUN_ON_EACH_DEVICE(tests);
}

/* Which of a bundle's images each GPU and driver gets, and a GPU without NVRTC, on the fake driver. */
#include "support/bundles.h"
#include "support/fake.h"

#include "runtime/device.h"

static fake_controls *fake;

static void plug_in(int arch, int version) {
    *fake = (fake_controls){.version = version, .devices = 1, .arch = arch, .memory_bytes = 1 << 28};
}

static void unplug(kiln_device *dev) {
    kiln_close(dev);
    assert_int_equal(fake->misuses + fake->objects, 0);
}

static void the_best_image_is_chosen(void **state) {
    (void)state;
    static const struct {
        int gpu, driver;
        const char *targets[4];
        const char *chosen; /* or NULL */
        const char *outcome;
    } cases[] = {
        {90, 12080, {"sm_80", "sm_90"}, "sm_90", "cubin"},
        {89, 12080, {"sm_86", "sm_80", "sm_90"}, "sm_86", "cubin"},
        {80, 12080, {"sm_86", "sm_75"}, "sm_75", "PTX"},
        {87, 12080, {"sm_80"}, "sm_80", "PTX"},
        {89, 12080, {"sm_87", "sm_86"}, "sm_86", "cubin"},
        {87, 12080, {"sm_87", "sm_86"}, "sm_87", "cubin"},
        {101, 12080, {"sm_100f", "sm_100"}, "sm_100", "PTX"},
        {120, 13000, {"sm_80", "sm_90", "sm_75"}, "sm_90", "PTX"},
        {90, 12080, {"sm_90", "sm_90a"}, "sm_90a", "cubin"},
        {100, 12080, {"sm_90a", "sm_80"}, "sm_80", "PTX"},
        {103, 13000, {"sm_100a", "sm_100f"}, "sm_100f", "cubin"},
        {90, 12000, {"sm_90"}, "sm_90", "cubin"},
        {120, 13000, {"sm_100f"}, NULL, "code for sm_100f, and this GPU is sm_120"},
        {75, 12080, {"sm_80", "sm_90"}, NULL, "code for sm_80, sm_90, and this GPU is sm_75"},
        {90, 12040, {"sm_80"}, NULL, "made by CUDA 12.8, and the driver has only CUDA 12.4"},
    };
    opened_bundle b;
    open_version_1(&b);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        plug_in(cases[i].gpu, cases[i].driver);
        kiln_device *dev = open_without_nvrtc("cuda");
        kiln__shipped images[4];
        size_t count = 0;
        for (; cases[i].targets[count]; count++) {
            images[count] = b.contents.images[0];
            images[count].target = cases[i].targets[count];
            images[count].toolkit = 12080;
        }
        const kiln__shipped *chosen = NULL;
        kiln__module *module = dev->backend->load_shipped(dev->context, count, images, &chosen);
        if (cases[i].chosen) {
            assert_made(module);
            assert_string_equal(chosen->target, cases[i].chosen);
            assert_string_equal(fake->loaded_ptx ? "PTX" : "cubin", cases[i].outcome);
            dev->backend->unload(dev->context, module);
        } else {
            assert_null(module);
            assert_error_has(cases[i].outcome);
        }
        unplug(dev);
    }
    close_bundle(&b);
}

static void without_nvrtc_only_shipped_code_runs(void **state) {
    (void)state;
    plug_in(90, 12020);
    kiln_device *dev = open_without_nvrtc("cuda");
    kiln_program *program = kiln_load_file(dev, VERSION_1, NULL);
    kiln_release(kiln_upload(dev, "int", KILN_SHAPE(1), &(int){7}, sizeof(int)));
    kiln_array *ints = kiln_zeros(dev, "int", KILN_SHAPE(1));
    assert_ok(kiln_eval(kiln_zeros(dev, "int", KILN_SHAPE(0))));
    assert_int_equal(read_int(ints), 0);
    assert_fails(kiln_launch(kernel_of(program, "put<double>"), ONE_THREAD, ints, 1), KILN_ERROR_ARGUMENT,
                 "argument 1 (double *): got an array of int");
    assert_null(kiln_kernel_get(program, "put<int>"));
    assert_error_has("put<int> is not among the kernels that were shipped");
    assert_null(kiln_kernel_get(program, "way"));
    assert_error_has("its kernels are: weigh, corner, put<double>");
    assert_null(kiln_kernel_get(kiln_compile(dev, "__global__ void k() {}", NULL), "k"));
    assert_fails(kiln__last_status(), KILN_ERROR_UNAVAILABLE, "$KILN_NVRTC");
    assert_fails(kiln_eval(kiln_map("int (int a) { return -a; }", zero_ints(dev, 1))), KILN_ERROR_UNAVAILABLE,
                 "$KILN_NVRTC");
    assert_int_equal(kiln_stats_of(dev).compiles, 0);
    unplug(dev);

    unsetenv("KILN_DEVICE");
    dev = open_without_nvrtc(NULL);
    assert_string_equal(kiln_properties_of(dev).name, "cpu");
    unplug(dev);
}

static void where_nothing_fits_the_source_is_compiled(void **state) {
    (void)state;
    plug_in(75, 13000);
    kiln_device *dev = open_without_nvrtc("cuda");
    assert_null(kiln_load_file(dev, VERSION_1, NULL));
    assert_fails(kiln__last_status(), KILN_ERROR_UNAVAILABLE, "make it with --arch sm_75");
    assert_error_has("$KILN_NVRTC");
    unplug(dev);

    dev = kiln_open("cuda");
    assert_made(dev);
    bool can_compile = !dev->traits.no_compiler;
    if (can_compile)
        kernel_of(kiln_load_file(dev, VERSION_1, NULL), "put<double>");
    unplug(dev);
    if (!can_compile)
        skip();
}

static void damage_never_reaches_the_driver(void **state) {
    (void)state;
    plug_in(80, 13000);
    kiln_device *dev = open_without_nvrtc("cuda");
    opened_bundle b;
    open_version_1(&b);
    b.file.data[b.contents.images[0].cubin.start - b.file.data] ^= 1;
    assert_null(kiln_load(dev, b.file.data, b.file.length, NULL));
    assert_error_has("checksum");
    assert_int_equal(fake->modules, 0);
    close_bundle(&b);
    unplug(dev);
}

int main(void) {
    if (!(fake = support_load_fake()))
        return 77;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_image_is_chosen),
        cmocka_unit_test(without_nvrtc_only_shipped_code_runs),
        cmocka_unit_test(where_nothing_fits_the_source_is_compiled),
        cmocka_unit_test(damage_never_reaches_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

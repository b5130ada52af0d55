/* XORWOW on each device, against the toolkit's own header compiled for the host. */
#include "support/support.h"

#include "base/system.h"

#include <math.h>

enum { THREADS = 16, DRAWS = 8 };

static void draw_on(kiln_device *dev, double *numbers) {
    kiln_array *out = kiln_zeros(dev, "double", KILN_SHAPE(THREADS, DRAWS));
    kiln_kernel *kernel = kiln_kernel_get(kiln_compile_file(dev, "tests/corpus/random.cu", NULL), "draws");
    assert_ok(kiln_launch(kernel, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(THREADS)), out));
    assert_ok(kiln_read(out, numbers, sizeof(double) * THREADS * DRAWS));
}

/* The toolkit's numbers, kept for machines that lack it. */
static void gives_known_numbers(void **state) {
    double numbers[THREADS][DRAWS];
    draw_on(*state, numbers[0]);
    assert_int_equal(numbers[0][0], 624778773);
    assert_int_equal(numbers[5][1], 3531864256);
    assert_int_equal(numbers[15][1], 3176325748);
}

static void agrees_with_the_toolkit(void **state) {
    const char *home = kiln__environment("CUDA_HOME");
    const char *headers = support_path(home ? home : "/usr/local/cuda", "include");
    if (!kiln__file_exists(support_path(headers, "curand_kernel.h")))
        skip();
    const char *path = support_path(support_temp_dir(), "reference.so");
    const char *argv[] = {"c++",   "-shared",
                          "-fPIC", "-DHOST_REFERENCE",
                          "-I",    headers,
                          "-I",    support_path(headers, "cccl"),
                          "-xc++", "tests/corpus/random.cu",
                          "-o",    path,
                          NULL};
    kiln__text log = {0};
    int exit_code = 0;
    if (kiln__process_run(argv, 300, &log, &exit_code) != KILN_OK)
        skip();
    if (exit_code)
        fail_msg("%s", kiln__text_string(&log));
    kiln__text_free(&log);
    kiln__library *library = kiln__library_open(path);
    assert_made(library);
    void (*draw)(int, double *) = (void (*)(int, double *))kiln__library_symbol(library, "draw");

    double got[THREADS][DRAWS], want[DRAWS];
    draw_on(*state, got[0]);
    for (int thread = 0; thread < THREADS; thread++) {
        draw(thread, want);
        for (int i = 0; i < DRAWS; i++)
            assert_true(fabs(got[thread][i] - want[i]) <= (i < 4 ? 0 : 1e-4));
    }
    kiln__library_close(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(gives_known_numbers),
                                       cmocka_unit_test(agrees_with_the_toolkit)};
    return RUN_ON_EACH_DEVICE(tests);
}

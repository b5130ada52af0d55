/* Short ways to get kernels and small arrays in tests. */
#ifndef KILN_TESTS_KERNELS_H
#define KILN_TESTS_KERNELS_H

#include "support/support.h"

#include <stdlib.h>

#define ONE_THREAD KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(1))
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define assert_fails(call, status, part)                                                                     \
    do {                                                                                                     \
        assert_int_equal(call, status);                                                                      \
        assert_error_has(part);                                                                              \
    } while (0)

static inline kiln_kernel *kernel_of(kiln_program *program, const char *name) {
    kiln_kernel *kernel = kiln_kernel_get(program, name);
    assert_made(kernel);
    return kernel;
}

static inline kiln_kernel *kernel_from(kiln_device *dev, const char *source) {
    return kernel_of(kiln_compile(dev, source, NULL), "k");
}

static inline kiln_array *zero_ints(kiln_device *dev, int64_t count) {
    int *zeros = calloc((size_t)count + 1, sizeof *zeros);
    kiln_array *a = kiln_upload(dev, "int", KILN_SHAPE(count), zeros, (size_t)count * sizeof *zeros);
    free(zeros);
    assert_made(a);
    return a;
}

static inline int read_int(kiln_array *a) {
    int value = 0;
    assert_ok(kiln_read(a, &value, sizeof value));
    return value;
}

/* What a kernel that takes one `int *` stores there. */
static inline int result_of(kiln_device *dev, kiln_program *program, const char *name) {
    kiln_array *out = zero_ints(dev, 1);
    assert_ok(kiln_launch(kernel_of(program, name), ONE_THREAD, out));
    int value = read_int(out);
    kiln_release(out);
    return value;
}

#endif

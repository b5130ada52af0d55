/* Small helpers for tests of array operations. */
#ifndef KILN_TESTS_ARRAYS_H
#define KILN_TESTS_ARRAYS_H

#include "support/support.h"

#include <stdlib.h>

/* Different at each place, and the same on every run. */
static inline uint32_t scrambled(int64_t i) {
    uint64_t h = (uint64_t)(i + 1) * 0x9E3779B97F4A7C15U;
    return (uint32_t)(((h ^ h >> 32) * 0xD6E8FEB86659FD93U) >> 32);
}

static inline int64_t elements_in(kiln_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dims[axis];
    return size;
}

static inline void *must_allocate(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    assert_made(memory);
    return memory;
}

/* Element i is scrambled(i). */
static inline kiln_array *scrambled_array(kiln_device *dev, kiln_shape shape) {
    int64_t size = elements_in(shape);
    uint32_t *values = must_allocate(size, sizeof *values);
    for (int64_t i = 0; i < size; i++)
        values[i] = scrambled(i);
    kiln_array *a = kiln_upload(dev, "uint32_t", shape, values, (size_t)size * sizeof *values);
    free(values);
    assert_made(a);
    return a;
}

/* The caller frees the result. */
static inline void *read_all(kiln_array *a, size_t element_size) {
    assert_made(a);
    int64_t size = elements_in(kiln_shape_of(a));
    void *values = must_allocate(size, element_size);
    assert_ok(kiln_read(a, values, (size_t)size * element_size));
    return values;
}

#define assert_shape(a, ...)                                                                                 \
    do {                                                                                                     \
        kiln_shape got_ = kiln_shape_of(a), wanted_ = KILN_SHAPE(__VA_ARGS__);                               \
        assert_int_equal(got_.rank, wanted_.rank);                                                           \
        assert_memory_equal(got_.dims, wanted_.dims, sizeof got_.dims);                                      \
    } while (0)

/* Element `i` of `a`, flattened, must equal `expected`, an expression in `i`. */
#define assert_elements(type, a, expected)                                                                   \
    do {                                                                                                     \
        kiln_array *array_ = (a);                                                                            \
        __typeof__(type) *got_ = read_all(array_, sizeof(type));                                             \
        int64_t size_ = elements_in(kiln_shape_of(array_)), i = 0;                                           \
        while (i < size_ && got_[i] == (type)(expected))                                                     \
            i++;                                                                                             \
        if (i < size_)                                                                                       \
            print_error("element %lld of %lld is %.17g, not %.17g\n", (long long)i, (long long)size_,        \
                        (double)got_[i], (double)(type)(expected));                                          \
        free(got_);                                                                                          \
        assert_int_equal(i, size_);                                                                          \
    } while (0)

#endif

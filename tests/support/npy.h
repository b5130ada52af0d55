/* Reads a whole .npy file into host memory. */
#ifndef KILN_TESTS_NPY_H
#define KILN_TESTS_NPY_H

#include "base/error.h"
#include "base/npy.h"

#include <stdlib.h>

typedef struct whole_npy {
    const char *type;
    kiln_shape shape;
    void *data; /* for the caller to free */
    size_t bytes;
} whole_npy;

static inline kiln_status read_whole_npy(const char *path, whole_npy *array) {
    *array = (whole_npy){0};
    kiln__npy about;
    kiln__npy_file *file = kiln__npy_open(path, &about);
    if (!file)
        return kiln__last_status();
    void *data = calloc(about.bytes + 1, 1);
    kiln_status status = data ? kiln__npy_fill(file, data) : kiln__fail_memory();
    kiln__npy_close(file);
    if (status == KILN_OK)
        *array = (whole_npy){about.type, about.shape, data, about.bytes};
    else
        free(data);
    return status;
}

#endif

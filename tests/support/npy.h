/* Reads a whole .npy file into host memory. */
#ifndef KILN_TESTS_NPY_H
#define KILN_TESTS_NPY_H

#include "base/npy.h"

typedef struct whole_npy {
    const char *type;
    kiln_shape shape;
    void *data; /* for the caller to free */
    size_t bytes;
} whole_npy;

kiln_status read_whole_npy(const char *path, whole_npy *array);

#endif

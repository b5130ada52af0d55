/* NumPy's .npy files, versions 1 to 3. */
#ifndef KILN_BASE_NPY_H
#define KILN_BASE_NPY_H

#include "base/text.h"

/* An array as kiln holds it: row-major, in the host's byte order. */
typedef struct kiln__npy {
    const char *type; /* "float", "int32_t"; complex numbers are "float2" and "double2" */
    kiln_shape shape;
    void *data; /* for the caller to free */
    size_t bytes;
} kiln__npy;

kiln_status kiln__npy_read(const char *path, kiln__npy *array);

/* Appends what precedes the elements in a file. It fails for a type that NumPy lacks. */
kiln_status kiln__npy_header(const char *type, const kiln_shape *shape, kiln__text *header);

#endif

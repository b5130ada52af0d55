/* NumPy's .npy files, versions 1 to 3. */
#ifndef KILN_BASE_NPY_H
#define KILN_BASE_NPY_H

#include "base/text.h"

/* An array as kiln holds it: row-major, in the host's byte order. */
typedef struct kiln__npy {
    const char *type; /* "float", "int32_t"; complex numbers are "float2" and "double2" */
    kiln_shape shape;
    size_t bytes;
} kiln__npy;

/* Opening describes the array, so that the caller can find a place for its elements. */
typedef struct kiln__npy_file kiln__npy_file;
kiln__npy_file *kiln__npy_open(const char *path, kiln__npy *array);
kiln_status kiln__npy_fill(kiln__npy_file *file, void *data);
void kiln__npy_close(kiln__npy_file *file); /* NULL is ignored */

/* Appends what precedes the elements in a file. It fails for a type that NumPy lacks. */
kiln_status kiln__npy_describe(const char *type, int rank, const int64_t *dims, kiln__text *header);
static inline kiln_status kiln__npy_header(const char *type, const kiln_shape *shape, kiln__text *header) {
    return kiln__npy_describe(type, shape->rank, shape->dims, header);
}

/* Replaces the file whole, or not at all. */
kiln_status kiln__npy_write(const char *path, kiln__span header, kiln__span elements);

#endif

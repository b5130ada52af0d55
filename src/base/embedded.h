/* The files of kernels/, built into the library. */
#ifndef KILN_BASE_EMBEDDED_H
#define KILN_BASE_EMBEDDED_H

#include <stddef.h>

typedef struct kiln__embedded {
    const char *path; /* below kernels/, as in "kiln/gpu/fold.cuh" */
    const char *text; /* NUL-terminated */
    size_t length;
} kiln__embedded;

/* Sorted by path. */
extern const kiln__embedded kiln__embedded_files[];
extern const size_t kiln__embedded_count;

/* NULL where there is none. */
const kiln__embedded *kiln__embedded_find(const char *path);

/* A hash of all of kiln's sources, so that a changed kiln misses the cache. */
extern const char kiln__build_id[];

#endif

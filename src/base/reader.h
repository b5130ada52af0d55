/* A file of known size that is read in pieces, so that a large one can go straight to where it belongs. */
#ifndef KILN_BASE_READER_H
#define KILN_BASE_READER_H

#include "base/text.h"

typedef struct kiln__reader {
    const char *path; /* the caller's */
    size_t size;
    int descriptor;      /* -1 for a pipe or the like, */
    kiln__text contents; /* which is read whole at the start */
} kiln__reader;

/* Close it even if this fails. */
kiln_status kiln__reader_open(kiln__reader *reader, const char *path);
void kiln__reader_close(kiln__reader *reader);

/* The bytes must lie within `size`. Several threads share a long read. */
kiln_status kiln__reader_read(const kiln__reader *reader, size_t offset, void *to, size_t bytes);

#endif

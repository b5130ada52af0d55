/* Whole reads and writes on file descriptors, for this folder's own use. On failure, errno has the reason. */
#ifndef KILN_BASE_DESCRIPTOR_H
#define KILN_BASE_DESCRIPTOR_H

#include "base/text.h"

/* As open, but it goes on after a signal, and the descriptor is lifted and closes at an exec. */
int kiln__descriptor_open(const char *path, int flags, unsigned mode);

bool kiln__descriptor_write(int descriptor, const void *bytes, size_t count);

/* Appends everything up to the end of the file, or fails with EFBIG past `most` bytes. `expected` is a guess
 * at its size. */
bool kiln__descriptor_read(int descriptor, size_t expected, size_t most, kiln__text *contents);

/* Renumbers a descriptor that took the place of a closed standard stream, so that no print lands in it. -1
 * passes through. */
int kiln__descriptor_lift(int descriptor);

#endif

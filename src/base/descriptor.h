/* Whole reads and writes on file descriptors, for this folder's own use. On failure, errno has the reason. */
#ifndef KILN_BASE_DESCRIPTOR_H
#define KILN_BASE_DESCRIPTOR_H

#include "base/text.h"

bool kiln__descriptor_write(int descriptor, const void *bytes, size_t count);

/* Appends everything up to the end of the file. `expected` is a guess at its size. */
bool kiln__descriptor_read(int descriptor, size_t expected, kiln__text *contents);

/* Renumbers a descriptor that took the place of a closed standard stream, so that no print lands in it. -1
 * passes through. */
int kiln__descriptor_lift(int descriptor);

#endif

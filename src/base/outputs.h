/* Users' output files, replaced all together or not at all. */
#ifndef KILN_BASE_OUTPUTS_H
#define KILN_BASE_OUTPUTS_H

#include "base/text.h"

/* Where writing to `path` would land, with links followed, for the caller to free. Two names of one file give
 * the same string. NULL, with a failure, if it cannot be written. */
char *kiln__output_resolve(const char *path);

typedef struct kiln__output {
    const char *path; /* resolved */
    kiln__span header, body;
} kiln__output;

/* A file that is replaced keeps its permissions. A pipe or a device is written in place. */
kiln_status kiln__outputs_replace(size_t count, const kiln__output *outputs);

#endif

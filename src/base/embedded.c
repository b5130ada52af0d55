/* Looks up the table that the build generates from kernels/. */
#include "base/embedded.h"

#include <stdlib.h>
#include <string.h>

static int compare_path(const void *path, const void *file) {
    return strcmp(path, ((const kiln__embedded *)file)->path);
}

const kiln__embedded *kiln__embedded_find(const char *path) {
    return bsearch(path, kiln__embedded_files, kiln__embedded_count, sizeof(kiln__embedded), compare_path);
}

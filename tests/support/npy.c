#include "support/npy.h"

#include "base/error.h"

#include <stdlib.h>

kiln_status read_whole_npy(const char *path, whole_npy *array) {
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

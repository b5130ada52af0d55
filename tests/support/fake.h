/* Puts the fake driver, which lies beside the test programs, in place of NVIDIA's. */
#ifndef KILN_TESTS_FAKE_H
#define KILN_TESTS_FAKE_H

#include "support/support.h"

#include "base/system.h"
#include "fakes/fake_cuda.h"

#include <stdlib.h>
#include <string.h>

/* NULL, with a message, where the test must be skipped. */
static inline fake_controls *support_load_fake(void) {
    char *self = kiln__path_real("/proc/self/exe");
    *strrchr(self, '/') = '\0';
    const char *path = support_path(self, "libfake_cuda.so");
    free(self);
    kiln__library *library = kiln__library_open(path);
    if (!library || setenv("KILN_CUDA_DRIVER", path, 1) != 0) {
        print_message("skipped: %s\n", kiln_error());
        return NULL;
    }
    return kiln__library_symbol(library, "fake_cuda");
}

#endif

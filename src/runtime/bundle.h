/* A bundle: a source with its headers, and compiled code for any number of GPU architectures. */
#ifndef KILN_RUNTIME_BUNDLE_H
#define KILN_RUNTIME_BUNDLE_H

#include "runtime/recipe.h"

typedef struct kiln__bundle {
    kiln__snapshot snapshot;
    const char **defines, **kernels; /* as in kiln_options, and never NULL */
    size_t image_count;
    kiln__shipped *images;
} kiln__bundle;

/* Compiles the bundle's source for one more architecture; NULL is the first GPU's. `log` gets the warnings.
 */
kiln_status kiln__bundle_add_target(kiln__arena *arena, kiln__bundle *bundle, const char *target,
                                    const char **log);

/* Appends the bundle in the newest format. */
kiln_status kiln__bundle_write(const kiln__bundle *bundle, kiln__text *out);

/* Checks all of `bytes`, which messages call `name`. Compiled code stays there; the rest goes to `arena`. */
kiln_status kiln__bundle_read(kiln__arena *arena, const char *name, kiln__span bytes, kiln__bundle *bundle);

#endif

/* Precompiled headers, for the toolkit includes at the top of a source. */
#ifndef KILN_BACKEND_CUDA_PRECOMPILED_H
#define KILN_BACKEND_CUDA_PRECOMPILED_H

#include "base/held.h"
#include "source/source.h"

enum { KILN__PRECOMPILED_FILES = 2, KILN__PRECOMPILED_MEMORY = 16 };

/* Zero is empty. */
typedef struct kiln__precompiled {
    struct {
        kiln__digest key;
        bool refused;
    } seen[KILN__PRECOMPILED_MEMORY];
    struct {
        kiln__digest key;
        kiln__held_file file;
    } made[KILN__PRECOMPILED_FILES]; /* the latest used is first */
    size_t seen_count;
} kiln__precompiled;

/* Compiles `unit` once, with one more option, or with none. */
typedef kiln_status kiln__attempt(void *context, const kiln__unit *unit, const char *option);

/* Gives what one plain attempt would, and is faster if the unit's opening has been seen before. `options`
 * stands for all that the attempts pass to the compiler. */
kiln_status kiln__precompiled_compile(kiln__precompiled *store, const kiln__unit *unit, kiln__digest options,
                                      kiln__attempt *attempt, void *context);
void kiln__precompiled_clear(kiln__precompiled *store);

#endif

/* Programs and kernels, as the rest of kiln uses them. */
#ifndef KILN_RUNTIME_PROGRAM_H
#define KILN_RUNTIME_PROGRAM_H

#include "runtime/recipe.h"
#include "runtime/types.h"

/* Starts compiling generated source, whose one kernel is `kiln_main`. The same text gives the same program,
 * counted; kiln_program_release ends each use. `label` names it in the log and in messages. */
kiln_program *kiln__program_generate(kiln_device *dev, const char *source, const char *label);

/* Waits for the compile. NULL, with the compiler's message, if it failed. */
kiln__entry *kiln__program_main(kiln_program *program);

/* Compiles `source`, through the caches, and waits for the answers to questions as in kiln__build. */
typedef struct kiln__answer {
    size_t count;
    int64_t *numbers;
} kiln__answer;
kiln_status kiln__program_ask(kiln_device *dev, const char *source, size_t count,
                              const char *const *questions, kiln__arena *arena, kiln__answer *answers);

#endif

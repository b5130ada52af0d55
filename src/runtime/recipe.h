/* From a user's source and options to runs of a compiler. */
#ifndef KILN_RUNTIME_RECIPE_H
#define KILN_RUNTIME_RECIPE_H

#include "backend/backend.h"

/* Generated source that begins with this rounds every product and sum, and so gives the same bits however
 * its expressions are inlined and unrolled. */
#define KILN__UNCONTRACTED "/* --fmad=false */\n"

/* Of a bundle's file, or a compiled file to link with. */
enum { KILN__MAX_BINARY_BYTES = 1 << 30 };

/* A source with everything that it needs, read once and copied, so that later edits cannot reach it. */
typedef struct kiln__recipe {
    kiln__unit unit;
    const char *const *flags;
    size_t link_count;
    kiln__link_input *links;
    bool cacheable;
    kiln__digest digest; /* of all the above, the compiler and kiln itself */
} kiln__recipe;

/* What one compile is asked for. The names are kernels and then variables. */
typedef struct kiln__order {
    const kiln__recipe *recipe;
    const char *label;
    size_t kernel_count, name_count;
    const char **names;

    /* The first `guessed` kernels, and all variables, were found in the text. Such a name may stand under a
     * false #if or be overloaded, and is then dropped. */
    size_t guessed;
    bool signatures; /* ask for each kernel's, in place of `questions` */
    size_t question_count;
    const char *const *questions;
} kiln__order;

/* Give `source`, or the `path` of a file. The order is for the source's kernels and the options'. */
kiln_status kiln__order_read(kiln__arena *arena, const kiln__traits *traits, const char *source,
                             const char *path, const kiln_options *options, kiln__order *order);

/* The same for a file, which is also recorded in `snapshot`; and for a snapshot, which must outlast the
 * order. */
kiln_status kiln__order_record(kiln__arena *arena, const char *path, const kiln_options *options,
                               kiln__snapshot *snapshot, kiln__order *order);
kiln_status kiln__order_replay(kiln__arena *arena, const kiln__traits *traits, const kiln__snapshot *snapshot,
                               const kiln_options *options, kiln__order *order);

/* For kiln's own source, which wants no variables and at most one kernel. The recipe has an arena of its own.
 */
kiln_status kiln__order_generated(kiln__arena *arena, kiln__arena *recipe_arena, const kiln__traits *traits,
                                  const char *source, const char *kernel, const char *label,
                                  kiln__order *order);

/* A caller's options, which may be NULL, older or newer. */
kiln_options kiln__options_of(const kiln_options *options);
size_t kiln__list_length(const char *const *list);

/* Replaces the order's kernels by this one, which must exist, or by none. */
kiln_status kiln__order_narrow(kiln__arena *arena, kiln__order *order, const char *kernel);

/* Replaces them by these, and by every name in the text that may be a kernel's, at the cost of more compiles.
 */
kiln_status kiln__order_widen(kiln__arena *arena, kiln__order *order, const char *const *kernels);

/* Fails, naming the kernels that there are, if the text shows that one of the options' is missing. */
kiln_status kiln__order_check_kernels(const kiln__order *order);

kiln__digest kiln__order_key(const kiln__order *order);

/* Calls `compiler`, and again if guessed names were at fault. `kept` gets a flag for each name, and `log` the
 * last run's words, in kiln's form. */
typedef kiln_status kiln__compiler(void *context, const kiln__build *build, kiln__text *log);
kiln_status kiln__order_compile(const kiln__order *order, kiln__compiler *compiler, void *context, char *kept,
                                kiln__text *log);

/* Appends a kernel's or a variable's name without needless spaces. It fails for text that is no name. */
kiln_status kiln__name_normalize(const char *name, kiln__text *out);

#endif

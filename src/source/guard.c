/* Keeps the reading of a user's text within limits. An arena frees nothing early, so one budget for its
 * memory stops every way in which macros, includes and initialisers can multiply a short text. */
#include "source/source.h"
#include "source/tokens.h"

enum { BUDGET = 256 << 20, BUDGET_PER_BYTE = 256 };

static kiln_status fail_for_jump(const kiln__arena *arena) {
    if (arena->budget && arena->held > arena->budget)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "the source expands too far: with its macros, includes and initialisers written "
                          "out, it passes the limit of %zu MiB of memory for a text of its size",
                          arena->budget >> 20);
    return kiln__last_status();
}

kiln_status kiln__guarded(kiln__arena *arena, kiln_status (*work)(kiln__arena *, void *), void *context) {
    jmp_buf escape;
    jmp_buf *outer = arena->escape;
    size_t budget = arena->budget;
    kiln_status status;
    arena->escape = &escape;
    if (setjmp(escape))
        status = fail_for_jump(arena);
    else
        status = work(arena, context);
    arena->escape = outer;
    arena->budget = budget;
    return status;
}

void kiln__give_up(kiln__arena *arena) { longjmp(*arena->escape, 1); }

kiln__tokens kiln__admit(kiln__arena *arena, const char *name, const char *text) {
    size_t length = strlen(text);
    if (length > KILN__MAX_SOURCE_BYTES) {
        kiln__fail(KILN_ERROR_ARGUMENT, "%s is larger than the limit of %d MiB", name,
                   KILN__MAX_SOURCE_BYTES >> 20);
        kiln__give_up(arena);
    }
    arena->budget = (arena->budget ? arena->budget : arena->held + BUDGET) + BUDGET_PER_BYTE * length;
    kiln__tokens tokens = kiln__tokenize(arena, text);
    if (tokens.too_deep) {
        kiln__fail(KILN_ERROR_ARGUMENT, "%s:%ld: brackets nest deeper than the limit of %d", name,
                   1 + kiln__count_lines(text, tokens.too_deep->start), KILN__MAX_BRACKET_DEPTH);
        kiln__give_up(arena);
    }
    return tokens;
}

/* Finds the loop that a CPU may run for many elements in lockstep. The planner and the emitter both go by it.
 */
#include "source/tokens.h"

#include <stdlib.h>
#include <string.h>

static bool is_short(const kiln__token *loop) {
    if (!kiln__is(loop, "for") || !kiln__is(loop + 1, "("))
        return false;
    const kiln__token *t = kiln__seek(loop + 2, ";");
    return kiln__is(t, ";") && kiln__is_word(t + 1) && kiln__is_any(t + 2, "< <=") &&
           t[3].kind == KILN__TOKEN_NUMBER && kiln__is(t + 4, ";") &&
           strtol(t[3].start, NULL, 0) <= KILN__SHORT_LOOP;
}

static bool may_have_effect(const kiln__token *t, const char *name) {
    return t->in_directive ||
           kiln__is_any(t, "printf goto asm __asm__ volatile typedef using _Pragma malloc") ||
           strncmp(t->start, "atomic", strlen("atomic")) == 0 || (name && kiln__is(t, name)) ||
           (kiln__is(t, "static") && !kiln__is(t + 1, "const"));
}

kiln__token *kiln__loop_end(const kiln__token *loop) {
    if (!kiln__is(loop + 1, "(") || !loop[1].partner)
        return NULL;
    kiln__token *statement = loop[1].partner + 1;
    kiln__token *last = kiln__is(statement, "{") ? statement->partner : kiln__seek(statement, "; {");
    bool ends =
        last && kiln__is_any(last, "; }") && last->parent == loop->parent && !kiln__is(last + 1, "else");
    return ends ? last : NULL;
}

kiln__token *kiln__repeatable_loop(kiln__token *body, const char *name) {
    kiln__token *loop = kiln__seek(body + 1, "for while");
    const kiln__token *last = loop < body->partner && !is_short(loop) ? kiln__loop_end(loop) : NULL;
    for (const kiln__token *t = body; last && t < body->partner; t++)
        if (may_have_effect(t, name) ||
            (t > loop && t <= last && kiln__is_any(t, "for while do") && !is_short(t)))
            return NULL;
    return last ? loop : NULL;
}

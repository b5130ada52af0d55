/* A kernel with a stencil is compiled without contraction, so that a step has the same bits wherever it runs.
 * That would double the work of a weighted sum over a large window. So a stencil's statements of the form
 * `sum += a * b;` are contracted here, in its text, and so alike everywhere. */
#include "array/emit/pass.h"

#include "source/tokens.h"

/* Whether the function declares it, so that it is no macro. */
static bool is_variable(const kiln__tokens *tokens, const kiln__token *name) {
    for (const kiln__token *t = tokens->first; t < name; t++)
        if (!t->in_directive && kiln__is_type_keyword(t) && kiln__same_text(t + 1, name))
            return true;
    return false;
}

/* What follows the operand at `t`, or NULL if that is not a number, a variable, an element or a sum in
 * parentheses (anything else in them might be a cast). */
static kiln__token *after_operand(const kiln__tokens *tokens, kiln__token *t) {
    if (kiln__is(t, "("))
        return t->partner && kiln__seek(t + 1, "+ -") < t->partner ? t->partner + 1 : NULL;
    if (t->kind != KILN__TOKEN_NUMBER &&
        !(kiln__is_word(t) && (kiln__is(t + 1, "[") || is_variable(tokens, t))))
        return NULL;
    for (t++; kiln__is(t, "[") && t->partner;)
        t = t->partner + 1;
    return t;
}

/* The last sign of a product that runs from `t` to the statement's end, or NULL. */
static kiln__token *last_times(const kiln__tokens *tokens, kiln__token *t) {
    kiln__token *sign = NULL;
    while ((t = after_operand(tokens, t)) && kiln__is_any(t, "* /"))
        sign = t++;
    return t && sign && kiln__is(t, ";") && kiln__is(sign, "*") ? sign : NULL;
}

static bool takes_window(const kiln__function *fn) {
    for (int i = 0; i < fn->head.param_count; i++)
        if (fn->head.params[i].passing == KILN__BY_WINDOW)
            return true;
    return false;
}

const char *kiln__contracted_text(kiln__arena *arena, const kiln__function *fn) {
    if (!takes_window(fn))
        return fn->text;
    kiln__tokens tokens = kiln__tokenize(arena, fn->text);
    for (kiln__token *t = tokens.first; t < tokens.end; t++) {
        bool adds = !t->in_directive && kiln__is_any(t - 1, "; { } )") && kiln__is(t + 1, "+=") &&
                    is_variable(&tokens, t);
        kiln__token *sign = adds ? last_times(&tokens, t + 2) : NULL;
        if (sign) {
            kiln__insert_before(arena, t, KILN__MARK_ALIAS "*/kiln::add_product( ");
            kiln__replace(arena, t + 1, KILN__MARK_ALIAS "+=*/, ");
            kiln__replace(arena, sign, KILN__MARK_ALIAS "**/, ");
            kiln__insert_before(arena, after_operand(&tokens, sign + 1), KILN__MARK_ALIAS "*/) ");
        }
    }
    return kiln__edited_text(arena, &tokens);
}

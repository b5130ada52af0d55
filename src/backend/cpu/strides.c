/* Grid-stride loops. Run thread by thread, such a loop takes one element from each cache line and cannot
 * become vector code. So where a kernel has the form
 *
 *     declarations; for (T i = start; i < limit; i += stride) statement
 *
 * a call is made to run one turn, and the host calls all threads for each turn in order. That means the same
 * if the declarations and the loop's head can be worked out again, and the statement changes no variable
 * outside itself. The first is read from the tokens. The second is left to the compiler: the statement goes
 * into a lambda that holds constant copies, and if that does not compile, the kernel is compiled as it was.
 */
#include "backend/cpu/cpu.h"

static bool mentions(const kiln__token *first, const kiln__token *end, const kiln__token *word) {
    for (const kiln__token *t = first; t < end; t++)
        if (kiln__same_text(t, word))
            return true;
    return false;
}

static bool opens_call(const kiln__token *open) {
    if (kiln__is(open - 1, ")"))
        return !kiln__is_type_keyword(open - 2) && !kiln__is_any(open - 2, "size_t int64_t");
    return kiln__is_word(open - 1) && !kiln__is_type_keyword(open - 1) &&
           !kiln__is_any(open - 1, "size_t int64_t");
}

/* Whether the tokens are arithmetic on names and numbers, with no call and no pointer followed. */
static bool is_arithmetic(const kiln__token *first, const kiln__token *end) {
    for (const kiln__token *t = first; t < end; t++) {
        if (kiln__is(t, "static_cast")) {
            while (t + 1 < end && !kiln__is(t, "("))
                t++;
        } else if (kiln__is(t, "(")) {
            if (opens_call(t))
                return false;
        } else if (kiln__is(t, "*")) {
            if (t[-1].kind == KILN__TOKEN_SIGN && (!kiln__is(t - 1, ")") || !opens_call(t)))
                return false;
        } else if (t->in_directive || kiln__is(t, "new") ||
                   !(kiln__is_word(t) || t->kind == KILN__TOKEN_NUMBER ||
                     kiln__is_any(t, ") + - / % . :: << >>"))) {
            return false;
        }
    }
    return first < end;
}

/* `T name = value, other = value`, up to `end`. Returns the last name, or NULL. */
static kiln__token *read_declaration(kiln__token *first, kiln__token *end) {
    kiln__token *t = first;
    while ((kiln__is_word(t) && !kiln__is_any(t, "static extern volatile")) || kiln__is(t, "::"))
        t++;
    if (t - first < 2 || kiln__is(t - 2, "::"))
        return NULL;
    while (t < end) {
        kiln__token *stop = t;
        while (stop < end && !kiln__is(stop, ","))
            stop++;
        if (!kiln__is(t, "=") || !is_arithmetic(t + 1, stop))
            return NULL;
        if (stop == end)
            return t - 1;
        t = stop + 2;
    }
    return NULL;
}

/* Whether the stride uses gridDim, itself or through a declaration. */
static bool spans_grid(kiln__token *body, kiln__token *loop, kiln__token *stride, kiln__token *end) {
    const kiln__token *declared = NULL;
    for (const kiln__token *t = body; t < end; t++) {
        declared = t < loop && kiln__is(t + 1, "=") ? t : declared;
        if (kiln__is(t, "gridDim") &&
            (t >= stride || (t < loop && declared && mentions(stride, end, declared))))
            return true;
    }
    return false;
}

bool kiln__cpu_split_strides(kiln__arena *arena, kiln__token *body) {
    kiln__token *loop = body + 1, *last = body->partner - 1;
    while (!kiln__is(loop, "for")) {
        kiln__token *end = kiln__seek(loop, ";");
        if (!kiln__is(end, ";") || !read_declaration(loop, end))
            return false;
        loop = end + 1;
    }
    kiln__token *open = loop + 1, *close = open->partner;
    if (!kiln__is(open, "(") || !close)
        return false;
    kiln__token *first_stop = kiln__seek(open + 1, ";");
    kiln__token *index = kiln__is(first_stop, ";") ? read_declaration(open + 1, first_stop) : NULL;
    if (!index || kiln__is(index - 1, ","))
        return false;
    kiln__token *test = first_stop + 1, *second_stop = kiln__seek(test, ";"), *step = second_stop + 1;
    if (!kiln__is(second_stop, ";") || !kiln__same_text(test, index) || !kiln__is(test + 1, "<") ||
        !is_arithmetic(test + 2, second_stop) || mentions(test + 2, second_stop, index) ||
        !kiln__same_text(step, index) || !kiln__is(step + 1, "+=") || !is_arithmetic(step + 2, close) ||
        mentions(step + 2, close, index) || !spans_grid(body, loop, step + 2, close))
        return false;

    /* The statement must end the kernel. Without braces around it, it has none inside and one semicolon. */
    bool braced = kiln__is(close + 1, "{"), continues = false, breaks = false;
    if (braced ? close[1].partner != last : !kiln__is(last, ";") || kiln__seek(close + 1, ";") != last)
        return false;
    for (const kiln__token *t = close + 1; t <= last; t++) {
        if (kiln__is_any(t, "return goto") || (!braced && kiln__is(t, "{")))
            return false;
        continues |= kiln__is(t, "continue");
        breaks |= kiln__is(t, "break");
    }

    /* A jump out of the statement does not compile, but for a `continue` where there is no `break`. */
    bool once = continues && !breaks;
    kiln__replace(arena, loop, "");
    kiln__replace(arena, open, "{");
    kiln__insert_before(arena, test, "kiln__take_turn(");
    kiln__replace(arena, test + 1, ",");
    kiln__replace(arena, second_stop, ",");
    kiln__replace(arena, step, "");
    kiln__replace(arena, step + 1, "");
    kiln__span name = kiln__token_span(index);
    kiln__replace(arena, close,
                  kiln__arena_printf(arena, ", [=](const decltype(%.*s) %.*s) -> int { %s", KILN__SPAN(name),
                                     KILN__SPAN(name), once ? "do " : ""));
    kiln__insert_after(arena, last, once ? " while (0); return 0; }); }" : " return 0; }); }");
    return true;
}

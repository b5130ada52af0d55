/* Edits that let the checker tell one array from its neighbours, and a thread that returned early from one
 * that went round a barrier. */
#include "backend/cpu/check/check.h"

#include "source/builder.h"

static bool ends_statement(const kiln__token *t) { return kiln__is_limit(t) || kiln__is_any(t, "; { }"); }

static bool is_in_constexpr(const kiln__token *t) {
    for (const kiln__token *brace = t->parent; brace; brace = brace->parent)
        for (t = brace - 1; !ends_statement(t); t--)
            if (kiln__is(t, "constexpr") && !kiln__is(t - 1, "if"))
                return true;
    return false;
}

/* The first name that a statement declares, if it starts as the declaration of a local variable does. */
static kiln__token *first_declarator(kiln__token *first) {
    kiln__token *t = first;
    for (int depth = 0; !ends_statement(t); t++) {
        if (kiln__is_any(t, "return else do goto case delete new static extern typedef using constexpr "
                            "__shared__ thread_local"))
            return NULL;
        depth += kiln__is(t, "<") - kiln__is(t, ">") - 2 * kiln__is(t, ">>");
        if (kiln__is_attribute(t) && kiln__is(t + 1, "(") && t[1].partner)
            t = t[1].partner;
        else if (depth <= 0 && !kiln__is_word(t) && (t == first || !kiln__is_any(t, ":: * > >>")))
            break;
    }
    return t - first >= 2 && kiln__is_word(t - 1) && !kiln__is(t - 2, "::") && kiln__is_any(t, "[ , = { ;")
               ? t - 1
               : NULL;
}

static bool is_used_in(const kiln__token *name, const kiln__token *end) {
    for (const kiln__token *t = name + 1; t < end; t++)
        if (kiln__same_text(t, name))
            return true;
    return false;
}

/* `T a[8];` goes on as `kiln__local kiln__a(kiln__was_a, "a"); auto &a = *kiln__a.array;`. */
static void move_local_arrays(kiln__arena *arena, kiln__token *first) {
    kiln__token *name = first_declarator(first), *end = name ? kiln__seek(name, ";") : NULL;
    if (!end || !kiln__is(end, ";") || kiln__brace_kind(first->parent) != KILN__BRACE_BLOCK ||
        is_in_constexpr(first))
        return;
    bool is_std_array = false;
    for (const kiln__token *t = first; t < name; t++)
        is_std_array |= kiln__is(t, "array") && kiln__is(t + 1, "<");
    for (; name < end; name = kiln__seek(name, ", ;") + 1) {
        while (kiln__is(name, "*"))
            name++;
        if (!kiln__is_word(name) || !(kiln__is(name + 1, "[") || is_std_array) || is_used_in(name, end))
            continue;
        const char *text = kiln__arena_copy(arena, kiln__token_span(name));
        kiln__insert_before(arena, name, "kiln__was_");
        kiln__insert_after(arena, end,
                           kiln__arena_printf(arena,
                                              " kiln__local kiln__at_%s(kiln__was_%s, \"%s\");"
                                              " auto &%s = *kiln__at_%s.array;",
                                              text, text, text, text, text));
    }
}

/* A function's last statement is no early return. */
static bool returns_early(const kiln__token *word) {
    if (!kiln__is(word, "return") || !kiln__is(word + 1, ";"))
        return false;
    bool is_last = kiln__is(word + 2, "}") && ends_statement(word - 1) && word[2].partner;
    return !is_last || word->in_directive || kiln__in_function(word[2].partner);
}

void kiln__check_rewrite(kiln__arena *arena, kiln__token *word, bool plain) {
    if (returns_early(word))
        kiln__insert_before(arena, word, "for (kiln__returns();;) ");
    else if (kiln__is_any(word, "__device__ __constant__") && !word->in_directive &&
             kiln__is(kiln__seek(word, "[ ( ; = { operator"), "["))
        kiln__insert_after(arena, word, " __attribute__((aligned(65536)))");
    else if (!plain && !word->in_directive && word->parent && kiln__is(word->parent, "{") &&
             ends_statement(kiln__previous(word)))
        move_local_arrays(arena, word);
}

/* Rewrites what C has and C++ lacks. Each rule fires only on text that is not valid C++, or keeps its meaning
 * if it is. Both devices get the same rewriting, so a source that runs on one runs on the other. The helpers
 * that the new text calls are in kernels/kiln/common_idioms.cuh. */
#include "source/builder.h"

/* ---- Context ---- */

static bool holds_statements(const kiln__token *open) {
    const kiln__token *first = kiln__next(open);
    return kiln__is_any(first, "if for while do switch") || kiln__is(kiln__seek(first, ";"), ";");
}

static kiln__brace find_brace_kind(const kiln__token *open) {
    const kiln__token *t = kiln__previous(open);
    if (t->kind == KILN__TOKEN_STRING)
        return KILN__BRACE_SPACE;
    if (kiln__is_any(t, "= , return") || kiln__is_compound_literal(open))
        return KILN__BRACE_LIST;
    for (; !kiln__is_limit(t) && !kiln__is_any(t, "; { } ( ="); t = kiln__before(t)) {
        if (kiln__is(t, "namespace"))
            return KILN__BRACE_SPACE;
        if (kiln__is_any(t, "struct class union enum"))
            return KILN__BRACE_RECORD;
        if (kiln__is(t, ")") && !kiln__is_attribute(kiln__before(t)))
            return t == kiln__previous(open) || holds_statements(open) ? KILN__BRACE_BLOCK : KILN__BRACE_LIST;
    }
    return holds_statements(open) ? KILN__BRACE_BLOCK : KILN__BRACE_LIST;
}

/* Each item of a long list may ask, and the answer may take a walk over the list. */
kiln__brace kiln__brace_kind(const kiln__token *open) {
    if (!open->brace)
        ((kiln__token *)open)->brace = 1 + find_brace_kind(open);
    return (kiln__brace)(open->brace - 1);
}

bool kiln__in_function(const kiln__token *t) {
    for (t = t->parent; t && t->kind != KILN__TOKEN_DIRECTIVE; t = t->parent) {
        kiln__brace kind = kiln__is(t, "{") ? kiln__brace_kind(t) : KILN__BRACE_LIST;
        if (kind != KILN__BRACE_LIST)
            return kind == KILN__BRACE_BLOCK;
    }
    return false;
}

const kiln__token *kiln__enclosing_macro(const kiln__token *t) {
    if (!t->in_directive)
        return NULL;
    while (t->kind != KILN__TOKEN_DIRECTIVE)
        t = t->parent;
    return t;
}

bool kiln__note_macro_value(kiln__builder *builder, kiln__names *names, const kiln__token *first,
                            const kiln__token *last) {
    const kiln__token *macro = kiln__enclosing_macro(first);
    while (macro && first > kiln__macro_body(macro) && first[-1].partner == last + 1) {
        first--;
        last++;
    }
    bool whole = macro && first == kiln__macro_body(macro) && last + 1 == macro->partner;
    if (whole)
        kiln__names_put(builder->arena, names, kiln__token_span(macro + 2), (void *)macro);
    return whole;
}

void kiln__refuse(kiln__builder *builder, kiln__token *t, const char *what) {
    kiln__insert_before(builder->arena, t,
                        kiln__arena_printf(builder->arena, " " KILN__UNSUPPORTED "%s ", what));
}

/* ---- Keywords ---- */

static bool starts_type(const kiln__builder *builder, const kiln__token *t) {
    const kiln__token *declared = kiln__names_get(&builder->declared, kiln__token_span(t));
    return kiln__is_type_keyword(t) || kiln__is_any(t, "const volatile struct union enum") ||
           (declared && kiln__is_word(declared) && !kiln__is_any(t + 1, "( { ::"));
}

/* alignas is at home in fewer places than _Alignas, so the attribute stands in for it. */
static void translate_alignas(kiln__builder *builder, kiln__token *t) {
    if (kiln__is_any(kiln__previous(t), "; { }") || kiln__is_limit(kiln__previous(t))) {
        kiln__replace(builder->arena, t, "alignas");
        return;
    }
    bool of_type = starts_type(builder, t + 2);
    kiln__replace(builder->arena, t, of_type ? "__attribute__((aligned(alignof" : "__attribute__((aligned");
    kiln__insert_after(builder->arena, t[1].partner, of_type ? ")))" : "))");
}

/* Whether it reads `typeof(e) name = e;`, with or without more parentheses. */
static bool copies_its_operand(kiln__arena *arena, const kiln__token *open) {
    const kiln__token *name = open->partner + 1;
    if (!kiln__is_word(name) || !kiln__is(name + 1, "="))
        return false;
    const char *value = kiln__flatten(arena, name + 2, kiln__seek(name, ";"));
    return strcmp(value, kiln__flatten(arena, open, name)) == 0 ||
           strcmp(value, kiln__flatten(arena, open + 1, open->partner)) == 0;
}

static void translate_typeof(kiln__builder *builder, kiln__token *t) {
    /* decltype takes no lambda, which is what a nested use of such a macro would give it. */
    if (copies_its_operand(builder->arena, t + 1)) {
        for (kiln__token *inner = t + 1; inner <= t[1].partner; inner++)
            kiln__replace(builder->arena, inner, "");
        kiln__replace(builder->arena, t, "auto ");
        return;
    }
    builder->needs_idioms = true;
    if (starts_type(builder, t + 2)) {
        kiln__replace(builder->arena, t, "kiln__type");
        kiln__replace(builder->arena, t + 1, "<");
        kiln__replace(builder->arena, t[1].partner, ">");
    } else {
        kiln__replace(builder->arena, t, "kiln__typeof<decltype");
        kiln__insert_after(builder->arena, t[1].partner, ">");
    }
}

static const char *keyword_replacement(const kiln__builder *builder, const kiln__token *t) {
    const kiln__token *before = kiln__previous(t), *after = kiln__next(t);
    /* NVRTC refuses a function that is for the host alone, even where nothing calls it. */
    if (kiln__is(t, "__host__") && !t->in_directive && !kiln__is(before, "__device__") &&
        !kiln__is(after, "__device__"))
        return "";
    if (*t->start == '_')
        return kiln__is(t, "_Bool")                                       ? "bool"
               : kiln__is(t, "_Static_assert")                            ? "static_assert"
               : kiln__is(t, "_Alignof")                                  ? "alignof"
               : kiln__is(t, "__auto_type")                               ? "auto"
               : kiln__is(t, "_Noreturn") || kiln__is(t, "__extension__") ? ""
                                                                          : NULL;
    if (kiln__is(t, "register"))
        return "";

    if (kiln__is(t, "restrict") && kiln__names_have(&builder->declared, t))
        return NULL;

    /* As in `float x[static restrict 4]`. */
    bool in_brackets = t->parent && kiln__is(t->parent, "[") &&
                       (before == t->parent || kiln__is_any(before, "static const restrict"));
    if (in_brackets && kiln__is_any(t, "static const restrict"))
        return "";
    if (kiln__is(t, "restrict")) {
        const kiln__token *macro = kiln__enclosing_macro(t);
        bool declares = kiln__is_word(after) || kiln__is_any(after, "* , )");
        bool whole_macro = macro && t == macro + 3 && kiln__is_limit(after);
        bool after_type =
            kiln__is_any(before, "* const volatile") || (kiln__is_word(before) && kiln__is_word(after));
        return whole_macro || (declares && after_type) ? "__restrict__" : NULL;
    }
    if (kiln__is(t, "new") && after->kind == KILN__TOKEN_SIGN && !kiln__is_any(after, "( ::") &&
        !kiln__is(before, "operator"))
        return "kiln__new";
    return NULL;
}

/* ---- Pointers to void ---- */

static const kiln__token *skip_qualifiers_back(const kiln__token *t) {
    while (kiln__is_qualifier(t))
        t = kiln__previous(t);
    return t;
}

/* What the declaration of `name` points to, if it reads as one of a pointer. */
static const kiln__token *pointee_of(const kiln__token *name) {
    const kiln__token *star = skip_qualifiers_back(kiln__previous(name));
    const kiln__token *type = skip_qualifiers_back(kiln__previous(star));
    return kiln__is(star, "*") && (kiln__is_word(type) || kiln__is_any(type, "* > ,")) ? type : NULL;
}

typedef struct pointers {
    kiln__names untyped, typed;
} pointers;

static bool is_untyped(const pointers *known, const kiln__token *first, const kiln__token *end) {
    if (kiln__is(first, "(") && first->partner) {
        const kiln__token *type = pointee_of(first->partner);
        return type && kiln__is(type, "void");
    }
    const kiln__token *last = kiln__previous(end);
    if (kiln__is(last, ")"))
        last = kiln__before(last);
    return kiln__is_word(first) && (last == first || kiln__is_any(last - 1, ". ->")) &&
           (kiln__names_have(&known->untyped, last) || kiln__is_any(last, "malloc alloca"));
}

/* `T *p = q` and `p = q`, where q looks like a pointer to void. Anything else goes through unchanged. */
static void translate_assignment(kiln__builder *builder, const pointers *known, kiln__token *sign) {
    if (!kiln__names_have(&known->typed, kiln__previous(sign)))
        return;
    const kiln__token *type = pointee_of(kiln__previous(sign));
    kiln__token *first = kiln__next(sign), *end = kiln__seek(first, "; ,");
    if ((type && kiln__is_any(type, "auto void")) || first == end || !is_untyped(known, first, end))
        return;
    kiln__insert_before(builder->arena, first, "kiln__any_pointer(");
    kiln__insert_after(builder->arena, kiln__is_limit(end) ? end - 1 : kiln__previous(end), ")");
    builder->needs_idioms = true;
}

static void note_pointer(kiln__builder *builder, pointers *known, kiln__token *star) {
    kiln__token *name = kiln__next(star);
    while (kiln__is_qualifier(name))
        name = kiln__next(name);
    const kiln__token *type = kiln__is_word(name) ? pointee_of(name) : NULL;
    if (type && kiln__is_any(name + 1, "= ; , ) ("))
        kiln__names_put(builder->arena, kiln__is(type, "void") ? &known->untyped : &known->typed,
                        kiln__token_span(name), name);
}

/* ---- The walk ---- */

static void translate_macro_use(kiln__builder *builder, kiln__token *t) {
    kiln__token *last = kiln__is(t + 1, "(") && t[1].partner ? t[1].partner : t;
    if (kiln__names_have(&builder->temporary_macros, t))
        kiln__temporary_check(builder, t, last);
    if (!kiln__names_have(&builder->closure_macros, t))
        return;
    kiln__note_macro_value(builder, &builder->closure_macros, t, last);
    /* Only a lambda inside a function may capture. */
    if (!t->in_directive && !kiln__in_function(t)) {
        kiln__insert_before(builder->arena, t, "([] { return ");
        kiln__insert_after(builder->arena, last, "; }())");
    }
}

static void translate_word(kiln__builder *builder, kiln__token *t) {
    if (kiln__names_have(&builder->macros, t)) {
        translate_macro_use(builder, t);
        return;
    }
    if (!strchr("_rnstc", *t->start))
        return;
    const char *replacement = keyword_replacement(builder, t);
    bool called = kiln__is(t + 1, "(") && t[1].partner;
    if (replacement)
        kiln__replace(builder->arena, t, replacement);
    else if (called && kiln__is(t, "_Alignas"))
        translate_alignas(builder, t);
    else if (called && kiln__is_any(t, "typeof __typeof__ __typeof"))
        translate_typeof(builder, t);
    else if (*t->start == '_' && kiln__is_any(t, "_Generic _Complex _Atomic"))
        kiln__refuse(builder, t,
                     kiln__arena_printf(builder->arena, "the_keyword_%.*s", (int)t->length, t->start));
}

static void translate_brace(kiln__builder *builder, kiln__token *open) {
    if (kiln__is(open - 1, "(") && open[-1].partner == open->partner + 1 && holds_statements(open)) {
        kiln__statement_expression_translate(builder, open);
        return;
    }
    if (kiln__is_compound_literal(open))
        kiln__literal_translate(builder, open);
    kiln__initializer_translate(builder, open);
}

static bool is_designated_argument(const kiln__token *t) {
    return kiln__is(t, ".") && t->parent && kiln__is(t->parent, "(") && kiln__is_word(t->parent - 1) &&
           kiln__is_any(kiln__previous(t), "( ,") && kiln__is_designator(t);
}

static void translate_sign(kiln__builder *builder, pointers *known, kiln__token *t) {
    if (kiln__is(t, "{") && t->partner)
        translate_brace(builder, t);
    else if (kiln__is(t, "*"))
        note_pointer(builder, known, t);
    else if (kiln__is(t, "="))
        translate_assignment(builder, known, t);
    else if (is_designated_argument(t))
        kiln__designated_argument_translate(builder, t);
    else if (kiln__is(t, "<<") && kiln__is(t + 1, "<") && !kiln__is(t - 1, "operator"))
        kiln__refuse(builder, t, "a_launch_with_triple_angle_brackets");
    else if (kiln__is(t, "?") && kiln__is(t + 1, ":"))
        kiln__refuse(builder, t + 1, "a_conditional_without_its_middle_operand");
}

static void translate_range(kiln__builder *builder, kiln__token *first, const kiln__token *end) {
    pointers known = {0};
    for (kiln__token *t = first; t < end; t++) {
        if (t->kind == KILN__TOKEN_DIRECTIVE)
            t = kiln__is(t + 1, "define") ? kiln__macro_body(t) - 1 : t->partner;
        else if (t->edit && t->edit->instead && !*t->edit->instead)
            continue; /* moved elsewhere, and translated there */
        else if (kiln__is_word(t))
            translate_word(builder, t);
        else if (t->kind == KILN__TOKEN_SIGN)
            translate_sign(builder, &known, t);
    }
}

const char *kiln__idioms_translate_text(kiln__builder *builder, const char *text, const kiln__token *place) {
    const char *format = place->in_directive ? "#define m = " : kiln__in_function(place) ? "f() { = " : "= ";
    kiln__tokens tokens =
        kiln__tokenize(builder->arena, kiln__arena_printf(builder->arena, "%s%s;}", format, text));
    kiln__token *first = tokens.first;
    while (!kiln__is(first++, "=")) {
    }
    const kiln__token *end = kiln__seek(first, ";");
    if (builder->depth++ == KILN__MAX_LIST_DEPTH) {
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "%s: initialisers with designators or compound literals nest deeper than the limit of %d",
                   builder->unit->name, KILN__MAX_LIST_DEPTH);
        kiln__give_up(builder->arena);
    }
    translate_range(builder, first, end);
    builder->depth--;
    return kiln__flatten(builder->arena, first, end);
}

static void find_designated_macros(kiln__builder *builder, const kiln__file *file) {
    for (kiln__token *t = file->tokens.first; t < file->tokens.end; t++)
        if (is_designated_argument(t))
            kiln__names_put(builder->arena, &builder->designated_macros, kiln__token_span(t->parent - 1), t);
}

/* Headers go before the files that include them, so that what a macro needs is known where it is used. */
static void translate_file(kiln__builder *builder, kiln__file *file, int depth) {
    if (file->embedded || file->text || depth > KILN__MAX_INCLUDE_DEPTH)
        return;
    file->text = "";
    for (kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
        kiln__file *included = kiln__include_target(builder, t);
        if (included)
            translate_file(builder, included, depth + 1);
    }
    translate_range(builder, file->tokens.first, file->tokens.end);
}

void kiln__idioms_translate(kiln__builder *builder) {
    for (const kiln__file *file = builder->main; file; file = file->next)
        find_designated_macros(builder, file);
    for (kiln__file *file = builder->main; file; file = file->next)
        translate_file(builder, file, 0);
}

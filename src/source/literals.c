/* Compound literals and GNU statement expressions.
 *
 *   (T){1, 2}          kiln__type<T>{1, 2}
 *   &(T){1, 2}         &kiln__keep(storage, kiln__type<T>{1, 2}), with the storage declared before the
 *                      statement, since a literal lasts to the end of its block and a temporary does not
 *   ({ int t = x; t; })  ([&]{ int t = x; return t; }()) */
#include "source/builder.h"

static bool reads_as_type(const kiln__token *open) {
    if (!kiln__is_word(open + 1))
        return false;
    bool templated = false;
    for (const kiln__token *t = open + 1; t < open->partner; t = kiln__after(t)) {
        templated |= kiln__is(t, "<");
        if (!kiln__is_word(t) && !kiln__is_any(t, "* :: [ ( { ## < > >>") &&
            !(templated && (t->kind == KILN__TOKEN_NUMBER || kiln__is(t, ","))))
            return false;
    }
    return true;
}

/* Otherwise parentheses before a brace follow a name, a keyword, a lambda's captures or an operator. */
bool kiln__is_compound_literal(const kiln__token *open_brace) {
    const kiln__token *close = kiln__previous(open_brace);
    if (!kiln__is(close, ")") || !close->partner || !open_brace->partner)
        return false;
    const kiln__token *open = close->partner, *before = kiln__previous(open),
                      *macro = kiln__enclosing_macro(open);
    if (macro && open <= kiln__macro_body(macro)) {
        if (open < kiln__macro_body(macro))
            return false;
    } else if ((kiln__is_word(before) && !kiln__is_any(before, "return sizeof else")) ||
               kiln__is(before, "]") || kiln__is(kiln__before(before), "operator")) {
        return false;
    } else if (kiln__is_any(before, ") > >>") && kiln__next(open_brace) == open_brace->partner) {
        return false;
    }
    const kiln__token *first = kiln__next(open_brace);
    return reads_as_type(open) && !kiln__is(kiln__seek(first, ";"), ";") &&
           !kiln__is_any(first, "if for while do switch");
}

static bool ends_statement(const kiln__token *t) {
    if (kiln__is(t, "}"))
        return !t->partner || (kiln__brace_kind(t->partner) == KILN__BRACE_BLOCK);
    return kiln__is_limit(t) || kiln__is_any(t, "; {");
}

/* `t` stands directly in a block. An `else`, or the `while` of a `do`, belongs to the statement before it. */
static kiln__token *start_of_statement(kiln__token *t) {
    for (;;) {
        kiln__token *before = kiln__previous(t);
        bool continues =
            kiln__is(t, "else") || (kiln__is(t, "while") && kiln__is(kiln__after(kiln__next(t)), ";") &&
                                    kiln__is(before, "}") && kiln__is(kiln__before(before), "do"));
        if (kiln__is_limit(before) || (ends_statement(before) && !continues))
            return t;
        t = before->partner && before->partner < before ? before->partner : before;
    }
}

/* The statement before which storage for `t` can be declared, or NULL. */
static kiln__token *statement_around(kiln__token *t) {
    for (; t->parent && t->parent->kind != KILN__TOKEN_DIRECTIVE; t = t->parent) {
        kiln__brace kind = kiln__is(t->parent, "{") ? kiln__brace_kind(t->parent) : KILN__BRACE_LIST;
        if (kind != KILN__BRACE_LIST)
            return kind == KILN__BRACE_BLOCK ? start_of_statement(t) : NULL;
    }
    return NULL;
}

static void declare_storage(kiln__builder *builder, kiln__token *statement, const char *name,
                            const kiln__token *open_brace) {
    kiln__arena *arena = builder->arena;
    const kiln__token *close = kiln__previous(open_brace), *open = close->partner;
    const kiln__token *bracket = kiln__seek(open + 1, "[");
    const char *type = kiln__flatten(arena, open + 1, close);
    if (kiln__is(bracket, "[") && bracket->partner == bracket + 1)
        type = kiln__arena_printf(arena, "%s[%lld%s", kiln__flatten(arena, open + 1, bracket),
                                  (long long)kiln__initializer_length(builder, open_brace),
                                  kiln__flatten(arena, bracket + 1, close));
    type = kiln__idioms_translate_text(builder, type, open);

    /* Whatever else the statement has gained must come after this. */
    kiln__insert_before(arena, statement, "");
    statement->edit->before =
        kiln__arena_printf(arena, "kiln__storage<%s> %s; %s", type, name, statement->edit->before);
}

void kiln__temporary_check(kiln__builder *builder, kiln__token *first, const kiln__token *last) {
    if (kiln__note_macro_value(builder, &builder->temporary_macros, first, last))
        return;
    for (const kiln__token *t = first; !kiln__is_any(kiln__next(last), "[ -> ."); last = t->partner) {
        t = t->parent;
        if (!t || !kiln__is(t, "(") || !t->partner) {
            kiln__refuse(builder, first, "keeping_the_address_of_a_compound_literal_that_a_macro_makes");
            return;
        }
        bool opens_macro = t->in_directive && t == kiln__macro_body(kiln__enclosing_macro(t));
        if (kiln__is_word(t - 1) && !opens_macro)
            return; /* an argument */
    }
}

static void give_address(kiln__builder *builder, kiln__token *first, kiln__token *open_brace) {
    kiln__token *open = kiln__previous(open_brace)->partner, *statement = statement_around(open);
    if (statement) {
        const char *name = kiln__arena_printf(builder->arena, "kiln__literal_%d", builder->literal_count++);
        declare_storage(builder, statement, name, open_brace);
        kiln__insert_before(builder->arena, open,
                            kiln__arena_printf(builder->arena, " kiln__keep(%s, ", name));
    } else {
        if (!open->in_directive)
            kiln__refuse(builder, first, "the_address_of_a_compound_literal_outside_a_function");
        else
            kiln__temporary_check(builder, first, open_brace->partner);
        kiln__insert_before(builder->arena, open, " kiln__lvalue(");
    }
    kiln__insert_after(builder->arena, open_brace->partner, ")");
}

void kiln__literal_translate(kiln__builder *builder, kiln__token *open_brace) {
    kiln__token *close = kiln__previous(open_brace), *open = close->partner, *before = kiln__previous(open);
    bool measured = kiln__is(before, "sizeof") || (kiln__is(before, "(") && kiln__is(before - 1, "sizeof"));
    bool addressed = kiln__is(before, "&");
    if (!measured && (addressed || kiln__is(close - 1, "]")))
        give_address(builder, addressed ? before : open, open_brace);

    bool designated = kiln__has_field_designators(builder, open_brace);
    if (designated)
        kiln__note_macro_value(builder, &builder->closure_macros, open, open_brace->partner);
    /* The outer parentheses keep a template's commas from a macro, as the user's did. */
    kiln__replace(builder->arena, open, designated ? "(kiln__make<" : "(kiln__type<");
    kiln__replace(builder->arena, close, ">");
    kiln__insert_after(builder->arena, open_brace->partner, ")");
    builder->needs_idioms = true;
}

/* ---- Statement expressions ---- */

static bool leaves_function(kiln__builder *builder, const kiln__token *t, int depth) {
    enum { DEEPEST_MACRO = 64 };
    const kiln__macro *macro = kiln__names_get(&builder->macros, kiln__token_span(t));
    if (!macro || !macro->directive || depth == DEEPEST_MACRO || kiln__is(t, "return"))
        return kiln__is(t, "return");
    const kiln__token *exit = kiln__names_get(&builder->returning_macros, kiln__token_span(t));
    if (exit)
        return exit != macro->directive;
    kiln__names_put(builder->arena, &builder->returning_macros, kiln__token_span(t), macro->directive);
    for (kiln__token *inner = macro->directive + 3; inner < macro->directive->partner; inner++) {
        if (kiln__is_word(inner) && leaves_function(builder, inner, depth + 1)) {
            kiln__names_put(builder->arena, &builder->returning_macros, kiln__token_span(t), inner);
            return true;
        }
    }
    return false;
}

void kiln__statement_expression_translate(kiln__builder *builder, kiln__token *open_brace) {
    kiln__token *close = open_brace->partner;
    bool has_loop = false;
    for (kiln__token *t = open_brace; t < close; t++) {
        has_loop |= kiln__is_any(t, "for while do switch");
        if (kiln__is_word(t) &&
            (leaves_function(builder, t, 0) || (!has_loop && kiln__is_any(t, "break continue"))))
            kiln__refuse(builder, t, "a_jump_out_of_a_statement_expression");
    }

    kiln__token *last = kiln__previous(close);
    if (kiln__is(last, ";")) {
        kiln__token *statement = start_of_statement(last);
        if (!kiln__is_any(statement, "if for while do switch asm __asm__ goto return ;"))
            kiln__insert_before(builder->arena, statement, "return ");
    }
    kiln__insert_before(builder->arena, open_brace, "[&]");
    kiln__insert_after(builder->arena, close, "()");
}

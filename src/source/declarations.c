/* Cuts text into top-level declarations. A conditional stays in one piece, and so does a text whose pragmas
 * or #undef lines tie its parts together. */
#include "source/declarations.h"

#include "source/source.h"

typedef struct reader {
    kiln__arena *arena;
    kiln__declaration *out;
    int conditions; /* how many #if lines are open */
    int spaces;     /* and how many namespaces */
    bool whole;     /* all of the text is one piece */
} reader;

static bool is_tag_keyword(const kiln__token *t) { return kiln__is_any(t, "struct class union enum"); }

/* ---- Words ---- */

static bool is_own_word(const kiln__token *t) {
    static const char maths[] =
        "abs fabs min max fmin fmax sqrt rsqrt exp exp2 expm1 log log2 log10 log1p pow sin "
        "cos tan tanh atan2 floor ceil round fma fmod hypot isnan isinf copysign";
    kiln__token unsuffixed = {.start = t->start, .length = t->length - (t->start[t->length - 1] == 'f')};
    return kiln__is_type_keyword(t) || kiln__is_qualifier(t) || is_tag_keyword(t) ||
           kiln__is_any(&unsuffixed, maths) || strncmp(t->start, "kiln", 4) == 0 ||
           kiln__is_any(t,
                        "if else for while do return break continue switch case default sizeof typedef using "
                        "static inline auto true false define __device__ __host__ __forceinline__ size_t "
                        "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t");
}

static bool is_declared_here(const kiln__token *t) {
    const kiln__token *before = kiln__previous(t);
    if (kiln__is_word(before))
        return !kiln__is_qualifier(before) && !is_tag_keyword(before) &&
               kiln__is_any(kiln__next(t), "= ; , ) [ (") &&
               !kiln__is_any(before, "return else case do sizeof new") &&
               (!t->in_directive || kiln__is_type_keyword(before) || kiln__is(before, "define"));
    return kiln__is(before, "*") && kiln__is_type_keyword(kiln__previous(before));
}

kiln__uses kiln__uses_of(kiln__arena *arena, kiln__arena *scratch, const kiln__token *first,
                         const kiln__token *end) {
    kiln__names seen = {0};
    kiln__uses uses = {0, KILN__NEW(arena, kiln__span, (size_t)(end - first)),
                       KILN__NEW(arena, bool, (size_t)(end - first))};
    for (const kiln__token *t = first; t < end; t++) {
        if (!kiln__is_word(t) || kiln__names_have(&seen, t))
            continue;
        kiln__names_put(scratch, &seen, kiln__token_span(t), (void *)t);
        uses.foreign[uses.count] = !kiln__is_any(t - 1, ". ->") && !is_own_word(t) && !is_declared_here(t);
        uses.words[uses.count++] = kiln__token_span(t);
    }
    return uses;
}

/* ---- Declarators ---- */

typedef struct declarator {
    const kiln__token *name, *parameters, *end; /* it ends at a ',', a ';', a body or a limit */
    int rank;
} declarator;

/* Reads up to the end of one declarator. Its name is the last word before any '=', ':' or parameters. */
static declarator read_declarator(const kiln__token *t) {
    declarator d = {0};
    int angles = 0;
    for (; !kiln__is_limit(t) && !kiln__is_any(t, "; }") && !(kiln__is(t, ",") && angles <= 0);
         t = kiln__after(t)) {
        if (kiln__is_attribute(t) || kiln__is_any(t, "decltype typeof __typeof__")) {
            t = kiln__next(t);
        } else if (kiln__angles_of(t)) {
            angles += kiln__angles_of(t);
        } else if (angles > 0) {
            continue;
        } else if (kiln__is(t, "operator") || (kiln__is(t, "(") && !kiln__is(t + 1, "*"))) {
            d.name = kiln__is(t, "operator") ? t : d.name;
            d.parameters = kiln__seek(t, "(");
            t = kiln__seek(t, "{ ;");
            break;
        } else if (kiln__is_any(t, "= : (")) {
            d.name = kiln__is(t, "(") && t->partner ? t->partner - 1 : d.name;
            t = kiln__seek(t, ", ;");
            break;
        } else if (kiln__is_word(t) && !kiln__is_type_keyword(t) && !kiln__is_qualifier(t)) {
            d.name = t;
        }
        d.rank += kiln__is(t, "[");
    }
    d.name = d.name && kiln__is_word(d.name) ? d.name : NULL;
    d.end = t;
    return d;
}

/* A struct, union or enum that a declaration defines on its way. */
typedef struct tagged {
    const kiln__token *keyword, *tag, *body;
} tagged;

static tagged read_tagged(const kiln__token *t) {
    while (kiln__is_word(t) && !is_tag_keyword(t))
        t = kiln__is_attribute(t) ? kiln__after(kiln__next(t)) : kiln__next(t);
    if (!is_tag_keyword(t))
        return (tagged){0};
    tagged found = {.keyword = t};
    while (is_tag_keyword(t) || kiln__is_attribute(t))
        t = kiln__is_attribute(t) ? kiln__after(kiln__next(t)) : kiln__next(t);
    if (kiln__is_word(t)) {
        found.tag = t;
        t = kiln__next(t);
    }
    if (kiln__is_any(t, ": < final"))
        t = kiln__seek(t, "{ ; (");
    found.body = kiln__is(t, "{") && t->partner ? t : NULL;
    return found;
}

static const char *text_of(kiln__arena *arena, const kiln__token *t) {
    return kiln__arena_copy(arena, kiln__token_span(t));
}

static const char *tag_of(kiln__arena *arena, tagged t) {
    return t.tag ? kiln__arena_printf(arena, "%s %s", text_of(arena, t.keyword), text_of(arena, t.tag))
                 : NULL;
}

static const kiln__token *skip_template_head(const kiln__token *t) {
    int angles = 0;
    while (!kiln__is_limit(t) && (angles > 0 || kiln__is_any(t, "template <"))) {
        angles += kiln__angles_of(t);
        t = kiln__after(t);
    }
    return t;
}

static void read_members(kiln__arena *arena, const kiln__token *body, kiln__members *members);

static const kiln__members *members_of(kiln__arena *arena, tagged t) {
    if (!t.body || kiln__is(t.keyword, "enum"))
        return NULL;
    kiln__members *members = KILN__NEW(arena, kiln__members, 1);
    read_members(arena, t.body, members);
    return members;
}

static void add_member(kiln__arena *arena, kiln__members *members, kiln__member member) {
    if (kiln__names_get(&members->names, kiln__span_of(member.name)))
        return; /* from another branch of an #if */
    kiln__names_put(arena, &members->names, kiln__span_of(member.name), members);
    KILN__APPEND(arena, members->items, members->count, member);
}

static void read_members(kiln__arena *arena, const kiln__token *body, kiln__members *members) {
    if (body->depth > KILN__MAX_TYPE_DEPTH) {
        kiln__fail(KILN_ERROR_ARGUMENT, "kiln_define: structs nest deeper than the limit of %d",
                   KILN__MAX_TYPE_DEPTH);
        kiln__give_up(arena);
    }
    for (const kiln__token *t = kiln__next(body); t < body->partner && !kiln__is_limit(t);
         t = kiln__after(t)) {
        if (kiln__is_any(t, "public private protected"))
            t = kiln__next(kiln__next(t));
        bool stored = !kiln__is_any(kiln__seek(t, "static typedef using template friend ; ( { ="),
                                    "static typedef using template friend");
        tagged inner = read_tagged(t);
        if (inner.body)
            t = kiln__after(inner.body);
        bool anonymous = inner.body && !inner.tag && kiln__is(t, ";") && !kiln__is(inner.keyword, "enum");
        if (anonymous)
            read_members(arena, inner.body, members);
        const kiln__members *own = anonymous ? NULL : members_of(arena, inner);
        for (;; t = kiln__next(t)) {
            declarator d = read_declarator(t);
            if (stored && d.name && !d.parameters)
                add_member(arena, members,
                           (kiln__member){text_of(arena, d.name), d.rank, own,
                                          inner.body ? tag_of(arena, inner) : NULL});
            t = d.end;
            if (!kiln__is(t, ","))
                break;
        }
    }
}

/* ---- What a declaration gives ---- */

static void give_name(reader *r, const kiln__token *name, kiln__name_kind kind, bool defines,
                      const char *signature) {
    KILN__APPEND(r->arena, r->out->names, r->out->name_count,
                 (kiln__given_name){kiln__token_span(name), kind, defines && !r->spaces, signature});
}

static void give_type(reader *r, kiln__given_type type) {
    type.sure &= !r->conditions && !r->spaces;
    KILN__APPEND(r->arena, r->out->types, r->out->type_count, type);
}

static const char *signature_of(kiln__arena *arena, const kiln__token *open) {
    kiln__writer out = {.arena = arena};
    for (const kiln__token *t = open; open->partner && t < open->partner; t++) {
        bool named = kiln__is_word(t) && !kiln__is_type_keyword(t) && kiln__is_any(t + 1, ", ) [ =") &&
                     !kiln__is_any(t - 1, "( , const struct ::");
        if (!named && !kiln__is_qualifier(t) && !(kiln__is(t, "void") && t[-1].partner == t + 1))
            kiln__write_edited(&out, t);
    }
    return kiln__written(&out);
}

static void give_tagged(reader *r, tagged t, const kiln__members *members, bool templated) {
    bool special = t.tag && kiln__is(t.tag + 1, "<");
    if (t.tag && (t.body || kiln__is(t.tag + 1, ";")))
        give_name(r, t.tag, KILN__NAME_OTHER, t.body && !special, NULL);
    if (t.tag && t.body && !special) {
        give_type(r,
                  (kiln__given_type){.name = text_of(r->arena, t.tag), .sure = !templated, .body = members});
        give_type(r, (kiln__given_type){.name = tag_of(r->arena, t), .sure = !templated, .body = members});
    }
    if (t.body && kiln__is(t.keyword, "enum"))
        for (const kiln__token *e = kiln__next(t.body); kiln__is_word(e);
             e = kiln__next(kiln__seek(e, ","))) {
            give_name(r, e, KILN__NAME_OTHER, !is_tag_keyword(t.keyword + 1), NULL);
            if (!kiln__is(kiln__seek(e, ","), ","))
                break;
        }
}

/* The last word of a type's name, before any template arguments. */
static kiln__span base_of(const kiln__token *t) {
    while (kiln__is(t, "typedef") || kiln__is_qualifier(t) || is_tag_keyword(t) || kiln__is(t, "::") ||
           kiln__is(kiln__next(t), "::"))
        t = kiln__next(t);
    return kiln__token_span(t);
}

/* Reads one declaration, and returns its last token. */
static const kiln__token *read_declaration(reader *r, const kiln__token *start) {
    const kiln__token *first = skip_template_head(start), *t = first;
    bool templated = first != start, specializes = templated && kiln__is(start + 2, ">");
    r->out->late |= templated;
    if (kiln__is(t, "using") && kiln__is(kiln__next(kiln__next(t)), "=")) {
        give_name(r, t + 1, KILN__NAME_OTHER, true, NULL);
        give_type(r, (kiln__given_type){text_of(r->arena, t + 1), !templated, NULL, base_of(t + 3)});
        return kiln__seek(t, ";");
    }
    if (kiln__is_any(t, "using static_assert _Static_assert")) {
        r->out->nameless |= kiln__is(t, "using");
        return kiln__seek(t, ";");
    }

    bool is_typedef = kiln__is(kiln__seek(t, "typedef ; ( { ="), "typedef");
    bool is_extern = kiln__is(kiln__seek(t, "extern ; ( { ="), "extern");
    tagged own = read_tagged(t);
    const kiln__members *members = members_of(r->arena, own);
    give_tagged(r, own, members, templated);
    t = own.body ? kiln__after(own.body) : own.tag ? kiln__next(own.tag) : t;
    for (;; t = kiln__next(t)) {
        declarator d = read_declarator(t);
        bool restates_tag = d.name && own.tag && kiln__same_text(d.name, own.tag);
        if (d.name && (d.name == first || kiln__is(d.name, "operator"))) {
            r->out->nameless = true;
            r->out->opaque |= d.name == first;
            if (d.parameters && d.parameters->partner && !start->parent && !r->conditions && !r->whole)
                r->out->operands = kiln__uses_of(r->arena, r->arena, d.parameters, d.parameters->partner);
        } else if (d.name && d.parameters) {
            bool member = kiln__is(d.name - 1, "::");
            give_name(r, member && kiln__is_word(d.name - 2) ? d.name - 2 : d.name, KILN__NAME_FUNCTION,
                      kiln__is(d.end, "{") && !member && !specializes, signature_of(r->arena, d.parameters));
        } else if (d.name) {
            give_name(r, d.name, KILN__NAME_OTHER, !is_extern && !restates_tag && !specializes, NULL);
            if (is_typedef)
                give_type(r, (kiln__given_type){text_of(r->arena, d.name), true, members, base_of(first)});
        }
        t = d.end;
        if (!kiln__is(t, ","))
            return kiln__is(t, "{") && t->partner ? t->partner : t;
    }
}

/* Steps into namespaces and extern "C", and returns the token at which the reading stopped. */
static const kiln__token *read_step(reader *r, const kiln__token *t) {
    if (kiln__is(t, "extern") && t[1].kind == KILN__TOKEN_STRING && kiln__is(t + 2, "{"))
        return t + 2;
    if (kiln__is(t, "namespace") && kiln__is(kiln__seek(t, "{ ;"), "{")) {
        if (kiln__is_word(t + 1))
            give_name(r, t + 1, KILN__NAME_OTHER, false, NULL);
        r->spaces++;
        return kiln__seek(t, "{");
    }
    if (kiln__is(t, "}"))
        r->spaces -= r->spaces && t->partner && t->partner[-1].kind != KILN__TOKEN_STRING;
    return kiln__is_any(t, "} ;") ? t : read_declaration(r, t);
}

static void read_directive(reader *r, const kiln__token *t) {
    r->conditions += kiln__nesting_of(t);
    r->out->opaque |= kiln__is_directive(t, "include");
    if (kiln__is_directive(t, "define undef") && kiln__is_word(t + 2)) {
        give_name(r, t + 2, KILN__NAME_MACRO, !r->conditions && kiln__is_directive(t, "define"), NULL);
        r->out->late = true;
    }
}

/* Reads one piece, and returns the token after it. */
static const kiln__token *read_piece(reader *r, const kiln__token *t, const kiln__token *end) {
    do {
        const kiln__token *last = t->kind == KILN__TOKEN_DIRECTIVE ? t->partner : read_step(r, t);
        for (; t <= last && t < end; t++)
            if (t->kind == KILN__TOKEN_DIRECTIVE)
                read_directive(r, t);
    } while (t < end && (r->whole || r->conditions > 0 || t->parent));
    return t;
}

/* ---- The whole ---- */

/* Follows the marks through the text, to say where each piece stands. */
typedef struct locator {
    const kiln__tokens *tokens;
    size_t mark;
    const char *at;
    kiln__span name, place;
    long line;
} locator;

static void move_to(locator *l, const char *to) {
    for (; l->at < to; l->at++) {
        const kiln__span *mark = l->tokens->marks + l->mark;
        if (l->mark < l->tokens->mark_count && mark->start == l->at) {
            l->mark++;
            if (strncmp(mark->start, KILN__MARK_PLACE, KILN__MARK_LENGTH) == 0)
                l->place = *mark;
            else
                l->line = kiln__mark_read(*mark, &l->name);
        } else if (*l->at == '\n') {
            l->line++;
            l->place.length = 0;
        }
    }
}

static kiln_status refuse_at(locator *l, const kiln__token *t, const char *problem) {
    move_to(l, t->start);
    if (l->place.length)
        l->line = kiln__mark_read(l->place, &l->name);
    return kiln__fail(KILN_ERROR_COMPILE, "%.*s:%ld: error: %s \"%.*s\"", KILN__SPAN(l->name), l->line,
                      problem, (int)t->length, t->start);
}

/* The compiler would find these only in the text that kiln puts after the user's. */
static kiln_status check_ending(locator *l) {
    const kiln__token *end = l->tokens->end, *last = end - 1;
    while (last->kind == KILN__TOKEN_DIRECTIVE_END)
        last = last->partner - 1;
    if (last->parent || kiln__is_any(last, "( [ {"))
        return refuse_at(l, last->parent ? last->parent : last, "nothing closes this");
    if (last->kind != KILN__TOKEN_EDGE && !kiln__is_any(last, "; } )"))
        return refuse_at(l, last, "expected a \";\" after");
    return KILN_OK;
}

kiln_status kiln__declarations_read(kiln__arena *arena, kiln__arena *scratch, const char *text, size_t *count,
                                    kiln__declaration **declarations) {
    kiln__tokens tokens = kiln__admit(scratch, "kiln_define", text);
    arena->budget = scratch->budget;
    locator l = {.tokens = &tokens, .at = text, .name = {"", 0}, .place = {"", 0}};
    kiln_status status = check_ending(&l);
    bool whole = false;
    for (const kiln__token *t = tokens.first; t < tokens.end; t++) {
        bool outside = !t->parent || (t->parent[-1].kind == KILN__TOKEN_STRING);
        whole |= kiln__is_directive(t, "undef") ||
                 (outside && (kiln__is_directive(t, "pragma") || kiln__is(t, "_Pragma")));
    }

    for (const kiln__token *first = tokens.first, *end = NULL; status == KILN_OK && first < tokens.end;
         first = end) {
        kiln__declaration d = {0};
        end = read_piece(&(reader){.arena = arena, .out = &d, .whole = whole}, first, tokens.end);
        move_to(&l, first->start);
        kiln__span body = {first->start, (size_t)(end[-1].start + end[-1].length - first->start)};
        d.text = kiln__arena_printf(arena, "%s%.*s%.*s\n" KILN__MARK_BLOCK "*/\n",
                                    kiln__block_mark(scratch, l.name, l.line), KILN__SPAN(l.place),
                                    KILN__SPAN(body));
        for (const kiln__token *t = first; t < end; t++) {
            bool glued = t->in_directive && t->start == t[-1].start + t[-1].length; /* F(x) is not F (x) */
            d.digest = kiln__digest_add(d.digest, t->start - glued, t->length + glued);
        }
        d.uses = kiln__uses_of(arena, scratch, first, end);
        d.cost = kiln__cost_of(first, end);
        KILN__APPEND(scratch, *declarations, *count, d);
    }
    return status;
}

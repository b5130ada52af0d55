/* Just enough of a preprocessor to decide most conditions, array indices and computed includes. Whatever
 * depends on the compiler or on a header that kiln does not read is unknown, never guessed. */
#include "source/builder.h"

#include <stdlib.h>

enum { MAX_DEPTH = 64, MAX_EXPANSION = 1 << 14, MAX_BYTES = 1 << 18 };

kiln__truth kiln__is_defined(const kiln__builder *builder, const kiln__token *name) {
    const kiln__macro *macro = kiln__names_get(&builder->macros, kiln__token_span(name));
    if (macro)
        return macro->defined;
    if (kiln__is_any(name, "__cplusplus __CUDACC__"))
        return KILN__YES;

    bool reserved = *name->start == '_' || strncmp(name->start, "CUDA", 4) == 0 ||
                    strncmp(name->start, "KILN", 4) == 0 || kiln__is_any(name, "NULL assert linux unix");
    return builder->unread_macros || reserved || kiln__is_standard_name(name) ? KILN__MAYBE : KILN__NO;
}

/* ---- Expansion ---- */

typedef struct expansion {
    const kiln__builder *builder;
    const kiln__token *active[MAX_DEPTH]; /* the macros being expanded, which do not expand again */
    int depth, arguments;                 /* how many of each are being expanded */
    size_t work, bytes;
    bool failed;
} expansion;

static void expand(expansion *e, const kiln__token *first, const kiln__token *end, kiln__writer *out);

static const kiln__token *definition_of(expansion *e, const kiln__token *name) {
    const kiln__macro *macro =
        kiln__is_word(name) ? kiln__names_get(&e->builder->macros, kiln__token_span(name)) : NULL;
    if (!macro || macro->defined == KILN__NO)
        return NULL;
    for (int i = 0; i < e->depth; i++)
        if (e->active[i] == macro->directive)
            return NULL;
    e->failed |= macro->defined == KILN__MAYBE || macro->earlier || e->depth == MAX_DEPTH;
    return e->failed ? NULL : macro->directive;
}

/* The argument, in the call that opens at `call`, for the parameter that `t` names. */
static const kiln__token *argument_for(const kiln__token *directive, const kiln__token *call,
                                       const kiln__token *t, const kiln__token **end) {
    const kiln__token *argument = call + 1;
    for (const kiln__token *parameter = directive + 4; parameter < directive[3].partner; parameter += 2) {
        bool rest = kiln__is(parameter, "...");
        *end = rest ? call->partner : kiln__seek(argument, ",");
        if (rest ? kiln__is(t, "__VA_ARGS__") : kiln__same_text(parameter, t))
            return argument;
        argument = kiln__is(*end, ",") ? *end + 1 : *end;
    }
    return NULL;
}

static void expand_argument(expansion *e, const kiln__token *first, const kiln__token *end,
                            kiln__writer *out) {
    e->failed |= ++e->arguments > MAX_DEPTH;
    expand(e, first, end, out);
    e->arguments--;
}

static const char *substitute(expansion *e, const kiln__token *directive, const kiln__token *call) {
    kiln__arena *arena = e->builder->arena;
    kiln__writer out = {.arena = arena};
    const kiln__token *body = kiln__macro_body(directive);
    for (const kiln__token *t = body; t < directive->partner && !e->failed; t++) {
        size_t before = out.length;
        if (kiln__is(t, "##"))
            continue;
        if (t > body && !kiln__is(t - 1, "##") && t->start > t[-1].start + t[-1].length)
            kiln__write(&out, " ");
        bool quoted = call && kiln__is(t, "#");
        t += quoted;
        const kiln__token *end = NULL, *argument = call ? argument_for(directive, call, t, &end) : NULL;
        if (!argument)
            kiln__write_span(&out, t->start, t->start + t->length);
        else if (quoted)
            kiln__write(&out, kiln__arena_printf(arena, "\"%s\"", kiln__flatten(arena, argument, end)));
        else if (kiln__is(t - 1, "##") || kiln__is(t + 1, "##"))
            kiln__write(&out, kiln__flatten(arena, argument, end));
        else
            expand_argument(e, argument, end, &out);
        e->bytes += out.length - before;
        e->failed |= e->bytes > MAX_BYTES;
    }
    return kiln__written(&out);
}

static void expand(expansion *e, const kiln__token *first, const kiln__token *end, kiln__writer *out) {
    for (const kiln__token *t = first; t < end && !e->failed; t++) {
        e->failed = ++e->work > MAX_EXPANSION;
        if (t > first && t->start > t[-1].start + t[-1].length)
            kiln__write(out, " ");
        bool tested =
            t > first && (kiln__is(t - 1, "defined") || (kiln__is(t - 1, "(") && kiln__is(t - 2, "defined")));
        const kiln__token *directive = tested ? NULL : definition_of(e, t);
        bool takes_arguments = directive && kiln__macro_body(directive) != directive + 3;
        if (!directive || (takes_arguments && !(kiln__is(t + 1, "(") && t[1].partner))) {
            kiln__write_span(out, t->start, t->start + t->length);
            continue;
        }
        kiln__tokens result =
            kiln__tokenize(e->builder->arena, substitute(e, directive, takes_arguments ? t + 1 : NULL));
        e->active[e->depth++] = directive;
        expand(e, result.first, result.end, out);
        e->depth--;
        if (takes_arguments)
            t = t[1].partner;
    }
}

const char *kiln__expand(const kiln__builder *builder, const kiln__token *first, const kiln__token *end) {
    expansion e = {.builder = builder};
    kiln__writer out = {.arena = builder->arena};
    expand(&e, first, end, &out);
    return e.failed ? NULL : kiln__written(&out);
}

/* ---- Integer expressions ---- */

typedef struct number {
    int64_t value;
    bool known;
} number;

typedef struct reader {
    const kiln__builder *builder;
    const kiln__token *t;
    bool in_condition;
    int depth;
} reader;

static const number unknown = {0, false};

static number read_binary(reader *r, int level);

static number read_literal(const kiln__token *t) {
    if (t->kind == KILN__TOKEN_CHARACTER)
        return (number){t->start[1], t->length == 3};
    char *end = NULL;
    unsigned long long value = strtoull(t->start, &end, 0);
    return (number){(int64_t)value, value <= INT32_MAX && end + strspn(end, "uUlL") == t->start + t->length};
}

static number read_name(reader *r, const kiln__token *t) {
    if (kiln__is(t, "defined")) {
        const kiln__token *name = kiln__is(r->t, "(") ? r->t + 1 : r->t;
        r->t = kiln__after(r->t);
        kiln__truth defined = kiln__is_defined(r->builder, name);
        return (number){defined == KILN__YES, defined != KILN__MAYBE};
    }
    if (kiln__is(r->t, "(")) {
        r->t = kiln__after(r->t);
        return unknown;
    }
    if (kiln__is_any(t, "true false"))
        return (number){kiln__is(t, "true"), true};
    if (r->in_condition)
        return (number){0, kiln__is_defined(r->builder, t) == KILN__NO};
    const int64_t *constant = kiln__names_get(&r->builder->constants, kiln__token_span(t));
    return constant ? (number){*constant, *constant != INT64_MIN} : unknown;
}

static number read_unary(reader *r) {
    const kiln__token *t = r->t;
    if (kiln__is_limit(t) || r->depth >= MAX_DEPTH)
        return unknown;
    r->t++;
    if (t->kind == KILN__TOKEN_NUMBER || t->kind == KILN__TOKEN_CHARACTER)
        return read_literal(t);
    if (kiln__is_word(t))
        return read_name(r, t);

    number n = unknown;
    r->depth++;
    if (kiln__is(t, "(") && t->partner) {
        n = read_binary(r, 0);
        n.known &= r->t == t->partner;
        r->t = t->partner + 1;
    } else if (kiln__is_any(t, "! - + ~")) {
        n = read_unary(r);
        char sign = *t->start;
        n.value = !n.known      ? 0
                  : sign == '!' ? !n.value
                  : sign == '-' ? -n.value
                  : sign == '~' ? ~n.value
                                : n.value;
    }
    r->depth--;
    return n;
}

/* Operands stay within 31 bits and not below zero, where C's types and signs make no difference. */
static number apply(const kiln__token *sign, number left, number right) {
    int64_t a = left.value, b = right.value;
    bool known = left.known && right.known;
    if (kiln__is(sign, "&&"))
        return (left.known && !a) || (right.known && !b) ? (number){0, true} : (number){1, known};
    if (kiln__is(sign, "||"))
        return (left.known && a) || (right.known && b) ? (number){1, true} : (number){0, known};
    if (!known || a < 0 || b < 0 || a > INT32_MAX || b > INT32_MAX)
        return unknown;
    bool doubled = sign->length == 2 && sign->start[1] == *sign->start, or_equal = sign->length == 2;
    switch (*sign->start) {
    case '|': return (number){a | b, true};
    case '^': return (number){a ^ b, true};
    case '&': return (number){a & b, true};
    case '=': return (number){a == b, true};
    case '!': return (number){a != b, true};
    case '<': return doubled ? (number){a << (b & 31), b < 32} : (number){a < b + or_equal, true};
    case '>': return doubled ? (number){a >> (b & 31), b < 32} : (number){a + or_equal > b, true};
    case '+': return (number){a + b, true};
    case '-': return (number){a - b, true};
    case '*': return (number){a * b, true};
    case '/': return b ? (number){a / b, true} : unknown;
    default: return b ? (number){a % b, true} : unknown;
    }
}

static number read_binary(reader *r, int level) {
    static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                         "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
    if (level == sizeof levels / sizeof *levels)
        return read_unary(r);
    number left = read_binary(r, level + 1);
    while (kiln__is_any(r->t, levels[level])) {
        const kiln__token *sign = r->t++;
        left = apply(sign, left, read_binary(r, level + 1));
    }
    return left;
}

bool kiln__evaluate(const kiln__builder *builder, const kiln__token *first, const kiln__token *end,
                    bool in_condition, int64_t *value) {
    const char *text = kiln__expand(builder, first, end);
    if (!text)
        return false;
    kiln__tokens tokens = kiln__tokenize(builder->arena, text);
    reader r = {builder, tokens.first, in_condition, 0};
    number result = read_binary(&r, 0);
    *value = result.value;
    return result.known && r.t == tokens.end;
}

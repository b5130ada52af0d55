/* A kernel's parameters, as its definition spells them. */
#include "source/source.h"

#include "source/tokens.h"

typedef struct search {
    const kiln__unit *unit;
    kiln__span kernel;
    size_t count;
    kiln__written_parameter *found;
} search;

/* The comma or the edge after the parameter that starts at `t`. `*last` gets its last token before any
 * default value. */
static kiln__token *end_of_parameter(kiln__token *t, kiln__token **last) {
    bool in_default = false;
    for (int angles = 0; !kiln__is_limit(t) && (angles > 0 || !kiln__is(t, ",")); t = kiln__after(t)) {
        in_default |= angles == 0 && kiln__is(t, "=");
        if (in_default)
            continue;
        angles += kiln__angles_of(t);
        *last = t->partner ? t->partner : t;
    }
    return t;
}

/* NULL for a parameter that has only a type. */
static kiln__token *name_in(kiln__token *first, kiln__token *last) {
    while (last > first && last->partner && last->partner < last) {
        kiln__token *open = last->partner;
        last = kiln__is(last, ")") && kiln__is_any(open + 1, "* &") ? last - 1 : open - 1;
    }
    if (last <= first || !kiln__is_word(last) || kiln__is_type_keyword(last) || kiln__is_qualifier(last) ||
        kiln__is_any(last - 1, ":: struct class union enum"))
        return NULL;
    for (const kiln__token *t = first; t < last; t++)
        if (!kiln__is_qualifier(t))
            return last;
    return NULL;
}

/* The tokens but the name, with a space only after a comma and between a word and a word or a star. */
static const char *type_in(kiln__arena *arena, const kiln__token *first, const kiln__token *last,
                           const kiln__token *name) {
    kiln__writer out = {.arena = arena};
    const kiln__token *before = NULL;
    for (const kiln__token *t = first; t <= last; t++) {
        if (t == name)
            continue;
        bool after_word = before && (kiln__is_word(before) || kiln__is(before, ">"));
        if ((before && kiln__is(before, ",")) ||
            (after_word && (kiln__is_word(t) || kiln__is_any(t, "* & ("))))
            kiln__write(&out, " ");
        kiln__write_span(&out, t->start, t->start + t->length);
        before = t;
    }
    return kiln__written(&out);
}

static kiln__written_parameter *read_list(kiln__arena *arena, kiln__span list, size_t count) {
    kiln__tokens tokens = kiln__tokenize(arena, kiln__arena_copy(arena, list));
    kiln__written_parameter *parameters = KILN__NEW(arena, kiln__written_parameter, count + 1);
    size_t found = 0;
    for (const kiln__token *t = tokens.first; t < tokens.end; t++)
        if (t->in_directive || kiln__is(t, "...") || kiln__is(t, "#"))
            return NULL;
    for (kiln__token *first = tokens.first, *end; first < tokens.end; first = end + 1) {
        kiln__token *last = first;
        end = end_of_parameter(first, &last);
        if (found == count)
            return NULL;
        const kiln__token *name = name_in(first, last);
        kiln__written_parameter *p = &parameters[found++];
        *p = (kiln__written_parameter){name ? kiln__arena_copy(arena, kiln__token_span(name)) : "",
                                       type_in(arena, first, last, name), true};
        for (const kiln__token *t = first; t <= last; t++)
            p->is_builtin &=
                t == name || !kiln__is_word(t) || kiln__is_type_keyword(t) || kiln__is_qualifier(t);
    }
    return found == count ? parameters : NULL;
}

/* Two definitions, as under an #if, count only if they agree. */
static kiln_status find(kiln__arena *arena, void *context) {
    search *s = context;
    for (const kiln__kernel_head *head = s->unit->kernel_heads; head; head = head->next) {
        kiln__written_parameter *read =
            kiln__span_is(s->kernel, head->name) ? read_list(arena, head->parameters, s->count) : NULL;
        for (size_t i = 0; read && s->found && i < s->count; i++)
            if (strcmp(read[i].name, s->found[i].name) != 0 || strcmp(read[i].type, s->found[i].type) != 0) {
                s->found = NULL;
                return KILN_OK;
            }
        s->found = read ? read : s->found;
    }
    return KILN_OK;
}

kiln_status kiln__parameters_read(kiln__arena *arena, const kiln__unit *unit, const char *kernel,
                                  size_t count, kiln__written_parameter **parameters) {
    search s = {unit, {kernel, strcspn(kernel, "<")}, count, NULL};
    kiln_status status = kiln__guarded(arena, find, &s);
    *parameters = s.found;
    return status;
}

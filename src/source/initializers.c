/* Designated initialisers. kiln does not know a struct's fields, so it leaves them to the compiler: the list
 * becomes a lambda that assigns to a zeroed value, which gives any order and C's conversions.
 *
 *   {.b = 1, .v = {2, 3}}   kiln__designated([&](auto &kiln__v) { kiln__steps{(kiln__v.b = 1, 0), ...}; })
 *
 * No function can return an array, so an array's list has its indices worked out and is put in order.
 *
 *   {[2] = 1, 5}            {{}, {}, 1, 5} */
#include "source/builder.h"

enum { MAX_INDEX = 1 << 16 };

/* The '=' that ends a run of designators, or NULL. */
static kiln__token *designator_end(const kiln__token *t) {
    const kiln__token *first = t;
    while ((kiln__is(t, "[") && t->partner) || (kiln__is(t, ".") && kiln__is_word(kiln__next(t)))) {
        t = kiln__after(kiln__is(t, ".") ? kiln__next(t) : t);
        while (kiln__is(t, "##"))
            t = kiln__next(kiln__next(t));
    }
    return t != first && kiln__is(t, "=") ? (kiln__token *)t : NULL;
}

bool kiln__is_designator(const kiln__token *t) { return designator_end(t) != NULL; }

/* The comma or bracket after an item. A comma between a template's arguments does not count. */
static kiln__token *item_end(const kiln__token *first) {
    kiln__token *comma = kiln__seek(first, ",");
    int open = 0;
    for (const kiln__token *t = first; !kiln__is_limit(t) && !kiln__is_any(t, "} )"); t = kiln__after(t)) {
        open += kiln__angles_of(t);
        if (t > comma && open <= 0)
            return kiln__is_any(t + 1, "( :: {") ? kiln__seek(t, ",") : comma;
        if (kiln__is(t, ",") && (open <= 0 || kiln__is_designator(kiln__next(t))))
            break;
    }
    return comma;
}

static kiln__token *next_item(const kiln__token *item) {
    kiln__token *end = item_end(item);
    return kiln__is(end, ",")                   ? kiln__next(end)
           : end->parent && !kiln__is(end, "}") ? end->parent->partner
                                                : end;
}

#define EACH_ITEM(item, open)                                                                                \
    for (kiln__token * (item) = kiln__next(open);                                                            \
         (item) && (item) < (open)->partner && !kiln__is_limit(item); (item) = next_item(item))

static bool is_forwarded(const kiln__builder *builder, const kiln__token *item) {
    return kiln__is(item, "__VA_ARGS__") && item->in_directive &&
           kiln__names_have(&builder->designated_macros, kiln__enclosing_macro(item) + 2);
}

static bool has_designators(const kiln__token *open, const char *sign) {
    for (const kiln__token *t = open; t == open || kiln__is(t, ","); t = kiln__seek(t, ", ;")) {
        t = kiln__next(t);
        if (kiln__is(t, sign) && kiln__is_designator(t))
            return true;
    }
    return false;
}

bool kiln__has_field_designators(const kiln__builder *builder, const kiln__token *open) {
    return has_designators(open, ".") || is_forwarded(builder, kiln__previous(open->partner));
}

/* ---- Lists that become assignments ---- */

/* Begins the statement that stores `value` in `target`, and returns what ends it. */
static const char *begin_step(kiln__builder *builder, kiln__token *first, kiln__token *equals,
                              const char *target) {
    kiln__arena *arena = builder->arena;
    kiln__token *value = equals ? kiln__next(equals) : first;
    bool braced = kiln__is(value, "{") && value->partner;
    bool whole = braced || (value->kind == KILN__TOKEN_STRING && kiln__is_any(value + 1, ", } )"));
    const char *sign = whole ? "," : "=";
    if (braced && !kiln__has_field_designators(builder, value) && !has_designators(value, "["))
        sign = kiln__arena_printf(arena, ", kiln__mutable<decltype(kiln__v%s)>",
                                  kiln__idioms_translate_text(builder, target, first));

    kiln__insert_before(arena, first, whole ? "(kiln__assign(kiln__v" : "(kiln__v");
    if (equals)
        kiln__replace(arena, equals, sign);
    else
        kiln__insert_before(arena, first, kiln__arena_printf(arena, "%s %s ", target, sign));
    return whole ? "), 0)" : ", 0)";
}

static void translate_step(kiln__builder *builder, kiln__token *first, const char *target) {
    kiln__token *last = kiln__previous(item_end(first));
    if (kiln__is_limit(last))
        return;
    kiln__insert_after(builder->arena, last, begin_step(builder, first, designator_end(first), target));
}

void kiln__designated_argument_translate(kiln__builder *builder, kiln__token *first) {
    translate_step(builder, first, kiln__flatten(builder->arena, first, designator_end(first)));
    builder->needs_idioms = true;
}

static bool may_capture(const kiln__token *open) {
    if (!open->in_directive)
        return kiln__in_function(open);
    for (const kiln__token *t = open; t < open->partner; t++)
        if (kiln__is_word(t) && !kiln__is(t - 1, "."))
            return true;
    return false;
}

/* Items before the first designator initialise the value as a plain list would. */
static kiln__token *translate_leading_items(kiln__builder *builder, kiln__token *open) {
    kiln__token *first = kiln__next(open), *last = NULL;
    EACH_ITEM(item, open) {
        if (kiln__is_designator(item) || is_forwarded(builder, item)) {
            if (last) {
                kiln__insert_before(builder->arena, first,
                                    "(kiln__assign(kiln__v, kiln__mutable<decltype(kiln__v)>{");
                kiln__insert_after(builder->arena, last, "}), 0)");
            }
            return item;
        }
        last = kiln__previous(item_end(item));
    }
    return open->partner;
}

static void translate_steps(kiln__builder *builder, kiln__token *open) {
    kiln__arena *arena = builder->arena;
    const kiln__token *designated = translate_leading_items(builder, open);
    const char *latest = ""; /* the last designator */
    int following = 0;
    EACH_ITEM(item, open) {
        if (item < designated || is_forwarded(builder, item))
            continue;
        if (kiln__is_designator(item)) {
            latest = kiln__flatten(arena, item, designator_end(item));
            following = 0;
            translate_step(builder, item, latest);
        } else if (*latest && latest[strlen(latest) - 1] == ']') {
            int open_length = (int)strlen(latest) - 1;
            translate_step(builder, item,
                           kiln__arena_printf(arena, "%.*s + %d]", open_length, latest, ++following));
        } else if (!kiln__is(item, "__VA_ARGS__")) {
            kiln__refuse(builder, item, "a_value_without_a_designator_after_one_that_names_a_field");
        }
    }
}

static void translate_to_lambda(kiln__builder *builder, kiln__token *open) {
    const kiln__token *before = kiln__previous(open), *macro = kiln__enclosing_macro(open);
    bool literal = kiln__is_compound_literal(open);
    bool after_name = !(macro && open == kiln__macro_body(macro)) && !kiln__is(before, "return") &&
                      (kiln__is_word(before) || kiln__is_any(before, "> >>"));
    kiln__note_macro_value(builder, &builder->closure_macros, open, open->partner);
    kiln__replace(builder->arena, open,
                  kiln__arena_printf(builder->arena, "%s([%s](auto &kiln__v) { kiln__steps{",
                                     literal      ? ""
                                     : after_name ? "(kiln__designated"
                                                  : " kiln__designated",
                                     may_capture(open) ? "&" : ""));
    kiln__replace(builder->arena, open->partner, after_name ? "}; }))" : "}; })");
    translate_steps(builder, open);
    builder->needs_idioms = true;
}

/* ---- Lists that are put in order ---- */

typedef struct element {
    kiln__token *first, *rest, *end; /* `rest` follows the index: a value, or more designators */
    int64_t index, last_index;       /* which differ in GNU's [first ... last] */
} element;

typedef struct elements {
    element *items;
    size_t count;
    int64_t length;
    bool rising;          /* and with nothing but single indices */
    kiln__token *refused; /* the first index that cannot be worked out */
} elements;

static bool has_macro_parameter(const kiln__token *open) {
    const kiln__token *macro = kiln__enclosing_macro(open);
    for (const kiln__token *t = open; macro && t < open->partner; t++)
        for (const kiln__token *parameter = macro + 3; parameter < kiln__macro_body(macro); parameter++)
            if (kiln__is_word(t) && kiln__same_text(t, parameter))
                return true;
    return false;
}

static bool read_index(const kiln__builder *builder, element *e) {
    const kiln__token *close = e->first->partner, *dots = kiln__seek(e->first + 1, "...");
    e->rest = kiln__next(close);
    if (kiln__is(e->rest, "="))
        e->rest = kiln__next(e->rest);
    if (has_macro_parameter(e->first) || !kiln__evaluate(builder, e->first + 1, dots, false, &e->index))
        return false;
    e->last_index = e->index;
    return (dots == close || kiln__evaluate(builder, dots + 1, close, false, &e->last_index)) &&
           e->index >= 0 && e->index <= e->last_index && e->last_index < MAX_INDEX;
}

static elements read_elements(const kiln__builder *builder, const kiln__token *open) {
    elements all = {.rising = true};
    int64_t next = 0;
    EACH_ITEM(item, open) {
        element e = {item, item, item_end(item), next, next};
        if (kiln__is(item, "[") && kiln__is_designator(item) && !read_index(builder, &e) && !all.refused)
            all.refused = item;
        all.rising &= e.index >= next && e.index == e.last_index && !kiln__is_designator(e.rest);
        next = e.last_index + 1;
        all.length = next > all.length ? next : all.length;
        KILN__APPEND(builder->arena, all.items, all.count, e);
    }
    return all;
}

int64_t kiln__initializer_length(const kiln__builder *builder, const kiln__token *open) {
    const kiln__token *first = kiln__next(open);
    elements all = read_elements(builder, open);
    return all.count == 1 && first->kind == KILN__TOKEN_STRING ? open->partner->start - first->start
                                                               : all.length;
}

static void fill_gaps(kiln__builder *builder, const elements *all) {
    int64_t next = 0;
    for (const element *e = all->items; e < all->items + all->count; e++) {
        kiln__writer gap = {.arena = builder->arena};
        for (; next < e->index; next++)
            kiln__write(&gap, "{}, ");
        next++;
        kiln__insert_before(builder->arena, e->first, kiln__written(&gap));
        for (kiln__token *t = e->first; t < e->rest; t++)
            kiln__replace(builder->arena, t, "");
    }
}

/* The items move, so the new list is made as text and translated afresh. */
static void reorder(kiln__builder *builder, kiln__token *open, const elements *all) {
    kiln__arena *arena = builder->arena;
    struct slot {
        const char *text;
        bool partial; /* designators within the element, as in [1].x = 2 */
    } *slots = KILN__NEW(arena, struct slot, (size_t)all->length);
    for (const element *e = all->items; e < all->items + all->count; e++) {
        struct slot made = {kiln__flatten(arena, e->rest, e->end), kiln__is_designator(e->rest)};
        /* A range counts against the budget even where a later one overwrites it. */
        arena->held += (size_t)(e->last_index - e->index) * sizeof *slots;
        for (struct slot *slot = slots + e->index; slot <= slots + e->last_index; slot++) {
            if (made.partial && slot->text && !slot->partial)
                kiln__refuse(builder, open, "an_element_that_is_initialised_whole_and_then_in_part");
            if (made.partial && slot->partial)
                slot->text = kiln__arena_printf(arena, "%s, %s", slot->text, made.text);
            else
                *slot = made;
        }
    }
    kiln__writer list = {.arena = arena};
    for (const struct slot *slot = slots; slot < slots + all->length; slot++) {
        bool braced = slot->partial || !slot->text;
        kiln__write(&list, braced ? "{" : "");
        kiln__write(&list, slot->text);
        kiln__write(&list, braced ? "}, " : ", ");
    }
    for (kiln__token *t = open + 1; t < open->partner; t++)
        kiln__replace(arena, t, "");
    const char *text = kiln__arena_printf(arena, "{%s}", kiln__written(&list));
    kiln__replace(arena, open, kiln__idioms_translate_text(builder, text, open));
    kiln__replace(arena, open->partner, "");
}

static void translate_array(kiln__builder *builder, kiln__token *open) {
    elements all = read_elements(builder, open);
    bool conditional = false;
    for (const kiln__token *t = open; t < open->partner; t++)
        conditional |= t->kind == KILN__TOKEN_DIRECTIVE;
    if (all.refused)
        kiln__refuse(builder, all.refused,
                     "an_array_designator_whose_index_is_not_a_plain_constant_below_65536");
    else if (conditional)
        kiln__refuse(builder, kiln__next(open), "a_directive_among_array_designators");
    else if (all.rising)
        fill_gaps(builder, &all);
    else
        reorder(builder, open, &all);
}

/* {0} zeroes anything in C, but C++ makes no enum of a number. */
static bool zeroes_an_enum(const kiln__builder *builder, const kiln__token *open) {
    if (!kiln__is(open + 1, "0") || open->partner != open + 2 || !kiln__is_any(open - 1, "= )"))
        return false;
    const kiln__token *t = kiln__previous(open - 1);
    while (kiln__is(t, "]") && t->partner && t->partner != t - 1)
        t = kiln__before(t);
    return kiln__is_word(t) && kiln__names_have(&builder->enum_led, kiln__is(open - 1, "=") ? t - 1 : t);
}

void kiln__initializer_translate(kiln__builder *builder, kiln__token *open) {
    if (zeroes_an_enum(builder, open))
        kiln__replace(builder->arena, open + 1, "");
    bool indexed = has_designators(open, "[");
    /* The '=' of an enclosing step has become the comma of kiln__assign, which can fill an array. */
    const kiln__token *before = kiln__previous(open);
    bool in_step = before->edit && before->edit->instead && *before->edit->instead == ',';
    if (kiln__has_field_designators(builder, open) || (indexed && in_step))
        translate_to_lambda(builder, open);
    else if (indexed)
        translate_array(builder, open);
}

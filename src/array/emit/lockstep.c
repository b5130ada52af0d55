/* The rewrite is right only if the pace sees every variable that is in scope at the loop. So whatever might
 * declare one in a way that is not understood here leaves the function as it is. */
#include "array/emit/lockstep.h"

#include "source/tokens.h"

#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>= ++ --"
#define HIDDEN(text) KILN__MARK_ALIAS "*/" text " "

enum { MAX_VARIABLES = 48 };

typedef struct variable {
    kiln__span name;
    bool is_integer;
    bool varies; /* from one element of a row to the next, as far as the text shows */
    bool is_column;
    const kiln__type *type; /* of a parameter that is passed by value; else NULL */
} variable;

typedef struct outline {
    kiln__token *body, *loop, *last; /* the function's brace, the loop's keyword and its last token */
    kiln__token *test, *test_end;
    int count;
    variable variables[MAX_VARIABLES];
} outline;

static const variable *find(const outline *o, kiln__span name) {
    for (const variable *v = o->variables; v < o->variables + o->count; v++)
        if (v->name.length == name.length && memcmp(v->name.start, name.start, name.length) == 0)
            return v;
    return NULL;
}

static bool add(outline *o, variable v) {
    if (o->count == MAX_VARIABLES || find(o, v.name))
        return false;
    o->variables[o->count++] = v;
    return true;
}

/* Whether neighbouring elements get the same value, or with `or_adjacent` neighbouring ones. */
static bool is_shared(const outline *o, const kiln__token *first, const kiln__token *end, bool or_adjacent) {
    for (const kiln__token *t = first; t < end; t++) {
        const variable *v = find(o, kiln__token_span(t));
        if (v && v->varies &&
            !(or_adjacent && v->is_column && !kiln__is(t - 1, "*") && !kiln__is(t + 1, "*")))
            return false;
    }
    return true;
}

static bool starts_declaration(const kiln__token *t) {
    return kiln__is_word(t) && !kiln__is(t, "return") &&
           (kiln__is_word(t + 1) || kiln__is_type_keyword(t) ||
            (kiln__is_any(t + 1, "* &") && kiln__is_word(t + 2) && kiln__is_any(t + 3, "= ; , [")));
}

static bool read_declaration(outline *o, const kiln__token *t) {
    if (kiln__is(t, "static"))
        return kiln__is(t + 1, "const") && !kiln__is(kiln__seek(t, "* = ;"), "*");
    for (bool is_integer = false;; t++) {
        const kiln__token *name = kiln__seek(t, "= , ; [ ( { < :") - 1;
        is_integer |= kiln__is_any(name - 1, "int unsigned long size_t int32_t uint32_t int64_t uint64_t");
        t = kiln__seek(name, ", ;");
        variable v = {.name = kiln__token_span(name),
                      .is_integer = is_integer && !kiln__is_any(name - 1, "* & const restrict") &&
                                    !kiln__is(name + 1, "["),
                      .varies = !is_shared(o, name, t, false)};
        if (!kiln__is_word(name) || !kiln__is_any(name + 1, "= , ; [") || !add(o, v))
            return false;
        if (!kiln__is(t, ","))
            return true;
    }
}

/* A statement that is a call may be a macro's declaration. */
static bool read_statement(outline *o, const kiln__token *t) {
    if (starts_declaration(t))
        return read_declaration(o, t);
    return kiln__is_any(t, "; return assert sincos sincosf ++ --") ||
           (find(o, kiln__token_span(t)) && kiln__is_any(t + 1, ASSIGNMENTS " . ["));
}

/* The statements before the loop. */
static bool read_opening(outline *o) {
    bool conditional = false;
    kiln__token *t = o->body + 1;
    while (t < o->loop) {
        if (kiln__is(t, "else") || (kiln__is(t, "if") && kiln__is(t + 1, "("))) {
            t = kiln__is(t, "if") ? kiln__after(t + 1) : t + 1;
            conditional = true;
            continue;
        }
        if (!kiln__is(t, "{") && ((conditional && starts_declaration(t)) || !read_statement(o, t)))
            return false;
        t = kiln__after(kiln__is(t, "{") ? t : kiln__seek(t, ";"));
        conditional = false;
    }
    return t == o->loop && !conditional;
}

static bool read_loop(outline *o) {
    kiln__token *open = o->loop + 1;
    o->test = open + 1;
    o->test_end = open->partner;
    if (kiln__is(o->loop, "for")) {
        o->test = kiln__seek(open + 1, ";") + 1;
        o->test_end = kiln__seek(o->test, ";");
        if (o->test_end >= open->partner || !read_statement(o, open + 1))
            return false;
    }
    o->last = kiln__loop_end(o->loop);
    return !(kiln__is_word(o->test) && kiln__is_word(o->test + 1));
}

static bool read_outline(outline *o, const kiln__tokens *tokens, const kiln__value *call) {
    const kiln__function *fn = call->fn;
    o->body = kiln__seek(tokens->first, "{");
    const kiln__token *close = o->body - 1;
    if (!kiln__is(o->body, "{") || !o->body->partner || !kiln__is(close, ")") || !close->partner ||
        kiln__seek(close->partner + 1, "=") != close || !fn->head.param_count)
        return false;
    for (int i = 0; i < fn->head.param_count; i++) {
        const kiln__parameter *p = &fn->params[i];
        const kiln__value *arg = call->args[i], *index = arg->kind == KILN__V_CONVERT ? arg->args[0] : arg;
        const kiln__type *by_value = p->head->passing == KILN__BY_VALUE ? p->type : NULL;
        variable v = {.name = kiln__span_of(p->head->name),
                      .is_integer = by_value && kiln__type_is_integer(by_value),
                      .varies = arg->varies[KILN__COLUMN],
                      .is_column = index->kind == KILN__V_COORDINATE,
                      .type = by_value};
        if (p->head->passing == KILN__BY_WINDOW || (v.name.length && !add(o, v)))
            return false;
    }
    o->loop = kiln__repeatable_loop(o->body, fn->head.name);
    /* A reference parameter names the caller's value. */
    return o->loop && kiln__seek(close->partner + 1, "& &&") == close && read_opening(o) && read_loop(o) &&
           o->count;
}

static int count_changes(const outline *o, const variable *v) {
    int changes = 0;
    for (const kiln__token *t = o->test; t <= o->last; t++)
        changes += find(o, kiln__token_span(t)) == v &&
                   (kiln__is_any(t + 1, ASSIGNMENTS) || kiln__is_any(t - 1, "++ --"));
    return changes;
}

static bool is_counter(const outline *o, const variable *v) {
    const kiln__token *step = o->test_end + 1;
    return v->is_integer && count_changes(o, v) == 1 && step + 2 == o->loop[1].partner &&
           (kiln__is(step, "++") || kiln__is(step + 1, "++")) &&
           find(o, kiln__token_span(step + kiln__is(step, "++"))) == v;
}

/* Only a guess, which the pace checks at each turn. */
static const char *role_of(const outline *o, const variable *v) {
    return is_counter(o, v)                        ? "kiln::host::counter"
           : v->is_integer && !count_changes(o, v) ? "kiln::host::steady"
                                                   : "";
}

/* The tokens again, where no message will show them. */
static const char *hidden_copy(kiln__arena *arena, const kiln__token *first, const kiln__token *end) {
    kiln__writer copy = {.arena = arena};
    for (const kiln__token *t = first; t < end; t++)
        kiln__write(&copy, kiln__arena_printf(arena, HIDDEN("%.*s"), (int)t->length, t->start));
    return kiln__written(&copy);
}

/* A loop whose bound turns out to be small is quicker as it is. */
static const char *unless_short(kiln__arena *arena, const outline *o) {
    const variable *counter = find(o, kiln__token_span(o->test));
    bool bounded = counter && is_counter(o, counter) && kiln__is_any(o->test + 1, "< <=");
    for (const kiln__token *t = o->test + 2; t < o->test_end; t++) {
        const variable *v = find(o, kiln__token_span(t));
        bounded &= !kiln__is_any(t, "&& || , ? " ASSIGNMENTS) && !(v && (v->varies || count_changes(o, v))) &&
                   !(kiln__is_word(t) && !kiln__is(t, "sizeof") && kiln__is(t + 1, "("));
    }
    return bounded ? kiln__arena_printf(arena, HIDDEN("(") "%s" HIDDEN(")<=%d?!kiln__pace.stops():"),
                                        hidden_copy(arena, o->test + 2, o->test_end), KILN__SHORT_LOOP)
                   : "";
}

/* Whether it is a struct of numbers and nothing else. */
static bool is_flat(const kiln__type *type) {
    size_t end = 0;
    for (const kiln__field *f = type->fields; f < type->fields + type->field_count; f++) {
        if (!f->type || f->length || !kiln__type_is_arithmetic(f->type) ||
            f->offset != kiln__align(end, f->type->align))
            return false;
        end = f->offset + f->type->size;
    }
    return end && kiln__align(end, type->align) == type->size;
}

/* The pace would have to look at a struct's bytes, which keeps it out of registers. */
static const char *list_variables(kiln__arena *arena, const outline *o, bool reads_memory) {
    kiln__writer list = {.arena = arena};
    for (const variable *v = o->variables; v < o->variables + o->count; v++) {
        const char *name = kiln__arena_copy(arena, v->name);
        bool by_fields = v->type && is_flat(v->type);
        for (size_t i = 0; by_fields && i < v->type->field_count; i++) {
            const kiln__field *f = &v->type->fields[i];
            bool steady = reads_memory && !v->varies && kiln__type_is_integer(f->type);
            kiln__write(&list, kiln__arena_printf(arena, ",%s(%s.%s)", steady ? "kiln::host::steady" : "",
                                                  name, f->name));
        }
        if (!by_fields)
            kiln__write(&list, kiln__arena_printf(arena, ",%s(%s)", reads_memory ? role_of(o, v) : "", name));
    }
    return kiln__written(&list) + 1;
}

static void add_parameter(kiln__arena *arena, const outline *o) {
    kiln__insert_before(arena, o->body - 1, HIDDEN(",kiln::host::pace") HIDDEN("kiln__pace"));
}

/* An element that takes turns has passed these before. */
static void skip_early_returns(kiln__arena *arena, const outline *o) {
    for (kiln__token *t = o->body; t < o->loop; t++)
        if (kiln__is(t, "return") && t->parent == o->body)
            kiln__insert_before(arena, t, HIDDEN("if(kiln__pace.is_turn()){}else"));
}

static void ask_before_test(kiln__arena *arena, const outline *o, const char *ask) {
    kiln__insert_before(arena, o->test, ask);
    if (o->test < o->test_end) {
        kiln__insert_before(arena, o->test, HIDDEN("&&("));
        kiln__insert_before(arena, o->test_end, HIDDEN(")"));
    }
}

/* With the end of a turn spelled out, a compiler sees at once that one turn is no loop. */
static void return_after_turn(kiln__arena *arena, const outline *o, const char *ask) {
    kiln__token *close = o->loop[1].partner;
    kiln__insert_before(arena, close + 1, HIDDEN("{"));
    kiln__insert_before(
        arena, o->last + 1,
        kiln__arena_printf(
            arena, HIDDEN("if(kiln__pace.is_turn()){") "%s" HIDDEN(";(void)") "%s" HIDDEN(";return{};}}"),
            hidden_copy(arena, o->test_end + 1, close), ask));
}

/* Where the function ended in an endless loop, the compiler would warn of a return under a condition. */
static void return_after_loop(kiln__arena *arena, const outline *o) {
    bool endless = o->test == o->test_end || (kiln__is_any(o->test, "1 true") && o->test + 1 == o->test_end);
    for (const kiln__token *t = o->loop; t < o->last; t++)
        endless &= !kiln__is(t, "break");
    kiln__insert_before(arena, o->last + 1,
                        endless && o->last + 1 == o->body->partner
                            ? HIDDEN("return{};")
                            : HIDDEN("if(kiln__pace.stops())return{};"));
}

static void add_pace(kiln__arena *arena, const outline *o, bool reads_memory) {
    const char *ask = kiln__arena_printf(arena, HIDDEN("(") "%s" HIDDEN("kiln__pace.goes_on(%s))"),
                                         unless_short(arena, o), list_variables(arena, o, reads_memory));
    add_parameter(arena, o);
    skip_early_returns(arena, o);
    ask_before_test(arena, o, ask);
    return_after_turn(arena, o, ask);
    return_after_loop(arena, o);
}

/* Lanes that each go their own way through memory are slower than one element at a time. */
static bool shares_loads(outline *o) {
    for (variable *v = o->variables; v < o->variables + o->count; v++)
        v->varies |= count_changes(o, v) > 0 && !is_counter(o, v);
    for (const kiln__token *t = o->loop; t <= o->last; t++)
        if (kiln__is(t, "[") && t->partner && !is_shared(o, t - 1, t->partner, true))
            return false;
    return is_shared(o, o->test, o->test_end, false);
}

kiln__paced kiln__pace_call(kiln__arena *arena, const kiln__value *call) {
    const kiln__function *fn = call->fn;
    kiln__paced paced = {0};
    kiln__tokens tokens = kiln__tokenize(arena, fn->text);
    outline o = {0};
    if (!read_outline(&o, &tokens, call))
        return paced;
    for (const kiln__token *t = o.loop; t <= o.last; t++)
        paced.reads_memory |= kiln__is(t, "[");
    if (paced.reads_memory && !shares_loads(&o))
        return paced;

    add_pace(arena, &o, paced.reads_memory);

    kiln__function *copy = KILN__NEW(arena, kiln__function, 1);
    *copy = *fn;
    copy->text = kiln__edited_text(arena, &tokens);
    copy->code = NULL;
    copy->head.cost = 0; /* so that it is always inlined */
    paced.fn = copy;
    return paced;
}

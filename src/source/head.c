/* Reads the head of an array function: its result, its name and how it takes each parameter. The body is only
 * weighed, and matched against the one shape that is surely commutative. */
#include "source/source.h"
#include "source/tokens.h"

#include <stdlib.h>

enum { LOOP_COST = 16, MAX_COST = 1 << 20, FORCED_INLINE_COST = 256 };

typedef struct function {
    const char *text;
    kiln__head *head;
    kiln__tokens tokens;
    kiln__token *first, *name, *open, *body; /* `open` begins the parameters */
} function;

static kiln_status refuse(const function *f, const char *problem) {
    kiln__span text = f->head->text;
    int shown = text.length > 80 ? 80 : (int)text.length;
    return kiln__fail(KILN_ERROR_ARGUMENT, "%s%s%s, in \"%.*s%s\"", f->head->place ? f->head->place : "",
                      f->head->place ? ": " : "", problem, shown, text.start, text.length > 80 ? " ..." : "");
}

/* ---- Types ---- */

static bool is_specifier(const kiln__token *t) {
    return kiln__is_qualifier(t) || kiln__is_any(t, "static inline extern constexpr __device__ __host__ "
                                                    "__forceinline__ __noinline__ __inline__ __inline");
}

static kiln__token *skip_specifiers(const kiln__token *t, const kiln__token *end) {
    while (t < end && (is_specifier(t) || kiln__is_attribute(t)))
        t = kiln__is_attribute(t) ? kiln__after(kiln__next(t)) : kiln__next(t);
    return (kiln__token *)t;
}

/* Reads a type's words, and moves `at` past them. "" where there is none. */
static const char *read_type(kiln__arena *arena, kiln__token **at, const kiln__token *end) {
    kiln__writer out = {.arena = arena};
    kiln__token *t = skip_specifiers(*at, end);
    if (kiln__is_type_keyword(t)) {
        for (; t < end && kiln__is_type_keyword(t); t = skip_specifiers(kiln__next(t), end)) {
            kiln__write(&out, out.length ? " " : "");
            kiln__write_edited(&out, t);
        }
    } else if (t < end && kiln__is_word(t)) {
        const kiln__token *first = t;
        if (kiln__is_any(t, "struct union enum"))
            t = kiln__next(t);
        while (kiln__is(kiln__next(t), "::"))
            t = kiln__next(kiln__next(t));
        t = kiln__next(t);
        for (int depth = 0; t < end && (depth > 0 || kiln__is(t, "<")); t = kiln__next(t))
            depth += kiln__angles_of(t);
        kiln__write(&out, kiln__flatten(arena, first, t));
    }
    *at = skip_specifiers(t, end);
    return kiln__written(&out);
}

/* A whole number in the text, or -1. */
static int read_count(const kiln__token *t) {
    char *end = NULL;
    long value = t->kind == KILN__TOKEN_NUMBER ? strtol(t->start, &end, 0) : -1;
    return end && end + strspn(end, "uUlL") == t->start + t->length && value <= INT32_MAX ? (int)value : -1;
}

/* ---- Parameters ---- */

static const char *read_view(kiln__arena *arena, kiln__token **at, const kiln__token *end,
                             kiln__head_param *param) {
    kiln__token *t = kiln__next(kiln__next(*at));
    param->passing = KILN__BY_VIEW;
    param->type = read_type(arena, &t, end);
    param->rank = kiln__is(t, ",") ? read_count(t + 1) : -1;
    if (param->rank < 0 || param->rank > KILN_MAX_RANK || !kiln__is(t + 2, ">"))
        return "a view is written kiln_view<type, rank>, with a rank from 0 to 8";
    *at = skip_specifiers(t + 3, end);
    return NULL;
}

static const char *read_extents(kiln__token **at, kiln__head_param *param) {
    for (kiln__token *t = *at; kiln__is(t, "[") && t->partner; *at = t = kiln__after(t)) {
        const kiln__token *size = skip_specifiers(t + 1, t->partner);
        if (param->passing != KILN__BY_VALUE && param->passing != KILN__BY_WINDOW)
            return "an array parameter must give every extent, and hold plain elements";
        if (size == t->partner && !param->rank) {
            param->passing = KILN__BY_POINTER;
            continue;
        }
        if (param->rank == 3 || size + 1 != t->partner || read_count(size) < 1)
            return "a window has one to three extents, each written as a positive number";
        param->passing = KILN__BY_WINDOW;
        param->window[param->rank++] = read_count(size);
    }
    return NULL;
}

/* Reads one parameter and moves `at` past it. Returns what is wrong with it, or NULL. */
static const char *read_param(kiln__arena *arena, kiln__token **at, const kiln__token *end,
                              kiln__head_param *param) {
    kiln__token *t = skip_specifiers(*at, end);
    const char *problem = NULL;
    if (kiln__is(t, "kiln_view"))
        problem = read_view(arena, &t, end, param);
    else
        param->type = read_type(arena, &t, end);
    if (problem || !*param->type)
        return problem ? problem : "a parameter has no type";

    if (kiln__is(t, "*") && param->passing == KILN__BY_VALUE) {
        param->passing = KILN__BY_POINTER;
        t = skip_specifiers(kiln__next(t), end);
    } else if (kiln__is(t, "&")) {
        t = skip_specifiers(kiln__next(t), end);
    }
    param->name = "";
    if (kiln__is_word(t)) {
        param->name = kiln__arena_copy(arena, kiln__token_span(t));
        t = kiln__next(t);
    }
    problem = read_extents(&t, param);
    *at = skip_specifiers(t, end);
    if (!problem && *at != end && !kiln__is(*at, ","))
        return "a parameter must be a value, a pointer, a kiln_view or a window";
    return problem;
}

/* Other libraries index a window from its centre, and here that would read beside it unseen. */
static const char *check_subscripts(kiln__arena *arena, const function *f, const kiln__head_param *window) {
    for (const kiln__token *t = f->body; t < f->body->partner; t++) {
        if (!kiln__is(t, window->name) || kiln__is_any(t - 1, ". -> :: &"))
            continue;
        if (kiln__is_word(t - 1) && !kiln__is(t - 1, "return"))
            return NULL; /* the name is declared again */
        const kiln__token *open = t + 1;
        for (int axis = 0; axis < window->rank && kiln__is(open, "[") && open->partner; axis++) {
            bool negative = kiln__is(open + 1, "-");
            int index = open + 2 + negative == open->partner ? read_count(open + 1 + negative) : -1;
            int extent = window->window[axis];
            if (index >= (negative ? 1 : extent))
                return kiln__arena_printf(
                    arena, "index %d is outside the window %s, which runs from 0 to %d with its centre at %d",
                    negative ? -index : index, window->name, extent - 1, extent / 2);
            open = open->partner + 1;
        }
    }
    return NULL;
}

static kiln_status read_params(kiln__arena *arena, const function *f) {
    kiln__head *head = f->head;
    const kiln__token *close = f->open->partner;
    kiln__token *t = kiln__next(f->open);
    if (t == close || (kiln__is(t, "void") && kiln__next(t) == close))
        return KILN_OK;
    for (;; t = kiln__next(t)) {
        kiln__head_param param = {0};
        const char *problem = read_param(arena, &t, close, &param);
        if (!problem && param.passing == KILN__BY_WINDOW)
            problem = check_subscripts(arena, f, &param);
        if (problem)
            return refuse(f, kiln__arena_printf(arena, "parameter %d: %s", head->param_count + 1, problem));
        head->params = kiln__arena_grow(arena, head->params, (size_t)head->param_count, sizeof param);
        head->params[head->param_count++] = param;
        if (t == close)
            return KILN_OK;
    }
}

/* ---- The body ---- */

static int cost_of_token(const kiln__token *t) {
    if (t->kind == KILN__TOKEN_SIGN)
        return kiln__is_any(t, "/ % /= %=") ? 8 : !kiln__is_any(t, "( ) { } ] , ; . = : :: ->");
    if (!kiln__is_word(t) || !kiln__is(t + 1, "(") || kiln__is_type_keyword(t) ||
        kiln__is_any(t, "return sizeof"))
        return 0;
    static const char *const slow[] = {"exp", "log",   "sin",  "cos",   "tan",  "pow",
                                       "erf", "gamma", "cbrt", "hypot", "fmod", "rand"};
    for (size_t i = 0; i < sizeof slow / sizeof *slow; i++)
        if (kiln__span_find(kiln__token_span(t), slow[i]))
            return 20;
    return kiln__is_any(t, "sqrt sqrtf rsqrt rsqrtf") ? 8 : 1;
}

/* Each loop is taken to run LOOP_COST times. */
static int cost_of(const kiln__token *first, const kiln__token *end, int depth) {
    int cost = 0;
    for (const kiln__token *t = first; t < end && cost < MAX_COST; t++) {
        cost += cost_of_token(t);
        if (!kiln__is_word(t) || !kiln__is_any(t, "for while do") || depth == 4)
            continue;
        const kiln__token *last = kiln__is(t, "do") ? kiln__next(t) : kiln__after(kiln__next(t));
        last = kiln__seek(last, "; {");
        last = kiln__is(last, "{") && last->partner ? last->partner : last;
        if (last > t && last < end) {
            cost += LOOP_COST * cost_of(t + 1, last, depth + 1);
            t = last;
        }
    }
    return cost < MAX_COST ? cost : MAX_COST;
}

int kiln__cost_of(const kiln__token *first, const kiln__token *end) { return cost_of(first, end, 0); }

/* Reads a name in any number of parentheses, and moves `at` past it. */
static const kiln__token *read_operand(const kiln__token **at) {
    const kiln__token *first = *at, *last = kiln__is(first, "(") ? first->partner : first;
    if (!last)
        return first;
    *at = last + 1;
    for (; kiln__is(first, "(") && first->partner == last; first++)
        last--;
    return first == last ? first : *at - 1;
}

static void match_operator(const function *f) {
    kiln__head *head = f->head;
    const kiln__head_param *p = head->params;
    const kiln__token *t = f->body + 2, *end = f->body->partner - 1;
    if (head->param_count != 2 || p[0].passing != KILN__BY_VALUE || p[1].passing != KILN__BY_VALUE ||
        !*p[0].name || !*p[1].name || strcmp(p[0].type, p[1].type) != 0 || f->first != f->tokens.first ||
        !kiln__is(f->body + 1, "return") || !kiln__is(end, ";"))
        return;
    for (; kiln__is(t, "(") && t->partner == end - 1; t++)
        end--;
    const kiln__token *left = read_operand(&t), *sign = t++;
    if (t >= end)
        return;
    const kiln__token *right = read_operand(&t);
    bool both = (kiln__is(left, p[0].name) && kiln__is(right, p[1].name)) ||
                (kiln__is(left, p[1].name) && kiln__is(right, p[0].name));
    head->commutative = both && t == end && kiln__is_any(sign, "+ * & | ^ && || == !=");
    if (head->commutative && sign->length == 1)
        head->plain_operator = *sign->start;
}

/* ---- The whole ---- */

static void read_place(kiln__arena *arena, function *f) {
    const char *text = f->text + (strncmp(f->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
    const char *close = strncmp(text, KILN__MARK_PLACE, KILN__MARK_LENGTH) == 0 ? strstr(text, "*/") : NULL;
    if (close) {
        text += KILN__MARK_LENGTH;
        f->head->place = kiln__arena_copy(arena, (kiln__span){text, (size_t)(close - text)});
        text = close + 2;
    }
    f->head->text = kiln__span_of(text);
}

static kiln_status read_outline(kiln__arena *arena, function *f) {
    read_place(arena, f);
    f->tokens = kiln__admit(arena, "the function", f->head->text.start);
    for (f->first = f->tokens.first; f->first->kind == KILN__TOKEN_DIRECTIVE;)
        f->first = f->first->partner + 1;

    kiln__token *t = f->first;
    f->head->result = read_type(arena, &t, f->tokens.end);
    if (kiln__is_word(t)) {
        f->name = t;
        f->head->name = kiln__arena_copy(arena, kiln__token_span(t));
        t = kiln__next(t);
    }
    if (kiln__is_any(t, "* &"))
        return refuse(f, "an array function returns a value, not a pointer or a reference");
    if (!*f->head->result || !kiln__is(t, "("))
        return refuse(f, "expected a function definition such as \"float (float a) { return a; }\"");
    f->open = t;
    f->body = kiln__is(kiln__after(t), "noexcept") ? kiln__next(kiln__after(t)) : kiln__after(t);
    if (!f->open->partner || !kiln__is(f->body, "{"))
        return refuse(f, f->open->partner ? "the function has no body" : "the parameters are not closed");
    if (!f->body->partner)
        return refuse(f, "the brackets in the function's body do not match");
    for (t = kiln__after(f->body); kiln__is(t, ";");)
        t = kiln__next(t);
    if (t != f->tokens.end)
        return refuse(f, "text follows the function; give helpers to kiln_define");
    return KILN_OK;
}

static kiln_status read_head(kiln__arena *arena, void *context) {
    function *f = context;
    kiln_status status = read_outline(arena, f);
    if (status == KILN_OK)
        status = read_params(arena, f);
    if (status == KILN_OK) {
        f->head->cost = kiln__cost_of(f->body, f->body->partner);
        f->head->iterates = kiln__repeatable_loop(f->body, f->head->name) != NULL;
        for (const kiln__token *t = f->body; t < f->body->partner; t++)
            f->head->subscripts |= kiln__is(t, "[");
        match_operator(f);
        for (const kiln__token *t = f->tokens.first; t < f->tokens.end; t++)
            f->head->returns |= kiln__is(t, "return");
    }
    return status;
}

kiln_status kiln__head_read(kiln__arena *arena, const char *text, kiln__head *head) {
    *head = (kiln__head){0};
    return kiln__guarded(arena, read_head, &(function){.text = text, .head = head});
}

/* ---- Emitting ---- */

typedef struct emission {
    function function;
    const char *name;
    int cost;
    kiln__text *out;
} emission;

static void rename_function(kiln__arena *arena, const emission *e) {
    const function *f = &e->function;
    const char *alias =
        kiln__arena_printf(arena, KILN__MARK_ALIAS "%s*/%s ", f->name ? f->head->name : "", e->name);
    bool recursive = false, inlined = false, on_device = false;
    if (f->name) {
        kiln__replace(arena, f->name, alias);
        for (kiln__token *t = f->body; t < f->body->partner; t++) {
            if (kiln__same_text(t, f->name) && kiln__is(t + 1, "(") && !kiln__is_any(t - 1, ". -> ::")) {
                kiln__replace(arena, t, alias);
                recursive = true;
            }
        }
    } else {
        kiln__insert_before(arena, f->open, alias);
    }
    for (const kiln__token *t = f->first; t < f->open; t++) {
        inlined |= kiln__is_any(t, "inline __inline __inline__ __forceinline__ __noinline__");
        on_device |= kiln__is(t, "__device__");
    }
    /* A CPU loop becomes vector code only if the function is inlined. */
    if (!inlined)
        kiln__insert_before(arena, f->first,
                            recursive || e->cost > FORCED_INLINE_COST ? KILN__MARK_ALIAS "*/inline "
                                                                      : KILN__MARK_ALIAS
                                "*/__forceinline__ ");
    if (!on_device)
        kiln__insert_before(arena, f->first, KILN__MARK_ALIAS "*/__device__ ");
}

static bool is_passed_on(const function *f, const char *name) {
    for (const kiln__token *t = f->body; t < f->body->partner; t++)
        if (kiln__is(t, name) && !kiln__is_any(kiln__next(t), "( ."))
            return true;
    return false;
}

/* Arrays are values, so a write to one that is taken whole must not compile. A view that goes on to a helper
 * keeps its type, which the helper's parameter may spell without const. */
static void protect_inputs(kiln__arena *arena, const function *f) {
    for (kiln__token *t = kiln__next(f->open); t < f->open->partner; t = kiln__next(t)) {
        kiln__token *type = skip_specifiers(t, f->open->partner), *first = t;
        kiln__head_param param = {0};
        if (read_param(arena, &t, f->open->partner, &param))
            return;
        if (param.passing == KILN__BY_VIEW && !is_passed_on(f, param.name))
            first = type = kiln__next(kiln__next(type));
        else if (param.passing != KILN__BY_POINTER)
            continue;
        while (first < t && !kiln__is_any(first, "const * ["))
            first = kiln__next(first);
        if (!kiln__is(first, "const"))
            kiln__insert_before(arena, type, KILN__MARK_ALIAS "*/const ");
    }
}

static kiln_status emit(kiln__arena *arena, void *context) {
    emission *e = context;
    function *f = &e->function;
    kiln_status status = read_outline(arena, f);
    if (status != KILN_OK)
        return status;
    rename_function(arena, e);
    protect_inputs(arena, f);

    kiln__writer undefines = {.arena = arena};
    for (const kiln__token *t = f->tokens.first; t < f->tokens.end; t++)
        if (kiln__is_directive(t, "define"))
            kiln__write(&undefines, kiln__arena_printf(arena, "#undef %.*s\n", (int)t[2].length, t[2].start));
    kiln__text_printf(e->out, "\n" KILN__MARK_BLOCK "%s:1*/", f->name ? f->head->name : "function");
    if (f->head->place)
        kiln__text_printf(e->out, KILN__MARK_PLACE "%s*/", f->head->place);
    kiln__text_printf(e->out, "%s\n" KILN__MARK_BLOCK "*/\n%s", kiln__edited_text(arena, &f->tokens),
                      kiln__written(&undefines));
    return KILN_OK;
}

void kiln__head_emit(const char *text, const kiln__head *head, const char *name, kiln__text *out) {
    kiln__arena arena = {0};
    kiln__head again = {0};
    emission e = {{.text = text, .head = &again}, name, head->cost, out};
    out->failed |= kiln__guarded(&arena, emit, &e) != KILN_OK;
    kiln__arena_free(&arena);
}

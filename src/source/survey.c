/* Reads the user's text in the preprocessor's order and notes its macros, constants, type names and kernels.
 * A condition is true, false or unknown. A kernel is listed as plain only if it surely exists, once, because
 * asking the compiler for one that does not would fail the whole compile. */
#include "source/builder.h"

typedef struct conditional {
    kiln__truth around, taken; /* of the text around it, and of any earlier branch */
    struct conditional *outer;
} conditional;

typedef struct kernel {
    const char *name;
    bool plain;
    struct kernel *next;
} kernel;

typedef struct survey {
    kiln__builder *builder;
    kiln__truth active;
    conditional *conditional;
    int depth;
    bool hidden_scopes; /* a macro or an including file may have opened a namespace */
    kernel *kernels, **last_kernel;
} survey;

static void survey_file(survey *s, kiln__file *file);

static kiln__truth both(kiln__truth a, kiln__truth b) { return a < b ? a : b; }
static kiln__truth opposite(kiln__truth a) { return (kiln__truth)(KILN__YES - a); }

/* ---- Directives ---- */

static kiln__truth condition_of(const survey *s, const kiln__token *directive) {
    const kiln__token *word = directive + 1;
    if (kiln__is(word, "else"))
        return KILN__YES;
    if (kiln__is(word, "ifdef"))
        return kiln__is_defined(s->builder, word + 1);
    if (kiln__is(word, "ifndef")) {
        /* A file's include guard may have any name. */
        const kiln__token *next = directive->partner + 1;
        bool guard = directive[-1].kind == KILN__TOKEN_EDGE && next->kind == KILN__TOKEN_DIRECTIVE &&
                     kiln__is(next + 1, "define") && kiln__same_text(next + 2, word + 1) &&
                     !kiln__names_have(&s->builder->macros, word + 1);
        return guard ? KILN__YES : opposite(kiln__is_defined(s->builder, word + 1));
    }
    int64_t value = 0;
    if (!kiln__evaluate(s->builder, word + 1, directive->partner, true, &value))
        return KILN__MAYBE;
    return value ? KILN__YES : KILN__NO;
}

static void enter_branch(survey *s, const kiln__token *directive) {
    conditional *c = s->conditional;
    kiln__truth condition = condition_of(s, directive);
    s->active = both(c->around, both(opposite(c->taken), condition));
    c->taken = c->taken > condition ? c->taken : condition;
}

static void define(survey *s, kiln__span name, kiln__token *directive) {
    kiln__builder *builder = s->builder;
    kiln__macro *macro = KILN__NEW(builder->arena, kiln__macro, 1);
    kiln__macro *earlier = kiln__names_get(&builder->macros, name);
    macro->directive = directive;
    macro->replaced = earlier;
    for (const kiln__token *t = directive; directive && t < directive->partner; t++)
        s->hidden_scopes |= kiln__is(t, "{") && !t->partner;
    macro->defined = s->active == KILN__MAYBE ? KILN__MAYBE : directive ? KILN__YES : KILN__NO;
    macro->earlier = s->active == KILN__MAYBE ? earlier : NULL;
    kiln__names_put(builder->arena, &builder->macros, name, macro);
    if (directive)
        kiln__names_put(builder->arena, &builder->declared, name, directive);
}

static bool is_header_name(const char *text) {
    size_t length = text ? strlen(text) : 0;
    return length > 2 &&
           ((*text == '"' && text[length - 1] == '"') || (*text == '<' && text[length - 1] == '>'));
}

/* Points the tokens up to the end of their directive at the header that they expand to. */
static bool follow_computed(survey *s, const kiln__file *from, kiln__token *first) {
    kiln__token *end = first;
    while (!kiln__is_limit(end))
        end++;
    const char *header = kiln__expand(s->builder, first, end);
    if (!is_header_name(header))
        return false;
    kiln__file *file = kiln__include_find(s->builder, from, kiln__span_of(header));
    s->builder->unread_macros |= !file || file->embedded;
    kiln__include_point(s->builder, first, kiln__span_of(header), file);
    for (kiln__token *t = first + 1; t < end; t++)
        kiln__replace(s->builder->arena, t, "");
    if (file)
        survey_file(s, file);
    return true;
}

/* Where the compiler will choose among a macro's definitions, each is pointed at its own header. */
static bool follow_candidates(survey *s, const kiln__file *from, const kiln__token *name) {
    const kiln__macro *macro = kiln__names_get(&s->builder->macros, kiln__token_span(name));
    bool followed = macro && kiln__is_limit(name + 1);
    kiln__truth active = s->active;
    s->active = KILN__MAYBE;
    for (; macro && followed; macro = macro->earlier)
        if (macro->directive && !kiln__macro_body(macro->directive)->edit)
            followed = follow_computed(s, from, kiln__macro_body(macro->directive));
    s->active = active;
    return followed;
}

static void include(survey *s, const kiln__file *from, kiln__token *header) {
    if (header->kind != KILN__TOKEN_HEADER) {
        if (!follow_computed(s, from, header) && !follow_candidates(s, from, header))
            s->builder->unit->cacheable = false;
        return;
    }
    kiln__file *file = kiln__include_target(s->builder, header);
    if (file)
        survey_file(s, file);
    s->builder->unread_macros |= !file || (file->embedded && strncmp(file->path, "kiln/std/", 9) != 0);
}

static void survey_directive(survey *s, kiln__file *file, kiln__token *directive) {
    kiln__token *word = directive + 1;
    if (kiln__is_any(word, "if ifdef ifndef")) {
        conditional *inner = KILN__NEW(s->builder->arena, conditional, 1);
        *inner = (conditional){s->active, KILN__NO, s->conditional};
        s->conditional = inner;
        enter_branch(s, directive);
    } else if (s->conditional && kiln__is_any(word, "elif else")) {
        enter_branch(s, directive);
    } else if (s->conditional && kiln__is(word, "endif")) {
        s->active = s->conditional->around;
        s->conditional = s->conditional->outer;
    } else if (s->active == KILN__NO) {
        return;
    } else if (kiln__is_any(word, "define undef") && kiln__is_word(word + 1)) {
        define(s, kiln__token_span(word + 1), kiln__is(word, "define") ? directive : NULL);
    } else if (kiln__is(word, "include") && !kiln__is_limit(word + 1)) {
        bool hidden = s->hidden_scopes,
             nested = directive->parent && directive->parent[-1].kind != KILN__TOKEN_STRING;
        s->hidden_scopes |= nested;
        include(s, file, word + 1);
        s->hidden_scopes = nested ? hidden : s->hidden_scopes;
    } else if (kiln__is(word, "pragma") && kiln__is(word + 1, "once")) {
        file->surveys = KILN__MAX_SURVEYS;
    }
}

/* ---- Declarations ---- */

static void declare(survey *s, kiln__token *name) {
    if (kiln__is_word(name))
        kiln__names_put(s->builder->arena, &s->builder->declared, kiln__token_span(name), name);
}

static void survey_typedef(survey *s, const kiln__token *t) {
    do {
        t = kiln__seek(kiln__next(t), "; ,");
        kiln__token *name = kiln__previous(t);
        while (kiln__is(name, "]"))
            name = kiln__before(name);
        declare(s, name);
    } while (kiln__is(t, ","));
}

/* A name with two values, or an unknown one, is noted as INT64_MIN. */
static void note_constant(survey *s, const kiln__token *name, int64_t value) {
    int64_t *noted = kiln__names_get(&s->builder->constants, kiln__token_span(name));
    if (noted) {
        *noted = *noted == value ? value : INT64_MIN;
        return;
    }
    noted = KILN__NEW(s->builder->arena, int64_t, 1);
    *noted = value;
    kiln__names_put(s->builder->arena, &s->builder->constants, kiln__token_span(name), noted);
}

static void survey_enum(survey *s, const kiln__token *keyword) {
    const kiln__token *t = kiln__seek(keyword, "{ ; ( = ,");
    if (!kiln__is(t, "{") || !t->partner)
        return;
    bool known = true;
    for (const kiln__token *inner = t; inner < t->partner; inner++)
        known &= inner->kind != KILN__TOKEN_DIRECTIVE;
    bool countable = known;
    for (int64_t value = 0; !kiln__is(t, "}") && kiln__is_word(kiln__next(t)); value++) {
        const kiln__token *name = kiln__next(t);
        t = kiln__seek(name, ",");
        if (kiln__is(name + 1, "="))
            known = countable && kiln__evaluate(s->builder, name + 2, t, false, &value);
        else if (name + 1 != t || kiln__names_have(&s->builder->macros, name))
            known = false;
        note_constant(s, name, known ? value : INT64_MIN);
    }
}

/* Notes the tag, and the name after the body, which may be a typedef's. */
static void survey_body(survey *s, kiln__token *open) {
    kiln__builder *builder = s->builder;
    const kiln__token *keyword = kiln__is_any(open - 1, "enum struct union") ? open - 1 : open - 2,
                      *first = open + 1;
    while (kiln__is_any(first, "const struct union"))
        first++;
    bool led = kiln__is_any(keyword, "struct union") &&
               (kiln__is(first, "enum") || kiln__names_have(&builder->enum_led, first)) &&
               !kiln__is(first + 1, "*") && !kiln__is(kiln__seek(first, "("), "(");
    if (!led && !kiln__is(keyword, "enum"))
        return;
    if (keyword != open - 1)
        kiln__names_put(builder->arena, &builder->enum_led, kiln__token_span(open - 1), open);
    if (kiln__is_word(open->partner + 1))
        kiln__names_put(builder->arena, &builder->enum_led, kiln__token_span(open->partner + 1), open);
}

/* ---- Kernels ---- */

static const kiln__token *start_of_declaration(const kiln__token *t) {
    for (const kiln__token *p = kiln__previous(t); !kiln__is_limit(p) && !kiln__is_any(p, "; { }");
         p = kiln__before(p))
        t = p;
    return t;
}

/* Writes the namespaces around `open`. False inside anything else, such as a macro's arguments. */
static bool write_scope(kiln__writer *out, const kiln__token *open) {
    if (!open)
        return true;
    if (!kiln__is(open, "{") || !write_scope(out, open->parent))
        return false;
    const kiln__token *t = kiln__seek(start_of_declaration(open), "namespace {");
    if (t != open && kiln__next(t) != open) {
        kiln__write(out, kiln__flatten(out->arena, kiln__next(t), open));
        kiln__write(out, "::");
    }
    return kiln__brace_kind(open) == KILN__BRACE_SPACE;
}

static void survey_kernel(survey *s, const kiln__token *global) {
    kiln__builder *builder = s->builder;
    const kiln__token *open = kiln__seek(global, "( ; {");
    while (kiln__is(open, "(") &&
           (kiln__is_attribute(kiln__previous(open)) || kiln__is(kiln__after(open), "void")))
        open = kiln__seek(kiln__after(open), "( ; {");
    const kiln__token *name = kiln__previous(open), *body = kiln__seek(open, "{ ;");
    if (!kiln__is(open, "(") || !kiln__is_word(name) || !kiln__is(body, "{"))
        return;

    const kiln__token *first = name;
    while (kiln__is(first - 1, "::") && kiln__is_word(first - 2) && !kiln__is(first - 2, "void"))
        first -= 2;
    kiln__writer qualified = {.arena = builder->arena};
    bool plain = write_scope(&qualified, global->parent) && s->active == KILN__YES && !s->hidden_scopes &&
                 kiln__seek(kiln__after(open), "( {") == body;
    kiln__write(&qualified, kiln__flatten(builder->arena, first, open));

    /* A macro before the name may hide a template's head, or a namespace. */
    for (const kiln__token *t = start_of_declaration(global); t < open; t = kiln__after(t))
        plain &= !kiln__is(t, "template") && !kiln__names_have(&builder->macros, t);

    kiln__kernel_head *head = KILN__NEW(builder->arena, kiln__kernel_head, 1);
    kiln__span parameters = {open->start + 1,
                             open->partner ? (size_t)(open->partner->start - open->start - 1) : 0};
    *head = (kiln__kernel_head){qualified.data, parameters, builder->unit->kernel_heads};
    builder->unit->kernel_heads = head;

    kernel *found = kiln__names_get(&builder->kernels, kiln__span_of(qualified.data));
    if (found) {
        found->plain = false;
        return;
    }
    found = KILN__NEW(builder->arena, kernel, 1);
    *found = (kernel){qualified.data, plain, NULL};
    kiln__names_put(builder->arena, &builder->kernels, kiln__span_of(qualified.data), found);
    *s->last_kernel = found;
    s->last_kernel = &found->next;
}

/* ---- Variables ---- */

static void survey_variables(survey *s, const kiln__token *space) {
    kiln__builder *builder = s->builder;
    const kiln__token *start = start_of_declaration(space);
    kiln__writer scope = {.arena = builder->arena};
    if (kiln__seek(start, "__device__ __constant__ __managed__") != space ||
        !write_scope(&scope, space->parent))
        return;

    const kiln__token *name = NULL;
    bool constant = false;
    int angles = 0;
    for (const kiln__token *t = start; !kiln__is_limit(t); t = kiln__after(t)) {
        if (kiln__is_attribute(t)) {
            t = kiln__next(t);
            continue;
        }
        if (kiln__is_any(t, "( } template extern constexpr operator __shared__"))
            return;
        angles += kiln__angles_of(t);
        if (angles > 0)
            continue;
        constant = kiln__is(t, "const") || (constant && !kiln__is(t, "*"));
        name = kiln__is_word(t) ? t : name;
        if (kiln__is(t, "="))
            t = kiln__seek(t, ", ;");
        if (!kiln__is_any(t, ", ;"))
            continue;
        if (name && !constant && !kiln__names_have(&builder->macros, name) && !s->hidden_scopes)
            KILN__APPEND(builder->arena, builder->unit->variables, builder->unit->variable_count,
                         kiln__arena_printf(builder->arena, "%s%.*s", kiln__written(&scope),
                                            (int)name->length, name->start));
        if (kiln__is(t, ";"))
            return;
        name = NULL;
    }
}

/* ---- The walk ---- */

static void survey_word(survey *s, kiln__token *t) {
    if (kiln__is(t, "__global__"))
        survey_kernel(s, t);
    else if (kiln__is(t, "__device__") || kiln__is(t, "__constant__") || kiln__is(t, "__managed__"))
        survey_variables(s, t);
    else if (kiln__is(t, "typedef"))
        survey_typedef(s, t);
    else if (kiln__is(t, "enum"))
        survey_enum(s, t);
    else if (kiln__is(t, "using") && kiln__is(kiln__next(kiln__next(t)), "="))
        declare(s, kiln__next(t));
    else if (kiln__names_have(&s->builder->constants, t) && kiln__is_word(t - 1) &&
             !kiln__is_any(t - 1, "case return else"))
        note_constant(s, t, INT64_MIN); /* a variable or a parameter hides the enumerator */
    else if (kiln__is(t, "restrict") && kiln__is_any(t + 1, "= ; ( ["))
        declare(s, t); /* C++ may use it as a name */
    else if (kiln__is(t, "struct") || kiln__is(t, "class") || kiln__is(t, "union"))
        declare(s, kiln__is_attribute(t + 1) ? kiln__after(t + 2) : t + 1);
}

static void survey_file(survey *s, kiln__file *file) {
    if (file->embedded || file->surveys >= KILN__MAX_SURVEYS)
        return;
    /* Headers that include each other under unknown conditions go deeper here than in the compiler. */
    if (s->depth > KILN__MAX_INCLUDE_DEPTH) {
        s->builder->unread_macros = true;
        return;
    }
    file->surveys++;
    s->depth++;
    for (kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
        if (t->kind == KILN__TOKEN_DIRECTIVE) {
            survey_directive(s, file, t);
            t = t->partner;
        } else if (kiln__is_word(t) && s->active != KILN__NO) {
            survey_word(s, t);
        } else if (kiln__is(t, "{") && t->partner && kiln__is_word(t - 1)) {
            survey_body(s, t);
        }
    }
    s->depth--;
}

/* The later stages do not follow the text's order, so they may trust only a macro that has one definition. */
static void settle_macros(const kiln__builder *builder) {
    for (size_t i = 0; i < builder->macros.capacity; i++) {
        kiln__macro *latest = builder->macros.slots[i].value, settled = {0};
        for (const kiln__macro *macro = latest; macro; macro = macro->replaced) {
            if (macro->directive && settled.directive)
                settled.defined = KILN__MAYBE;
            else if (macro->directive)
                settled = (kiln__macro){.defined = macro->defined, .directive = macro->directive};
        }
        if (latest)
            *latest = settled;
    }
}

void kiln__survey(kiln__builder *builder) {
    survey s = {.builder = builder, .active = KILN__YES};
    s.last_kernel = &s.kernels;
    if (builder->defines)
        survey_file(&s, builder->defines);
    survey_file(&s, builder->main);
    settle_macros(builder);

    kiln__unit *unit = builder->unit;
    for (const kernel *k = s.kernels; k; k = k->next) {
        if (k->plain)
            KILN__APPEND(builder->arena, unit->kernels, unit->kernel_count, k->name);
        else
            KILN__APPEND(builder->arena, unit->templates, unit->template_count, k->name);
    }
}

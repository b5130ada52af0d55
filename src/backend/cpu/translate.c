/* Turns a unit into C++ for the host: the prelude, then the unit with edits for the few constructs that no
 * macro can carry over, then the table through which the host finds what was asked for. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/check/check.h"

typedef struct translator {
    kiln__arena *arena;
    const kiln__build *build;
    bool plain;
    kiln__cpu_source *source;
    kiln__names words;              /* all that the unit uses */
    kiln__names waiting;            /* kernels whose own text has a barrier or a warp call */
    kiln__names bounded, unbounded; /* kernels with and without __launch_bounds__; overloads may be in both */
    const kiln__token *kernel_end;  /* of the last kernel so far in this file */
    bool has_loose_shared;          /* there is shared memory outside kernels, which any of them may use */
} translator;

static void note_word(translator *tr, const char *word) {
    kiln__names_put(tr->arena, &tr->words, kiln__span_of(word), tr);
}

static bool uses(const translator *tr, const char *word) {
    return kiln__names_get(&tr->words, kiln__span_of(word)) != NULL;
}

/* Spaces keep the columns of what follows. */
static void blank(translator *tr, kiln__token *t) {
    kiln__replace(tr->arena, t, kiln__arena_printf(tr->arena, "%*s", (int)t->length, ""));
}

/* ---- Constructs ---- */

static kiln__token *find_extern(kiln__token *shared) {
    for (kiln__token *t = kiln__before(shared); kiln__is_word(t) || kiln__is_any(t, "( )");
         t = kiln__before(t))
        if (kiln__is(t, "extern"))
            return t;
    return kiln__is(shared + 1, "extern") ? shared + 1 : NULL;
}

/* `extern __shared__ T name[];` becomes a reference to the worker's own buffer. */
static void bind_shared(translator *tr, kiln__token *shared) {
    kiln__token *keyword = find_extern(shared);
    if (!keyword)
        return;
    kiln__token *end = kiln__seek(shared, ";");
    for (kiln__token *t = shared; t < end; t = kiln__after(t)) {
        if (!kiln__is_word(t) || !(kiln__is(t + 1, "[") || t + 1 == end))
            continue;
        kiln__token *first = t, *last = t;
        while (kiln__is(first - 1, "##"))
            first -= 2;
        while (last + 1 < end && !kiln__is(last + 1, ","))
            last++;
        kiln__insert_before(tr->arena, first, "(&");
        kiln__insert_after(tr->arena, last, " = kiln__dynamic_shared()");
        kiln__insert_after(tr->arena, t, ")");
        kiln__replace(tr->arena, keyword, "static");
        if (tr->source->is_checked)
            kiln__replace(tr->arena, shared, "thread_local"); /* the reference itself is no shared memory */
        note_word(tr, "kiln__dynamic_shared");
    }
}

/* An asm statement without instructions only fences the compiler, and means the same here. */
static void refuse_ptx(translator *tr, kiln__token *keyword) {
    kiln__token *open = keyword + 1;
    while (kiln__is_any(open, "volatile __volatile__ __volatile"))
        open++;
    if (!kiln__is(open, "(") || !open->partner)
        return;
    bool is_fence = kiln__is(open + 1, "\"\"") && (open + 2)->kind != KILN__TOKEN_STRING;
    for (kiln__token *t = open; t < open->partner; t++)
        is_fence &= !kiln__is_word(t);
    kiln__replace(tr->arena, keyword, is_fence ? "asm" : "kiln__inline_ptx()");
    if (is_fence)
        return;
    for (kiln__token *t = keyword + 1; t <= open->partner; t++)
        if (t->in_directive == keyword->in_directive && !kiln__is_limit(t))
            blank(tr, t);
    note_word(tr, "kiln__inline_ptx");
}

static bool starts_with(const kiln__token *t, const char *prefix) {
    return t->length >= strlen(prefix) && memcmp(t->start, prefix, strlen(prefix)) == 0;
}

static void study_kernel(translator *tr, kiln__token *global) {
    kiln__token *name = NULL, *bounds = NULL, *body = global;
    while (!kiln__is_limit(body - 1) && !kiln__is_any(body - 1, "{ ; }"))
        body--;
    for (; !kiln__is_limit(body) && !kiln__is_any(body, "{ ; }"); body = kiln__after(body)) {
        if (kiln__is(body, "__launch_bounds__") && kiln__is(body + 1, "(") && body[1].partner)
            bounds = body + 1;
        else if (body > global && kiln__is_word(body) && kiln__is_any(body + 1, "( <") &&
                 !starts_with(body, "__") && !(name && kiln__is(name + 1, "<")))
            name = body;
    }
    if (!name || !kiln__is(body, "{") || !body->partner)
        return;
    tr->kernel_end = body->partner;
    if (kiln__is(name - 1, "*") || (kiln__is_type_keyword(name - 1) && !kiln__is(name - 1, "void")))
        kiln__insert_after(tr->arena, body,
                           "static_assert(false, \"a __global__ function must return void\");");

    /* A bound under an #if may not be the one that counts. */
    for (kiln__token *t = bounds ? bounds : body; t < body; t++)
        bounds = t->in_directive != global->in_directive ? NULL : bounds;
    kiln__names_put(tr->arena, bounds ? &tr->bounded : &tr->unbounded, kiln__token_span(name), name);
    if (bounds)
        kiln__insert_after(tr->arena, body,
                           kiln__arena_printf(tr->arena, "KILN__TELL_BOUND%s",
                                              kiln__flatten(tr->arena, bounds, bounds->partner + 1)));

    bool waits = false, shares = tr->has_loose_shared;
    for (kiln__token *t = body; t < body->partner; t++) {
        waits |=
            starts_with(t, "__sync") || starts_with(t, "__shfl") || kiln__is_any(t, "__ballot_sync sync");
        shares |= kiln__is(t, "__shared__");
    }
    if (waits) {
        kiln__names_put(tr->arena, &tr->waiting, kiln__token_span(name), name);
    } else if (!shares && !tr->plain && !tr->source->is_checked && kiln__cpu_split_strides(tr->arena, body)) {
        note_word(tr, "kiln__take_turn");
        tr->source->is_thrifty = true;
    }
}

static const char *translate_file(translator *tr, const char *text, bool is_users) {
    kiln__tokens tokens = kiln__tokenize(tr->arena, text);
    tr->kernel_end = tokens.first;
    for (kiln__token *t = tokens.first; t < tokens.end; t++) {
        if (!kiln__is_word(t))
            continue;
        kiln__names_put(tr->arena, &tr->words, kiln__token_span(t), t);
        tr->has_loose_shared |= t >= tr->kernel_end && kiln__is(t, "__shared__");
        if (kiln__is(t, "__shared__"))
            bind_shared(tr, t);
        else if (kiln__is(t, "__global__"))
            study_kernel(tr, t);
        else if (is_users && kiln__is_any(t, "asm __asm __asm__"))
            refuse_ptx(tr, t);
        else if (is_users && !t->edit && kiln__is_any(t, "__restrict__ __restrict"))
            kiln__replace(tr->arena, t, "KILN__UNIQUE");
        if (tr->source->is_checked)
            kiln__check_rewrite(tr->arena, t, tr->plain || !is_users);
    }
    return kiln__edited_text(tr->arena, &tokens);
}

/* ---- The table ---- */

/* "ns::k<float>" gives "k". */
static kiln__span short_name(const char *name) {
    const char *end = name + strcspn(name, "< "), *start = end;
    while (start > name && kiln__is_word_byte(start[-1]))
        start--;
    return (kiln__span){start, (size_t)(end - start)};
}

/* A message about the next line will name "&name", by which the runtime knows what to blame. */
static void write_origin(kiln__writer *out, const char *name) {
    kiln__write(out,
                kiln__arena_printf(out->arena, "#line 1 \"&%.*s\"\n", (int)strcspn(name, "\"\\\r\n"), name));
}

static void write_kernel(translator *tr, kiln__writer *out, size_t index) {
    const char *name = tr->build->kernels[index];
    bool loops = !tr->source->is_checked && !uses(tr, "KILN_TASKS") &&
                 !kiln__names_get(&tr->waiting, short_name(name));
    bool bounded =
        kiln__names_get(&tr->bounded, short_name(name)) && !kiln__names_get(&tr->unbounded, short_name(name));
    tr->source->has_loops |= loops;
    write_origin(out, name);
    kiln__write(out, kiln__arena_printf(tr->arena, "%s<&%s, %d>,\n",
                                        tr->source->is_checked ? "kiln__checked"
                                        : loops                ? "kiln__looped"
                                                               : "kiln__unlooped",
                                        name, bounded));
}

static void write_table(translator *tr, kiln__writer *out) {
    const kiln__build *build = tr->build;
    kiln__write(out, "\n\n#line 1 \"kiln\"\nstatic constexpr kiln__cpu_kernel kiln__kernels[] = {\n");
    for (size_t i = 0; i < build->kernel_count; i++)
        write_kernel(tr, out, i);

    kiln__write(out, "{}};\nstatic constexpr kiln__cpu_datum kiln__answers[] = {\n");
    for (size_t i = 0; i < build->question_count; i++)
        kiln__write(out,
                    kiln__arena_printf(tr->arena, "#line 1 \"kiln\"\nkiln__answer_to<%s>::kiln__datum,\n",
                                       build->questions[i]));

    kiln__write(out, "{}};\nstatic const kiln__cpu_datum kiln__variables[] = {\n");
    for (size_t i = 0; i < build->variable_count; i++) {
        const char *name = build->variables[i];
        write_origin(out, name);
        kiln__write(out, kiln__arena_printf(tr->arena, "{&%s, sizeof %s},\n", name, name));
    }
    kiln__write(
        out,
        kiln__arena_printf(
            tr->arena,
            "{}};\nextern \"C\" { KILN__EXPORT kiln__cpu_exports kiln__module = {%zu, %zu, %zu, %d, %d, %d, "
            "kiln__kernels, kiln__answers, kiln__variables, %s}; }\n",
            build->kernel_count, build->question_count, build->variable_count, uses(tr, "KILN_TASKS"),
            uses(tr, "KILN_ANY_ORDER"), uses(tr, "kiln_main"),
            tr->source->is_checked ? "kiln__find_shared_end" : "nullptr"));
}

/* A name such as "k<float4>" may use a part of the prelude that the unit does not. */
static void note_words(translator *tr, size_t count, const char *const *texts) {
    for (size_t i = 0; i < count; i++)
        translate_file(tr, texts[i], false);
}

static kiln_status translate(kiln__arena *arena, void *context) {
    static const char own_start[] = "#line 1 \"kiln/";
    translator *tr = context;
    const kiln__unit *unit = tr->build->unit;
    kiln__source_file *headers = KILN__NEW(arena, kiln__source_file, unit->header_count + 1);
    for (size_t i = 0; i < unit->header_count; i++) {
        const char *text = unit->headers[i].text;
        bool is_users = strncmp(text, own_start, sizeof own_start - 1) != 0;
        headers[i] = (kiln__source_file){unit->headers[i].name, translate_file(tr, text, is_users)};
    }
    kiln__writer out = {.arena = arena};
    const char *body = translate_file(tr, unit->text, true);
    note_words(tr, tr->build->kernel_count, tr->build->kernels);
    note_words(tr, tr->build->question_count, tr->build->questions);

    kiln__cpu_prelude_write(&out, &tr->words, tr->plain, tr->source);
    kiln__write(&out, "#line 1 \"kiln\"\n");
    kiln__write(&out, body);
    write_table(tr, &out);
    tr->source->has_steady_branches = uses(tr, "KILN_STEADY_BRANCHES");
    tr->source->is_tasks = uses(tr, "KILN_TASKS");
    tr->source->has_lanes = uses(tr, "KILN_LANE_LOOPS");
    tr->source->text = out.data;
    tr->source->headers = headers;
    return KILN_OK;
}

kiln_status kiln__cpu_translate(kiln__arena *arena, const kiln__build *build, bool plain, bool checked,
                                kiln__cpu_source *source) {
    *source = (kiln__cpu_source){.is_checked = checked, .is_thrifty = checked && !plain};
    translator tr = {.arena = arena, .build = build, .plain = plain, .source = source};
    return kiln__guarded(arena, translate, &tr);
}

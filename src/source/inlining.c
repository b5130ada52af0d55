/* Writes a text's own headers into it. Marks keep each line's place. A header that guards itself loses the
 * guard where it can, so that its declarations can be told apart and used one by one. */
#include "source/builder.h"
#include "source/declarations.h"

typedef struct inliner {
    kiln__builder builder;
    kiln__writer out;
    kiln__names open, done, guarded; /* files, by name */
} inliner;

static bool is_pragma_once(const kiln__token *t) {
    return kiln__is_directive(t, "pragma") && kiln__is(t + 2, "once");
}

/* The #endif of a guard around the whole file, or NULL. */
static const kiln__token *guard_end(const kiln__tokens *tokens) {
    const kiln__token *first = tokens->first;
    if (!kiln__is_directive(first, "ifndef") || !kiln__is_directive(first->partner + 1, "define") ||
        !kiln__same_text(first + 2, first->partner + 3))
        return NULL;
    int depth = 0;
    for (const kiln__token *t = first; t < tokens->end; t++) {
        depth += kiln__nesting_of(t);
        if (depth == 0 || (depth == 1 && kiln__is_directive(t, "else elif")))
            return depth == 0 && t->partner + 1 == tokens->end ? t : NULL;
    }
    return NULL;
}

static void write_mark(inliner *in, const kiln__file *file, long line) {
    kiln__write(&in->out, "\n");
    kiln__write(&in->out, kiln__block_mark(in->out.arena, kiln__span_of(file->path), line));
}

static void write_header(inliner *in, kiln__file *file, bool conditional);

static void write_file(inliner *in, const kiln__file *file, const kiln__token *guard, bool conditional) {
    const char *done = file->tokens.text.start;
    long line = 1;
    write_mark(in, file, line);
    int depth = 0;
    for (const kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
        if (t->kind != KILN__TOKEN_DIRECTIVE)
            continue;
        kiln__file *header =
            kiln__is_directive(t, "include") ? kiln__include_target(&in->builder, t + 2) : NULL;
        header = header && !header->embedded ? header : NULL;
        if (!header && !is_pragma_once(t) && !(guard && (t == guard || t == file->tokens.first))) {
            depth += kiln__nesting_of(t);
            continue;
        }
        kiln__write_span(&in->out, done, t->start);
        if (header)
            write_header(in, header, conditional || depth > 0);
        line += kiln__count_lines(done, t->partner->start);
        done = t->partner->start;
        write_mark(in, file, line);
    }
    kiln__write_span(&in->out, done, file->tokens.end->start);
}

static void write_header(inliner *in, kiln__file *file, bool conditional) {
    kiln__arena *arena = in->out.arena;
    kiln__span name = kiln__span_of(file->name);
    if (kiln__names_get(&in->open, name) || kiln__names_get(&in->done, name))
        return;
    const kiln__token *guard = guard_end(&file->tokens);
    bool once = guard != NULL;
    for (const kiln__token *t = file->tokens.first; t < file->tokens.end; t++)
        once |= is_pragma_once(t);

    /* Under a condition, only the compiler knows whether this is the first time. */
    bool needs_guard = once && (conditional || kiln__names_get(&in->guarded, name));
    if (once)
        kiln__names_put(arena, needs_guard ? &in->guarded : &in->done, name, file);
    unsigned long long id = kiln__digest_of(file->tokens.text.start, file->tokens.text.length).low;
    if (needs_guard)
        kiln__write(&in->out, kiln__arena_printf(arena, "\n#ifndef KILN__%llx\n#define KILN__%llx", id, id));
    kiln__names_put(arena, &in->open, name, file);
    kiln__include_enter(&in->builder, file->path);
    write_file(in, file, guard, conditional || needs_guard);
    in->builder.depth--;
    kiln__names_put(arena, &in->open, name, NULL);
    if (needs_guard)
        kiln__write(&in->out, "\n#endif");
}

const char *kiln__inline_headers(kiln__arena *arena, const char *name, const char *text) {
    kiln__unit unit = {0};
    kiln__unit_request request = {.name = name, .text = text, .folder = ""};
    inliner in = {.builder = {.arena = arena, .request = &request, .unit = &unit}, .out = {.arena = arena}};
    kiln__builder_load(&in.builder);
    write_file(&in, in.builder.main, NULL, false);
    return in.out.data;
}

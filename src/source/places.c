/* Writes a file out with its edits. The marks in it cut it into regions, each introduced by a #line, so that
 * compilers, assert and debuggers all name the user's own place. */
#include "source/builder.h"

#include "base/integers.h"

#include <stdio.h>
#include <stdlib.h>

void kiln__line_write(kiln__writer *out, long line, const char *name) {
    char start[32];
    (void)snprintf(start, sizeof start, "#line %ld \"", line);
    kiln__write(out, start);
    while (*name) {
        size_t plain = strcspn(name, "\"\\\n\r");
        kiln__write_span(out, name, name + plain);
        name += plain;
        if (*name)
            kiln__write(out, *name == '"' ? "\\\"" : *name == '\\' ? "\\\\" : " ");
        name += *name != '\0';
    }
    kiln__write(out, "\"\n");
}

const char *kiln__block_mark(kiln__arena *arena, kiln__span name, long line) {
    char *safe = kiln__arena_copy(arena, name);
    for (char *p = safe; (p = strpbrk(p, "*\n")) != NULL;)
        *p = '?';
    return kiln__arena_printf(arena, KILN__MARK_BLOCK "%s:%ld*/", safe, line);
}

/* C allows no larger number, and counting on from one must not overflow. */
static long read_line_number(const char *digits) {
    return kiln__clamp(strtol(digits, NULL, 10), 0, INT32_MAX);
}

long kiln__mark_read(kiln__span mark, kiln__span *name) {
    *name = (kiln__span){mark.start + KILN__MARK_LENGTH, mark.length - KILN__MARK_LENGTH - 2};
    while (name->length && name->start[name->length] != ':')
        name->length--;
    long line = read_line_number(name->start + name->length + 1);
    return line > 0 ? line : 1;
}

/* A run of text whose lines count up from `line` at `at`. */
typedef struct origin {
    const char *name, *shown, *at;
    long line;
} origin;

typedef struct copier {
    kiln__builder *builder;
    const kiln__tokens *tokens;
    kiln__writer *out;
    const char *done;
    kiln__region *region;
    origin file, block;     /* block.name is NULL outside one */
    const char *place_ends; /* the end of the line that a place covers, or NULL */
} copier;

static void copy_to(copier *c, const char *end) {
    kiln__write_span(c->out, c->done, end);
    c->done = end;
}

/* How many regions so far are shown under this name; with a `line`, only those that begin on it. */
static int *twins_of(kiln__builder *builder, const char *shown, long line) {
    kiln__span key = kiln__span_of(kiln__arena_printf(builder->arena, "%ld:%s", line, shown));
    int *count = kiln__names_get(&builder->twins, key);
    if (!count)
        kiln__names_put(builder->arena, &builder->twins, key, count = KILN__NEW(builder->arena, int, 1));
    return count;
}

static void begin_region(copier *c, origin *from, bool announce) {
    from->line += kiln__count_lines(from->at, c->done);
    from->at = c->done;
    if (c->region)
        c->region->end = c->done;

    kiln__unit *unit = c->builder->unit;
    const char *end = c->tokens->text.start + c->tokens->text.length;
    c->region = KILN__NEW(c->builder->arena, kiln__region, 1);
    *c->region = (kiln__region){from->name, from->shown, from->line, c->done, end, c->tokens, unit->regions};
    unit->regions = c->region;
    ++*twins_of(c->builder, from->shown, 0);
    ++*twins_of(c->builder, from->shown, from->line);
    c->place_ends = NULL;
    if (!announce)
        return;
    if (c->out->length && c->out->data[c->out->length - 1] != '\n')
        kiln__write(c->out, "\n");
    kiln__line_write(c->out, from->line, from->name);
}

static origin *current_origin(copier *c) { return c->block.name ? &c->block : &c->file; }

/* Two functions may come from one line, or both be called "function", and messages must tell them apart.
 * Each later one takes a longer path to the same file, which a profiler or a debugger can still open. */
static origin new_origin(const copier *c, kiln__span name, long line, bool many_lines) {
    origin made = {.shown = kiln__arena_copy(c->builder->arena, name), .at = c->done, .line = line};
    int twins = *twins_of(c->builder, made.shown, many_lines ? 0 : line);
    kiln__writer path = {.arena = c->builder->arena};
    for (; twins; twins /= 2)
        kiln__write(&path, *made.shown == '/' ? twins % 2 ? "/." : "//." : twins % 2 ? "./" : ".//");
    kiln__write(&path, made.shown);
    made.name = kiln__written(&path);
    return made;
}

static void pass_mark(copier *c, kiln__span mark) {
    copy_to(c, mark.start);
    c->done += mark.length;
    kiln__span name;
    long line = kiln__mark_read(mark, &name);
    if (strncmp(mark.start, KILN__MARK_BLOCK, KILN__MARK_LENGTH) == 0) {
        c->block = name.length ? new_origin(c, name, line, true) : (origin){0};
        begin_region(c, current_origin(c), true);
        return;
    }
    origin place = new_origin(c, name, line, false);
    begin_region(c, &place, true);
    c->place_ends = c->done + strcspn(c->done, "\n");
}

static void pass_directive(copier *c, const kiln__token *end) {
    const kiln__token *word = end->partner + 1;
    bool renumbers = kiln__is(word, "line") && word[1].kind == KILN__TOKEN_NUMBER;
    /* A branch that is skipped takes its #line directives with it. */
    bool resumes = c->tokens->mark_count && kiln__is_any(word, "else elif endif");
    if (!*end->start || (!renumbers && !resumes))
        return;
    copy_to(c, end->start + 1);
    origin *from = current_origin(c);
    if (renumbers) {
        from->line = read_line_number(word[1].start);
        from->at = c->done;
        if (word[2].kind == KILN__TOKEN_STRING && word[2].length >= 2)
            from->name = from->shown =
                kiln__arena_copy(c->builder->arena, (kiln__span){word[2].start + 1, word[2].length - 2});
    }
    begin_region(c, from, resumes);
}

void kiln__file_write(kiln__builder *builder, const kiln__file *file, kiln__writer *out) {
    const kiln__tokens *tokens = &file->tokens;
    copier c = {.builder = builder, .tokens = tokens, .out = out, .done = tokens->text.start};
    c.file = (origin){file->path, file->path, c.done, 1};
    begin_region(&c, &c.file, true);

    size_t mark = 0;
    for (const kiln__token *t = tokens->first; t <= tokens->end; t++) {
        while (mark < tokens->mark_count && tokens->marks[mark].start < t->start)
            pass_mark(&c, tokens->marks[mark++]);
        if (c.place_ends && t->start > c.place_ends && !t->in_directive && t->length) {
            copy_to(&c, t->start);
            begin_region(&c, current_origin(&c), true);
        }
        if (t->edit) {
            copy_to(&c, t->start);
            kiln__write_edited(out, t);
            c.done += t->length;
        }
        if (t->kind == KILN__TOKEN_DIRECTIVE_END)
            pass_directive(&c, t);
    }
    copy_to(&c, tokens->end->start);
    kiln__write(out, "\n");
}

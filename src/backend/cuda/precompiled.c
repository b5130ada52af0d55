/* Most of a compile with cuRAND or CUB goes on reading their headers. NVRTC can save that work for the life
 * of the process, but saving it costs most of another compile and over 100 MB, so it is done only for an
 * opening that comes a second time. NVRTC does not notice when a header changes: so the opening stops before
 * the user's first header, and all of its text is in the key. Whatever goes wrong, a plain compile has the
 * last word. */
#include "backend/cuda/precompiled.h"

#include "base/system.h"
#include "source/tokens.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define OPENING "kiln-opening"
#define DEFINES "kiln-defines"

/* NVRTC has one heap for these in a process. Whoever finds it busy does without. It guards the stores too. */
static atomic_bool busy;

typedef struct split {
    const kiln__unit *whole;
    kiln__unit unit; /* the same source, with its opening as a header; no text where it has none */
    kiln__digest key;
} split;

/* Those have a #line, which NVRTC cannot precompile. */
static bool is_users_header(const kiln__unit *unit, const kiln__token *name) {
    for (size_t i = 0; i < unit->header_count; i++)
        if (kiln__span_is((kiln__span){name->start + 1, name->length - 2}, unit->headers[i].name))
            return strstr(unit->headers[i].text, "#line ") != NULL;
    return false;
}

/* The end of the last include in the run of plain directives from `t` on; or NULL. */
static const char *end_of_opening(const kiln__unit *unit, const kiln__token *t) {
    const char *end = NULL;
    for (; kiln__is_directive(t, "include define undef pragma"); t = t->partner + 1) {
        if (!kiln__is(t + 1, "include"))
            continue;
        if (t[2].kind != KILN__TOKEN_HEADER || t[2].length < 2 || is_users_header(unit, t + 2))
            break;
        end = t->partner->start;
    }
    return end;
}

static void list_headers(kiln__arena *arena, split *s, const char *opening) {
    const kiln__unit *whole = s->whole;
    s->unit.headers = KILN__NEW(arena, kiln__source_file, whole->header_count + 1);
    s->unit.headers[s->unit.header_count++] = (kiln__source_file){OPENING, opening};
    s->key = kiln__digest_add_string(s->key, opening);
    for (size_t i = 0; i < whole->header_count; i++) {
        kiln__source_file header = whole->headers[i];
        if (strcmp(header.name, DEFINES) == 0 && strncmp(header.text, "#line ", 6) == 0)
            header.text += strcspn(header.text, "\n");
        /* A toolkit header could include any of them, but could then not be precompiled. */
        if (!strstr(header.text, "#line "))
            s->key = kiln__digest_add_string(s->key, header.text);
        s->unit.headers[i] = header;
    }
}

/* The user's text starts after the unit's first #line. */
static kiln_status cut(kiln__arena *arena, void *context) {
    split *s = context;
    const char *text = s->whole->text;
    kiln__tokens tokens = kiln__tokenize(arena, text);
    const kiln__token *line = tokens.first;
    while (line < tokens.end && !kiln__is_directive(line, "line"))
        line++;
    const char *end = line < tokens.end ? end_of_opening(s->whole, line->partner + 1) : NULL;
    if (!end)
        return KILN_OK;

    kiln__writer opening = {.arena = arena}, rest = {.arena = arena};
    kiln__write_span(&opening, text, line->start);
    kiln__write_span(&opening, line->partner->start, end);
    kiln__write(&opening, "\n");
    kiln__write(&rest, "#include \"" OPENING "\"\nextern \"C\" {}\n");
    kiln__write_span(&rest, line->start, line->partner->start);
    for (const char *at = line->partner->start; at < end; at++)
        kiln__write(&rest, *at == '\n' ? "\n" : NULL);
    kiln__write(&rest, end);

    s->unit = *s->whole;

    list_headers(arena, s, opening.data);
    s->unit.text = rest.data;
    return KILN_OK;
}

/* NULL for an opening that has not been seen. */
static bool *refusal_of(kiln__precompiled *store, kiln__digest key) {
    for (size_t i = 0; i < store->seen_count && i < KILN__PRECOMPILED_MEMORY; i++)
        if (kiln__digest_equal(store->seen[i].key, key))
            return &store->seen[i].refused;
    return NULL;
}

static void move_to_front(kiln__precompiled *store, size_t at) {
    __typeof__(*store->made) moved = store->made[at];
    memmove(store->made + 1, store->made, at * sizeof moved);
    store->made[0] = moved;
}

static bool create(kiln__precompiled *store, const split *s, bool *refused, kiln__attempt *attempt,
                   void *context) {
    char *folder = kiln__scratch_folder_new();
    if (!folder)
        return false;
    kiln__text option = {0};
    kiln__text_printf(&option, "--create-pch=%s/opening.pch", folder);
    bool compiled = !option.failed && attempt(context, &s->unit, option.data) == KILN_OK;
    kiln__held_file file;
    *refused = !compiled || !kiln__file_hold(strchr(option.data, '=') + 1, &file);
    if (!*refused) {
        move_to_front(store, KILN__PRECOMPILED_FILES - 1);
        kiln__file_let_go(&store->made[0].file);
        store->made[0].key = s->key;
        store->made[0].file = file;
    }
    kiln__text_free(&option);
    kiln__scratch_folder_remove(folder);
    free(folder);
    return compiled;
}

static bool try_precompiled(kiln__precompiled *store, const split *s, kiln__attempt *attempt, void *context) {
    for (size_t i = 0; i < KILN__PRECOMPILED_FILES; i++) {
        if (store->made[i].file.path[0] && kiln__digest_equal(store->made[i].key, s->key)) {
            move_to_front(store, i);
            char option[64];
            snprintf(option, sizeof option, "--use-pch=%s", store->made[0].file.path);
            return attempt(context, &s->unit, option) == KILN_OK;
        }
    }
    bool *refused = refusal_of(store, s->key);
    return refused && !*refused && create(store, s, refused, attempt, context);
}

/* Where the plain compile failed too, the fault was the source's, and the opening gets another chance. */
static void note(kiln__precompiled *store, kiln__digest key, bool compiled) {
    bool *refused = refusal_of(store, key);
    if (refused) {
        *refused &= compiled;
    } else {
        size_t at = store->seen_count++ % KILN__PRECOMPILED_MEMORY;
        store->seen[at].key = key;
        store->seen[at].refused = false;
    }
}

kiln_status kiln__precompiled_compile(kiln__precompiled *store, const kiln__unit *unit, kiln__digest options,
                                      kiln__attempt *attempt, void *context) {
    kiln__arena arena = {0};
    split s = {.whole = unit, .key = options};
    bool has_opening = kiln__guarded(&arena, cut, &s) == KILN_OK && s.unit.text, done = false;
    if (has_opening && !atomic_exchange(&busy, true)) {
        done = try_precompiled(store, &s, attempt, context);
        busy = false;
    }
    kiln__arena_free(&arena);
    if (done)
        return KILN_OK;
    kiln_status status = attempt(context, unit, NULL);
    if (has_opening && !atomic_exchange(&busy, true)) {
        note(store, s.key, status == KILN_OK);
        busy = false;
    }
    return status;
}

void kiln__precompiled_clear(kiln__precompiled *store) {
    for (size_t i = 0; i < KILN__PRECOMPILED_FILES; i++)
        kiln__file_let_go(&store->made[i].file);
}

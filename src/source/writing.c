/* The arena-backed pieces that the tokenizer's users build with: strings, edits and maps of names. */
#include "source/tokens.h"

/* ---- Strings ---- */

void kiln__write_span(kiln__writer *writer, const char *start, const char *end) {
    size_t count = (size_t)(end - start);
    if (!writer->data || writer->length + count >= writer->capacity) {
        writer->capacity = writer->length * 2 + count + 128;
        writer->data =
            memcpy(KILN__NEW(writer->arena, char, writer->capacity), kiln__written(writer), writer->length);
    }
    memcpy(writer->data + writer->length, start, count);
    writer->length += count;
}

void kiln__write(kiln__writer *writer, const char *string) {
    if (string)
        kiln__write_span(writer, string, string + strlen(string));
}

void kiln__write_edited(kiln__writer *writer, const kiln__token *t) {
    kiln__edit edit = t->edit ? *t->edit : (kiln__edit){0};
    kiln__write(writer, edit.before);
    if (edit.instead)
        kiln__write(writer, edit.instead);
    else
        kiln__write_span(writer, t->start, t->start + t->length);
    kiln__write(writer, edit.after);
}

const char *kiln__flatten(kiln__arena *arena, const kiln__token *first, const kiln__token *end) {
    kiln__writer writer = {.arena = arena};
    for (const kiln__token *t = first; t < end && !kiln__is_limit(t); t = kiln__next(t)) {
        if (t > first && t->start > t[-1].start + t[-1].length)
            kiln__write(&writer, " ");
        kiln__write_edited(&writer, t);
    }
    return kiln__written(&writer);
}

/* ---- Edits ---- */

static kiln__edit *edit_of(kiln__arena *arena, kiln__token *t) {
    if (!t->edit)
        t->edit = KILN__NEW(arena, kiln__edit, 1);
    return t->edit;
}

void kiln__insert_before(kiln__arena *arena, kiln__token *t, const char *text) {
    kiln__edit *edit = edit_of(arena, t);
    edit->before = edit->before ? kiln__arena_printf(arena, "%s%s", edit->before, text) : text;
}

void kiln__insert_after(kiln__arena *arena, kiln__token *t, const char *text) {
    kiln__edit *edit = edit_of(arena, t);
    edit->after = edit->after ? kiln__arena_printf(arena, "%s%s", text, edit->after) : text;
}

void kiln__replace(kiln__arena *arena, kiln__token *t, const char *text) {
    edit_of(arena, t)->instead = text;
}

const char *kiln__edited_text(kiln__arena *arena, const kiln__tokens *tokens) {
    kiln__writer out = {.arena = arena};
    const char *done = tokens->text.start;
    for (const kiln__token *t = tokens->first; t < tokens->end; t++) {
        if (!t->edit)
            continue;
        kiln__write_span(&out, done, t->start);
        kiln__write_edited(&out, t);
        done = t->start + t->length;
    }
    kiln__write(&out, done);
    return kiln__written(&out);
}

/* ---- Names ---- */

static struct kiln__name_slot *slot_of(const kiln__names *names, kiln__span name) {
    for (size_t at = kiln__digest_of(name.start, name.length).low;; at++) {
        struct kiln__name_slot *slot = &names->slots[at & (names->capacity - 1)];
        if (!slot->name.start ||
            (slot->name.length == name.length && memcmp(slot->name.start, name.start, name.length) == 0))
            return slot;
    }
}

void *kiln__names_get(const kiln__names *names, kiln__span name) {
    return names->count ? slot_of(names, name)->value : NULL;
}

void kiln__names_put(kiln__arena *arena, kiln__names *names, kiln__span name, void *value) {
    if (names->count * 2 >= names->capacity) {
        kiln__names larger = {.count = names->count, .capacity = names->capacity ? names->capacity * 4 : 16};
        larger.slots = KILN__NEW(arena, struct kiln__name_slot, larger.capacity);
        for (size_t i = 0; i < names->capacity; i++)
            if (names->slots[i].name.start)
                *slot_of(&larger, names->slots[i].name) = names->slots[i];
        *names = larger;
    }
    struct kiln__name_slot *slot = slot_of(names, name);
    names->count += !slot->name.start;
    *slot = (struct kiln__name_slot){name, value};
}

/* Growing strings. The capacity counts the NUL, and doubles. */
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 128 };

kiln__span kiln__span_of(const char *string) { return (kiln__span){string, string ? strlen(string) : 0}; }

bool kiln__span_is(kiln__span span, const char *string) {
    return strlen(string) == span.length && (span.length == 0 || !memcmp(span.start, string, span.length));
}

const char *kiln__span_find(kiln__span span, const char *part) {
    return span.length ? memmem(span.start, span.length, part, strlen(part)) : NULL;
}

bool kiln__text_reserve(kiln__text *text, size_t count) {
    if (text->failed)
        return false;
    if (count < text->capacity - text->length)
        return true;
    char *data = NULL;
    size_t capacity = text->capacity ? 2 * text->capacity : SMALLEST_CAPACITY;
    if (count < SIZE_MAX / 4) {
        if (capacity <= text->length + count)
            capacity = text->length + count + 1;
        data = realloc(text->data, capacity);
    }
    if (!data) {
        kiln__mishap_note(ENOMEM);
        text->failed = true;
        return false;
    }
    data[text->length] = '\0';
    text->data = data;
    text->capacity = capacity;
    return true;
}

char *kiln__text_extend(kiln__text *text, size_t count) {
    if (!kiln__text_reserve(text, count))
        return NULL;
    text->length += count;
    text->data[text->length] = '\0';
    return text->data + text->length - count;
}

void kiln__text_append(kiln__text *text, const void *bytes, size_t count) {
    if (!kiln__text_reserve(text, count) || count == 0)
        return;
    memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void kiln__text_add(kiln__text *text, const char *string) { kiln__text_append(text, string, strlen(string)); }

void kiln__text_printf(kiln__text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    kiln__text_vprintf(text, format, args);
    va_end(args);
}

void kiln__text_vprintf(kiln__text *text, const char *format, va_list args) {
    /* The first try uses the room that there is, and measures for the second. */
    for (size_t needed = 0; kiln__text_reserve(text, needed);) {
        size_t room = text->capacity - text->length;
        va_list copy;
        va_copy(copy, args);
        int length = vsnprintf(text->data + text->length, room, format, copy);
        va_end(copy);
        if (length >= 0 && (size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
        text->data[text->length] = '\0';
        text->failed = length < 0;
        needed = (size_t)length;
    }
}

const char *kiln__text_string(const kiln__text *text) { return text->data ? text->data : ""; }

kiln_status kiln__text_status(const kiln__text *text) { return text->failed ? kiln__fail_memory() : KILN_OK; }

char *kiln__text_take(kiln__text *text) {
    if (!kiln__text_reserve(text, 0)) {
        kiln__text_free(text);
        kiln__fail_memory();
        return NULL;
    }
    char *string = text->data;
    *text = (kiln__text){0};
    return string;
}

void kiln__text_free(kiln__text *text) {
    free(text->data);
    *text = (kiln__text){0};
}

/* A growing string or byte list. Zero is empty. Running out of memory is sticky, so it is checked once. */
#ifndef KILN_BASE_TEXT_H
#define KILN_BASE_TEXT_H

#include "base/error.h"

typedef struct kiln__text {
    char *data; /* NUL-terminated once anything is added */
    size_t length, capacity;
    bool failed;
} kiln__text;

/* A piece of some other string. Print it with "%.*s" and KILN__SPAN(span). */
typedef struct kiln__span {
    const char *start;
    size_t length;
} kiln__span;
#define KILN__SPAN(span) (int)(span).length, (span).start

kiln__span kiln__span_of(const char *string);
bool kiln__span_is(kiln__span span, const char *string);
const char *kiln__span_find(kiln__span span, const char *part); /* NULL where it has none */

/* Makes room for `count` more bytes and the NUL. False if memory ran out. */
bool kiln__text_reserve(kiln__text *text, size_t count);

/* Makes `text` longer by `count` bytes for the caller to fill in, and returns where they start, or NULL. */
char *kiln__text_extend(kiln__text *text, size_t count);

void kiln__text_append(kiln__text *text, const void *bytes, size_t count);
void kiln__text_add(kiln__text *text, const char *string);
void kiln__text_printf(kiln__text *text, const char *format, ...) KILN__PRINTF(2);
void kiln__text_vprintf(kiln__text *text, const char *format, va_list args);

/* The string so far, never NULL. */
const char *kiln__text_string(const kiln__text *text);

/* KILN_OK, or the failure if memory ran out at any point. */
kiln_status kiln__text_status(const kiln__text *text);

/* Hands the string to the caller, who frees it, and empties `text`. NULL, with a failure, if memory ran out.
 */
char *kiln__text_take(kiln__text *text);
void kiln__text_free(kiln__text *text);
/* Makes the text this thread's failure, and empties it. */
kiln_status kiln__fail_with_text(kiln_status status, kiln__text *text);

#endif

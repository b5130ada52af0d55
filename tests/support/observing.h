/* Reading profiles, traces and the log in tests. */
#ifndef KILN_TESTS_OBSERVING_H
#define KILN_TESTS_OBSERVING_H

#include "support/support.h"

#include "base/system.h"

#include <string.h>

/* The one row whose name has this part. */
static inline const kiln_profile_row *row_with(const kiln_profile *profile, const char *part) {
    static const kiln_profile_row none;
    const kiln_profile_row *found = &none;
    assert_made(profile);
    for (size_t i = 0; i < profile->row_count; i++)
        if (strstr(profile->rows[i]->name, part)) {
            assert_ptr_equal(found, &none);
            found = profile->rows[i];
        }
    if (found == &none)
        fail_msg("no row has \"%s\" in:\n%s", part, profile->table);
    return found;
}

static inline int occurrences(const char *text, const char *part) {
    int count = 0;
    for (size_t length = strlen(part); *text; text++)
        count += *text == *part && strncmp(text, part, length) == 0;
    return count;
}

/* A log callback whose `user` is a kiln__text. */
static inline void collect_log(void *user, const char *topic, const char *message) {
    kiln__text_printf(user, "[%s] %s\n", topic, message);
}

/* The end of the JSON value that starts here, or NULL. It knows strings, plain numbers, lists and objects. */
static inline const char *json_end(const char *at) {
    at += *at == '\n';
    if (*at == '"') {
        while (*++at != '"')
            if ((unsigned char)*at < ' ' || (*at == '\\' && at[1] != 'u'))
                return NULL;
        return at + 1;
    }
    if (*at != '[' && *at != '{') {
        const char *start = at;
        while ((*at >= '0' && *at <= '9') || *at == '.')
            at++;
        return at > start ? at : NULL;
    }
    char close = *at == '[' ? ']' : '}';
    if (at[1] == '\n' && at[2] == close)
        return at + 3;
    do {
        if (close == '}' && (at[1] != '"' || !(at = json_end(at + 1)) || *at != ':'))
            return NULL;
        if (!(at = json_end(at + 1)))
            return NULL;
        at += *at == '\n';
    } while (*at == ',');
    return *at == close ? at + 1 : NULL;
}

/* Reads a trace, which must be whole JSON. */
static inline void read_trace(const char *path, kiln__text *trace) {
    kiln__text_free(trace);
    assert_ok(kiln__file_read(path, trace));
    const char *end = json_end(kiln__text_string(trace));
    assert_made(end);
    assert_string_equal(end, "\n");
}

#endif

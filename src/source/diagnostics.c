/* Gives every compiler's messages one form. The compiler saw translated text, so each column is traced back
 * through the edits, and the excerpt is cut from what the user wrote. */
#include "source/builder.h"

#include <stdlib.h>

enum { EXCERPT_BEFORE = 48, EXCERPT_WIDTH = 96 };

/* Finding a message's text takes a walk over its file, so only this many errors, and as many other messages,
 * get one. */
enum { MOST_EXCERPTS = 200 };

typedef struct message {
    kiln__span file, severity, words;
    long line, column; /* the column counts bytes from 1, and is 0 where unknown */
    bool bare;         /* it gets no excerpt */
    bool early;        /* gcc says how it got into a template before it gives the error */
} message;

static const char *line_end(const char *p) { return p + strcspn(p, "\n"); }
static const char *next_line(const char *p) { return *line_end(p) ? line_end(p) + 1 : line_end(p); }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* ---- Reading the log ---- */

/* What follows the place: "error: ...", "warning #177-D: ..." or gcc's "  required from here". */
static bool read_words(const char *p, const char *end, message *m) {
    static const char *const severities[][2] = {
        {"error", "error"},     {"fatal error", "error"}, {"catastrophic error", "error"},
        {"warning", "warning"}, {"note", "note"},         {"remark", "note"}};
    const char *colon = memchr(p, ':', (size_t)(end - p));
    for (size_t i = 0; colon && i < sizeof severities / sizeof *severities; i++) {
        if (starts_with(p, severities[i][0])) {
            m->severity = kiln__span_of(severities[i][1]);
            p = colon + 1;
            break;
        }
    }
    m->early = !m->severity.start;
    if (m->early && *p != ' ')
        return false;
    if (m->early)
        m->severity = kiln__span_of("note");
    p += strspn(p, " ");
    m->words = (kiln__span){p, (size_t)(end - p)};
    return true;
}

/* "file(line): " from NVRTC, and "file:line:column: " from the others. A file's name may hold either sign. */
static bool read_message(const char *start, message *m) {
    const char *end = line_end(start);
    for (const char *p = start + 1; p < end && *start != ' '; p++) {
        if ((*p != '(' && *p != ':') || !is_digit(p[1]))
            continue;
        char *rest = NULL;
        *m = (message){.file = {start, (size_t)(p - start)}, .line = strtol(p + 1, &rest, 10)};
        if (*p == ':' && *rest == ':' && is_digit(rest[1]))
            m->column = strtol(rest + 1, &rest, 10);
        const char *separator = *p == '(' ? "): " : ": ";
        if (starts_with(rest, separator) && read_words(rest + strlen(separator), end, m))
            return true;
    }
    return false;
}

/* NVRTC gives no column, but repeats the line, two spaces in, and marks it. */
static long caret_column(const char *line) {
    size_t indent = strspn(line, " \t");
    return indent >= 2 && line[indent] == '^' && line + indent + 1 == line_end(line) ? (long)indent - 1 : 0;
}

static bool is_noise(kiln__span line) {
    static const char *const signs[] = {"detected in the compilation of",
                                        "Remark: The warnings",
                                        "ompilation terminated",
                                        "In file included from",
                                        "                 from ",
                                        ": In ",
                                        ": At global scope",
                                        " generated."};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (kiln__span_find(line, signs[i]))
            return true;
    return line.length == 0;
}

/* ---- Finding the user's text ---- */

static const kiln__region *find_line(const kiln__unit *unit, const message *m, kiln__span *text) {
    for (const kiln__region *r = unit->regions; r; r = r->next) {
        if (!kiln__span_is(m->file, r->name) || m->line < r->line)
            continue;
        const char *p = r->start;
        long line = r->line;
        for (; line < m->line && line_end(p) < r->end; line++)
            p = line_end(p) + 1;
        const char *end = line_end(p) < r->end ? line_end(p) : r->end;
        *text = (kiln__span){p, (size_t)(end - p)};
        if (line == m->line && (p < r->end || !*p))
            return r;
    }
    return NULL;
}

static long length_of(const char *string) { return string ? (long)strlen(string) : 0; }

static const char *trace_column(const kiln__tokens *tokens, kiln__span line, long column) {
    const char *end = line.start + line.length;
    long offset = column - 1;
    for (const kiln__token *t = tokens->first; t < tokens->end && t->start < end; t++) {
        if (!t->edit || t->start < line.start)
            continue;
        long start = t->start - line.start;
        long length = length_of(t->edit->before) + length_of(t->edit->after) +
                      (t->edit->instead ? length_of(t->edit->instead) : (long)t->length);
        if (offset < start)
            break;
        if (offset < start + length)
            return t->start;
        offset -= length - (long)t->length;
    }
    return offset < (long)line.length ? line.start + offset : end;
}

/* Copies the line as the user wrote it, and returns where `at` has got to. */
static size_t restore_line(kiln__span line, const char *at, kiln__text *out) {
    const char *p = line.start + strspn(line.start, " \t"), *end = line.start + line.length;
    size_t caret = 0;
    while (p < end) {
        if (p <= at)
            caret = out->length;
        const char *close = starts_with(p, KILN__MARK_ALIAS) ? strstr(p, "*/") : NULL;
        if (close) {
            kiln__text_append(out, p + KILN__MARK_LENGTH, (size_t)(close - p) - KILN__MARK_LENGTH);
            p = close + strcspn(close, " \n") + 1;
        } else if (starts_with(p, KILN__MARK_PLACE) || starts_with(p, KILN__MARK_BLOCK)) {
            break;
        } else {
            kiln__text_append(out, *p == '\t' ? " " : p, 1);
            p++;
        }
    }
    return at >= p ? out->length : caret;
}

static bool continues_character(char byte) { return ((unsigned char)byte & 0xC0) == 0x80; }

static void write_excerpt(kiln__span line, const char *at, kiln__text *out) {
    kiln__text restored = {0};
    size_t caret = restore_line(line, at ? at : line.start, &restored);
    const char *text = kiln__text_string(&restored);
    size_t start = 0, end = restored.length;
    if (end > EXCERPT_WIDTH) {
        start = caret > EXCERPT_BEFORE ? caret - EXCERPT_BEFORE : 0;
        end = start + EXCERPT_WIDTH < end ? start + EXCERPT_WIDTH : end;
    }
    while (start && continues_character(text[start]))
        start--;
    while (continues_character(text[end]))
        end++;
    int width = start ? 4 : 0;
    for (size_t i = start; i < caret; i++)
        width += !continues_character(text[i]);

    if (end)
        kiln__text_printf(out, "    %s%.*s%s\n", start ? "... " : "", (int)(end - start), text + start,
                          end < restored.length ? " ..." : "");
    if (end && at)
        kiln__text_printf(out, "    %*s^\n", width, "");
    out->failed |= restored.failed;
    kiln__text_free(&restored);
}

/* ---- Writing ---- */

/* The construct that kiln__refuse named on this line, if any, and where. */
static const char *find_refusal(const kiln__tokens *tokens, kiln__span line, const char **at) {
    for (const kiln__token *t = tokens->first; t < tokens->end && t->start < line.start + line.length; t++) {
        const char *name = t->start >= line.start && t->edit && t->edit->before
                               ? strstr(t->edit->before, KILN__UNSUPPORTED)
                               : NULL;
        if (name) {
            *at = t->start;
            return name;
        }
    }
    return NULL;
}

static void write_refusal(const char *name, kiln__text *out) {
    kiln__text_add(out, "kiln does not support ");
    for (const char *p = name + strlen(KILN__UNSUPPORTED); kiln__is_word_byte(*p); p++) {
        bool in_keyword = p[-1] == '_' && p > name + strlen(KILN__UNSUPPORTED);
        kiln__text_append(out, *p == '_' && !in_keyword ? " " : p, 1);
    }
}

/* The host's name on this line that the compiler says it does not know, if any. */
static const kiln__token *find_host_name(const kiln__tokens *tokens, kiln__span line, kiln__span words) {
    static const char *const phrases[] = {"is undefined",      "was not declared", "undeclared identifier",
                                          "must be available", "has no member",    "is not a member",
                                          "no member named"};
    bool is_unknown = false;
    for (size_t i = 0; i < sizeof phrases / sizeof *phrases; i++)
        is_unknown |= kiln__span_find(words, phrases[i]) != NULL;
    for (const kiln__token *t = tokens->first;
         is_unknown && t < tokens->end && t->start < line.start + line.length; t++) {
        if (t->start < line.start || !kiln__is_word(t) || !kiln__is_host_only(t))
            continue;
        for (size_t at = 1; at + t->length < words.length; at++)
            if (strchr("'\"", words.start[at - 1]) && words.start[at + t->length] == words.start[at - 1] &&
                memcmp(words.start + at, t->start, t->length) == 0)
                return t;
    }
    return NULL;
}

/* Returns the refusal that it reported. The errors that follow from one are left out. */
static const char *write_message(const kiln__unit *unit, const message *m, const char *reported,
                                 kiln__text *out) {
    kiln__span line = {0};
    const kiln__region *region = m->bare ? NULL : find_line(unit, m, &line);
    const char *at = region && m->column ? trace_column(region->tokens, line, m->column) : NULL;
    const char *refusal =
        region && kiln__span_is(m->severity, "error") ? find_refusal(region->tokens, line, &at) : NULL;
    if (refusal && refusal == reported)
        return reported;
    if (!refusal)
        refusal = kiln__span_find(m->words, KILN__UNSUPPORTED);

    const kiln__token *hosts = region ? find_host_name(region->tokens, line, m->words) : NULL;

    kiln__span file = region ? kiln__span_of(region->shown) : m->file;
    kiln__text_printf(out, "%.*s:%ld: %.*s: ", KILN__SPAN(file), m->line, KILN__SPAN(m->severity));
    if (refusal)
        write_refusal(refusal, out);
    else if (hosts)
        kiln__text_printf(out, "%.*s is host-only: code that runs on a device cannot use it",
                          (int)hosts->length, hosts->start);
    else
        kiln__text_append(out, m->words.start, m->words.length);
    kiln__text_add(out, "\n");
    if (region)
        write_excerpt(line, at, out);
    return refusal ? refusal : reported;
}

static void release_notes(kiln__text *held, kiln__text *out) {
    kiln__text_add(out, kiln__text_string(held));
    out->failed |= held->failed;
    kiln__text_free(held);
}

void kiln__diagnostics_format(const kiln__unit *unit, const char *log, kiln__text *out) {
    const char *reported = NULL;
    kiln__text held = {0};
    size_t errors = 0, others = 0;
    for (const char *p = log; *p;) {
        message m = {0};
        kiln__span line = {p, (size_t)(line_end(p) - p)};
        bool placed = read_message(p, &m);
        p = next_line(p);
        if (!placed) {
            if (!is_noise(line))
                kiln__text_printf(out, "%.*s\n", KILN__SPAN(line));
            continue;
        }
        /* NVRTC's excerpt may come after further lines of the message. */
        const char *details = p, *excerpt = NULL;
        for (const char *q = p; !m.column && *q == ' '; q = next_line(q)) {
            m.column = caret_column(next_line(q));
            excerpt = m.column ? q : NULL;
        }
        m.bare = (kiln__span_is(m.severity, "error") ? errors++ : others++) >= MOST_EXCERPTS;
        /* gcc's advice is about its own headers, which a device does not have. */
        if (!kiln__span_find(m.words, "did you forget to"))
            reported = write_message(unit, &m, reported, m.early ? &held : out);
        if (!m.early)
            release_notes(&held, out);
        if (excerpt) {
            kiln__text_append(out, details, (size_t)(excerpt - details));
            p = next_line(next_line(excerpt));
        }
    }
    release_notes(&held, out);
}

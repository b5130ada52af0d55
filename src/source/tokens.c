/* Cuts text into tokens, pairs their brackets, and walks among them. It never fails: text that is no valid C,
 * as under `#if 0`, becomes tokens all the same, and the compiler has the last word. */
#include "source/tokens.h"

#include "base/integers.h"
#include "source/source.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool kiln__is_word_byte(char c) {
    unsigned char byte = (unsigned char)c;
    return (unsigned)((byte | 32) - 'a') < 26 || is_digit(c) || c == '_' || c == '$' || byte >= 128;
}

const char *kiln__normalize(kiln__arena *arena, kiln__span text) {
    if (text.length >= 3 && memcmp(text.start, "\xEF\xBB\xBF", 3) == 0)
        text = (kiln__span){text.start + 3, text.length - 3};
    char *copy = kiln__arena_copy(arena, text);
    char *to = strchr(copy, '\r');
    if (!to)
        return copy;
    for (const char *from = to; *from; from++) {
        if (*from != '\r')
            *to++ = *from;
        else if (from[1] != '\n')
            *to++ = '\n';
    }
    *to = '\0';
    return copy;
}

/* ---- Cutting ---- */

static size_t splice_length(const char *p) {
    if (*p != '\\')
        return 0;
    size_t blanks = strspn(p + 1, " \t\r");
    return p[1 + blanks] == '\n' ? blanks + 2 : 0;
}

static const char *end_of_line_comment(const char *p) {
    while (*p && *p != '\n')
        p += splice_length(p) ? splice_length(p) : 1;
    return p;
}

static const char *end_of_quoted(const char *p) {
    char quote = *p++;
    while (*p && *p != '\n' && *p != quote)
        p += *p == '\\' && p[1] ? 2 : 1;
    return *p == quote ? p + 1 : p;
}

static const char *end_of_raw_string(const char *quote) {
    size_t tag = strcspn(quote + 1, "( \n\"");
    if (quote[1 + tag] == '(')
        for (const char *p = strchr(quote, ')'); p; p = strchr(p + 1, ')'))
            if (strncmp(p + 1, quote + 1, tag) == 0 && p[1 + tag] == '"')
                return p + tag + 2;
    return end_of_quoted(quote);
}

static const char *end_of_number(const char *p) {
    for (p++;; p++) {
        bool signed_exponent = (*p == '+' || *p == '-') && ((p[-1] | 32) == 'e' || (p[-1] | 32) == 'p');
        bool separator = *p == '\'' && kiln__is_word_byte(p[1]);
        if (!kiln__is_word_byte(*p) && *p != '.' && !signed_exponent && !separator)
            return p;
    }
}

static size_t sign_length(const char *p) {
    switch (*p) {
    case '.': return p[1] == '.' && p[2] == '.' ? 3 : 1;
    case ':':
    case '#': return p[1] == *p ? 2 : 1;
    case '<':
    case '>': return p[1] == *p ? 2 + (p[2] == '=') : 1 + (p[1] == '=');
    case '-': return p[1] == '-' || p[1] == '=' || p[1] == '>' ? 2 : 1;
    case '+':
    case '&':
    case '|': return p[1] == *p || p[1] == '=' ? 2 : 1;
    case '*':
    case '/':
    case '%':
    case '^':
    case '!':
    case '=': return p[1] == '=' ? 2 : 1;
    default: return 1;
    }
}

static bool expects_header(const kiln__token *t) {
    if (t[-1].kind == KILN__TOKEN_EDGE)
        return false;
    if (t[-2].kind == KILN__TOKEN_DIRECTIVE)
        return kiln__is_any(t - 1, "include include_next");
    return kiln__is(t - 1, "(") && kiln__is(t - 2, "__has_include");
}

/* Fills in the kind and length of the token that starts at t->start. */
static void cut(kiln__token *t) {
    const char *p = t->start, *end = p;
    if (is_digit(*p) || (*p == '.' && is_digit(p[1]))) {
        t->kind = KILN__TOKEN_NUMBER;
        end = end_of_number(p);
    } else if (kiln__is_word_byte(*p)) {
        t->kind = KILN__TOKEN_WORD;
        while (kiln__is_word_byte(*end))
            end++;
        t->length = (uint32_t)(end - p);
        if (*end == '"' && kiln__is_any(t, "R LR uR UR u8R")) {
            t->kind = KILN__TOKEN_STRING;
            end = end_of_raw_string(end);
        }
    } else if (t->in_directive && (*p == '"' || *p == '<') && expects_header(t)) {
        end = p + 1 + strcspn(p + 1, *p == '"' ? "\"\n" : ">\n");
        bool closed = *end && *end != '\n';
        t->kind = closed ? KILN__TOKEN_HEADER : KILN__TOKEN_STRING;
        end += closed;
    } else if (*p == '"' || *p == '\'') {
        t->kind = *p == '"' ? KILN__TOKEN_STRING : KILN__TOKEN_CHARACTER;
        end = end_of_quoted(p);
    } else {
        t->kind = KILN__TOKEN_SIGN;
        end = p + sign_length(p);
    }
    t->length = (uint32_t)(end - p);
}

/* Skips blanks and comments, but not the end of a line. */
static const char *skip_space(kiln__arena *arena, kiln__tokens *tokens, const char *p, bool in_directive) {
    for (;;) {
        if (*p == ' ' || *p == '\t' || *p == '\r' || *p == '\f' || *p == '\v') {
            p++;
        } else if (*p == '/' && p[1] == '/') {
            p = end_of_line_comment(p);
        } else if (*p == '/' && p[1] == '*') {
            const char *close = strstr(p + 2, "*/");
            if (!close)
                return p + strlen(p);
            if (!in_directive && (strncmp(p, KILN__MARK_PLACE, KILN__MARK_LENGTH) == 0 ||
                                  strncmp(p, KILN__MARK_BLOCK, KILN__MARK_LENGTH) == 0))
                KILN__APPEND(arena, tokens->marks, tokens->mark_count,
                             (kiln__span){p, (size_t)(close + 2 - p)});
            p = close + 2;
        } else if (splice_length(p)) {
            p += splice_length(p);
        } else {
            return p;
        }
    }
}

/* ---- Pairing ---- */

static char closer_of(const kiln__token *t) {
    if (t->kind != KILN__TOKEN_SIGN)
        return '\0';
    return (char)(*t->start == '(' ? ')' : *t->start == '[' ? ']' : *t->start == '{' ? '}' : '\0');
}

static bool is_closer(const kiln__token *t) {
    return t->kind == KILN__TOKEN_SIGN && (*t->start == ')' || *t->start == ']' || *t->start == '}');
}

/* Each branch of a conditional starts with the brackets that were open at its #if. */
static void pair_brackets(kiln__arena *arena, kiln__tokens *tokens) {
    struct branch {
        kiln__token *open;
        struct branch *outer;
    } *branch = NULL;
    kiln__token *open = NULL, *directive = NULL;
    for (kiln__token *t = tokens->first; t < tokens->end; t++) {
        t->parent = open;
        if (t->kind == KILN__TOKEN_DIRECTIVE) {
            open = directive = t;
        } else if (t->kind == KILN__TOKEN_DIRECTIVE_END && directive) {
            t->partner = directive;
            directive->partner = t;
            open = directive->parent;
            if (kiln__is_any(directive + 1, "if ifdef ifndef")) {
                struct branch *inner = KILN__NEW(arena, struct branch, 1);
                *inner = (struct branch){open, branch};
                branch = inner;
            } else if (branch && kiln__is_any(directive + 1, "else elif")) {
                open = branch->open;
            } else if (branch && kiln__is(directive + 1, "endif")) {
                branch = branch->outer;
            }
        } else if (closer_of(t)) {
            t->depth = open ? open->depth + 1 : 1;
            if (t->depth > KILN__MAX_BRACKET_DEPTH && !tokens->too_deep)
                tokens->too_deep = t;
            open = t;
        } else if (open && is_closer(t) && closer_of(open) == *t->start) {
            t->partner = open;
            open->partner = t;
            open = t->parent = open->parent;
        }
    }
}

enum { FIRST_TOKENS = 1 << 14 };

/* Expects the rest of the text to be a little denser than the bytes that are `done`. */
static size_t next_capacity(size_t count, size_t done, size_t length) {
    size_t expected = count * length / (done + 1);
    return (size_t)kiln__most((int64_t)(expected + expected / 8), (int64_t)(count + count / 2));
}

kiln__tokens kiln__tokenize(kiln__arena *arena, const char *text) {
    kiln__tokens tokens = {.text = kiln__span_of(text)};
    size_t count = 1, capacity = (size_t)kiln__least((int64_t)tokens.text.length / 3 + 16, FIRST_TOKENS);
    kiln__token *all = KILN__NEW(arena, kiln__token, capacity);
    all[0].start = text;

    bool line_start = true, in_directive = false;
    for (const char *p = text;;) {
        p = skip_space(arena, &tokens, p, in_directive);
        if (count + 3 > capacity) {
            capacity = next_capacity(count, (size_t)(p - text), tokens.text.length);
            all = memcpy(KILN__NEW(arena, kiln__token, capacity), all, count * sizeof *all);
        }
        if (*p == '\n' || !*p) {
            if (in_directive)
                all[count++] = (kiln__token){.start = p, .kind = KILN__TOKEN_DIRECTIVE_END};
            if (!*p++)
                break;
            line_start = true;
            in_directive = false;
            continue;
        }
        kiln__token *t = &all[count++];
        *t = (kiln__token){.start = p, .in_directive = in_directive};
        cut(t);
        if (line_start && kiln__is(t, "#")) {
            t->kind = KILN__TOKEN_DIRECTIVE;
            in_directive = true;
        }
        line_start = false;
        p += t->length;
    }
    all[count].start = text + tokens.text.length;
    tokens.first = all + 1;
    tokens.end = all + count;
    pair_brackets(arena, &tokens);
    return tokens;
}

/* ---- Reading ---- */

long kiln__count_lines(const char *start, const char *end) {
    long count = 0;
    for (const char *p = start; (p = memchr(p, '\n', (size_t)(end - p))) != NULL; p++)
        count++;
    return count;
}

bool kiln__is_any(const kiln__token *t, const char *choices) {
    if (!t->length)
        return false;
    for (const char *p = choices; (p = strchr(p, *t->start)) != NULL; p++)
        if ((p == choices || p[-1] == ' ') && strncmp(p, t->start, t->length) == 0 &&
            (p[t->length] == ' ' || !p[t->length]))
            return true;
    return false;
}

bool kiln__is_type_keyword(const kiln__token *t) {
    return kiln__is_any(t, "void bool _Bool char short int long float double signed unsigned");
}

bool kiln__is_qualifier(const kiln__token *t) {
    return kiln__is_any(t, "const volatile restrict __restrict __restrict__ register");
}

bool kiln__is_attribute(const kiln__token *t) {
    return kiln__is_any(t, "__attribute__ __align__ alignas _Alignas __launch_bounds__ __cluster_dims__ "
                           "__maxnreg__ __declspec _Pragma");
}

kiln__token *kiln__next(const kiln__token *t) {
    if (kiln__is_limit(t))
        return (kiln__token *)t;
    for (t++; t->kind == KILN__TOKEN_DIRECTIVE;)
        t = t->partner + 1;
    return (kiln__token *)t;
}

kiln__token *kiln__previous(const kiln__token *t) {
    if (kiln__is_limit(t))
        return (kiln__token *)t;
    for (t--; t->kind == KILN__TOKEN_DIRECTIVE_END;)
        t = t->partner - 1;
    return (kiln__token *)t;
}

kiln__token *kiln__after(const kiln__token *t) {
    return kiln__next(closer_of(t) && t->partner ? t->partner : t);
}

kiln__token *kiln__before(const kiln__token *t) {
    return kiln__previous(is_closer(t) && t->partner ? t->partner : t);
}

kiln__token *kiln__seek(const kiln__token *t, const char *text) {
    while (!kiln__is_limit(t) && !is_closer(t) && !kiln__is_any(t, text))
        t = kiln__after(t);
    return (kiln__token *)t;
}

kiln__token *kiln__macro_body(const kiln__token *directive) {
    const kiln__token *name = kiln__next(directive + 1), *t = kiln__next(name);
    bool has_parameters = kiln__is(t, "(") && t->start == name->start + name->length;
    return has_parameters ? kiln__after(t) : (kiln__token *)t;
}

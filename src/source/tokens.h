/* The tokenizer. Text is cut into tokens whose brackets are paired, and is changed only by hanging edits on
 * tokens, so that lines stay where they were and a column can be traced back. Macros are not expanded.
 *
 * Everything here allocates from an arena that must have an escape: see kiln__guarded. */
#ifndef KILN_SOURCE_TOKENS_H
#define KILN_SOURCE_TOKENS_H

#include "base/arena.h"
#include "base/table.h"

#include <string.h>

typedef enum kiln__token_kind {
    KILN__TOKEN_EDGE, /* before the first token and after the last */
    KILN__TOKEN_WORD,
    KILN__TOKEN_NUMBER,
    KILN__TOKEN_STRING,
    KILN__TOKEN_CHARACTER,
    KILN__TOKEN_HEADER, /* "name" or <name>, where a header is expected */
    KILN__TOKEN_SIGN,
    KILN__TOKEN_DIRECTIVE, /* its '#'; the partner is its end */
    KILN__TOKEN_DIRECTIVE_END
} kiln__token_kind;

/* None of the strings holds a newline. NULL leaves that part alone. */
typedef struct kiln__edit {
    const char *before, *instead, *after;
} kiln__edit;

typedef struct kiln__token {
    const char *start;
    uint32_t length;
    uint8_t kind;
    bool in_directive;
    uint16_t depth : 13;         /* of an open bracket, counted from 1 */
    uint16_t brace : 3;          /* idioms.c's memory of what a brace opens, or 0 */
    struct kiln__token *partner; /* the other bracket, or NULL where there is none */
    struct kiln__token *parent;  /* the enclosing open bracket or directive */
    kiln__edit *edit;
} kiln__token;

typedef struct kiln__tokens {
    kiln__span text;
    kiln__token *first, *end;    /* first[-1] and *end are edges */
    const kiln__token *too_deep; /* the first bracket past the limit, or NULL */
    size_t mark_count;
    kiln__span *marks; /* the comments that say where the text after them came from */
} kiln__tokens;

/* A mark is one of these, then its argument, then the comment's close. */
#define KILN__MARK_PLACE "/*kiln@" /* "file:line", for the rest of this line */
#define KILN__MARK_BLOCK "/*kiln:" /* "name:line", up to the next such mark; an empty one ends that */
#define KILN__MARK_ALIAS "/*kiln=" /* what the user wrote in place of the word and space that follow */
#define KILN__MARK_LENGTH 7

const char *kiln__block_mark(kiln__arena *arena, kiln__span name, long line);
long kiln__mark_read(kiln__span mark, kiln__span *name); /* gives the line */

/* Runs `work` with an escape on the arena, so that running out of memory comes back as its failure. */
kiln_status kiln__guarded(kiln__arena *arena, kiln_status (*work)(kiln__arena *, void *), void *context);

/* Ends that work with the thread's last failure. */
_Noreturn void kiln__give_up(kiln__arena *arena);

/* The tokens point into `text`, which ends with a NUL. */
kiln__tokens kiln__tokenize(kiln__arena *arena, const char *text);

/* The same for a user's text, which messages call `name`. It gives up on one that is too long or too deep,
 * and gives the rest of the guarded work a budget of memory in step with the text. */
kiln__tokens kiln__admit(kiln__arena *arena, const char *name, const char *text);

/* A copy without a byte-order mark, whose lines all end in "\n". */
const char *kiln__normalize(kiln__arena *arena, kiln__span text);

/* ---- Reading ---- */

long kiln__count_lines(const char *start, const char *end); /* the newlines between them */

static inline kiln__span kiln__token_span(const kiln__token *t) { return (kiln__span){t->start, t->length}; }

static inline bool kiln__is(const kiln__token *t, const char *text) {
    return t->length == strlen(text) && memcmp(t->start, text, strlen(text)) == 0;
}
static inline bool kiln__is_word(const kiln__token *t) { return t->kind == KILN__TOKEN_WORD; }
static inline bool kiln__same_text(const kiln__token *a, const kiln__token *b) {
    return a->length == b->length && memcmp(a->start, b->start, a->length) == 0;
}

/* Whether the token is an edge of the text or of a directive. */
static inline bool kiln__is_limit(const kiln__token *t) {
    return t->kind == KILN__TOKEN_EDGE || t->kind >= KILN__TOKEN_DIRECTIVE;
}

/* `choices` are parted by single spaces. */
bool kiln__is_any(const kiln__token *t, const char *choices);
bool kiln__is_type_keyword(const kiln__token *t);
bool kiln__is_qualifier(const kiln__token *t);
bool kiln__is_attribute(const kiln__token *t); /* a word such as alignas, whose parentheses follow */
bool kiln__is_word_byte(char c);

static inline bool kiln__is_directive(const kiln__token *t, const char *choices) {
    return t->kind == KILN__TOKEN_DIRECTIVE && kiln__is_any(t + 1, choices);
}

/* 1 where a conditional opens, -1 where it ends, and 0 elsewhere. */
static inline int kiln__nesting_of(const kiln__token *t) {
    return kiln__is_directive(t, "if ifdef ifndef") - kiln__is_directive(t, "endif");
}

/* The same for the angle brackets of a template's arguments, of which ">>" ends two. */
static inline int kiln__angles_of(const kiln__token *t) {
    return kiln__is(t, "<") - kiln__is(t, ">") - 2 * kiln__is(t, ">>");
}

/* Neighbours. From code they step over directives, and they stop at a limit. */
kiln__token *kiln__next(const kiln__token *t);
kiln__token *kiln__previous(const kiln__token *t);

/* The same, but a bracket takes its whole group along. */
kiln__token *kiln__after(const kiln__token *t);
kiln__token *kiln__before(const kiln__token *t);

/* The first `text` from `t` on at that depth; or else the closing bracket or limit that ends the search. */
kiln__token *kiln__seek(const kiln__token *t, const char *text);

/* The first token of a #define's body. */
kiln__token *kiln__macro_body(const kiln__token *directive);

/* A rough count of the instructions in the tokens from `first` up to `end`. */
int kiln__cost_of(const kiln__token *first, const kiln__token *end);

/* ---- loops.c ---- */

#define KILN__SHORT_LOOP 16 /* turns, which a compiler unrolls */

/* The first loop that stands in a function's body itself, if it may be long, holds no other long loop, and
 * nothing in the body shows an effect, so that a turn may be taken twice. Else NULL. `name` may be NULL. */
kiln__token *kiln__repeatable_loop(kiln__token *body, const char *name);

/* The last token of a `for` or a `while`, or NULL where only a parser could tell. */
kiln__token *kiln__loop_end(const kiln__token *loop);

/* ---- Writing ---- */

/* A growing string in an arena. */
typedef struct kiln__writer {
    kiln__arena *arena;
    char *data;
    size_t length, capacity;
} kiln__writer;

void kiln__write_span(kiln__writer *writer, const char *start, const char *end);
void kiln__write(kiln__writer *writer, const char *string); /* NULL writes nothing */
void kiln__write_edited(kiln__writer *writer, const kiln__token *t);
static inline const char *kiln__written(const kiln__writer *w) { return w->data ? w->data : ""; }

/* Edits nest: what is added first ends up outermost. */
void kiln__insert_before(kiln__arena *arena, kiln__token *t, const char *text);
void kiln__insert_after(kiln__arena *arena, kiln__token *t, const char *text);
void kiln__replace(kiln__arena *arena, kiln__token *t, const char *text);

/* The whole text, with its edits. */
const char *kiln__edited_text(kiln__arena *arena, const kiln__tokens *tokens);

/* The tokens from `first` up to `end`, edited, on one line. */
const char *kiln__flatten(kiln__arena *arena, const kiln__token *first, const kiln__token *end);

/* ---- Names ---- */

/* A map from names to pointers, in an arena. Zero is empty. */
typedef struct kiln__names {
    struct kiln__name_slot {
        kiln__span name;
        void *value;
    } * slots;
    size_t count, capacity;
} kiln__names;

void *kiln__names_get(const kiln__names *names, kiln__span name);
void kiln__names_put(kiln__arena *arena, kiln__names *names, kiln__span name, void *value);

static inline bool kiln__names_have(const kiln__names *names, const kiln__token *t) {
    return names->count && kiln__names_get(names, kiln__token_span(t));
}

#define KILN__APPEND(arena, items, count, ...)                                                               \
    ((items) = kiln__arena_grow(arena, (void *)(items), count, sizeof(__typeof__(*(items)))),                \
     (items)[(count)++] = (__VA_ARGS__))

#endif

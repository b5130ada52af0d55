/* The text of a kiln_define, cut into top-level declarations with the names that each gives and uses. It is
 * read by shape alone, so each list errs on the safe side, and the compiler settles the rest. The arena must
 * have an escape. */
#ifndef KILN_SOURCE_DECLARATIONS_H
#define KILN_SOURCE_DECLARATIONS_H

#include "source/tokens.h"

typedef enum kiln__name_kind { KILN__NAME_MACRO, KILN__NAME_FUNCTION, KILN__NAME_OTHER } kiln__name_kind;

typedef struct kiln__given_name {
    kiln__span name;
    kiln__name_kind kind;
    bool defines;          /* a second such declaration would clash with this one */
    const char *signature; /* a function's parameter types */
} kiln__given_name;

typedef struct kiln__member {
    const char *name;
    int rank;                         /* of an array */
    const struct kiln__members *body; /* where its struct is written in place */
    const char *tag;                  /* of that struct, as "struct name"; or NULL */
} kiln__member;

typedef struct kiln__members {
    size_t count;
    kiln__member *items;
    kiln__names names;
} kiln__members;

typedef struct kiln__given_type {
    const char *name; /* "affine", "struct point" */
    bool sure;        /* it is no template, and is outside any #if or namespace */
    const kiln__members *body;
    kiln__span base; /* without a body: the name that a typedef is made from */
} kiln__given_type;

/* The words of some code, without repeats. */
typedef struct kiln__uses {
    size_t count;
    kiln__span *words;
    bool *foreign; /* for each: it is not C's or CUDA's, and is not declared in the code itself */
} kiln__uses;

typedef struct kiln__declaration {
    const char *text;    /* whole lines, with marks for the place that it came from */
    kiln__digest digest; /* of its tokens */
    kiln__uses uses;
    kiln__uses operands; /* of a piece that is one operator: the words of its parameters */
    size_t name_count, type_count;
    kiln__given_name *names;
    kiln__given_type *types;
    int cost;
    bool opaque;   /* it may give any name: a header that kiln does not read */
    bool nameless; /* it acts without being named: an operator, a using-directive, a macro's output */
    bool late;     /* its words are looked up where it is used: a macro or a template */
} kiln__declaration;

/* `text` with the user's headers written into it, so that later changes to them change nothing. A quoted
 * name is looked for in the working folder. It gives up if one cannot be read. */
const char *kiln__inline_headers(kiln__arena *arena, const char *name, const char *text);

/* `text` is from kiln__inline_headers. The list itself lies in `scratch`, and what it points to in `arena`.
 */
kiln_status kiln__declarations_read(kiln__arena *arena, kiln__arena *scratch, const char *text, size_t *count,
                                    kiln__declaration **declarations);

kiln__uses kiln__uses_of(kiln__arena *arena, kiln__arena *scratch, const kiln__token *first,
                         const kiln__token *end);

#endif

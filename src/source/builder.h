/* The state that the stages of kiln__unit_build share. They run in this order:
 *
 *   includes.c  loads every header that the text might include, and gives each one name
 *   survey.c    reads the text as the preprocessor would, for macros, constants and kernels
 *   host.c      leaves out the functions that only a host can run
 *   idioms.c    rewrites C's idioms as C++, with initializers.c and literals.c
 *   preamble.c  declares the standard names that are used without an include
 *   places.c    writes each file out, with the #line directives that diagnostics.c follows back */
#ifndef KILN_SOURCE_BUILDER_H
#define KILN_SOURCE_BUILDER_H

#include "source/source.h"
#include "source/tokens.h"

enum { KILN__MAX_SURVEYS = 8 };

typedef struct kiln__file {
    const char *name;   /* in the translated #include lines */
    const char *path;   /* in messages */
    const char *folder; /* searched first by its quoted includes, or NULL */
    const char *text;   /* translated */
    bool embedded;      /* kiln's own, which has no tokens */
    bool from_memory;
    size_t place; /* in the snapshot, counted from 1; 0 for none */
    int surveys;  /* a header without a guard is read each time, up to a limit */
    kiln__tokens tokens;
    struct kiln__file *next;
} kiln__file;

/* A run of lines that the compiler knows under one file name. */
typedef struct kiln__region {
    const char *name;  /* unique, for the compiler */
    const char *shown; /* for the user */
    long line;         /* of `start` */
    const char *start, *end;
    const kiln__tokens *tokens;
    struct kiln__region *next;
} kiln__region;

typedef enum kiln__truth { KILN__NO, KILN__MAYBE, KILN__YES } kiln__truth;

typedef struct kiln__macro {
    kiln__truth defined;
    kiln__token *directive;       /* NULL after an #undef */
    struct kiln__macro *earlier;  /* another definition that may hold instead */
    struct kiln__macro *replaced; /* the one before, whether or not it may still hold */
} kiln__macro;

typedef struct kiln__builder {
    kiln__arena *arena;
    const kiln__unit_request *request;
    kiln__unit *unit;

    kiln__file *main, *last;
    kiln__file *defines;  /* the request's, as a header; or NULL */
    kiln__names files;    /* by identity, and by their names */
    kiln__names replayed; /* the snapshot's includes, by where they stand and their header */
    size_t source_bytes;
    int depth; /* of the running stage's recursion */
    kiln__digest toolkit_digest;
    bool toolkit_halves; /* a header of the toolkit may bring in its own 16-bit types */

    kiln__names macros;    /* kiln__macro; after the survey, what holds wherever the name is a macro */
    bool unread_macros;    /* a header that the survey cannot read may have defined any name */
    kiln__names constants; /* int64_t: the enumerators */
    kiln__names declared;  /* types and macros that the user's text declares */
    kiln__names enum_led;  /* enums, and plain structs that begin with one */
    kiln__names kernels;

    kiln__names closure_macros;    /* whose value comes from a capturing lambda */
    kiln__names temporary_macros;  /* whose value is the address of a compound literal */
    kiln__names designated_macros; /* that are given designators as arguments */
    kiln__names returning_macros;  /* the word by which each returns, or else its directive */
    int literal_count;
    bool needs_idioms;

    kiln__names twins; /* how many regions have each shown name, and each name and line */
} kiln__builder;

/* Reads the request's text and runs the first two stages. */
void kiln__builder_load(kiln__builder *builder);

/* ---- includes.c ---- */

kiln__file *kiln__file_add(kiln__builder *builder, kiln__file file);
void kiln__file_record(kiln__builder *builder, kiln__file *file, const char *text);
void kiln__includes_follow(kiln__builder *builder, kiln__file *file);

/* Adds one to the depth, which the caller takes back, and gives up past the limit. */
void kiln__include_enter(kiln__builder *builder, const char *path);

/* `header` has its quotes or angle brackets. NULL for a header of the toolkit, or one that is not there. */
kiln__file *kiln__include_find(kiln__builder *builder, const kiln__file *from, kiln__span header);

/* Makes `t` name the file that `header` led to, if any; and gives back the file that an edited `t` names. */
void kiln__include_point(kiln__builder *builder, kiln__token *t, kiln__span header, const kiln__file *file);
kiln__file *kiln__include_target(const kiln__builder *builder, const kiln__token *t);

/* ---- survey.c, macros.c ---- */

void kiln__survey(kiln__builder *builder);

/* Evaluates an integer expression; false where the text alone does not settle it. */
bool kiln__evaluate(const kiln__builder *builder, const kiln__token *first, const kiln__token *end,
                    bool in_condition, int64_t *value);
kiln__truth kiln__is_defined(const kiln__builder *builder, const kiln__token *name);

/* The tokens with their macros expanded, as text; NULL where a macro has no sure definition. */
const char *kiln__expand(const kiln__builder *builder, const kiln__token *first, const kiln__token *end);

/* ---- host.c ---- */

void kiln__host_code_remove(kiln__builder *builder);

/* Whether the word, as it is used there, names something that only a host has. */
bool kiln__is_host_only(const kiln__token *t);

/* ---- idioms.c, initializers.c, literals.c ---- */

typedef enum kiln__brace {
    KILN__BRACE_SPACE,
    KILN__BRACE_RECORD,
    KILN__BRACE_LIST,
    KILN__BRACE_BLOCK
} kiln__brace;

void kiln__idioms_translate(kiln__builder *builder);

/* Translates one line of text that will stand in an expression at `place`. */
const char *kiln__idioms_translate_text(kiln__builder *builder, const char *text, const kiln__token *place);

kiln__brace kiln__brace_kind(const kiln__token *open);
bool kiln__in_function(const kiln__token *t);

/* The #define whose body holds `t`, or NULL. */
const kiln__token *kiln__enclosing_macro(const kiln__token *t);

/* Notes the macro's name in `names` if the tokens are its whole value, and says so. */
bool kiln__note_macro_value(kiln__builder *builder, kiln__names *names, const kiln__token *first,
                            const kiln__token *last);

/* Makes the compiler fail at `t`, if it gets there, with an unknown name that diagnostics.c turns into words.
 * `what` has underscores for spaces. */
#define KILN__UNSUPPORTED "kiln__unsupported_"
void kiln__refuse(kiln__builder *builder, kiln__token *t, const char *what);

bool kiln__is_designator(const kiln__token *t);
bool kiln__has_field_designators(const kiln__builder *builder, const kiln__token *open);
void kiln__initializer_translate(kiln__builder *builder, kiln__token *open);
void kiln__designated_argument_translate(kiln__builder *builder, kiln__token *first);

/* How many elements an array's list gives at most. */
int64_t kiln__initializer_length(const kiln__builder *builder, const kiln__token *open);

bool kiln__is_compound_literal(const kiln__token *open_brace);
void kiln__literal_translate(kiln__builder *builder, kiln__token *open_brace);
/* For the address of a literal that has no storage, and so lasts only to the end of its expression. */
void kiln__temporary_check(kiln__builder *builder, kiln__token *first, const kiln__token *last);
void kiln__statement_expression_translate(kiln__builder *builder, kiln__token *open_brace);

/* ---- preamble.c, places.c ---- */

bool kiln__is_standard_name(const kiln__token *t);
void kiln__preamble_write(kiln__builder *builder, kiln__writer *out);
void kiln__line_write(kiln__writer *out, long line, const char *name);
void kiln__file_write(kiln__builder *builder, const kiln__file *file, kiln__writer *out);

#endif

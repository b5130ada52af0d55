/* What the rest of kiln asks about source text. All of it is read with one tokenizer, and none with a parser.
 */
#ifndef KILN_SOURCE_SOURCE_H
#define KILN_SOURCE_SOURCE_H

#include "base/arena.h"
#include "base/table.h"

/* As in docs/limits.md. A source's bytes include those of its headers. */
enum {
    KILN__MAX_SOURCE_BYTES = 64 << 20,
    KILN__MAX_HEADERS = 16384,
    KILN__MAX_INCLUDE_DEPTH = 200,
    KILN__MAX_BRACKET_DEPTH = 1024,
    KILN__MAX_TYPE_DEPTH = 64, /* of structs written inside structs */
    KILN__MAX_LIST_DEPTH = 64  /* of lists that are translated afresh */
};

/* ---- Function heads ---- */

typedef enum kiln__passing {
    KILN__BY_VALUE,   /* float x, or const T &x */
    KILN__BY_POINTER, /* const float *x, or const float x[] */
    KILN__BY_VIEW,    /* kiln_view<float, 2> x */
    KILN__BY_WINDOW   /* const float x[3][5] */
} kiln__passing;

typedef struct kiln__head_param {
    kiln__passing passing;
    const char *type; /* of an element, without qualifiers, words parted by one space: "unsigned long" */
    const char *name; /* "" if it has none */
    int rank;         /* of a view or a window */
    int window[3];
} kiln__head_param;

typedef struct kiln__head {
    const char *place;  /* "file:line" from KILN_C, or NULL */
    const char *name;   /* NULL if it was left out */
    const char *result; /* spelled as a parameter's type is */
    int param_count;
    kiln__head_param *params;
    kiln__span text;     /* the definition without its place, within the text that was read */
    int cost;            /* a rough count of instructions, from the body's operators, calls and loops */
    bool iterates;       /* its body has a kiln__repeatable_loop */
    bool subscripts;     /* its body has a subscript */
    bool returns;        /* the text has a return statement */
    bool commutative;    /* it has two parameters, and its text shows that swapping them changes nothing */
    char plain_operator; /* '+', '*', '&', '|' or '^' where the body only returns `a op b`; else 0 */
} kiln__head;

/* Reads an array function: one C function definition, whose name may be left out. */
kiln_status kiln__head_read(kiln__arena *arena, const char *text, kiln__head *head);

/* Appends that function as an inline device function called `name`, on the user's own file and lines. */
void kiln__head_emit(const char *text, const kiln__head *head, const char *name, kiln__text *out);

/* ---- Translation units ---- */

typedef struct kiln__source_file {
    const char *name; /* what the translated #include lines call it: one name for one file */
    const char *text;
} kiln__source_file;

/* One definition of a __global__ function. */
typedef struct kiln__kernel_head {
    const char *name;      /* qualified */
    kiln__span parameters; /* the text between its parentheses */
    const struct kiln__kernel_head *next;
} kiln__kernel_head;

/* A source with all that it includes, translated from C's idioms to C++, with the preludes that it needs. */
typedef struct kiln__unit {
    const char *name, *text;
    size_t header_count;
    kiln__source_file *headers; /* the user's and kiln's own; the toolkit's are left to the compiler */
    bool uses_toolkit;          /* it includes a header from `toolkit_dirs` */
    bool cacheable;             /* false where an include could not be followed */
    kiln__digest digest;        /* of the name, the text and the headers */
    size_t kernel_count;
    const char **kernels; /* qualified names of the __global__ functions that are not templates */
    size_t template_count;
    const char **templates; /* and of those that are, or are overloaded, or may be left out by an #if */
    size_t variable_count;
    const char **variables; /* qualified names of the __device__ and __constant__ variables that may exist */
    const kiln__kernel_head *kernel_heads;
    struct kiln__region *regions; /* where each line came from, for messages */
} kiln__unit;

/* A source and the user's headers as they were written, with where each #include led. They give the same unit
 * again when no file is present. The source is the first file. */
typedef struct kiln__snapshot_include {
    size_t from, to;    /* positions among the files */
    const char *header; /* with its quotes or angle brackets */
} kiln__snapshot_include;

typedef struct kiln__snapshot {
    size_t file_count, include_count, missing_count;
    kiln__source_file *files; /* named by their paths */
    kiln__snapshot_include *includes;
    kiln__snapshot_include *missing; /* quoted ones that led nowhere */
} kiln__snapshot;

typedef struct kiln__unit_request {
    const char *name, *text;
    const char *folder;              /* searched first by quoted includes; NULL for a string */
    const char *const *include_dirs; /* each list ends with NULL, or is NULL */
    const char *const *defines;      /* they become part of the text, after the preludes */
    const char *const *toolkit_dirs;

    /* Headers from memory, asked for after `folder` and before `include_dirs`. It returns NULL for a name
     * that it does not have; its text is copied at once. */
    const char *(*find_header)(void *user, const char *name);
    void *user;

    const kiln__snapshot *replay; /* NULL, or one of this text, which is searched before all else */
    kiln__snapshot *record;       /* NULL, or an empty one to fill in */

    const char *embedded_dir; /* the folder of kernels/ whose headers this device finds first */
    const char *prelude;      /* an embedded header that goes before everything, or NULL */
} kiln__unit_request;

kiln_status kiln__unit_build(kiln__arena *arena, const kiln__unit_request *request, kiln__unit *unit);

typedef struct kiln__written_parameter {
    const char *name, *type;
    bool is_builtin; /* its type has only C's own words */
} kiln__written_parameter;

/* The names and types of a kernel's `count` parameters, as its definition spells them. `*parameters` is NULL
 * where the text does not show them. */
kiln_status kiln__parameters_read(kiln__arena *arena, const kiln__unit *unit, const char *kernel,
                                  size_t count, kiln__written_parameter **parameters);

/* Rewrites what NVRTC, gcc or clang printed about `unit` as "file:line: error: ...", each with an excerpt of
 * the user's text and a caret. */
void kiln__diagnostics_format(const kiln__unit *unit, const char *log, kiln__text *out);

#endif

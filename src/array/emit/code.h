/* The emitter, as a skeleton's host part sees it. It lowers a stage, takes the skeleton's constants and
 * arguments, and writes a kernel: the struct that kernels/kiln/array/element.cuh describes, and a call of the
 * skeleton on it. Extents and offsets become arguments, so the text is the same for most sizes. */
#ifndef KILN_ARRAY_CODE_H
#define KILN_ARRAY_CODE_H

#include "array/emit/side.h"
#include "runtime/launch.h"

/* Up to here 32 bits hold every index, with room for a tile's overhang and a sum's parts. */
#define KILN__MAX_NARROW_INDEX (INT64_C(1) << 30)

/* An argument that is known only when the plan runs. */
typedef enum kiln__patch_kind {
    KILN__PATCH_NONE,
    KILN__PATCH_LOCAL,  /* the kernel fills it in as it starts */
    KILN__PATCH_READY,  /* the address of a visit's value */
    KILN__PATCH_SCALAR, /* a visit's bytes */
    KILN__PATCH_STORE,
    KILN__PATCH_WORKSPACE,
    KILN__PATCH_ZEROED,
    KILN__PATCH_FAULT,
    KILN__PATCH_SPARE
} kiln__patch_kind;

typedef struct kiln__member {
    const char *name, *type;
    size_t size, align, offset;
    int64_t words[3]; /* a number's value, or a divisor's three, each `align` bytes wide */
    kiln__patch_kind patch;
    int visit;
    const kiln__store *store;
} kiln__member;

typedef struct kiln__kernel {
    const char *source;
    kiln__step step; /* without its entry */
    int member_count;
    const kiln__member *members;
} kiln__kernel;

/* One stage of the kernel that is being put together. */
typedef struct kiln__part {
    const struct kiln__code *code;
    const char *header, *skeleton, *text;
    kiln__member *members;
    void *args;
    size_t arg_bytes;
} kiln__part;

typedef struct kiln__emitter {
    kiln__planner *planner;
    const kiln__traits *traits;
    int kernel_count;
    kiln__kernel *kernels;
    size_t zeroed_bytes;
    bool backward; /* this stage's blocks count down */
    bool at_end;   /* the last stage too large for the cache went forward through its memory */
    int part_count;
    kiln__part *parts;
    kiln__text body, source; /* kept here so that a jump out of the arena does not lose them */
} kiln__emitter;

typedef struct kiln__setting {
    const char *name;
    int64_t value;
} kiln__setting;

typedef struct kiln__code {
    kiln__emitter *emitter;
    kiln__arena *arena;
    const kiln__stage *stage;
    kiln__side *elements, *results, *inits; /* the last two may be NULL */

    size_t item_bytes, item_align; /* of the operands' tuple */
    int combine_cost;
    bool commutative;
    bool large;       /* enough work to pay for a variant of its own */
    bool wide;        /* indices take 64 bits; a skeleton may set it, before it adds numbers */
    bool joins_loads; /* neighbouring loads are worth showing to the compiler as aligned */
    int lanes;
    kiln__coordinate along;

    bool prepares_itself; /* the skeleton calls S::prepare(a), which ends deferred folds, at a point of its
                             own */
    const char *prologue; /* statements on Args `a`, or NULL */

    int constant_count, member_count, type_count, function_count, header_count;
    kiln__setting *constants;
    kiln__member *members;
    const kiln__type **types;
    const kiln__function **functions;
    const char **headers; /* that its functions and types need */
} kiln__code;

/* `domain` is the stage's own or, for a map, a filter or a scatter, any that has as many elements. */
kiln__code *kiln__code_new(kiln__emitter *emitter, const kiln__stage *stage, kiln__domain domain);

/* A thread takes `width` neighbours at once, a power of two, and the first is a multiple of it. */
void kiln__code_lanes(kiln__code *code, kiln__coordinate along, int width);

/* `static constexpr int name`. Each value is a kernel of its own. */
void kiln__code_constant(kiln__code *code, const char *name, int64_t value);

/* Members of Args, beside `rows` and `columns`. Giving a name again replaces it, for a later launch. */
void kiln__code_number(kiln__code *code, const char *name, int64_t value);         /* index */
void kiln__code_divisor(kiln__code *code, const char *name, int64_t value);        /* kiln::divisor<index> */
void kiln__code_array(kiln__code *code, const char *name, const kiln__term *term); /* T * */
void kiln__code_memory(kiln__code *code, const char *name, const kiln__store *store); /* void * */

/* A void * to memory that lives through the stage. */
kiln__store *kiln__code_scratch(kiln__code *code, const char *name, size_t bytes);

/* A void * to zeros that all kernels share: the kernel must leave them zero. There is one such region. */
void kiln__code_zeroed(kiln__code *code, const char *name, size_t bytes);

typedef struct kiln__geometry {
    const char *header;   /* "kiln/gpu/fold.cuh" */
    const char *skeleton; /* "kiln::gpu::fold", a template over the stage that takes its Args */
    int64_t blocks;
    int threads;    /* also the constant `threads`; on the CPU it is 1, and a block is a task */
    int min_blocks; /* on one multiprocessor, which bounds the registers; or 0 */
    size_t shared;
} kiln__geometry;

/* Adds a launch to the plan. Stages that share one give the same geometry, and meet at a block's barrier. */
void kiln__code_launch(kiln__code *code, const kiln__geometry *geometry);

/* ---- Between the emitter's own files ---- */

/* Sets the failure and leaves through the arena. */
_Noreturn void kiln__code_fail(kiln__code *code, const char *message);

const char *kiln__code_type(kiln__code *code, const kiln__type *type);
const char *kiln__code_functor(kiln__code *code, const kiln__function *fn, const kiln__type *result);
const char *kiln__code_callee(kiln__code *code, const kiln__function *fn, const kiln__type *result);

/* These give an expression, and add the argument behind it unless it is there. */
const char *kiln__use_number(kiln__code *code, char role, int64_t value);
const char *kiln__use_divisor(kiln__code *code, int64_t value);
const char *kiln__use_term(kiln__code *code, const kiln__term *term);
const char *kiln__use_scalar(kiln__code *code, const kiln__term *scalar);
const char *kiln__use_fault(kiln__code *code, int record); /* a kernel's first is `a.fault` */
const char *kiln__use_whole(kiln__code *code, const kiln__term *term, const kiln__type *element, bool as_view,
                            int record);

/* Orders the members, gives them their offsets, and returns the bytes of the Args that they make. */
void *kiln__code_lay_out(kiln__code *code, kiln__member *members, size_t *size);

/* The stage's struct without its Args; and the user's definitions, functions and types. */
const char *kiln__print_stage(kiln__code *code);
const char *kiln__print_users_part(kiln__code *code);

/* Moves the text to the arena. */
const char *kiln__code_take(kiln__code *code, kiln__text *text);

void kiln__print_side(kiln__code *code, kiln__side *side, kiln__text *out);

#endif

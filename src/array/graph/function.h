/* The functions that arrays apply: the user's, read once for each text, and kiln's own. */
#ifndef KILN_ARRAY_FUNCTION_H
#define KILN_ARRAY_FUNCTION_H

#include "base/integers.h"
#include "runtime/types.h"

typedef struct kiln__parameter {
    const kiln__head_param *head;
    const kiln__type *type;
    bool whole; /* it is a pointer or a view */
} kiln__parameter;

typedef enum kiln__operands {
    KILN__ANY_OPERANDS,
    KILN__NUMERIC_OPERANDS, /* numbers, and vectors of them */
    KILN__INTEGER_OPERANDS
} kiln__operands;

/* It lasts while a node has it, and until the end of the call that found it. */
typedef struct kiln__function {
    const char *label; /* for messages and plans */
    const char *name;  /* that finds it: a built-in's, or one from kiln__function_name */
    int cost;          /* a rough count of instructions */
    bool commutative;

    /* kiln's own are functors in kernels/kiln/array/. */
    const char *functor;
    const char *header;    /* where it is not in operators.cuh */
    const char *unordered; /* a commutative stand-in for an operator that is not */
    bool typed;            /* the functor is a template over its result */
    bool checks;           /* it takes a kiln_fault first; or, for the user's, it takes a kiln_view */
    bool not_associative;
    bool shares_work; /* with its neighbours, in aligned groups of four positions */
    kiln__operands operands;
    const struct kiln__function *inner; /* the functor is a template over this one */

    /* The user's. */
    const char *text;
    kiln__head head;
    int epoch;
    const struct kiln__function *code;    /* the first with the same definition, wherever it stood */
    const struct kiln__function *guarded; /* once kiln_guarded has asked: itself, or another that it uses */
    const kiln__type *result;
    kiln__parameter *params;

    /* Of those that are not static. */
    uint64_t serial; /* odd, and never given twice, as an address may be */
    int *uses;       /* by nodes and by other functions */
} kiln__function;

/* Those that nothing has used or asked for during a whole era are freed, so that a job whose text keeps
 * changing does not grow. An era ends after some number of new functions, once the calls of the era before
 * are over. */
typedef struct kiln__functions {
    kiln__arena arena; /* of the record types */
    kiln__table known;
    struct kiln__owned_function *owned;
    uint64_t made, made_before_era;
    unsigned era;
    int calls[2]; /* in progress, by the parity of the era in which they began */
} kiln__functions;

/* Bracket each call that may find a function. The first gives what the second takes. */
static inline unsigned kiln__functions_enter(kiln__functions *functions) {
    functions->calls[functions->era % 2]++;
    return functions->era;
}
static inline void kiln__functions_leave(kiln__functions *functions, unsigned era) {
    functions->calls[era % 2]--;
}

/* `change` is 1 or -1. NULL is ignored. */
static inline void kiln__function_use(const kiln__function *function, int change) {
    if (function && function->uses)
        *function->uses += change;
}

static inline uint64_t kiln__function_identity(const kiln__function *function) {
    return function->serial ? function->serial : (uintptr_t)function;
}

/* What nodes apply for it. */
static inline const kiln__function *kiln__function_code(const kiln__function *function) {
    return function->code ? function->code : function;
}

void kiln__functions_free(kiln__functions *functions);

/* A built-in such as "+", or a definition. The caller holds `lock`, and a new function's types are found
 * without it, since that may take a compile. */
const kiln__function *kiln__function_find(kiln_device *dev, kiln__functions *functions, kiln__mutex *lock,
                                          const char *text);

/* A text that finds one of the user's or a built-in, whatever is defined later, for as long as it lasts. */
const char *kiln__function_name(kiln__functions *functions, const kiln__function *function);

/* One of those that users can name, or NULL. */
const kiln__function *kiln__builtin(const char *name);

/* `wrapper`, whose functor is a template, around `inner`. */
const kiln__function *kiln__function_wrap(kiln__functions *functions, const kiln__function *wrapper,
                                          const kiln__function *inner);

/* A struct template of kernels/kiln/array/ over the types of all its members, which come in order. It has no
 * spelling: the emitter makes one from its name and its members. */
const kiln__type *kiln__record_type(kiln__functions *functions, const char *template_name, const char *header,
                                    size_t count, const kiln__field *members);

#endif

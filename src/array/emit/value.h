/* A kernel's code as a list of values, each made once. Index values are kept as sums with known ranges, so
 * that the divisions of one index change cancel against the multiplications of the next. */
#ifndef KILN_ARRAY_VALUE_H
#define KILN_ARRAY_VALUE_H

#include "array/plan/plan.h"

/* A fold that takes its rows as a matrix has a line too, and its row is then the place in that. */
typedef enum kiln__coordinate { KILN__ROW, KILN__COLUMN, KILN__LINE, KILN__COORDINATES } kiln__coordinate;

typedef enum kiln__value_kind {
    /* Indices */
    KILN__V_COORDINATE, /* `number` says which */
    KILN__V_SUM,        /* `number` + each argument times its factor; with no arguments, a constant */
    KILN__V_QUOTIENT,   /* by `number` */
    KILN__V_REMAINDER,
    KILN__V_NARROW, /* its argument, which is below `number` wherever it is used */
    KILN__V_EDGE,   /* its argument + `delta`, brought into [0, number) by the boundary in `mode` */
    KILN__V_CHECK,  /* an element as an index below `number`; `mode` is the fault that a bad one raises */
    /* Conditions */
    KILN__V_INSIDE, /* its argument + `delta` is in [0, number) */
    KILN__V_VALID,  /* its CHECK passed */
    KILN__V_AND,
    KILN__V_NOT,
    /* Elements */
    KILN__V_LOAD,
    KILN__V_SCALAR,
    KILN__V_WHOLE,  /* a pointer to `term`, or with `mode` its kiln_view */
    KILN__V_RESULT, /* of operand `number` */
    KILN__V_CONVERT,
    KILN__V_CALL,
    KILN__V_FIELD,
    KILN__V_SELECT,
    KILN__V_WINDOW
} kiln__value_kind;

/* How the lanes of one thread meet memory. The names are those of kernels/kiln/array/element.cuh. */
typedef enum kiln__pattern { KILN__EACH, KILN__UNIFORM, KILN__FORWARD, KILN__BACKWARD } kiln__pattern;

typedef struct kiln__value {
    kiln__value_kind kind;
    int mode;
    int record; /* for its faults */
    int64_t number, delta;
    const kiln__type *type; /* NULL for an index or a condition */
    const kiln__term *term;
    const kiln__function *fn;
    struct kiln__value *guard; /* where it is false, the value is neither computed nor used */
    int count;
    struct kiln__value **args;
    int64_t *factors;

    int id;
    int64_t low, high;
    bool varies[KILN__COORDINATES];    /* with each coordinate */
    int64_t stride[KILN__COORDINATES]; /* its usual change for one step along each */
    bool late;                         /* it depends on memory */
    bool live;
    int64_t cut;  /* of a test that a skeleton makes for itself: see kiln__side_mark_cuts */
    bool turns;   /* a roll that a skeleton follows for itself: see kiln__side_mark_turn */
    bool per_row; /* a check that only the first column reports: see kiln__side_mark_row_checks */
    bool across;  /* a load that a transposing skeleton makes along the rows */

    /* Across a thread's lanes it is `residue` modulo `modulus` in the first, and grows by `slope`. */
    bool regular;
    int64_t slope, modulus, residue;

    struct kiln__value *next_alike;
    struct kiln__lowered *lowered; /* the terms computed at this position */
} kiln__value;

typedef struct kiln__values {
    kiln__arena *arena;
    int count;
    kiln__value **all; /* arguments first */
    kiln__value *buckets[509];
} kiln__values;

#define KILN__VALUES(...)                                                                                    \
    .count = (int)(sizeof((kiln__value *[]){__VA_ARGS__}) / sizeof(kiln__value *)),                          \
    .args = (kiln__value *[]) {                                                                              \
        __VA_ARGS__                                                                                          \
    }

static inline bool kiln__is_coordinate(const kiln__value *value, kiln__coordinate coordinate) {
    return value->kind == KILN__V_COORDINATE && value->number == coordinate;
}

/* The one value like `wanted`, of which the members up to `factors` count. */
kiln__value *kiln__value_of(kiln__values *values, const kiln__value *wanted);
void kiln__value_mark_live(kiln__value *value);

kiln__value *kiln__constant(kiln__values *values, int64_t number);
kiln__value *kiln__coordinate_below(kiln__values *values, kiln__coordinate coordinate, int64_t extent);

/* a * factor + b */
kiln__value *kiln__scale_add(kiln__values *values, kiln__value *a, int64_t factor, kiln__value *b);

typedef struct kiln__division {
    kiln__value *quotient, *remainder;
} kiln__division;

/* Of an index that is not negative. */
kiln__division kiln__divide(kiln__values *values, kiln__value *index, int64_t divisor);

/* Works out how each index changes across `width` lanes along a coordinate, the first a multiple of `width`.
 */
void kiln__lanes_analyse(kiln__values *values, kiln__coordinate along, int width);
kiln__pattern kiln__lanes_pattern(const kiln__value *offset, const kiln__value *guard,
                                  const kiln__term *array, int width);

/* Whether the lanes hold `width` rising positions from a multiple of it. */
bool kiln__lanes_fill_group(const kiln__value *position, int width);

#endif

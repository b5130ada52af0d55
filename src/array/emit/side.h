/* One side of a stage, lowered to values: what a kernel does at a row and a column. */
#ifndef KILN_ARRAY_SIDE_H
#define KILN_ARRAY_SIDE_H

#include "array/emit/value.h"

typedef enum kiln__side_kind {
    KILN__ELEMENTS, /* makes the operands' elements, and stores the members beside them */
    KILN__RESULTS,  /* takes the operands' results, and stores them and the members that follow */
    KILN__INITS     /* makes the operands' inits */
} kiln__side_kind;

typedef struct kiln__output {
    const kiln__term *term;
    kiln__value *value;
} kiln__output;

typedef struct kiln__side {
    const kiln__stage *stage;
    kiln__side_kind kind;
    kiln__domain domain;
    kiln__values values;

    kiln__value *position; /* row-major, in the domain */
    kiln__value **items;   /* one for each operand, unless these are the results */
    kiln__value *keep;     /* of a filter or a scatter */
    kiln__value *target;   /* of a scatter: a position in the base */
    kiln__value *sound;    /* of a scatter: false for a bad index that the mask keeps */
    int output_count;
    kiln__output *outputs;

    /* What a skeleton chooses its shape by. */
    int cost;              /* instructions for each element, roughly */
    size_t loaded_bytes;   /* by the loads that change from one element to the next */
    size_t narrowest;      /* the smallest element that is loaded or stored */
    int64_t largest;       /* the most elements in any array or index space */
    size_t widest_step;    /* in bytes, of a load, from one column to the next */
    bool unrolls_folds;    /* short folds are unrolled in it */
    bool iterates;         /* a function has a long loop */
    bool shares_work;      /* four neighbours do */
    int64_t window_stride; /* elements from one slice to the next, in the window where that is most */
    bool has_stencil, checks_indices;
    const kiln__value *paced; /* NULL, or the call whose loop the skeleton runs in lockstep */
    int64_t margins[2];       /* columns at each end of a row whose neighbours lie beyond the edge */
} kiln__side;

kiln__side *kiln__side_lower(kiln__arena *arena, const kiln__stage *stage, kiln__side_kind kind,
                             kiln__domain domain);

/* Fills in what a skeleton chooses by. Lowering ends with it. */
void kiln__side_measure(kiln__side *side);

/* Whether an EDGE or an INSIDE has no effect between the margins. */
bool kiln__side_guards_margin(const kiln__side *side, const kiln__value *value);

/* The bytes of memory that an element's loads touch, where neighbours differ by one step along a coordinate.
 */
size_t kiln__side_traffic(const kiln__side *side, kiln__coordinate along);

/* Whether some load changes with both coordinates. If none does, all is reuse, as in all-pairs work. */
bool kiln__side_streams(const kiln__side *side);

/* Where the rows make a matrix in which each load ignores either the line or the place in it, the length of
 * its lines; or else 0. */
int64_t kiln__side_matrix_line(const kiln__side *side);

/* For a side that is one row: the longest row length at which no division of the column would remain; and the
 * row length at which a load would run along the rows, or 0 if there is none. */
int64_t kiln__side_natural_row(const kiln__side *side);
int64_t kiln__side_transposed_row(const kiln__side *side);

/* Marks the loads that run along the rows, and returns their bytes for one element. */
size_t kiln__side_mark_across(kiln__side *side);

/* Marks the rolls along the rows that go as far as the first one of more than a few columns, and returns that
 * distance, or 0. Under `Inside` they add the argument `shift` to the column, and the skeleton sets it for
 * each piece of a row. They need no margin. */
int64_t kiln__side_mark_turn(kiln__side *side);

/* Marks the tests for which part of a concatenation a column is in, fills `cuts` with up to `most` of the
 * columns where one changes, and returns how many there are in all. Under `Inside` the marked ones test the
 * argument `anchor` in the column's place, which the skeleton sets for each piece of a row between cuts. */
int kiln__side_mark_cuts(kiln__side *side, int64_t *cuts, int most);

/* Marks the checks of an index that a whole row shares, and returns whether there are any. Under `Inside`
 * they report nothing, so the skeleton must take each row's first column without it. */
bool kiln__side_mark_row_checks(kiln__side *side);

#endif

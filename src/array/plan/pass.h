/* A pass: one or more stencil steps that run in one sweep over memory.
 *
 * Its arrays are fields, of which a tile holds only the last few slices. The sweep moves along one axis, and
 * each field follows the sources by its lag. Tiles overlap by as much as the steps reach, so they need
 * nothing from one another. kernels/kiln/array/stencil.cuh is the device's view of it. */
#ifndef KILN_ARRAY_PASS_H
#define KILN_ARRAY_PASS_H

#include "array/plan/plan.h"

/* What an axis is to a pass: the one that it sweeps along, and a slice's two. */
enum { KILN__SWEEP, KILN__DOWN, KILN__ACROSS, KILN__ROLES };

typedef enum kiln__field_kind {
    KILN__SOURCE, /* computed from memory, with whatever is fused into it */
    KILN__STEP,   /* a function of other fields, or a member of one */
    KILN__COPY    /* another field again, for a second kind of window on it */
} kiln__field_kind;

typedef struct kiln__pass_field {
    kiln__field_kind kind;
    kiln__term *term;
    kiln__term *window; /* the one that it keeps a border for, or NULL */
    int input_count;
    struct kiln__pass_field **inputs; /* NULL for a number or a whole array */

    int id, lag, depth;
    int radius[KILN__ROLES];
    int reach[KILN__ROLES]; /* how far beyond a tile's results it is needed */
} kiln__pass_field;

typedef struct kiln__pass {
    const kiln__form *shape;
    int field_count;
    kiln__pass_field **fields; /* inputs first */
    int window_axes;           /* how many of the last axes the windows span */
    bool periodic, bounded;    /* some window wraps; some window does not */
    bool has_rolls;            /* short ones, which read windows */
    int work;                  /* instructions for each element, roughly */
    bool calls_maths;          /* a step may call a function such as exp */
    int64_t widest;            /* element, in bytes */

    /* Set by kiln__pass_lay_out. */
    int axes[KILN__ROLES]; /* -1 for none; without an axis the sweep runs over the batch */
    int64_t batch, extents[KILN__ROLES];
    int lag, radius[KILN__ROLES], reach[KILN__ROLES]; /* the greatest of any field */

    /* Set by kiln__pass_fits. A tile is `threads` times `cells` along each axis of a slice. */
    int threads[KILN__ROLES], cells[KILN__ROLES];
} kiln__pass;

/* The pass that does the work of some neighbouring map stages, or NULL if none can. */
kiln__pass *kiln__pass_new(kiln__planner *planner, int count, kiln__stage *const *stages);

/* A `flat` pass of two axes has both in its slices, and sweeps along neither. */
void kiln__pass_lay_out(kiln__pass *pass, bool flat);

static inline bool kiln__reads_window(const kiln__pass_field *field, int input) {
    return field->kind == KILN__STEP &&
           (field->term->form.op == KILN__ROLL || field->term->inputs[input]->form.op == KILN__WINDOW);
}

/* Lays the pass out and chooses its tile. False where the device could not hold it, or would not gain. */
bool kiln__pass_fits(kiln__pass *pass, const kiln__traits *traits, int steps);

#endif

/* The planner: from a walk of the graph to stages, each of which is one pass over its data.
 *
 * Every node becomes a term. fusion.c and limits.c cut the terms whose values must exist apart from their
 * consumers; all others are computed inside each consumer. stages.c puts each cut term in a stage, chains.c
 * joins stages of stencil steps, rows.c those that work row by row, and slots.c gives memory to those that a
 * later stage reads. All of it lives in one arena, which jumps out when memory runs short. */
#ifndef KILN_ARRAY_PLAN_H
#define KILN_ARRAY_PLAN_H

#include "array/graph/walk.h"

#define KILN__PUSH(arena, items, count, item)                                                                \
    ((items) = kiln__arena_grow(arena, items, (size_t)(count), sizeof(__typeof__(*(items)))),                \
     (items)[(count)++] = (item))

/* Memory that one stage writes and later ones may read. */
typedef struct kiln__store {
    size_t bytes;
    int first, last; /* stages */
    bool kept;
    int donor;                      /* the visit whose buffer this is, or -1 */
    struct kiln__store *overwrites; /* the store whose memory it takes over */
    int slot;
} kiln__store;

typedef struct kiln__term {
    kiln__form form; /* a value that is ready is KILN__STORED */
    int64_t size;
    int id, visit; /* `visit` is -1 for a term of the planner's own */
    int alignment; /* of its memory */
    int input_count;
    struct kiln__term **inputs;
    int uses;
    bool kept, donated;
    bool unmasked; /* a filled window that loads the edge's element where it is outside, and drops that */

    bool collective; /* a short fold is not: it is unrolled into its consumer */
    /* A small fold to one value may stop at its blocks' partials, which each consumer folds for itself as it
     * starts. That spares the wait for the last block. */
    bool deferred;
    bool loops;        /* it is cut for a map of its own, in which the CPU runs its loop as vector code */
    int partial_count; /* once its stage is emitted */
    int level;         /* how many collectives must run one after another before it */
    const char *cut;   /* why, or NULL where it is fused */

    int record; /* where it reports a bad index */
    struct kiln__stage *stage;
    const struct kiln__stage *host; /* the latest whose kernel has it, at each element's own position */
    bool after;                     /* it is computed from its stage's results */
    bool light;                     /* it is cheap to compute there */
    kiln__store *store, *length;
    int mark;
} kiln__term;

/* The elements as (outer, length, inner). A column is a place along `length`, and a row is one line of
 * columns: there are outer * inner rows. */
typedef struct kiln__domain {
    int64_t outer, length, inner;
    bool reversed; /* columns count from the end */
} kiln__domain;

static inline int64_t kiln__rows(kiln__domain domain) { return domain.outer * domain.inner; }

typedef struct kiln__read {
    kiln__term *term;
    bool in_step;  /* only at each element's own position */
    bool after;    /* by the results' side, or for an init */
    bool in_order; /* each of its elements by one run of neighbours, as in a broadcast along the last axes */
    bool whole;
} kiln__read;

typedef struct kiln__stage {
    int index;
    kiln__op kind;       /* a collective, KILN__APPLY for a plain map, or KILN__WINDOW for a pass */
    kiln__domain domain; /* of the elements that go in */
    int64_t size, result_size;

    /* Collectives that run as one, on a tuple. */
    int operand_count;
    kiln__term **operands;

    /* Cut terms computed here: beside the operands' elements or, if they are `after`, from the results. */
    int member_count;
    kiln__term **members;

    int read_count;
    kiln__read *reads;
    int weight;
    bool loops; /* a member does */

    bool shares_launch; /* with its neighbours of the same index: a block takes its rows through them all */
    int64_t line;       /* of the matrix that a fold's skeleton takes its rows as, or 0 */
    const struct kiln__pass *pass; /* of stencil steps */
    bool repeats;                  /* it computes a member again for each neighbour, which must not nest */
} kiln__stage;

typedef struct kiln__slot {
    size_t bytes;
    int donor;
    int offset; /* in the device's workspace, or -1 for a buffer of its own */
} kiln__slot;

/* Which results depend on each visit and on each fault record. Past 64 of either, some share. */
enum { KILN__MAX_RECORDS = 64 };
typedef struct kiln__checks {
    uint64_t *of_visit, of_record[KILN__MAX_RECORDS];
    int record_count;
} kiln__checks;

static inline uint64_t kiln__result_bit(int result) { return UINT64_C(1) << result % 64; }

typedef struct kiln__planner {
    kiln_device *dev;
    kiln__arena arena;
    int term_count, stage_count, store_count, slot_count;
    kiln__term **terms;
    kiln__stage **stages;
    kiln__store **stores;
    kiln__slot *slots;
    bool steady; /* its temporaries lie in the workspace, at the same addresses in every run */
    size_t workspace_bytes;
    kiln__checks checks;
    int mark;
} kiln__planner;

/* How a term takes one of its inputs. */
typedef enum kiln__access {
    KILN__IN_STEP, /* the element at its own row-major position */
    KILN__MOVED,   /* elements at other positions */
    KILN__WHOLE    /* from memory */
} kiln__access;

kiln__access kiln__access_of(const kiln__term *term, int input);

/* Whether a consumer finds it in memory or among its stage's results, and does not compute it. */
static inline bool kiln__term_is_apart(const kiln__term *term) {
    return term->cut || term->form.op == KILN__STORED;
}
static inline bool kiln__term_can_be_cut(const kiln__term *term) {
    return !kiln__term_is_apart(term) && term->form.op != KILN__SCALAR && term->form.op != KILN__POSITION &&
           term->form.op != KILN__WINDOW;
}
static inline size_t kiln__term_bytes(const kiln__term *term) {
    return (size_t)term->size * term->form.type->size;
}

/* A kernel refers to such an element where it lies, and does not load it. */
static inline bool kiln__is_bulky(const kiln__type *type) { return type->size > 128; }

/* The input whose elements a collective takes in. */
static inline kiln__term *kiln__elements_of(const kiln__term *term) {
    return term->inputs[term->form.op == KILN__SCATTER ? 2 : 0];
}

/* The init of a scan or a segmented fold, or NULL. */
kiln__term *kiln__init_of(const kiln__term *term);

int64_t kiln__window_size(const kiln__form *window);

/* What one term adds to a kernel's code and arguments, and how much a kernel may hold. */
int kiln__own_weight(const kiln__term *term);
enum { KILN__MAX_WEIGHT = 128 };

/* Stages up to this size are bound by latency. A deferred fold has room for so many partials. */
enum { KILN__SMALL_STAGE = 1 << 19, KILN__MAX_PARTIALS = 128 };

/* What reading a term that is apart adds to a kernel. */
static inline int kiln__read_weight(const kiln__term *term) { return term->deferred ? 6 : 1; }

void kiln__plan_terms(kiln__planner *planner, const kiln__walk *walk);
void kiln__plan_deferrals(kiln__planner *planner);
void kiln__plan_cuts(kiln__planner *planner);
void kiln__plan_limits(kiln__planner *planner);
void kiln__plan_stages(kiln__planner *planner);
void kiln__plan_chains(kiln__planner *planner);
void kiln__plan_rows(kiln__planner *planner);
void kiln__plan_stores(kiln__planner *planner);
void kiln__plan_checks(kiln__planner *planner, const kiln__walk *walk);

/* Scratch memory for one stage. Then, once every stage has asked for its own, the slots. */
kiln__store *kiln__store_new(kiln__planner *planner, size_t bytes, int stage);
void kiln__plan_slots(kiln__planner *planner);

const char *kiln__stage_name(const kiln__stage *stage);
typedef struct kiln__traffic {
    size_t read, written;
} kiln__traffic;
kiln__traffic kiln__stage_traffic(const kiln__stage *stage);
void kiln__plan_explain(kiln__planner *planner, kiln_format format, kiln__text *out);

#endif

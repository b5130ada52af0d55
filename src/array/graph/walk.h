/* Lists the nodes that an evaluation needs, inputs first, and decides which of them keep their values. The
 * list's key is all that a plan depends on. */
#ifndef KILN_ARRAY_WALK_H
#define KILN_ARRAY_WALK_H

#include "array/graph/node.h"

typedef enum kiln__keeping { KILN__DROP, KILN__KEEP, KILN__KEEP_SPARE } kiln__keeping;

typedef struct kiln__visit {
    kiln__node *node;
    kiln__keeping keeping;
    bool ready;
    bool donated;   /* its buffer dies with this evaluation, which may overwrite it */
    bool survives;  /* something will still refer to it afterwards */
    bool revisited; /* a node that no evaluation has seen takes it */
    int uses, work;
} kiln__visit;

/* It keeps its memory from one walk to the next. */
typedef struct kiln__walk {
    kiln__visit *visits;
    int count, capacity;
    kiln__digest key;

    uint64_t serial, oldest; /* its own, and the oldest of a lazy node in it */
    size_t affordable;       /* the most bytes that a node may be kept with by choice */
    int forebear_count;
    const kiln__node *forebears[8]; /* the states in it whose heirs have not been found */
} kiln__walk;

/* `states` are the loop states that kiln_set put in place lately: those that share work with the roots are
 * evaluated with them. A `frugal` walk keeps only what it must. */
typedef struct kiln__walk_request {
    size_t root_count, state_count;
    kiln__node *const *roots, *const *states;
    bool frugal;
    bool forgetful; /* old states pile up under handles that nobody releases, so new ones must be spare */
} kiln__walk_request;

kiln_status kiln__walk_run(kiln__walk *walk, const kiln__walk_request *request);

/* To how many bytes, at most the widest access, a ready node's address is aligned. */
enum { KILN__WIDEST_ACCESS = 16 };
static inline int kiln__node_alignment(const kiln__node *node) {
    return 1 << __builtin_ctzll((uintptr_t)kiln__node_address(node) | KILN__WIDEST_ACCESS);
}

#endif

/* Wrapped handles. A write through any other handle may give it new memory, and leave the old to those who
 * share it. A wrapped one must stay at home, so there it is the others who move. All calls need the graph's
 * lock, and may let go of it for a while. */
#ifndef KILN_ARRAY_HOME_H
#define KILN_ARRAY_HOME_H

#include "array/calls/call.h"

typedef struct kiln__home {
    kiln__buffer *buffer; /* counted */
    kiln__form form;
    bool read_only;
    bool away; /* the handle has other values until kiln__home_settle, and is like any other meanwhile */
} kiln__home;

/* Whether something besides the handle needs the memory's values. */
bool kiln__home_is_shared(const kiln_array *a);

/* Moves all who share the memory to a copy, and gives the handle a node of its own. */
kiln_status kiln__home_vacate(kiln__call *call, kiln_array *a);

/* Puts the values that the handle now names in its memory. After a failure it has what the memory holds. */
kiln_status kiln__home_settle(kiln__call *call, kiln_array *a);

/* Fails for a read-only handle. */
kiln_status kiln__home_check_writable(const kiln_array *a);

/* Whether the handle's memory can be written as it is. */
static inline bool kiln__handle_writes_in_place(const kiln_array *a) {
    if (!a->home || a->home->away)
        return kiln__node_shares_nothing(a->node);
    return !a->home->read_only && a->node->form.op == KILN__STORED && !kiln__home_is_shared(a);
}

#endif

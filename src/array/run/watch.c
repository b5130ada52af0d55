#include "array/run/watch.h"

_Thread_local kiln__watch *kiln__watching;

void kiln__watch_see(kiln__node *node) {
    kiln__watch *watch = kiln__watching;
    if (node->serial > watch->start)
        return;
    const kiln__capture *known = (const kiln__capture *)watch->captures.data;
    for (size_t i = 0; i < watch->captures.length / sizeof *known; i++)
        if (known[i].node == node)
            return;
    kiln__text_append(&watch->captures, &(kiln__capture){node, node->rewrites}, sizeof *known);
    if (watch->captures.failed)
        watch->disturbed = true;
    else
        kiln__node_retain(node);
}

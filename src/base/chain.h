/* A doubly linked list whose link is each item's first member. Zero is empty, and the newest item is first.
 */
#ifndef KILN_BASE_CHAIN_H
#define KILN_BASE_CHAIN_H

#include <stddef.h>

typedef struct kiln__link {
    struct kiln__link *newer, *older;
} kiln__link;

typedef struct kiln__chain {
    kiln__link *newest, *oldest;
    size_t count;
} kiln__chain;

static inline void kiln__chain_add(kiln__chain *list, kiln__link *link) {
    *link = (kiln__link){NULL, list->newest};
    *(list->newest ? &list->newest->newer : &list->oldest) = link;
    list->newest = link;
    list->count++;
}

static inline void kiln__chain_remove(kiln__chain *list, kiln__link *link) {
    *(link->newer ? &link->newer->older : &list->newest) = link->older;
    *(link->older ? &link->older->newer : &list->oldest) = link->newer;
    list->count--;
}

/* Removes and returns the oldest item, or NULL. */
static inline void *kiln__chain_take(kiln__chain *list) {
    kiln__link *link = list->oldest;
    if (!link)
        return NULL;
    list->oldest = link->newer;
    *(link->newer ? &link->newer->older : &list->newest) = NULL;
    list->count--;
    return link;
}

#endif

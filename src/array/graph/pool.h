/* Freed blocks of one size, kept for reuse, since a loop makes thousands of nodes and handles a millisecond.
 */
#ifndef KILN_ARRAY_POOL_H
#define KILN_ARRAY_POOL_H

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { KILN__MAX_POOLED = 0 };
#else
enum { KILN__MAX_POOLED = 4096 };
#endif

/* Zero is empty. Its blocks are malloc's. */
typedef struct kiln__pool {
    struct kiln__pooled {
        struct kiln__pooled *next;
    } * first;
    int count;
} kiln__pool;

static inline void *kiln__pool_take(kiln__pool *pool, size_t bytes) {
    struct kiln__pooled *block = pool->first;
    if (!block)
        return malloc(bytes);
    pool->first = block->next;
    pool->count--;
    return block;
}

static inline void kiln__pool_give(kiln__pool *pool, void *memory) {
    if (pool->count == KILN__MAX_POOLED) {
        free(memory);
        return;
    }
    *(struct kiln__pooled *)memory = (struct kiln__pooled){pool->first};
    pool->first = memory;
    pool->count++;
}

static inline void kiln__pool_free(kiln__pool *pool) {
    while (pool->first)
        free(kiln__pool_take(pool, 0));
}

#endif

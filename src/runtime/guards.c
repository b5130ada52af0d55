#include "runtime/guards.h"

#include "base/chain.h"

#include <stdlib.h>
#include <string.h>

/* The zones of a batch of blocks come to the host together, with one wait. */
enum { ZONE = 4096, BATCH = 64, STAGE_BYTES = (1 + 2 * BATCH) * ZONE };

typedef struct block {
    kiln__link link;
    char *start;
    size_t bytes;
} block;

typedef struct guards {
    kiln__link link;
    kiln__backend table;
    const kiln__backend *inner;
    kiln__context *context;
    kiln__mutex lock; /* held from a launch to its verdict, so that no other kernel gets the blame */
    kiln__chain blocks;
    char *stage; /* pinned: what a zone should hold, then room for a batch's */
} guards;

/* A back end's functions get only its context. */
static kiln__mutex list_lock = KILN__MUTEX_INIT;
static kiln__chain list;

static guards *guards_of(const kiln__context *context) {
    kiln__lock(&list_lock);
    kiln__link *link = list.newest;
    while (link && ((guards *)link)->context != context)
        link = link->older;
    kiln__unlock(&list_lock);
    return (guards *)link;
}

static char *zone_of(const block *b, int side) { return side ? b->start + b->bytes : b->start - ZONE; }

/* Waits, since the next launch may be on any stream. */
static kiln_status fill_zones(guards *g, kiln__queue *queue, const block *b) {
    for (int side = 0; side < 2; side++)
        if (g->inner->copy(g->context, queue, zone_of(b, side), g->stage, ZONE))
            return kiln__last_status();
    return g->inner->queue_wait(g->context, queue);
}

static void *allocate(kiln__context *context, kiln__queue *queue, size_t bytes) {
    guards *g = guards_of(context);
    block *b = kiln__zeroed(sizeof *b);
    if (!b)
        return NULL;
    kiln__lock(&g->lock);
    char *whole = g->inner->allocate(context, queue, bytes + 2 * ZONE), *start = whole ? whole + ZONE : NULL;
    *b = (block){.start = start, .bytes = bytes};
    if (whole && fill_zones(g, queue, b) == KILN_OK) {
        kiln__chain_add(&g->blocks, &b->link);
    } else {
        if (whole)
            g->inner->deallocate(context, queue, whole, bytes + 2 * ZONE);
        free(b);
        start = NULL;
    }
    kiln__unlock(&g->lock);
    return start;
}

static void deallocate(kiln__context *context, kiln__queue *queue, void *address, size_t bytes) {
    guards *g = guards_of(context);
    kiln__lock(&g->lock);
    kiln__link *link = g->blocks.newest;
    while (((block *)link)->start != address)
        link = link->older;
    kiln__chain_remove(&g->blocks, link);
    kiln__unlock(&g->lock);
    free(link);
    g->inner->deallocate(context, queue, (char *)address - ZONE, bytes + 2 * ZONE);
}

/* `zones` are the block's two. Of the changed bytes, it gives the one that is nearest to the block. */
static bool find_damage(const guards *g, const block *b, const char *zones, ptrdiff_t *offset) {
    if (memcmp(zones, g->stage, ZONE) == 0 && memcmp(zones + ZONE, g->stage, ZONE) == 0)
        return false;
    for (ptrdiff_t i = 0;; i++) {
        *offset = zones[ZONE + i] != g->stage[i] ? (ptrdiff_t)b->bytes + i : -1 - i;
        if (*offset >= 0 || zones[ZONE - 1 - i] != g->stage[ZONE - 1 - i])
            return true;
    }
}

/* Mends all damage, and reports the last. */
static kiln_status inspect_zones(guards *g, kiln__queue *queue, const char *label) {
    kiln_status verdict = KILN_OK;
    for (const kiln__link *next = g->blocks.newest; next;) {
        const block *batch[BATCH];
        int count = 0;
        for (; next && count < BATCH; next = next->older, count++) {
            batch[count] = (const block *)next;
            for (int side = 0; side < 2; side++)
                if (g->inner->copy(g->context, queue, g->stage + (1 + 2 * count + side) * ZONE,
                                   zone_of(batch[count], side), ZONE))
                    return kiln__last_status();
        }
        if (g->inner->queue_wait(g->context, queue))
            return kiln__last_status();
        for (int i = 0; i < count; i++) {
            ptrdiff_t offset = 0;
            if (!find_damage(g, batch[i], g->stage + (1 + 2 * i) * ZONE, &offset))
                continue;
            if (fill_zones(g, queue, batch[i]))
                return kiln__last_status();
            verdict =
                kiln__fail(KILN_ERROR_DEVICE,
                           "%s: out-of-bounds write at byte %td of a global array, which has %zu bytes. "
                           "KILN_CHECK=1 on the CPU device gives the line",
                           label ? label : "a kernel", offset, batch[i]->bytes);
        }
    }
    return verdict;
}

static kiln_status launch(kiln__context *context, kiln__queue *queue, const kiln__launch *what) {
    guards *g = guards_of(context);
    kiln__lock(&g->lock);
    kiln_status status = g->inner->launch(context, queue, what);
    status = status ? status : g->inner->queue_wait(context, queue);
    kiln__failure *own = status ? kiln__failure_save() : NULL;
    status = inspect_zones(g, queue, what->label);
    kiln__unlock(&g->lock);
    return own ? kiln__failure_restore(own) : status;
}

kiln_status kiln__guards_open(kiln_device *dev) {
    guards *g = calloc(1, sizeof *g);
    if (!g)
        return kiln__fail_memory();
    if (!(g->stage = dev->backend->allocate_pinned(dev->context, STAGE_BYTES))) {
        free(g);
        return kiln__last_status();
    }
    /* As floats of any width these are NaN, so a stray read shows too. Nor are they a NaN that arithmetic
     * gives, or -1. */
    for (int i = 0; i < ZONE; i++)
        g->stage[i] = (char)(i % 2 ? 0xFF : 0xF5);
    g->inner = dev->backend;
    g->context = dev->context;
    kiln__mutex_init(&g->lock);
    g->table = *g->inner;
    g->table.allocate = allocate;
    g->table.deallocate = deallocate;
    g->table.launch = launch;

    /* Without these, plans, replays and loops launch their kernels one by one. */
    g->table.run_steps = NULL;
    g->table.script_prepare = NULL;
    dev->traits.steering = NULL;

    kiln__lock(&list_lock);
    kiln__chain_add(&list, &g->link);
    kiln__unlock(&list_lock);
    dev->backend = &g->table;
    return KILN_OK;
}

void kiln__guards_close(kiln_device *dev) {
    guards *g = dev->checked ? guards_of(dev->context) : NULL;
    if (!g)
        return;
    kiln__lock(&list_lock);
    kiln__chain_remove(&list, &g->link);
    kiln__unlock(&list_lock);
    dev->backend = g->inner;
    g->inner->deallocate_pinned(dev->context, g->stage);
    kiln__mutex_destroy(&g->lock);
    free(g);
}

/* Each block has margins of addresses that nothing uses, so wide that even a wild index seldom lands in
 * another. One tree holds the blocks of all CPU devices, since a kernel may be given any of them. */
#include "backend/cpu/check/check.h"

#include "base/host.h"
#include "base/pages.h"
#include "base/thread.h"

#include <search.h>
#include <stdlib.h>

#define WIDE_MARGIN ((size_t)1 << 30)
enum { NARROW_MARGIN = 64 << 10, SMALL_MARGIN = 64, MOST_WIDE = 256 };

typedef struct block {
    uintptr_t start;
    size_t bytes, margin;
} block;

static kiln__mutex lock = KILN__MUTEX_INIT;
static void *tree;
static atomic_int wide_left;

static void lock_tree(void) { kiln__lock(&lock); }
static void unlock_tree(void) { kiln__unlock(&lock); }

/* A child must not inherit the lock from a thread that it lacks. */
__attribute__((constructor)) static void survive_forks(void) { kiln__around_fork(lock_tree, unlock_tree); }

static int compare(const void *left, const void *right) {
    const block *a = left, *b = right;
    if (a->start + a->bytes + a->margin <= b->start - b->margin)
        return -1;
    return b->start + b->bytes + b->margin <= a->start - a->margin;
}

/* Where addresses are rationed, wide margins would use them up. */
static void look_for_room(void) {
    size_t bytes = 2 * WIDE_MARGIN * MOST_WIDE;
    void *room = kiln__pages_sparse(bytes);
    wide_left = room ? MOST_WIDE : 0;
    kiln__pages_free(room, bytes);
}

static void free_block(block *b) {
    void *start = (void *)(b->start - b->margin);
    if (b->margin == SMALL_MARGIN)
        free(start);
    else
        kiln__pages_free(start, b->bytes + 2 * b->margin);
    wide_left += b->margin == WIDE_MARGIN;
    free(b);
}

void *kiln__checked_allocate(size_t bytes, bool small) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, look_for_room);
    block *b = bytes <= kiln__host_get()->memory_bytes ? malloc(sizeof *b) : NULL;
    if (!b)
        return NULL;
    size_t margin = small ? SMALL_MARGIN : wide_left > 0 ? WIDE_MARGIN : NARROW_MARGIN;
    char *start = small ? malloc(bytes + 2 * margin) : kiln__pages_sparse(bytes + 2 * margin);
    if (!start) {
        free(b);
        return NULL;
    }
    wide_left -= margin == WIDE_MARGIN;
    *b = (block){(uintptr_t)start + margin, bytes, margin};
    lock_tree();
    bool listed = tsearch(b, &tree, compare) != NULL;
    unlock_tree();
    if (listed)
        return start + margin;
    free_block(b);
    return NULL;
}

static block *find(uintptr_t address) {
    block **found = tfind(&(block){address, 1, 0}, &tree, compare);
    return found ? *found : NULL;
}

bool kiln__checked_free(void *address, bool small) {
    lock_tree();
    block *b = find((uintptr_t)address);
    bool known = b && b->start == (uintptr_t)address && small == (b->margin == SMALL_MARGIN);
    if (known)
        tdelete(b, &tree, compare);
    unlock_tree();
    if (known)
        free_block(b);
    return known;
}

bool kiln__checked_find(uintptr_t address, kiln__object *object) {
    lock_tree();
    const block *b = find(address);
    if (b)
        *object = (kiln__object){.start = b->start, .bytes = b->bytes, .space = KILN__GLOBAL_SPACE};
    unlock_tree();
    return b != NULL;
}

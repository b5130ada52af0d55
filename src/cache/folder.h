/* The cache's folder. It holds <key>.entry for each entry, <key>.lock while one is being built, and a tally
 * of the blocks that the entries fill. */
#ifndef KILN_CACHE_FOLDER_H
#define KILN_CACHE_FOLDER_H

#include "cache/cache.h"

#include <stdatomic.h>

#define KILN__ENTRY_SUFFIX ".entry"
#define KILN__LOCK_SUFFIX ".lock"

enum { KILN__CACHE_PATH_MAX = 4096, KILN__KEY_DIGITS = 32, KILN__CACHE_BLOCK = 4096 };

struct kiln__cache {
    char *folder;    /* NULL where there is none */
    size_t existing; /* the length of the part of `folder` that is never made: a home */
    uint64_t limit;
    atomic_bool complained;
};

typedef struct kiln__cache_path {
    char text[KILN__CACHE_PATH_MAX];
} kiln__cache_path;

/* Fills `path` and returns its text. */
const char *kiln__cache_path_of(const kiln__cache *cache, const char *name, kiln__cache_path *path);

/* A file counts as the whole blocks that it takes on a disk. */
static inline uint64_t kiln__cache_blocks(uint64_t bytes) {
    return (bytes + KILN__CACHE_BLOCK - 1) / KILN__CACHE_BLOCK;
}

/* Counts a new entry, and evicts if the cache is now over its limit. */
void kiln__cache_account(kiln__cache *cache, uint64_t bytes);

#endif

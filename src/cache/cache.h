/* The disk cache: checksummed blobs under 128-bit keys, bounded in bytes and shared between processes. No
 * file error is a failure here: it is a miss, or an entry that is not kept. */
#ifndef KILN_CACHE_CACHE_H
#define KILN_CACHE_CACHE_H

#include "base/table.h"
#include "base/text.h"

typedef struct kiln__cache kiln__cache;

/* Reads the environment and touches no file. NULL only without memory. Any thread may use the result. */
kiln__cache *kiln__cache_open(void);
void kiln__cache_close(kiln__cache *cache);

/* Fills the empty `blob` from a sound entry, or returns false. */
bool kiln__cache_get(kiln__cache *cache, kiln__digest key, kiln__text *blob);
void kiln__cache_put(kiln__cache *cache, kiln__digest key, kiln__span blob);

/* After a miss: waits while another thread or process builds `key`, so that it is built about once. Look
 * again, build if it is still missing, and give the claim back. A holder that dies blocks nobody. */
typedef struct kiln__cache_claim kiln__cache_claim;
kiln__cache_claim *kiln__cache_claim_take(kiln__cache *cache, kiln__digest key); /* may be NULL */
void kiln__cache_claim_drop(kiln__cache_claim *claim);

typedef struct kiln__cache_usage {
    const char *folder; /* NULL where the environment names none */
    uint64_t limit, entries, bytes;
} kiln__cache_usage;

kiln__cache_usage kiln__cache_measure(kiln__cache *cache);

/* Removes the leavings of dead processes, and the least recently used entries until at most `bytes` remain.
 */
void kiln__cache_prune(kiln__cache *cache, uint64_t bytes);

#endif

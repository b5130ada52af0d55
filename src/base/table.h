/* 128-bit digests, and a hash table from digests to pointers. */
#ifndef KILN_BASE_TABLE_H
#define KILN_BASE_TABLE_H

#include "base/error.h"

typedef struct kiln__digest {
    uint64_t low, high;
} kiln__digest;

kiln__digest kiln__digest_of(const void *bytes, size_t count);

/* The digest of what `before` stands for, followed by one more part. Parts cannot run into each other. */
kiln__digest kiln__digest_add(kiln__digest before, const void *bytes, size_t count);

kiln__digest kiln__digest_add_string(kiln__digest before, const char *string);

static inline bool kiln__digest_equal(kiln__digest a, kiln__digest b) {
    return a.low == b.low && a.high == b.high;
}

typedef struct kiln__table_slot {
    kiln__digest key;
    void *value; /* NULL in a free slot */
} kiln__table_slot;

/* Zero is empty. To visit the values, walk `slots` up to `capacity`. It has no lock of its own. */
typedef struct kiln__table {
    kiln__table_slot *slots;
    size_t count, capacity;
} kiln__table;

void *kiln__table_get(const kiln__table *table, kiln__digest key);
kiln_status kiln__table_put(kiln__table *table, kiln__digest key, void *value);
void *kiln__table_remove(kiln__table *table, kiln__digest key);
void kiln__table_free(kiln__table *table);

#endif

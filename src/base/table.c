/* Digests are XXH3's. The table probes linearly and stays at most half full; removal shifts slots back. */
#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_CAPACITY = 16 };

/* It is also the checksum in users' bundles, so it cannot change. */
kiln__digest kiln__digest_of(const void *bytes, size_t count) {
    XXH128_hash_t hash = XXH3_128bits(bytes, count);
    return (kiln__digest){hash.low64, hash.high64};
}

kiln__digest kiln__digest_add(kiln__digest before, const void *bytes, size_t count) {
    kiln__digest part = kiln__digest_of(bytes, count);
    uint64_t joined[] = {before.low, before.high, count, part.low, part.high};
    return kiln__digest_of(joined, sizeof joined);
}

kiln__digest kiln__digest_add_string(kiln__digest before, const char *string) {
    return kiln__digest_add(before, string, strlen(string));
}

/* Mixes again, so that a key made by hand from a pointer or a counter spreads as well as a real digest. */
static size_t home_of(const kiln__table *table, kiln__digest key) {
    return (size_t)(((key.low ^ key.high) * 0x9E3779B97F4A7C15U) >> 32) & (table->capacity - 1);
}

/* The key's slot, or the free one where it would go. */
static kiln__table_slot *slot_of(const kiln__table *table, kiln__digest key) {
    size_t at = home_of(table, key);
    while (table->slots[at].value && !kiln__digest_equal(table->slots[at].key, key))
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

void *kiln__table_get(const kiln__table *table, kiln__digest key) {
    return table->count ? slot_of(table, key)->value : NULL;
}

static bool grow(kiln__table *table) {
    kiln__table grown = {NULL, table->count, table->capacity ? 2 * table->capacity : FIRST_CAPACITY};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].value)
            *slot_of(&grown, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = grown;
    return true;
}

kiln_status kiln__table_put(kiln__table *table, kiln__digest key, void *value) {
    if (!value) {
        kiln__table_remove(table, key);
        return KILN_OK;
    }
    if (2 * table->count >= table->capacity && !grow(table))
        return kiln__fail_memory();
    kiln__table_slot *slot = slot_of(table, key);
    table->count += !slot->value;
    *slot = (kiln__table_slot){key, value};
    return KILN_OK;
}

void *kiln__table_remove(kiln__table *table, kiln__digest key) {
    kiln__table_slot *slot = table->count ? slot_of(table, key) : NULL;
    if (!slot || !slot->value)
        return NULL;
    void *value = slot->value;
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(slot - table->slots);
    for (size_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask) {
        size_t from_home = (at - home_of(table, table->slots[at].key)) & mask;
        if (from_home >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].value = NULL;
    table->count--;
    return value;
}

void kiln__table_free(kiln__table *table) {
    free(table->slots);
    *table = (kiln__table){0};
}

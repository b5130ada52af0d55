/* Keeps the cache under its limit. Each new entry adds to a shared tally, and only when that passes the limit
 * is the folder listed: the least recently used entries go, and the tally is set to what is left. */
#include "cache/folder.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/store.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>

#define TALLY_NAME "tally"
#define EVICTION_LOCK_NAME "eviction" KILN__LOCK_SUFFIX

/* A lock or a half-written entry of this age has outlived its process. */
#define ABANDONED_SECONDS 3600.0

/* Clocks that share a folder may differ by this much. A time further ahead is wrong, and must not pin an
 * entry. */
#define SKEW_SECONDS 86400.0

typedef struct survey {
    const kiln__cache *cache;
    bool sweeping; /* removes what is abandoned, and lists the entries */
    kiln__arena arena;
    kiln__store_item *listed;
    size_t listed_count;
    uint64_t entries, blocks;
} survey;

static bool is_key_with(const char *name, const char *suffix) {
    return strspn(name, "0123456789abcdef") == KILN__KEY_DIGITS && !strcmp(name + KILN__KEY_DIGITS, suffix);
}

static bool is_temporary(const char *name) {
    return is_key_with(name, KILN__LOCK_SUFFIX) ||
           !strncmp(name, KILN__STAGED_PREFIX, strlen(KILN__STAGED_PREFIX));
}

static void list_entry(survey *found, kiln__store_item entry) {
    entry.name = kiln__arena_copy(&found->arena, kiln__span_of(entry.name));
    if (entry.idle_seconds < -SKEW_SECONDS)
        entry.idle_seconds = -entry.idle_seconds;
    kiln__store_item *grown =
        kiln__arena_grow(&found->arena, found->listed, found->listed_count, sizeof entry);
    if (entry.name && grown) {
        found->listed = grown;
        found->listed[found->listed_count++] = entry;
    }
}

static void note_item(void *context, const kiln__store_item *item) {
    survey *found = context;
    if (is_key_with(item->name, KILN__ENTRY_SUFFIX)) {
        found->entries++;
        found->blocks += kiln__cache_blocks(item->bytes);
        if (found->sweeping)
            list_entry(found, *item);
    } else if (found->sweeping && is_temporary(item->name) && item->idle_seconds > ABANDONED_SECONDS) {
        kiln__cache_path path;
        kiln__store_remove(kiln__cache_path_of(found->cache, item->name, &path));
    }
}

static int longest_idle_first(const void *a, const void *b) {
    double left = ((const kiln__store_item *)a)->idle_seconds;
    double right = ((const kiln__store_item *)b)->idle_seconds;
    return (left < right) - (left > right);
}

/* Cuts the entries down to `target` blocks. */
static void evict(kiln__cache *cache, uint64_t target) {
    kiln__cache_path tally, path;
    kiln__cache_path_of(cache, TALLY_NAME, &tally);
    int64_t before = kiln__store_tally_add(tally.text, 0);

    survey found = {.cache = cache, .sweeping = true};
    kiln__store_list(cache->folder, note_item, &found);
    if (found.listed) {
        qsort(found.listed, found.listed_count, sizeof *found.listed, longest_idle_first);
        for (size_t i = 0; i < found.listed_count && (found.blocks > target || target == 0); i++) {
            if (!kiln__store_remove(kiln__cache_path_of(cache, found.listed[i].name, &path)))
                continue;
            found.blocks -= kiln__cache_blocks(found.listed[i].bytes);
            kiln__log(KILN__LOG_CACHE, "evicted %s", path.text);
        }
    }
    /* Entries that came during the listing are better counted twice than missed. */
    int64_t meanwhile = kiln__store_tally_add(tally.text, 0) - before;
    kiln__store_tally_set(tally.text, found.blocks + (meanwhile > 0 ? (uint64_t)meanwhile : 0));
    kiln__arena_free(&found.arena);
}

void kiln__cache_account(kiln__cache *cache, uint64_t bytes) {
    kiln__cache_path path;
    uint64_t added = kiln__cache_blocks(bytes), most = cache->limit / KILN__CACHE_BLOCK;
    int64_t total = kiln__store_tally_add(kiln__cache_path_of(cache, TALLY_NAME, &path), added);
    /* A tally of this entry alone is new, or was lost, and the folder has to be counted. */
    if (total > (int64_t)added && (uint64_t)total <= most)
        return;
    bool contended;
    kiln__file_lock *lock =
        kiln__file_lock_take(kiln__cache_path_of(cache, EVICTION_LOCK_NAME, &path), 0, &contended);
    /* Going a fifth below the limit makes the next listing many entries away. */
    uint64_t target = most - most / 5;
    if (target < added)
        target = added;
    if (!contended)
        evict(cache, target);
    kiln__file_lock_drop(lock);
}

void kiln__cache_prune(kiln__cache *cache, uint64_t bytes) {
    if (cache->folder && kiln__store_prepare(cache->folder, strlen(cache->folder) - 1))
        evict(cache, bytes / KILN__CACHE_BLOCK);
}

kiln__cache_usage kiln__cache_measure(kiln__cache *cache) {
    survey found = {.cache = cache};
    if (cache->folder)
        kiln__store_list(cache->folder, note_item, &found);
    return (kiln__cache_usage){cache->folder, cache->limit, found.entries, found.blocks * KILN__CACHE_BLOCK};
}

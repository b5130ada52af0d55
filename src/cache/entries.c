/* Reads and writes entries. An entry is its blob followed by a seal: the digest of its key and the blob. So
 * one comparison catches an entry that is cut, altered or another's copy, and the blob is used where it was
 * read. */
#include "cache/folder.h"

#include "base/log.h"
#include "base/store.h"
#include "base/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define LARGEST_ENTRY ((uint64_t)1 << 31)

/* After this long, a waiter builds the entry itself. */
#define CLAIM_SECONDS 30.0

static const char *path_of_key(const kiln__cache *cache, kiln__digest key, const char *suffix,
                               kiln__cache_path *path) {
    char name[2 * KILN__KEY_DIGITS];
    snprintf(name, sizeof name, "%016" PRIx64 "%016" PRIx64 "%s", key.high, key.low, suffix);
    return kiln__cache_path_of(cache, name, path);
}

static bool is_on(const kiln__cache *cache) { return cache && cache->folder && cache->limit > 0; }
static bool can_write(kiln__cache *cache) {
    if (!is_on(cache))
        return false;
    if (kiln__store_prepare(cache->folder, cache->existing))
        return true;
    if (!atomic_exchange(&cache->complained, true))
        kiln__log(KILN__LOG_CACHE, "keeps nothing: %s cannot be made private to this user", cache->folder);
    return false;
}

static bool strip_seal(kiln__digest key, kiln__text *entry) {
    kiln__digest seal;
    if (entry->length < sizeof seal)
        return false;
    entry->length -= sizeof seal;
    memcpy(&seal, entry->data + entry->length, sizeof seal);
    entry->data[entry->length] = '\0';
    return kiln__digest_equal(seal, kiln__digest_add(key, entry->data, entry->length));
}

bool kiln__cache_get(kiln__cache *cache, kiln__digest key, kiln__text *blob) {
    if (!is_on(cache) || !kiln__store_trusts_folder(cache->folder))
        return false;
    kiln__cache_path path;
    path_of_key(cache, key, KILN__ENTRY_SUFFIX, &path);
    bool found = kiln__store_read(path.text, LARGEST_ENTRY, blob);
    bool sound = found && strip_seal(key, blob);
    kiln__log(KILN__LOG_CACHE, "%s %s", sound ? "hit" : found ? "damaged" : "miss", path.text);
    if (!sound)
        kiln__text_free(blob);
    return sound;
}

void kiln__cache_put(kiln__cache *cache, kiln__digest key, kiln__span blob) {
    if (!can_write(cache))
        return;
    kiln__digest seal = kiln__digest_add(key, blob.start, blob.length);
    uint64_t bytes = blob.length + sizeof seal;
    if (bytes > LARGEST_ENTRY || kiln__cache_blocks(bytes) > cache->limit / KILN__CACHE_BLOCK) {
        kiln__log(KILN__LOG_CACHE, "is too small for an entry of %" PRIu64 " bytes", bytes);
        return;
    }
    kiln__cache_path path;
    path_of_key(cache, key, KILN__ENTRY_SUFFIX, &path);
    if (!kiln__store_trusts_file(path.text))
        kiln__store_remove(path.text); /* a rename cannot replace a folder */

    kiln__failure *callers = kiln__failure_save();
    kiln__span parts[] = {blob, {(const char *)&seal, sizeof seal}};
    if (kiln__file_publish(path.text, 2, parts, true) == KILN_OK) {
        kiln__log(KILN__LOG_CACHE, "stored %s", path.text);
        kiln__cache_account(cache, bytes);
    } else {
        kiln__log(KILN__LOG_CACHE, "%s", kiln_error());
    }
    kiln__failure_restore(callers);
}

kiln__cache_claim *kiln__cache_claim_take(kiln__cache *cache, kiln__digest key) {
    if (!can_write(cache))
        return NULL;
    kiln__cache_path path;
    bool contended;
    path_of_key(cache, key, KILN__LOCK_SUFFIX, &path);
    return (kiln__cache_claim *)kiln__file_lock_take(path.text, CLAIM_SECONDS, &contended);
}

void kiln__cache_claim_drop(kiln__cache_claim *claim) { kiln__file_lock_drop((kiln__file_lock *)claim); }

/* The two caches in front of the compiler. Both hold the same blob: the back end's code, a flag for each
 * name, the log, and last the code's length. */
#include "runtime/images.h"

#include "base/chain.h"
#include "base/embedded.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/workers.h"
#include "cache/cache.h"
#include "runtime/observer.h"

#include <stdlib.h>
#include <string.h>

#define MEMORY_CACHE_BYTES ((size_t)32 << 20)

typedef struct remembered {
    kiln__link link;
    kiln__digest key;
    size_t length;
    char blob[];
} remembered;

typedef struct kiln__images {
    kiln__cache *disk;
    atomic_bool marked;
    kiln__mutex lock;
    kiln__table table;
    kiln__chain by_use;
    size_t bytes, evicted; /* the latter since the heap was trimmed */
} kiln__images;

/* An entry under this key says that this kiln has compiled for this back end before. A process that finds it
 * may hit every time, and so does not load the compiler ahead of need. */
static kiln__digest marker_key(const kiln_device *dev) {
    kiln__digest build = kiln__digest_of(kiln__build_id, strlen(kiln__build_id));
    return kiln__digest_add_string(build, dev->backend->name);
}

static void warm_up(void *dev) { ((kiln_device *)dev)->backend->warm_up(); }

kiln_status kiln__images_open(kiln_device *dev) {
    kiln__images *images = dev->images = calloc(1, sizeof *images);
    if (!images)
        return kiln__fail_memory();
    kiln__mutex_init(&images->lock);
    if (!(images->disk = kiln__cache_open()))
        return kiln__fail_memory();
    kiln__text marker = {0};
    images->marked = !dev->backend->warm_up || kiln__cache_get(images->disk, marker_key(dev), &marker);
    kiln__text_free(&marker);
    return images->marked ? KILN_OK : kiln__workers_submit(dev->workers, warm_up, dev);
}

void kiln__images_close(kiln_device *dev) {
    kiln__images *images = dev->images;
    if (!images)
        return;
    for (remembered *entry; (entry = kiln__chain_take(&images->by_use));)
        free(entry);
    kiln__table_free(&images->table);
    kiln__cache_close(images->disk);
    kiln__mutex_destroy(&images->lock);
    free(images);
}

static void remember(kiln__images *images, kiln__digest key, const kiln__text *blob) {
    remembered *entry = malloc(sizeof *entry + blob->length);
    if (!entry)
        return;
    entry->key = key;
    entry->length = blob->length;
    memcpy(entry->blob, blob->data, blob->length);
    kiln__lock(&images->lock);
    if (!kiln__table_get(&images->table, key) && kiln__table_put(&images->table, key, entry) == KILN_OK) {
        kiln__chain_add(&images->by_use, &entry->link);
        images->bytes += entry->length;
    } else {
        free(entry);
    }
    while (images->bytes > MEMORY_CACHE_BYTES && (entry = kiln__chain_take(&images->by_use))) {
        kiln__table_remove(&images->table, entry->key);
        images->bytes -= entry->length;
        images->evicted += entry->length;
        free(entry);
    }
    bool trims = images->evicted > MEMORY_CACHE_BYTES / 4;
    images->evicted = trims ? 0 : images->evicted;
    kiln__unlock(&images->lock);
    if (trims)
        kiln__heap_trim();
}

static bool recall(kiln__images *images, kiln__digest key, kiln__text *blob) {
    kiln__lock(&images->lock);
    remembered *entry = kiln__table_get(&images->table, key);
    if (entry) {
        kiln__chain_remove(&images->by_use, &entry->link);
        kiln__chain_add(&images->by_use, &entry->link);
        kiln__text_append(blob, entry->blob, entry->length);
    }
    kiln__unlock(&images->lock);
    return entry != NULL;
}

static bool unpack(const kiln__order *order, kiln__image *image) {
    const kiln__text *blob = &image->blob;
    uint64_t code_length;
    size_t tail = order->name_count + 1 + sizeof code_length;
    if (blob->failed || blob->length < tail)
        return false;
    const char *end = blob->data + blob->length - sizeof code_length;
    memcpy(&code_length, end, sizeof code_length);
    if (code_length > blob->length - tail || end[-1])
        return false;
    image->code = (kiln__span){blob->data, code_length};
    image->kept = blob->data + code_length;
    image->log = image->kept + order->name_count;
    return true;
}

bool kiln__image_find(kiln_device *dev, const kiln__order *order, kiln__image *image) {
    if (!order->recipe->cacheable)
        return false;
    kiln__digest key = kiln__order_key(order);
    bool in_memory = recall(dev->images, key, &image->blob);
    if (!(in_memory || kiln__cache_get(dev->images->disk, key, &image->blob)) || !unpack(order, image)) {
        kiln__text_free(&image->blob);
        return false;
    }
    if (!in_memory)
        remember(dev->images, key, &image->blob);
    kiln__log(KILN__LOG_CACHE, "%s: found %s", order->label, in_memory ? "in memory" : "on disk");
    dev->cache_hits++;
    return true;
}

typedef struct compilation {
    kiln_device *dev;
    const char *label;
    kiln__text *code;
} compilation;

static kiln_status call_backend(void *context, const kiln__build *build, kiln__text *log) {
    compilation *c = context;
    kiln__text_free(c->code);
    c->dev->compiles++;
    kiln__work work = {.activity = KILN_COMPILE, .name = c->label};
    kiln__work_begin(c->dev, &work);
    return kiln__work_end(c->dev, &work, c->dev->backend->compile(c->dev->context, build, c->code, log));
}

static kiln_status compile(kiln_device *dev, const kiln__order *order, kiln__image *image) {
    char *kept = malloc(order->name_count + 1);
    if (!kept)
        return kiln__fail_memory();
    kiln__text log = {0}, *blob = &image->blob;
    kiln_status status =
        kiln__order_compile(order, call_backend, &(compilation){dev, order->label, blob}, kept, &log);
    if (status == KILN_OK) {
        uint64_t code_length = blob->length;
        kiln__text_append(blob, kept, order->name_count);
        kiln__text_append(blob, kiln__text_string(&log), log.length + 1);
        kiln__text_append(blob, &code_length, sizeof code_length);
        status = unpack(order, image) ? KILN_OK : kiln__fail_memory();
    }
    kiln__text_free(&log);
    free(kept);
    return status;
}

kiln_status kiln__image_build(kiln_device *dev, const kiln__order *order, kiln__image *image) {
    if (dev->traits.no_compiler)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "cannot compile %s: %s", order->label,
                          dev->traits.no_compiler);
    if (!order->recipe->cacheable) {
        kiln__log(KILN__LOG_CACHE, "%s: not cached, since it reads files that kiln cannot follow",
                  order->label);
        return compile(dev, order, image);
    }
    kiln__images *images = dev->images;
    kiln__digest key = kiln__order_key(order);
    kiln__cache_claim *claim = kiln__cache_claim_take(images->disk, key);
    kiln_status status = KILN_OK;
    bool found = kiln__image_find(dev, order, image);
    if (!found)
        kiln__log(KILN__LOG_CACHE, "%s: not found", order->label);
    if (!found && (status = compile(dev, order, image)) == KILN_OK) {
        remember(images, key, &image->blob);
        kiln__cache_put(images->disk, key, (kiln__span){image->blob.data, image->blob.length});
        if (!atomic_exchange(&images->marked, true))
            kiln__cache_put(images->disk, marker_key(dev), kiln__span_of(dev->backend->name));
    }
    kiln__cache_claim_drop(claim);
    return status;
}

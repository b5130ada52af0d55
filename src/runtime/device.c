/* Finding, opening and closing devices, and what they say about themselves. */
#include "runtime/device.h"

#include "backend/fault.h"
#include "base/log.h"
#include "base/system.h"
#include "base/workers.h"
#include "runtime/definitions.h"
#include "runtime/foreign.h"
#include "runtime/guards.h"
#include "runtime/images.h"
#include "runtime/memory.h"
#include "runtime/observer.h"
#include "runtime/parts.h"
#include "runtime/streams.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UNNUMBERED = -1 };

static bool is_last_resort(const kiln__backend *const *backend) { return backend[1] == NULL; }

static void free_device(kiln_device *dev) {
    kiln__workers_free(dev->workers);
    kiln__profiler_close(dev);
    kiln__definitions_free(dev->definitions);
    kiln__programs_close(dev);
    kiln__memory_close(dev);
    kiln__streams_close(dev);
    kiln__images_close(dev);
    kiln__guards_close(dev);
    if (dev->context)
        dev->backend->close(dev->context);
    kiln__failure_release(dev->last_failure);
    kiln__mutex_destroy(&dev->failure_lock);
    free(dev);
}

static kiln_status start_device(kiln_device *dev, int process, bool *found) {
    int count = dev->backend->count();
    *found = count != 0;
    if (count <= 0)
        return kiln__last_status();
    if (dev->ordinal == UNNUMBERED)
        dev->ordinal = process % count;
    if (dev->ordinal >= count)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "there is no device %s:%d: found %d, counted from 0",
                          dev->backend->name, dev->ordinal, count);
    /* Loading a compiler slows the driver's own start, so it overlaps the context's instead. */
    if (!(dev->workers = kiln__workers_new()) || kiln__images_open(dev))
        return kiln__last_status();
    if (!(dev->context = dev->backend->open(dev->ordinal, &dev->traits)) ||
        (dev->checked && !dev->traits.checks_accesses && kiln__guards_open(dev)) || kiln__streams_open(dev) ||
        kiln__memory_open(dev) || kiln__programs_open(dev) || kiln__profiler_open(dev) ||
        !(dev->definitions = kiln__definitions_new()))
        return kiln__last_status();
    return KILN_OK;
}

/* `found` tells hardware that cannot be used from none at all. */
static kiln_device *open_device(const kiln__backend *backend, int ordinal, int process, bool *found) {
    kiln_device *dev = kiln__zeroed(sizeof *dev);
    if (!dev)
        return NULL;
    dev->backend = backend;
    dev->checked = kiln__checking_asked() != KILN__NO_CHECKS;
    dev->ordinal = ordinal;
    dev->references = 1;
    dev->fork_count = kiln__fork_count();
    kiln__mutex_init(&dev->failure_lock);
    if (start_device(dev, process, found) == KILN_OK)
        return dev;
    free_device(dev);
    return NULL;
}

static kiln_device *open_best(int process) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    for (const kiln__backend *const *backend = kiln__backends;; backend++) {
        bool found = false;
        kiln_device *dev = open_device(*backend, UNNUMBERED, process, &found);
        if (dev && dev->traits.no_compiler) { /* array code could not run on it */
            kiln__fail(KILN_ERROR_UNAVAILABLE, "%s", dev->traits.no_compiler);
            free_device(dev);
            dev = NULL;
        }
        if (dev || is_last_resort(backend))
            return dev;
        if (found && !atomic_flag_test_and_set(&told))
            kiln__log(KILN__LOG_NOTICE, "passing over %s: %s", (*backend)->name, kiln_error());
    }
}

/* Reads "" or ":N". */
static bool read_ordinal(const char *text, int *ordinal) {
    *ordinal = UNNUMBERED;
    if (!*text)
        return true;
    if (*text != ':' || !isdigit((unsigned char)text[1]) || strlen(text) > 6)
        return false;
    char *end;
    *ordinal = (int)strtol(text + 1, &end, 10);
    return !*end;
}

kiln_device *kiln__device_open_for(const char *name, int process) {
    kiln__log_configure();
    const char *origin = name ? "" : " in $KILN_DEVICE";
    if (!name && !(name = kiln__environment("KILN_DEVICE"))) {
        /* A GPU that was passed over is no failure of the caller's. */
        kiln__failure *before = kiln__failure_save();
        kiln_device *dev = open_best(process);
        if (dev)
            kiln__failure_raise(before);
        kiln__failure_release(before);
        return dev;
    }
    for (const kiln__backend *const *backend = kiln__backends; *backend; backend++) {
        size_t length = strlen((*backend)->name);
        int ordinal;
        bool found;
        if (strncmp(name, (*backend)->name, length) == 0 && read_ordinal(name + length, &ordinal))
            return open_device(*backend, ordinal, process, &found);
    }
    kiln__fail(KILN_ERROR_ARGUMENT, "unknown device \"%s\"%s: use \"cpu\", \"cuda\" or \"cuda:N\"", name,
               origin);
    return NULL;
}

static void finish_work(kiln_device *dev) {
    kiln__device_wait(dev);
    kiln__foreign_collect(dev);
}

void kiln__device_release(kiln_device *dev) {
    if (atomic_fetch_sub(&dev->references, 1) > 1)
        return;
    if (dev->retired)
        finish_work(dev);
    free_device(dev);
}

void kiln__device_close(kiln_device *dev) {
    if (!dev || kiln__device_inherited(dev))
        return;
    finish_work(dev);
    kiln__device_release(dev);
}

kiln_status kiln__device_check(const kiln_device *dev, const char *call) {
    if (!dev)
        return kiln__fail_null(call);
    if (kiln__device_inherited(dev))
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "%s: the device was opened before a fork; open another in the child", call);
    return KILN_OK;
}

kiln_status kiln__device_report(kiln_device *dev, kiln_status status) {
    if (status == KILN_OK || !dev || kiln__device_inherited(dev))
        return status;
    kiln__failure *failure = kiln__failure_save();
    kiln__lock(&dev->failure_lock);
    kiln__failure *earlier = dev->last_failure;
    dev->last_failure = failure;
    kiln__unlock(&dev->failure_lock);
    kiln__failure_release(earlier);
    return status;
}

kiln_status kiln_last_failure(kiln_device *dev, char *message, size_t capacity) {
    if (!message)
        capacity = 0;
    kiln_status status = kiln__device_check(dev, __func__);
    if (status) {
        snprintf(message, capacity, "%s", kiln_error());
        return status;
    }
    kiln__lock(&dev->failure_lock);
    const kiln__failure *failure = dev->last_failure;
    snprintf(message, capacity, "%s", failure ? kiln__failure_message(failure) : "");
    status = failure ? kiln__failure_status(failure) : KILN_OK;
    kiln__unlock(&dev->failure_lock);
    return status;
}

kiln_status kiln__sized_copy_out(void *to, const void *from, const char *call) {
    if (!to)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s: the struct to fill in is NULL", call);
    size_t wanted = *(const size_t *)to, known = *(const size_t *)from;
    size_t size = wanted && wanted < known ? wanted : known;
    if (size < sizeof size)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s: the struct must begin with its size in bytes", call);
    memcpy((size_t *)to + 1, (const size_t *)from + 1, size - sizeof size);
    return KILN_OK;
}

void kiln__sized_copy_in(void *to, size_t size, const void *from) {
    memset(to, 0, size);
    size_t given = from ? *(const size_t *)from : 0;
    if (from)
        memcpy(to, from, given && given < size ? given : size);
    *(size_t *)to = size;
}

kiln_status kiln_stats_of_v(kiln_device *dev, kiln_stats *stats) {
    if (kiln__device_check(dev, "kiln_stats_of"))
        return kiln__last_status();
    kiln_stats now = {sizeof now, dev->compiles, dev->cache_hits, dev->launches, 0, 0};
    kiln__memory_measure(dev, &now.live_bytes, &now.peak_bytes);
    return kiln__device_report(dev, kiln__sized_copy_out(stats, &now, "kiln_stats_of"));
}

static kiln_properties properties_from(const kiln__backend *backend, int ordinal,
                                       const kiln__traits *traits) {
    kiln_properties properties = {
        .size = sizeof properties,
        .processors = traits->processors,
        .threads_per_processor = traits->threads_per_processor,
        .max_block_threads = traits->max_block_threads,
        .shared_per_block = traits->shared_per_block,
        .shared_per_processor = traits->shared_per_processor,
        .cache_bytes = traits->cache_bytes,
        .memory_bytes = traits->memory_bytes,
        .host_memory = traits->host_memory,
    };
    if (ordinal < 0 || traits->host_memory)
        snprintf(properties.name, sizeof properties.name, "%s", backend->name);
    else
        snprintf(properties.name, sizeof properties.name, "%s:%d", backend->name, ordinal);
    snprintf(properties.model, sizeof properties.model, "%s", traits->model);
    snprintf(properties.target, sizeof properties.target, "%s", traits->target);
    return properties;
}

kiln_status kiln_properties_of_v(kiln_device *dev, kiln_properties *properties) {
    if (!dev)
        return kiln__fail_null("kiln_properties_of");
    kiln_properties known = properties_from(dev->backend, dev->ordinal, &dev->traits);
    return kiln__device_report(dev, kiln__sized_copy_out(properties, &known, "kiln_properties_of"));
}

static kiln_status probe(const kiln__backend *backend, int ordinal, kiln__traits *traits) {
    if (backend->probe)
        return backend->probe(ordinal, traits);
    kiln__context *context = backend->open(ordinal, traits);
    if (!context)
        return kiln__last_status();
    backend->close(context);
    return KILN_OK;
}

void kiln_list_devices(void (*visit)(void *user, const kiln_properties *device, const char *problem),
                       void *user) {
    for (const kiln__backend *const *backend = kiln__backends; visit && *backend; backend++) {
        int count = (*backend)->count();
        for (int ordinal = count > 0 ? 0 : -1; ordinal < (count > 0 ? count : 0); ordinal++) {
            kiln__traits traits = {0};
            kiln__failure *problem = NULL;
            if (ordinal < 0 || probe(*backend, ordinal, &traits)) {
                problem = kiln__failure_save();
                traits = (kiln__traits){.host_memory = is_last_resort(backend)};
            }
            kiln_properties properties = properties_from(*backend, ordinal, &traits);
            visit(user, &properties, problem ? kiln__failure_message(problem) : NULL);
            kiln__failure_release(problem);
        }
    }
}

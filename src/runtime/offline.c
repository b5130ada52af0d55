/* Compiles for a named architecture, with no device. */
#include "base/log.h"
#include "base/workers.h"
#include "runtime/recipe.h"

#include <stdlib.h>

typedef struct owned_binary {
    kiln_binary binary;
    kiln__arena arena;
} owned_binary;

typedef struct inspection {
    const kiln__backend *backend;
    kiln__context *context;
    kiln__order order;
    owned_binary *result;
    kiln__failure *failure;
} inspection;

static kiln_status inspect(void *context, const kiln__build *build, kiln__text *log) {
    inspection *job = context;
    return job->backend->inspect(job->context, build, &job->result->arena, &job->result->binary, log);
}

static void compile(void *context) {
    inspection *job = context;
    kiln__arena *arena = &job->result->arena;
    kiln__text log = {0};
    char *kept = KILN__NEW(arena, char, job->order.name_count + 1);
    if (!kept || kiln__order_compile(&job->order, inspect, job, kept, &log) ||
        !(job->result->binary.log = kiln__arena_copy(arena, kiln__span_of(kiln__text_string(&log)))))
        job->failure = kiln__failure_save();
    kiln__text_free(&log);
}

/* The caller's own stack may be too small for a compiler. */
static kiln_status compile_on_worker(inspection *job) {
    kiln__workers *workers = kiln__workers_new();
    if (!workers)
        return kiln__last_status();
    kiln_status status = kiln__workers_submit(workers, compile, job);
    kiln__workers_free(workers);
    if (job->failure)
        status = kiln__failure_raise(job->failure);
    kiln__failure_release(job->failure);
    return status;
}

static kiln_binary *compile_for(const char *target, const char *source, const char *path,
                                const kiln_options *options) {
    kiln__log_configure();
    const kiln__backend *const *backend = kiln__backends;
    while (!(*backend)->open_target)
        backend++;
    inspection job = {.backend = *backend, .result = calloc(1, sizeof *job.result)};
    if (!job.result) {
        kiln__fail_memory();
        return NULL;
    }
    kiln__traits traits = {0};
    kiln_binary *binary = &job.result->binary;
    if (!(job.context = job.backend->open_target(target, &traits)) ||
        kiln__order_read(&job.result->arena, &traits, source, path, options, &job.order) ||
        compile_on_worker(&job)) {
        kiln_binary_free(binary);
        binary = NULL;
    }
    if (job.context)
        job.backend->close(job.context);
    return binary;
}

kiln_binary *kiln_compile_for(const char *target, const char *source, const kiln_options *options) {
    return compile_for(target, source, NULL, options);
}

kiln_binary *kiln_compile_file_for(const char *target, const char *path, const kiln_options *options) {
    return compile_for(target, NULL, path, options);
}

void kiln_binary_free(kiln_binary *binary) {
    if (!binary)
        return;
    kiln__arena_free(&((owned_binary *)binary)->arena);
    free(binary);
}

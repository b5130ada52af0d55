/* The life of a program. The caller reads the source and looks in the caches, so a hit involves no other
 * thread; a miss goes to a worker. Generated programs are shared by their text, and stay loaded for a while
 * after their last use. A user's program always has its own module, and so its own variables. */
#include "runtime/program.h"

#include "base/log.h"
#include "base/system.h"
#include "base/workers.h"
#include "runtime/images.h"
#include "runtime/parts.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Unloading waits for the device, so idle programs go in batches. */
enum { IDLE_LIMIT = 256, IDLE_AFTER_EVICTION = 192 };

typedef struct kiln__programs {
    kiln__mutex lock;
    kiln__condition finished;
    kiln__table generated;
    kiln__chain in_use, idle;
} kiln__programs;

static void clear_part(kiln_device *dev, kiln__program_part *part) {
    if (part->module)
        dev->backend->unload(dev->context, part->module);
    kiln__failure_release(part->failure);
    kiln__arena_free(&part->arena);
}

static void free_program(kiln_program *program) {
    for (kiln__program_part *part = program->first.next, *next; part; part = next) {
        next = part->next;
        clear_part(program->dev, part);
        free(part);
    }
    clear_part(program->dev, &program->first);
    kiln__arena_free(&program->arena);
    free(program);
}

static void free_all(kiln__chain *chain) {
    for (kiln_program *program; (program = kiln__chain_take(chain));)
        free_program(program);
}

kiln_status kiln__programs_open(kiln_device *dev) {
    if (!(dev->programs = calloc(1, sizeof *dev->programs)))
        return kiln__fail_memory();
    kiln__mutex_init(&dev->programs->lock);
    kiln__condition_init(&dev->programs->finished);
    return KILN_OK;
}

void kiln__programs_close(kiln_device *dev) {
    kiln__programs *programs = dev->programs;
    if (!programs)
        return;
    free_all(&programs->in_use);
    free_all(&programs->idle);
    kiln__table_free(&programs->generated);
    kiln__condition_destroy(&programs->finished);
    kiln__mutex_destroy(&programs->lock);
    free(programs);
}

/* A failure that is not the source's own fault may pass, so it is not kept. */
static bool deserves_another_try(const kiln__program_part *part) {
    return part->ready && part->failure && kiln__failure_status(part->failure) != KILN_ERROR_COMPILE;
}

/* Needs the lock, and returns whether the caller is to free the program. */
static bool drop_reference(kiln_program *program) {
    kiln__programs *programs = program->dev->programs;
    if (--program->references)
        return false;
    kiln__chain_remove(&programs->in_use, &program->link);
    if (!program->generated)
        return true;
    if (deserves_another_try(&program->first)) {
        kiln__table_remove(&programs->generated, program->source);
        return true;
    }
    kiln__chain_add(&programs->idle, &program->link);
    return false;
}

void kiln__program_retain(kiln_program *program) {
    kiln__lock(&program->dev->programs->lock);
    program->references++;
    kiln__unlock(&program->dev->programs->lock);
}

void kiln_program_release(kiln_program *program) {
    if (!program || kiln__device_inherited(program->dev))
        return;
    kiln__programs *programs = program->dev->programs;
    kiln__lock(&programs->lock);
    bool last = drop_reference(program);
    kiln__unlock(&programs->lock);
    if (last)
        free_program(program);
}

/* ---- Parts ---- */

/* Ends the reference that an unfinished part holds on its program, and returns whether that was the last. */
static bool finish(kiln__program_part *part, kiln_status status) {
    kiln_program *program = part->program;
    kiln__programs *programs = program->dev->programs;
    if (status)
        part->failure = kiln__failure_save();
    if (program->generated)
        kiln__arena_free(&program->arena);
    kiln__lock(&programs->lock);
    part->ready = true;
    bool last = drop_reference(program);
    kiln__condition_wake(&programs->finished);
    kiln__unlock(&programs->lock);
    return last;
}

static kiln_status load(kiln__program_part *part, const kiln__image *image) {
    if (!(part->log = kiln__arena_copy(&part->arena, kiln__span_of(image->log))))
        return KILN_ERROR_MEMORY;
    kiln_device *dev = part->program->dev;
    part->module = dev->backend->load(dev->context, image->code);
    return part->module ? kiln__part_bind(part, image->kept) : kiln__last_status();
}

static void build(void *context) {
    kiln__program_part *part = context;
    kiln__image image = {0};
    kiln_status status = kiln__image_build(part->program->dev, &part->order, &image);
    if (status == KILN_OK)
        status = load(part, &image);
    kiln__text_free(&image.blob);
    if (finish(part, status))
        free_program(part->program);
}

/* `status` is that of making the part's order. The caller holds a reference of its own. */
static void start(kiln__program_part *part, kiln_status status) {
    kiln_device *dev = part->program->dev;
    kiln__image image = {0};
    if (status == KILN_OK && kiln__image_find(dev, &part->order, &image))
        status = load(part, &image);
    else if (status == KILN_OK && (status = kiln__workers_submit(dev->workers, build, part)) == KILN_OK)
        return;
    kiln__text_free(&image.blob);
    finish(part, status);
}

kiln_status kiln__part_await(kiln__program_part *part) {
    kiln_device *dev = part->program->dev;
    if (kiln__device_check(dev, "kiln"))
        return kiln__last_status();
    if (!part->ready) {
        kiln__lock(&dev->programs->lock);
        while (!part->ready)
            kiln__condition_wait(&dev->programs->finished, &dev->programs->lock);
        kiln__unlock(&dev->programs->lock);
    }
    return part->failure ? kiln__failure_raise(part->failure) : KILN_OK;
}

static kiln__program_part *new_part(kiln_program *program, const char *kernel) {
    kiln__program_part *part = kiln__zeroed(sizeof *part);
    if (!part)
        return NULL;
    part->program = program;
    part->order = program->first.order;
    if (kiln__order_narrow(&part->arena, &part->order, kernel) ||
        !(part->order.label = kiln__arena_printf(&part->arena, "%s, %s", part->order.label, kernel))) {
        kiln__arena_free(&part->arena);
        free(part);
        return NULL;
    }
    return part;
}

kiln__program_part *kiln__part_for(kiln_program *program, const char *kernel) {
    kiln__programs *programs = program->dev->programs;
    kiln__lock(&programs->lock);
    kiln__program_part *part = program->first.next;
    while (part && (strcmp(part->order.names[0], kernel) != 0 || deserves_another_try(part)))
        part = part->next;
    bool made = !part && (part = new_part(program, kernel));
    if (made) {
        part->next = program->first.next;
        program->first.next = part;
        program->references++;
    }
    kiln__unlock(&programs->lock);
    if (made)
        start(part, KILN_OK);
    return part;
}

/* ---- Making programs ---- */

/* Needs the lock. One reference is the caller's, and one the first part's. */
static kiln_program *new_program(kiln_device *dev) {
    kiln_program *program = kiln__zeroed(sizeof *program);
    if (!program)
        return NULL;
    program->dev = dev;
    program->references = 2;
    program->first.program = program;
    program->holder = &program->first;
    kiln__chain_add(&dev->programs->in_use, &program->link);
    return program;
}

kiln_program *kiln__program_new(kiln_device *dev, const char *call) {
    if (kiln__device_check(dev, call))
        return NULL;
    kiln__lock(&dev->programs->lock);
    kiln_program *program = new_program(dev);
    kiln__unlock(&dev->programs->lock);
    return program;
}

kiln_program *kiln__program_begin(kiln_program *program, kiln_status status) {
    kiln__program_part *part = &program->first;
    part->order.signatures = true;
    if (status == KILN_OK && part->module) {
        part->log = "";
        status = kiln__part_bind(part, NULL);
        finish(part, status);
    } else {
        start(part, status);
    }
    if (status == KILN_OK || status == KILN_ERROR_COMPILE)
        return program;
    kiln__device_report(program->dev, status);
    kiln_program_release(program);
    return NULL;
}

static kiln_program *compile(kiln_device *dev, const char *source, const char *path,
                             const kiln_options *options, const char *call) {
    kiln_program *program = kiln__program_new(dev, call);
    if (!program)
        return kiln__device_report_made(dev, NULL);
    kiln_status status =
        kiln__order_read(&program->arena, &dev->traits, source, path, options, &program->first.order);
    return kiln__program_begin(program, status);
}

kiln_program *kiln_compile(kiln_device *dev, const char *source, const kiln_options *options) {
    return compile(dev, source, NULL, options, __func__);
}

kiln_program *kiln_compile_file(kiln_device *dev, const char *path, const kiln_options *options) {
    return compile(dev, NULL, path, options, __func__);
}

const char *kiln_program_log(kiln_program *program) {
    if (!program || kiln__device_inherited(program->dev))
        return "";
    return kiln__part_await(&program->first) ? kiln__failure_message(program->first.failure)
                                             : program->first.log;
}

static kiln_status read_own_source(kiln_program *program, const char *source, const char *kernel,
                                   const char *label) {
    return kiln__order_generated(&program->first.arena, &program->arena, &program->dev->traits, source,
                                 kernel, label, &program->first.order);
}

/* The file's name is the label's words and then the digest. */
static void dump(const char *source, const char *label, kiln__digest digest) {
    enum { LONGEST_LABEL = 120 };
    const char *folder = kiln__environment("KILN_DUMP_DIR");
    if (!folder)
        return;
    kiln__text path = {0};
    kiln__span text = kiln__span_of(source);
    kiln__text_printf(&path, "%s/", folder);
    for (const char *c = label; *c && c < label + LONGEST_LABEL; c++) {
        bool plain = (unsigned char)*c < 0x80 && isalnum((unsigned char)*c);
        if (plain || (!path.failed && path.data[path.length - 1] != '_'))
            kiln__text_append(&path, plain ? c : "_", 1);
    }
    kiln__text_printf(&path, "-%016" PRIx64 ".cu", digest.low);
    if (kiln__text_status(&path) || kiln__file_publish(path.data, 1, &text, false))
        kiln__log(KILN__LOG_NOTICE, "$KILN_DUMP_DIR: %s", kiln_error());
    kiln__text_free(&path);
}

static void evict_idle(kiln__programs *programs, kiln__chain *evicted) {
    if (programs->idle.count <= IDLE_LIMIT)
        return;
    for (kiln_program *program;
         programs->idle.count > IDLE_AFTER_EVICTION && (program = kiln__chain_take(&programs->idle));) {
        kiln__table_remove(&programs->generated, program->source);
        kiln__chain_add(evicted, &program->link);
    }
}

kiln_program *kiln__program_generate(kiln_device *dev, const char *source, const char *label) {
    if (kiln__device_check(dev, "kiln"))
        return NULL;
    kiln__programs *programs = dev->programs;
    kiln__digest digest = kiln__digest_of(source, strlen(source));
    kiln__chain evicted = {0};
    kiln_status status = KILN_OK;

    kiln__lock(&programs->lock);
    kiln_program *known = kiln__table_get(&programs->generated, digest), *program = NULL;
    if (known && known->references++ == 0) {
        kiln__chain_remove(&programs->idle, &known->link);
        kiln__chain_add(&programs->in_use, &known->link);
    } else if (!known && (program = new_program(dev))) {
        program->source = digest;
        status = kiln__table_put(&programs->generated, digest, program);
        program->generated = status == KILN_OK;
        evict_idle(programs, &evicted);
    }
    kiln__unlock(&programs->lock);

    if (known)
        dev->cache_hits++;
    if (!program)
        return known;
    dump(source, label, digest);
    start(&program->first, status ? status : read_own_source(program, source, "kiln_main", label));
    free_all(&evicted);
    return program;
}

kiln__entry *kiln__program_main(kiln_program *program) {
    if (!program) {
        kiln__fail_null("kiln");
        return NULL;
    }
    return kiln__part_await(&program->first) ? NULL : program->first.kernels[0].entry;
}

kiln_status kiln__program_ask(kiln_device *dev, const char *source, size_t count,
                              const char *const *questions, kiln__arena *arena, kiln__answer *answers) {
    kiln_program *program = kiln__program_new(dev, "kiln_define");
    if (!program)
        return kiln__last_status();
    kiln__program_part *part = &program->first;
    kiln_status status = read_own_source(program, source, NULL, "definitions");
    part->order.question_count = count;
    part->order.questions = questions;
    start(part, status);
    status = kiln__part_await(part);
    for (size_t i = 0; i < count && status == KILN_OK; i++) {
        const int64_t *numbers = dev->backend->answer(part->module, i, &answers[i].count);
        if (!(answers[i].numbers = KILN__NEW(arena, int64_t, answers[i].count + 1)))
            status = KILN_ERROR_MEMORY;
        else if (answers[i].count)
            memcpy(answers[i].numbers, numbers, answers[i].count * sizeof *numbers);
    }
    kiln_program_release(program);
    return status;
}

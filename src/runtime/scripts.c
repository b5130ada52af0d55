#include "runtime/scripts.h"

#include "base/integers.h"
#include "runtime/arguments.h"
#include "runtime/parts.h"
#include "runtime/streams.h"

#include <stdlib.h>
#include <string.h>

/* Enough for any argument that is passed by value. */
enum { ARGUMENT_ALIGNMENT = 128 };

typedef struct kiln__tape_entry {
    kiln__program_part *part; /* of a user's kernel */
    char *block;              /* the arguments, and then their addresses */
    size_t argument_bytes;
    uint64_t moved_bytes;
} kiln__tape_entry;

/* A type's alignment divides its size. */
static size_t place_after(size_t offset, size_t size) {
    return kiln__align(offset, (size_t)1 << __builtin_ctzll(size | ARGUMENT_ALIGNMENT));
}

static bool make_room(kiln__tape *tape) {
    if (tape->count < tape->capacity)
        return true;
    size_t capacity = tape->capacity ? 2 * tape->capacity : 16;
    kiln__command *commands = realloc(tape->commands, capacity * sizeof *commands);
    tape->commands = commands ? commands : tape->commands;
    kiln__tape_entry *entries = realloc(tape->entries, capacity * sizeof *entries);
    tape->entries = entries ? entries : tape->entries;
    if (commands && entries)
        tape->capacity = capacity;
    return commands && entries;
}

static kiln_status add(kiln__tape *tape, const kiln__launch *launch, size_t count, const size_t *sizes,
                       kiln__program_part *part, uint64_t moved_bytes) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes = place_after(bytes, sizes[i]) + sizes[i];
    bytes = kiln__align(bytes, sizeof(void *));
    size_t whole = kiln__align(bytes + (count + 1) * sizeof(void *), ARGUMENT_ALIGNMENT);
    char *block = make_room(tape) ? aligned_alloc(ARGUMENT_ALIGNMENT, whole) : NULL;
    if (!block)
        return kiln__fail_memory();
    memset(block, 0, whole);
    void **addresses = (void **)(block + bytes);
    for (size_t i = 0, offset = 0; i < count; offset += sizes[i++]) {
        offset = place_after(offset, sizes[i]);
        addresses[i] = memcpy(block + offset, launch->args[i], sizes[i]);
    }
    kiln__command *command = &tape->commands[tape->count];
    *command = (kiln__command){*launch, kiln__digest_of(block, bytes), !part};
    command->launch.args = addresses;
    tape->entries[tape->count++] = (kiln__tape_entry){part, block, bytes, moved_bytes};
    return KILN_OK;
}

kiln_status kiln__tape_add_launch(kiln__tape *tape, kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                  const kiln_arg *args, uint64_t bytes) {
    kiln__packed packed;
    kiln__launch launch;
    if (!kiln__kernel_prepare(kernel, grid, count, args, &packed, &launch))
        return kiln__last_status();
    size_t sizes[KILN__MAX_PARAMS];
    for (size_t i = 0; i < count; i++)
        sizes[i] = kiln__argument_size(kernel, i);
    kiln_status status = add(tape, &launch, count, sizes, kernel->part, bytes);
    if (status == KILN_OK)
        kiln__program_retain(kernel->part->program);
    return status;
}

kiln_status kiln__tape_add_steps(kiln__tape *tape, size_t count, const kiln__step *steps) {
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < count && status == KILN_OK; i++) {
        void *args = (void *)steps[i].args;
        kiln__launch launch = kiln__launch_of_step(&steps[i], &args);
        status = add(tape, &launch, 1, &(size_t){steps[i].arg_bytes}, NULL, steps[i].bytes);
    }
    return status;
}

void kiln__tape_set(kiln__tape *tape, size_t launch, size_t position, const void *value, size_t bytes) {
    kiln__command *command = &tape->commands[launch];
    if (memcmp(command->launch.args[position], value, bytes) == 0)
        return;
    memcpy(command->launch.args[position], value, bytes);
    command->arguments = kiln__digest_of(tape->entries[launch].block, tape->entries[launch].argument_bytes);
}

void kiln__tape_free(kiln__tape *tape) {
    for (size_t i = 0; i < tape->count; i++) {
        if (tape->entries[i].part)
            kiln_program_release(tape->entries[i].part->program);
        free(tape->entries[i].block);
    }
    free(tape->commands);
    free(tape->entries);
    *tape = (kiln__tape){0};
}

/* ---- Running ---- */

static void count_launches(kiln_device *dev, const kiln__tape *tape) {
    uint64_t launches = 0;
    for (const kiln__command *c = tape->commands; c < tape->commands + tape->count; c++)
        launches += c->launch.blocks[0] != 0;
    atomic_fetch_add_explicit(&dev->launches, launches, memory_order_relaxed);
}

static bool lacks_variables(const kiln__program_part *part) {
    return part && part->variable_count && part->program->holder != part;
}

/* Variables that must move between a program's parts do so between launches, which a script cannot. */
static bool needs_the_host(const kiln__tape *tape) {
    for (size_t i = 0; i < tape->count; i++)
        if (lacks_variables(tape->entries[i].part))
            return true;
    return false;
}

static bool prepare_script(kiln_device *dev, const kiln__tape *tape, const kiln__guard *guard,
                           kiln__script **script) {
    return dev->backend->script_prepare && tape->count && !needs_the_host(tape) && !kiln__profiling(dev) &&
           dev->backend->script_prepare(dev->context, tape->count, tape->commands, guard, script);
}

static kiln_status run_script(const kiln__tape *tape, kiln_stream *stream, kiln__script *script) {
    kiln_device *dev = stream->dev;
    if (!kiln__observed())
        return dev->backend->script_run(dev->context, stream->queue, script);
    kiln__batch batch = {0};
    for (size_t i = 0; i < tape->count; i++)
        kiln__batch_add(&batch, &tape->commands[i].launch);
    kiln__batch_begin(&batch);
    return kiln__batch_end(&batch, dev->backend->script_run(dev->context, stream->queue, script));
}

kiln_status kiln__tape_run(kiln_device *dev, const kiln__tape *tape, kiln_stream *stream,
                           kiln__script **script) {
    if (!(stream = kiln__stream_resolve(dev, stream, "kiln_replay")))
        return kiln__last_status();
    count_launches(dev, tape);
    if (prepare_script(dev, tape, NULL, script))
        return run_script(tape, stream, *script);
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < tape->count && status == KILN_OK; i++) {
        const kiln__launch *launch = &tape->commands[i].launch;
        if (!launch->blocks[0])
            continue;
        if (lacks_variables(tape->entries[i].part))
            status = kiln__part_take_variables(tape->entries[i].part);
        if (status == KILN_OK)
            status = kiln__observed() ? kiln__launch_observed(stream, launch, tape->entries[i].moved_bytes)
                                      : dev->backend->launch(dev->context, stream->queue, launch);
    }
    return status;
}

kiln_status kiln__tape_run_guarded(kiln_device *dev, const kiln__tape *tape, const kiln__guard *guard,
                                   kiln__script **script, bool *launched) {
    if (!(*launched = prepare_script(dev, tape, guard, script)))
        return KILN_OK;
    count_launches(dev, tape);
    return run_script(tape, dev->stream, *script);
}

void kiln__script_free(kiln_device *dev, kiln__script *script) {
    if (script && !kiln__device_inherited(dev))
        dev->backend->script_free(dev->context, script);
}

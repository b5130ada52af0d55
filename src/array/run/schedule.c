#include "array/run/schedule.h"

#include "array/skeletons/skeletons.h"
#include "base/log.h"
#include "runtime/program.h"
#include "runtime/scripts.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SCHEDULES = 512, MAX_KEPT_STEPS = 1 << 15, USUAL_SOURCE_BYTES = 16 << 10 };

/* All that a jump out of an arena must clean up. */
typedef struct workshop {
    jmp_buf escape;
    kiln__planner planner;
    kiln__emitter emitter;
    kiln__text explanation;
} workshop;

static workshop *workshop_new(kiln_device *dev) {
    workshop *shop = calloc(1, sizeof *shop);
    if (!shop) {
        kiln__fail_memory();
        return NULL;
    }
    shop->planner = (kiln__planner){.dev = dev, .arena = {.escape = &shop->escape}};
    shop->emitter = (kiln__emitter){.planner = &shop->planner, .traits = &dev->traits};
    /* To print past a text's room is slow, even though it is only measured. */
    kiln__text_reserve(&shop->emitter.body, USUAL_SOURCE_BYTES);
    kiln__text_reserve(&shop->emitter.source, USUAL_SOURCE_BYTES);
    return shop;
}

static void workshop_free(workshop *shop) {
    kiln__arena_free(&shop->planner.arena);
    kiln__text_free(&shop->emitter.body);
    kiln__text_free(&shop->emitter.source);
    kiln__text_free(&shop->explanation);
    free(shop);
}

static void plan(kiln__planner *planner, const kiln__walk *walk) {
    kiln__plan_terms(planner, walk);
    kiln__plan_deferrals(planner);
    kiln__plan_cuts(planner);
    kiln__plan_limits(planner);
    kiln__plan_stages(planner);
    kiln__plan_chains(planner);
    kiln__plan_rows(planner);
    kiln__plan_stores(planner);
    kiln__plan_checks(planner, walk);
}

kiln_status kiln__walk_explain(kiln_device *dev, const kiln__walk *walk, kiln_format format,
                               kiln__text *out) {
    workshop *const shop = workshop_new(dev);
    if (!shop)
        return KILN_ERROR_MEMORY;
    if (setjmp(shop->escape) == 0) {
        plan(&shop->planner, walk);
        kiln__plan_explain(&shop->planner, format, out);
    } else {
        out->failed = true;
    }
    workshop_free(shop);
    return kiln__text_status(out);
}

static void add_step(kiln_device *dev, kiln__schedule *schedule, const kiln__kernel *kernel) {
    kiln__arena *arena = &schedule->arena;
    char *args =
        memcpy(KILN__NEW(arena, char, kernel->step.arg_bytes), kernel->step.args, kernel->step.arg_bytes);
    for (int i = 0; i < kernel->member_count; i++) {
        const kiln__member *member = &kernel->members[i];
        kiln__patch patch = {args + member->offset, member->patch,
                             member->store ? member->store->slot : member->visit, member->size};
        if (member->patch == KILN__PATCH_STORE && schedule->slots[patch.from].offset >= 0)
            patch = (kiln__patch){patch.at, KILN__PATCH_WORKSPACE, schedule->slots[patch.from].offset,
                                  patch.size};
        if (member->patch > KILN__PATCH_LOCAL)
            KILN__PUSH(arena, schedule->patches, schedule->patch_count, patch);
    }
    kiln__step *step = &schedule->steps[schedule->step_count];
    *step = kernel->step;
    step->args = args;
    step->label = kiln__arena_copy(arena, kiln__span_of(step->label));
    schedule->programs[schedule->step_count] = kiln__program_generate(dev, kernel->source, step->label);
    if (!schedule->programs[schedule->step_count])
        longjmp(*arena->escape, 1);
    schedule->step_count++;
}

/* A stage's bytes count for its first kernel. */
static void emit(kiln__emitter *emitter) {
    uint64_t bytes = 0;
    for (int s = 0; s < emitter->planner->stage_count; s++) {
        int first = emitter->kernel_count;
        kiln__traffic traffic = kiln__stage_traffic(emitter->planner->stages[s]);
        bytes += traffic.read + traffic.written;
        kiln__emit_stage(emitter, emitter->planner->stages[s]);
        if (emitter->kernel_count > first) {
            emitter->kernels[first].step.bytes = bytes;
            bytes = 0;
        }
    }
}

static bool try_to_emit(workshop *shop, const kiln__walk *walk) {
    if (setjmp(shop->escape) != 0)
        return false;
    plan(&shop->planner, walk);
    emit(&shop->emitter);
    return true;
}

/* A graph that was built for the CPU's skeletons may have operations that only those have. */
static bool needs_cpu_skeletons(const kiln__walk *walk) {
    for (const kiln__visit *visit = walk->visits; visit < walk->visits + walk->count; visit++)
        if (!visit->ready && visit->node->form.op == KILN__SEGMENTS &&
            visit->node->form.mode != KILN__SEGMENTS_FOLD)
            return true;
    return false;
}

kiln_status kiln__walk_preview(kiln_device *dev, const kiln__walk *walk, const kiln__traits *traits,
                               kiln__kernel_visitor *visit, void *context) {
    if (traits->skeletons == KILN__GPU_SKELETONS && needs_cpu_skeletons(walk))
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "the CPU builds a segmented scan or an expansion in a way of "
                          "its own: set KILN_SKELETONS=gpu to see the GPU's");
    /* Planning reads no more of a device than this. */
    kiln_device stand_in = {
        .traits = *traits, .definitions = dev->definitions, .fork_count = dev->fork_count};
    workshop *shop = workshop_new(&stand_in);
    if (!shop)
        return KILN_ERROR_MEMORY;
    kiln_status status = try_to_emit(shop, walk) ? KILN_OK : kiln__last_status();
    for (int i = 0; i < shop->emitter.kernel_count && status == KILN_OK; i++)
        status = visit(context, &shop->emitter.kernels[i]);
    workshop_free(shop);
    return status;
}

static void fill_schedule(workshop *shop, const kiln__walk *walk, kiln__schedule *schedule) {
    kiln__planner *planner = &shop->planner;
    kiln__emitter *emitter = &shop->emitter;
    kiln__arena *arena = &schedule->arena;
    plan(planner, walk);
    emit(emitter);
    kiln__plan_slots(planner);

    schedule->zeroed_bytes = emitter->zeroed_bytes;
    schedule->workspace_bytes = planner->workspace_bytes;
    schedule->slot_count = planner->slot_count;
    schedule->slots = KILN__NEW(arena, kiln__slot, (size_t)planner->slot_count);
    schedule->buffers = KILN__NEW(arena, kiln__buffer *, (size_t)planner->slot_count);
    memcpy(schedule->slots, planner->slots, (size_t)planner->slot_count * sizeof(kiln__slot));
    schedule->checks = planner->checks;
    schedule->checks.of_visit = memcpy(KILN__NEW(arena, uint64_t, (size_t)walk->count),
                                       planner->checks.of_visit, (size_t)walk->count * sizeof(uint64_t));
    for (int i = 0; i < planner->term_count; i++) {
        const kiln__term *term = planner->terms[i];
        if (term->kept)
            KILN__PUSH(arena, schedule->results, schedule->result_count,
                       ((kiln__result){term->visit, term->store->slot, term->length ? term->length->slot : -1,
                                       NULL}));
    }
    if (kiln__logging(KILN__LOG_PLAN)) {
        kiln__plan_explain(planner, KILN_TEXT, &shop->explanation);
        schedule->explanation = kiln__arena_copy(arena, kiln__span_of(kiln__text_string(&shop->explanation)));
    }
    schedule->steps = KILN__NEW(arena, kiln__step, (size_t)emitter->kernel_count);
    schedule->programs = KILN__NEW(arena, kiln_program *, (size_t)emitter->kernel_count);
    for (int i = 0; i < emitter->kernel_count; i++)
        add_step(planner->dev, schedule, &emitter->kernels[i]);
}

static bool try_to_fill(workshop *shop, const kiln__walk *walk, kiln__schedule *schedule) {
    schedule->arena.escape = &shop->escape;
    if (setjmp(shop->escape) != 0)
        return false;
    fill_schedule(shop, walk, schedule);
    return true;
}

kiln__schedule *kiln__schedule_new(kiln_device *dev, const kiln__walk *walk) {
    workshop *shop = workshop_new(dev);
    kiln__schedule *schedule = shop ? calloc(1, sizeof *schedule) : NULL;
    if (!schedule) {
        if (shop)
            workshop_free(shop);
        kiln__fail_memory();
        return NULL;
    }
    schedule->key = walk->key;
    bool filled = try_to_fill(shop, walk, schedule);
    schedule->arena.escape = NULL;
    workshop_free(shop);
    if (filled)
        return schedule;
    kiln__schedule_free(dev, schedule);
    return NULL;
}

void kiln__schedule_free(kiln_device *dev, kiln__schedule *schedule) {
    kiln__replay_free(dev, schedule->replay);
    kiln__script_free(dev, schedule->script);
    for (int i = 0; i < schedule->step_count; i++)
        kiln_program_release(schedule->programs[i]);
    kiln__arena_free(&schedule->arena);
    free(schedule);
}

kiln_status kiln__schedule_link(kiln__schedule *schedule) {
    for (int i = 0; i < schedule->step_count; i++) {
        schedule->steps[i].entry = kiln__program_main(schedule->programs[i]);
        if (!schedule->steps[i].entry)
            return kiln__last_status();
    }
    return KILN_OK;
}

kiln__schedule *kiln__schedules_find(kiln__schedules *schedules, kiln__digest key) {
    kiln__schedule *schedule = kiln__table_get(&schedules->by_key, key);
    if (schedule) {
        kiln__chain_remove(&schedules->by_use, &schedule->link);
        kiln__chain_add(&schedules->by_use, &schedule->link);
    }
    return schedule;
}

static void evict_oldest(kiln_device *dev, kiln__schedules *schedules) {
    kiln__schedule *oldest = kiln__chain_take(&schedules->by_use);
    kiln__table_remove(&schedules->by_key, oldest->key);
    schedules->steps -= (size_t)oldest->step_count;
    kiln__schedule_free(dev, oldest);
}

kiln_status kiln__schedules_add(kiln_device *dev, kiln__schedules *schedules, kiln__schedule *schedule) {
    while (schedules->by_use.count >= MAX_SCHEDULES || schedules->steps > MAX_KEPT_STEPS)
        evict_oldest(dev, schedules);
    bool known = kiln__table_get(&schedules->by_key, schedule->key) != NULL;
    kiln_status status = known ? KILN_OK : kiln__table_put(&schedules->by_key, schedule->key, schedule);
    if (known || status != KILN_OK) {
        kiln__schedule_free(dev, schedule);
        return status;
    }
    kiln__chain_add(&schedules->by_use, &schedule->link);
    schedules->steps += (size_t)schedule->step_count;
    return KILN_OK;
}

void kiln__schedules_free(kiln_device *dev, kiln__schedules *schedules) {
    while (schedules->by_use.count)
        evict_oldest(dev, schedules);
    kiln__table_free(&schedules->by_key);
}

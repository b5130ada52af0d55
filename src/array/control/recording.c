/* Recordings. One holds handles, not memory: a replay binds them as a launch does, so a write to an array
 * that shares its value first gets memory of its own, and the new address goes into the tape. */
#include "array/control/control.h"

#include "runtime/scripts.h"

#include <stdlib.h>
#include <string.h>

/* One argument that is an array. */
typedef struct place {
    size_t binding, launch, position;
    bool view;
} place;

struct kiln_recording {
    kiln__link link;
    kiln_device *dev;
    uint64_t thread; /* that has it open, or 0 */
    kiln__failure *failure;
    kiln__text bindings, forms; /* one of each for each distinct handle */
    kiln__text places;
    const char *checked_kernel; /* what a bad index is reported under */

    kiln__mutex replaying; /* taken before the graph's lock */
    kiln__tape tape;
    kiln__script *script;
};

static kiln__bindings bindings_of(const kiln_recording *r) {
    return (kiln__bindings){r->bindings.length / sizeof(kiln__binding), (kiln__binding *)r->bindings.data,
                            NULL};
}

/* ---- Recording ---- */

kiln_recording *kiln__recording_open(const kiln__arrays *arrays) {
    for (kiln__link *link = arrays->open_recordings.newest; link; link = link->older)
        if (((kiln_recording *)link)->thread == kiln__thread_id())
            return (kiln_recording *)link;
    return NULL;
}

kiln_recording *kiln_record_begin(kiln_device *dev) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_record_begin", dev, 0, NULL))
        return NULL;
    kiln_recording *r = NULL;
    if (kiln__recording_open(dev->arrays)) {
        kiln__reject("this thread is already recording on the device");
    } else if ((r = malloc(sizeof *r))) {
        *r = (kiln_recording){.dev = dev, .thread = kiln__thread_id()};
        kiln__mutex_init(&r->replaying);
        kiln__chain_add(&dev->arrays->open_recordings, &r->link);
    } else {
        kiln__fail_memory();
    }
    kiln__call_end(&call, r ? KILN_OK : kiln__last_status());
    return r;
}

void kiln__recording_fail(kiln_recording *r) {
    if (!r->failure)
        r->failure = kiln__failure_save();
}

static kiln_status add_binding(kiln__call *call, kiln_recording *r, const kiln__binding *b, size_t *index) {
    kiln__bindings known = bindings_of(r);
    for (*index = 0; *index < known.count; ++*index) {
        kiln__binding *same = &known.items[*index];
        if (same->array == b->array) {
            same->use.writes |= b->use.writes;
            same->use.view_rank = b->use.view_rank >= 0 ? b->use.view_rank : same->use.view_rank;
            return KILN_OK;
        }
    }
    const kiln__node *node = kiln__call_array(call, b->array);
    if (!node)
        return kiln__last_status();
    if (!kiln__text_reserve(&r->bindings, sizeof *b) || !kiln__text_reserve(&r->forms, sizeof node->form))
        return kiln__fail_memory();
    kiln__text_append(&r->bindings, b, sizeof *b);
    kiln__text_append(&r->forms, &node->form, sizeof node->form);
    b->array->recordings++;
    b->array->open_recordings++;
    return KILN_OK;
}

kiln_status kiln__recording_add(kiln__call *call, kiln_recording *r, kiln_kernel *kernel,
                                const kiln_grid *grid, size_t count, kiln_arg *args,
                                const kiln__bindings *bindings) {
    static const int64_t no_view[3 + KILN_MAX_RANK];
    kiln__watch_disturb();
    for (const kiln__binding *b = bindings->items; b < bindings->items + bindings->count; b++) {
        place p = {.launch = r->tape.count, .position = b->position, .view = b->use.view_rank >= 0};
        if (add_binding(call, r, b, &p.binding) != KILN_OK)
            return kiln__last_status();
        kiln__text_append(&r->places, &p, sizeof p);
        args[b->position] =
            p.view ? kiln__arg(KILN_ARG_VALUE, kiln__view_words(b->use.view_rank) * sizeof *no_view, no_view)
                   : kiln__arg(KILN_ARG_POINTER, 0, NULL);
        const char *name = kiln__kernel_name(kernel);
        if (p.view)
            r->checked_kernel = !r->checked_kernel || r->checked_kernel == name ? name : "a recorded kernel";
    }
    kiln_status status = kiln__text_status(&r->places);
    return status
               ? status
               : kiln__tape_add_launch(&r->tape, kernel, grid, count, args, kiln__bindings_bytes(bindings));
}

static void close_recording(kiln_recording *r) {
    kiln__bindings bindings = bindings_of(r);
    for (size_t i = 0; i < bindings.count; i++)
        bindings.items[i].array->open_recordings--;
    kiln__chain_remove(&r->dev->arrays->open_recordings, &r->link);
    kiln__chain_add(&r->dev->arrays->recordings, &r->link);
    r->thread = 0;
}

kiln_status kiln_record_end(kiln_recording *r) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_record_end", r ? r->dev : NULL, 0, NULL) || !r)
        return kiln__last_status();
    if (r->thread != kiln__thread_id())
        return kiln__call_end(&call,
                              kiln__fail(KILN_ERROR_ARGUMENT, "the recording %s",
                                         r->thread ? "belongs to another thread" : "has already ended"));
    close_recording(r);
    return kiln__call_end(&call, r->failure ? kiln__failure_raise(r->failure) : KILN_OK);
}

/* ---- Replaying ---- */

/* The grids and the numbers were for the arrays as they were. */
static kiln_status check_arrays(const kiln_recording *r, const kiln__bindings *bindings) {
    const kiln__form *forms = (const kiln__form *)r->forms.data;
    for (size_t i = 0; i < bindings->count; i++) {
        const kiln__form *now = &bindings->items[i].array->node->form;
        if (!kiln__same_type_and_shape(now, &forms[i]))
            return kiln__fail(KILN_ERROR_ARGUMENT, "an array that was recorded as %s is now %s",
                              kiln__form_label(&forms[i]).text, kiln__form_label(now).text);
    }
    return KILN_OK;
}

static void pass_arrays(kiln__call *call, kiln_recording *r, const kiln__bindings *bindings) {
    const place *places = (const place *)r->places.data;
    for (const place *p = places; p < places + r->places.length / sizeof *p; p++) {
        const kiln__node *node = bindings->items[p->binding].pinned;
        int64_t words[3 + KILN_MAX_RANK] = {(intptr_t)kiln__node_address(node)};
        if (p->view)
            kiln__view_fill(call, bindings, node, words);
        kiln__tape_set(&r->tape, p->launch, p->position, words,
                       (p->view ? kiln__view_words(node->form.rank) : 1) * sizeof *words);
    }
}

/* The second evaluation is for what another thread did while the lock was let go. */
static kiln_status replay(kiln__call *call, kiln_recording *r, kiln_stream *stream) {
    kiln__bindings bindings = bindings_of(r);
    kiln_status status = kiln__bindings_evaluate(call, &bindings);
    if (status != KILN_OK)
        return status;
    if (!kiln__try_lock(&r->replaying)) {
        kiln__call_unlock(call);
        kiln__lock(&r->replaying);
        kiln__call_lock(call);
        status = kiln__bindings_evaluate(call, &bindings);
    }
    if (status == KILN_OK && (status = check_arrays(r, &bindings)) == KILN_OK &&
        (status = kiln__bindings_pin(call, &bindings, stream, r->checked_kernel)) == KILN_OK) {
        pass_arrays(call, r, &bindings);
        kiln__call_unlock(call);
        status = kiln__tape_run(call->dev, &r->tape, stream, &r->script);
        kiln__call_lock(call);
    }
    status = kiln__bindings_unpin(call, &bindings, status);
    kiln__unlock(&r->replaying);
    return status;
}

static void remember_refusal(kiln__call *call, const kiln_recording *r) {
    kiln__bindings bindings = bindings_of(r);
    kiln__verdict *refusal = kiln__verdict_failed(&call->evaluator->graph.verdicts, false);
    for (size_t i = 0; i < bindings.count && refusal; i++)
        if (bindings.items[i].use.writes)
            kiln__mark_refused(call, bindings.items[i].array, refusal);
    kiln__verdict_release(refusal);
}

kiln_status kiln_replay(kiln_recording *r, kiln_stream *stream) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_replay", r ? r->dev : NULL, 0, NULL) || !r)
        return kiln__last_status();
    kiln_recording *open = kiln__recording_open(call.dev->arrays);
    if (r->thread || open) {
        kiln__reject(r->thread ? "the recording has not ended" : "a replay cannot be recorded");
        if (open && open != r)
            kiln__recording_fail(open);
        return kiln__call_end(&call, KILN_ERROR_ARGUMENT);
    }
    kiln_status status = r->failure ? kiln__failure_raise(r->failure) : replay(&call, r, stream);
    if (status != KILN_OK)
        remember_refusal(&call, r);
    return kiln__call_end(&call, status);
}

/* ---- Ending ---- */

static void let_arrays_go(kiln_recording *r) {
    if (r->thread)
        close_recording(r);
    kiln__chain_remove(&r->dev->arrays->recordings, &r->link);
    kiln__bindings bindings = bindings_of(r);
    for (size_t i = 0; i < bindings.count; i++)
        kiln__handle_unrecord(bindings.items[i].array);
}

/* Without the lock: a program's last release waits for its kernels. */
static void free_recording(kiln_recording *r) {
    kiln__script_free(r->dev, r->script);
    kiln__tape_free(&r->tape);
    kiln__text_free(&r->bindings);
    kiln__text_free(&r->forms);
    kiln__text_free(&r->places);
    kiln__failure_release(r->failure);
    kiln__mutex_destroy(&r->replaying);
    free(r);
}

void kiln_recording_release(kiln_recording *r) {
    if (!r || kiln__device_inherited(r->dev))
        return;
    kiln__mutex *lock = &r->dev->arrays->evaluator.graph.lock;
    kiln__lock(lock);
    let_arrays_go(r);
    kiln__unlock(lock);
    free_recording(r);
}

void kiln__recordings_close(kiln__arrays *arrays) {
    while (arrays->open_recordings.count)
        close_recording((kiln_recording *)arrays->open_recordings.newest);
    for (kiln__link *link = arrays->recordings.newest, *older; link; link = older) {
        older = link->older;
        kiln_recording_release((kiln_recording *)link);
    }
}

/* Profiles. Work on a stream gets a marker on each side, and nothing waits for them then: the pair joins a
 * list, whose older half is read whenever the list is full. So a profile's memory does not grow with its
 * length. A device can have two profiles at once, the program's and the environment's, fed by the same pairs.
 */
#include "runtime/observer.h"

#include "base/nvtx.h"
#include "base/system.h"
#include "base/timeline.h"
#include "runtime/tally.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PENDING = 1024 };
enum { BY_PROGRAM, BY_ENVIRONMENT, OWNERS };

typedef struct recording {
    bool running;
    kiln__tally tally;
    kiln__timeline *timeline;
    kiln__failure *failure; /* the first that left work out */
} recording;

typedef struct kiln__timing {
    kiln__link link;
    kiln__marker *start, *end;
    double host_start;
    uint64_t track, bytes;
    kiln_profile_row *rows[OWNERS];
} kiln__timing;

typedef struct kiln__profiler {
    kiln__link link; /* among those to finish at exit */
    kiln_device *dev;
    kiln_properties properties;
    bool listed, prints;
    atomic_int running;

    kiln__mutex lock;
    recording recordings[OWNERS];
    kiln__chain pending, spare;

    /* A marker whose time on the host's clock is known. It moves up as pairs are read, because a GPU gives
     * intervals as floats, which are coarse when long. */
    kiln__marker *anchor;
    double anchor_time;
} kiln__profiler;

bool kiln__profiling(const kiln_device *dev) { return dev->profiler->running != 0; }

/* ---- Timing. All but the two exported calls need the lock. ---- */

static void note_failure(kiln__profiler *p) {
    for (recording *r = p->recordings; r < p->recordings + OWNERS; r++)
        if (r->running && !r->failure)
            r->failure = kiln__failure_save();
}

static void free_timing(kiln_device *dev, kiln__timing *t) {
    if (t->start)
        dev->backend->marker_free(dev->context, t->start);
    if (t->end)
        dev->backend->marker_free(dev->context, t->end);
    free(t);
}

static kiln__timing *take_timing(kiln__profiler *p, bool with_markers) {
    kiln_device *dev = p->dev;
    kiln__timing *t = kiln__chain_take(&p->spare);
    if (!t && !(t = kiln__zeroed(sizeof *t)))
        return NULL;
    if (with_markers && !t->end &&
        (!(t->start = dev->backend->marker_new(dev->context, true)) ||
         !(t->end = dev->backend->marker_new(dev->context, true)))) {
        free_timing(dev, t);
        return NULL;
    }
    return t;
}

/* `name` is NULL for the row's own. */
static void count(kiln__profiler *p, const kiln__timing *t, const char *name, double start, double ms) {
    for (int owner = 0; owner < OWNERS; owner++) {
        kiln_profile_row *row = t->rows[owner];
        if (!row)
            continue;
        kiln__tally_count(row, ms, t->bytes);
        if (!p->recordings[owner].timeline)
            continue;
        bool on_host = row->activity == KILN_COMPILE;
        kiln__timeline_event event = {.group = on_host ? "compilers" : p->properties.name,
                                      .track_kind =
                                          on_host || p->properties.host_memory ? "thread" : "stream",
                                      .track = t->track,
                                      .name = name ? name : row->name,
                                      .category = kiln__activity_name(row->activity),
                                      .start = start,
                                      .seconds = ms / 1e3,
                                      .bytes = t->bytes};
        kiln__timeline_add(p->recordings[owner].timeline, &event);
    }
}

static void read_pair(kiln__profiler *p, kiln__timing *t) {
    const kiln__backend *backend = p->dev->backend;
    kiln__context *context = p->dev->context;
    double ms = 0, since_anchor = 0;
    if (backend->marker_wait(context, t->end) || backend->marker_elapsed(context, t->start, t->end, &ms) ||
        backend->marker_elapsed(context, p->anchor, t->start, &since_anchor)) {
        note_failure(p);
        return;
    }
    kiln__marker *old_anchor = p->anchor;
    p->anchor = t->start;
    p->anchor_time += since_anchor / 1e3;
    t->start = old_anchor;
    count(p, t, NULL, p->anchor_time, ms);
}

static void read_pending(kiln__profiler *p, size_t left) {
    for (kiln__timing *t; p->pending.count > left && (t = kiln__chain_take(&p->pending));) {
        read_pair(p, t);
        kiln__chain_add(&p->spare, &t->link);
    }
}

kiln__timing *kiln__timing_begin(kiln_device *dev, const kiln__work *work) {
    kiln__profiler *p = dev->profiler;
    kiln__lock(&p->lock);
    kiln__timing *t = take_timing(p, work->stream != NULL);
    if (t && work->stream && dev->backend->marker_place(dev->context, t->start, work->stream->queue)) {
        kiln__chain_add(&p->spare, &t->link);
        t = NULL;
    }
    if (!t)
        note_failure(p);
    else if (!work->stream)
        t->host_start = kiln__now();
    kiln__unlock(&p->lock);
    return t;
}

void kiln__timing_end(kiln_device *dev, const kiln__work *work, bool succeeded) {
    kiln__profiler *p = dev->profiler;
    kiln__timing *t = work->timing;
    bool marked = succeeded && (!work->stream || dev->backend->marker_place(dev->context, t->end,
                                                                            work->stream->queue) == KILN_OK);
    t->bytes = work->bytes;
    t->track = work->stream && !dev->traits.host_memory ? work->stream->id : kiln__thread_id();

    kiln__lock(&p->lock);
    if (succeeded && !marked)
        note_failure(p);
    for (int owner = 0; owner < OWNERS; owner++) {
        recording *r = &p->recordings[owner];
        t->rows[owner] = marked && r->running ? kiln__tally_row(&r->tally, work->activity, work->name) : NULL;
        if (marked && r->running && !t->rows[owner])
            note_failure(p);
    }
    if (!work->stream)
        count(p, t, work->name, t->host_start, (kiln__now() - t->host_start) * 1e3);
    kiln__chain_add(marked && work->stream && p->running ? &p->pending : &p->spare, &t->link);
    if (p->pending.count >= MOST_PENDING)
        read_pending(p, MOST_PENDING / 2);
    kiln__unlock(&p->lock);
}

/* ---- Starting and stopping, with the lock ---- */

static kiln_status drop_anchor(kiln__profiler *p) {
    kiln_device *dev = p->dev;
    if ((!p->anchor && !(p->anchor = dev->backend->marker_new(dev->context, true))) ||
        dev->backend->marker_place(dev->context, p->anchor, dev->stream->queue) ||
        dev->backend->marker_wait(dev->context, p->anchor))
        return kiln__last_status();
    p->anchor_time = kiln__now();
    return KILN_OK;
}

static kiln_status start(kiln__profiler *p, int owner, kiln__timeline *timeline) {
    if (!p->running && drop_anchor(p))
        return kiln__last_status();
    p->recordings[owner] = (recording){.running = true, .timeline = timeline};
    p->running++;
    kiln__count_observers(1);
    return KILN_OK;
}

/* `*profile` gets what was timed, even where the status tells of work or a trace that was lost. */
static kiln_status stop(kiln__profiler *p, int owner, kiln_profile **profile) {
    recording *r = &p->recordings[owner];
    read_pending(p, 0);
    *profile = kiln__tally_finish(&r->tally, &p->properties);
    kiln_status status = r->timeline ? kiln__timeline_flush(r->timeline) : KILN_OK;
    if (!*profile)
        status = kiln__fail_memory();
    if (r->failure)
        status = kiln__failure_raise(r->failure);
    if (owner == BY_PROGRAM)
        kiln__timeline_close(r->timeline);
    kiln__tally_free(&r->tally);
    kiln__failure_release(r->failure);
    *r = (recording){0};
    p->running--;
    kiln__count_observers(-1);
    return status;
}

/* ---- The program's profile ---- */

kiln_status kiln_profile_start(kiln_device *dev, const char *trace) {
    kiln_status status = kiln__device_check(dev, __func__);
    if (status)
        return status;
    kiln__profiler *p = dev->profiler;
    kiln__timeline *timeline = NULL;
    kiln__lock(&p->lock);
    if (p->recordings[BY_PROGRAM].running)
        status = kiln__fail(KILN_ERROR_ARGUMENT, "%s: the device's profile has already started", __func__);
    else if (trace && !(timeline = kiln__timeline_open(trace, false)))
        status = kiln__last_status();
    else if ((status = start(p, BY_PROGRAM, timeline)))
        kiln__timeline_close(timeline);
    kiln__unlock(&p->lock);
    return kiln__device_report(dev, status);
}

kiln_profile *kiln_profile_stop(kiln_device *dev) {
    if (kiln__device_check(dev, __func__))
        return NULL;
    kiln__profiler *p = dev->profiler;
    kiln_profile *profile = NULL;
    kiln__lock(&p->lock);
    kiln_status status = p->recordings[BY_PROGRAM].running
                             ? stop(p, BY_PROGRAM, &profile)
                             : kiln__fail(KILN_ERROR_ARGUMENT, "%s: no profile has started", __func__);
    kiln__unlock(&p->lock);
    if (kiln__device_report(dev, status) == KILN_OK)
        return profile;
    kiln_profile_free(profile);
    return NULL;
}

/* ---- The environment's profile ---- */

/* Devices share one trace, which stays open for any that come later. A fork's child starts afresh. */
static struct {
    kiln__mutex lock;
    kiln__chain profilers;
    kiln__timeline *timeline;
    bool has_tried_trace;
    bool has_exit_handler[2]; /* since the first GPU opened, and since the first CPU did */
} process = {.lock = KILN__MUTEX_INIT};

static void forget_parent(void) {
    kiln__mutex_init(&process.lock);
    process.profilers = (kiln__chain){0};
    process.timeline = NULL;
    process.has_tried_trace = false;
}

/* It needs the process's lock. */
static void finish_for_environment(kiln__profiler *p) {
    kiln_profile *profile = NULL;
    kiln__lock(&p->lock);
    kiln_status status = p->recordings[BY_ENVIRONMENT].running ? stop(p, BY_ENVIRONMENT, &profile) : KILN_OK;
    kiln__unlock(&p->lock);
    if (profile && p->prints && profile->row_count)
        kiln__log(KILN__LOG_PROFILE, "%s", profile->table);
    if (status)
        kiln__log(KILN__LOG_NOTICE, "the profile is incomplete: %s", kiln_error());
    kiln_profile_free(profile);
}

static void finish_at_exit(void) {
    kiln__lock(&process.lock);
    for (kiln__link *link = process.profilers.oldest; link; link = link->newer)
        finish_for_environment((kiln__profiler *)link);
    kiln__unlock(&process.lock);
}

static void watch_forks(void) { kiln__at_fork_in_child(forget_parent); }

/* A trace that cannot be written is no reason for the program to fail. */
static void start_for_environment(kiln__profiler *p, const char *trace) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, watch_forks);
    kiln__failure *before = kiln__failure_save();
    kiln__lock(&process.lock);
    if (trace && !process.has_tried_trace && !(process.timeline = kiln__timeline_open(trace, true)))
        kiln__log(KILN__LOG_NOTICE, "$KILN_TRACE: %s", kiln_error());
    process.has_tried_trace |= trace != NULL;
    /* Handlers run in reverse, so one that is set after a driver's own still has the use of that driver. */
    bool *has_handler = &process.has_exit_handler[p->properties.host_memory];
    *has_handler = *has_handler || atexit(finish_at_exit) == 0;
    if ((p->listed = start(p, BY_ENVIRONMENT, trace ? process.timeline : NULL) == KILN_OK))
        kiln__chain_add(&process.profilers, &p->link);
    else
        kiln__log(KILN__LOG_NOTICE, "cannot start the profile: %s", kiln_error());
    kiln__unlock(&process.lock);
    kiln__failure_restore(before);
}

kiln_status kiln__profiler_open(kiln_device *dev) {
    kiln__profiler *p = dev->profiler = calloc(1, sizeof *p);
    if (!p)
        return kiln__fail_memory();
    p->dev = dev;
    p->properties = kiln_properties_of(dev);
    kiln__mutex_init(&p->lock);
    kiln__nvtx_attach();
    const char *trace = kiln__environment("KILN_TRACE");
    p->prints = kiln__environment_switch("KILN_PROFILE");
    if (p->prints || trace)
        start_for_environment(p, trace);
    return KILN_OK;
}

void kiln__profiler_close(kiln_device *dev) {
    kiln__profiler *p = dev->profiler;
    if (!p)
        return;
    if (p->listed) {
        kiln__lock(&process.lock);
        kiln__chain_remove(&process.profilers, &p->link);
        finish_for_environment(p);
        kiln__unlock(&process.lock);
    }
    kiln_profile *unclaimed = NULL;
    if (p->recordings[BY_PROGRAM].running)
        stop(p, BY_PROGRAM, &unclaimed);
    kiln_profile_free(unclaimed);
    for (kiln__timing *t; (t = kiln__chain_take(&p->spare));)
        free_timing(dev, t);
    if (p->anchor)
        dev->backend->marker_free(dev->context, p->anchor);
    kiln__mutex_destroy(&p->lock);
    free(p);
}

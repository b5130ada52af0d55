/* Follows one worker through a checked module. An access must lie within one object, or within the running
 * thread's own stack. A finding stops the worker at once, and is put into words when it is home again. */
#include "backend/cpu/check/check.h"

#include "backend/fault.h"
#include "base/pages.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LOCAL_ZONE ((size_t)4 << 20)     /* for each thread */
#define NEAR_A_BLOCK ((size_t)256 << 20) /* further out in its margin, the pointer may be a neighbour's */
enum { LOCAL_GAP = 64 << 10, MOST_LOCALS = 32, RECENT = 16, NEAR = 32 << 10, PAGE = 4096 };

typedef struct thread {
    bool has_returned; /* by a return statement, and has stored nothing since */
    int local_count;
    struct local {
        kiln__object object;
        void *original;
    } locals[MOST_LOCALS];
} thread;

/* A place in the source is known either as a site or by a trace. */
typedef struct place {
    kiln__cpu_site site;
    kiln__call_trace trace;
} place;

typedef struct finding {
    kiln_status status;
    unsigned rank;
    place place, other;
    char what[512]; /* if `other` is known, it follows */
} finding;

struct kiln__checker {
    kiln__checked_worker worker;
    const kiln__checked_image *image;
    unsigned thread_count;
    bool watches_shared;
    finding finding;
    kiln__shadow *shadow;
    char *local_zones; /* or NULL */

    kiln__object own; /* the prelude's thread-local variables */
    kiln__text objects, host_mappings;
    kiln__object recent[RECENT];
    thread threads[KILN__CPU_MAX_BLOCK];
};

static _Thread_local kiln__checker *this_checker;

#define OBJECTS(text) ((kiln__object *)(text).data)
#define COUNT(text) ((text).length / sizeof(kiln__object))

static unsigned current_rank(const kiln__checker *c) {
    return c->worker.view->current ? c->worker.view->current->rank : *c->worker.serial_rank;
}

static void trace_from(const kiln__checker *c, const void *frame, kiln__call_trace *trace) {
    *trace = (kiln__call_trace){0};
    const uintptr_t *link = frame;
    for (int i = 0; i < KILN__TRACE_DEPTH && link[1] - c->image->base < c->image->bytes; i++) {
        trace->calls[i] = (uint32_t)(link[1] - c->image->base);
        link = (const uintptr_t *)link[0];
    }
}

/* ---- Finding the object ---- */

static size_t distance(const kiln__object *object, uintptr_t address) {
    if (address < object->start)
        return object->start - address;
    return address - object->start < object->bytes ? 0 : address - object->start - object->bytes + 1;
}

static void prefer_nearer(const kiln__object *object, uintptr_t address, const kiln__object **nearest) {
    bool counts = object->space != KILN__OTHER_SPACE || distance(object, address) == 0;
    if (counts && distance(object, address) < (*nearest ? distance(*nearest, address) : NEAR))
        *nearest = object;
}

/* The object that the address is in, or that it has just missed. */
static bool find_nearest(const kiln__checker *c, uintptr_t address, kiln__object *found) {
    const kiln__object *nearest = NULL;
    const thread *t = &c->threads[current_rank(c)];
    for (int i = 0; i < t->local_count; i++)
        prefer_nearer(&t->locals[i].object, address, &nearest);
    for (size_t i = 0; i < COUNT(c->objects); i++)
        prefer_nearer(&OBJECTS(c->objects)[i], address, &nearest);
    if ((!nearest || distance(nearest, address)) && kiln__checked_find(address, found) &&
        distance(found, address) < NEAR_A_BLOCK)
        return true;
    if (nearest)
        *found = *nearest;
    return nearest != NULL;
}

/* Counts from 1; 0 where no word of any argument points into the object. */
static size_t argument_into(const kiln__checker *c, const kiln__object *object) {
    const unsigned *sizes = c->worker.job->entry->code->argument_sizes;
    for (size_t i = 0; sizes[i]; i++) {
        for (size_t at = 0; at + sizeof(uintptr_t) <= sizes[i]; at += sizeof(uintptr_t)) {
            uintptr_t word;
            memcpy(&word, (const char *)c->worker.view->args[i] + at, sizeof word);
            kiln__object block;
            if (kiln__object_holds(object, word, 1) &&
                (!kiln__checked_find(word, &block) || block.start == object->start))
                return i + 1;
        }
    }
    return 0;
}

/* A raw pointer to the host's own memory comes with no size, so it opens the whole of its mapping. */
static bool is_hosts(kiln__checker *c, uintptr_t address, size_t bytes) {
    kiln__object mapping = {0};
    uintptr_t thread_memory = c->own.start - c->image->shared_end;
    if (address - thread_memory < c->image->shared_end || kiln__checked_find(address, &mapping))
        return false;
    for (size_t i = 0; i < COUNT(c->host_mappings); i++)
        if (kiln__object_holds(&OBJECTS(c->host_mappings)[i], address, bytes))
            return true;
    if (!kiln__mapping_around(address, &mapping.start, &mapping.bytes) ||
        !kiln__object_holds(&mapping, address, bytes) || !argument_into(c, &mapping))
        return false;
    kiln__text_append(&c->host_mappings, &mapping, sizeof mapping);
    return true;
}

/* NULL where the access is out of bounds. */
static const kiln__object *find_holder(kiln__checker *c, uintptr_t address, size_t bytes) {
    for (int i = 0; i < RECENT; i++)
        if (kiln__object_holds(&c->recent[i], address, bytes))
            return &c->recent[i];
    const thread *t = &c->threads[current_rank(c)];
    for (int i = 0; i < t->local_count; i++)
        if (kiln__object_holds(&t->locals[i].object, address, bytes))
            return &t->locals[i].object;

    kiln__object found;
    if (!find_nearest(c, address, &found) || !kiln__object_holds(&found, address, bytes)) {
        if (!is_hosts(c, address, bytes))
            return NULL;
        found = (kiln__object){.start = address,
                               .bytes = PAGE - address % PAGE}; /* no shared array starts there */
    }
    memmove(c->recent + 1, c->recent, (RECENT - 1) * sizeof *c->recent);
    c->recent[0] = found;
    return c->recent;
}

/* ---- Findings ---- */

static const char *action(int how) {
    return how == KILN__ATOMIC_UPDATE ? "atomic update" : how & KILN__WRITE ? "write" : "read";
}

static void name_object(const kiln__checker *c, const kiln__object *object, char *name, size_t capacity) {
    static const char *const spaces[] = {"global", "shared", "local", "constant"};
    size_t argument = argument_into(c, object);
    if (object->name.length)
        (void)snprintf(name, capacity, "`%.*s` in %s memory", KILN__SPAN(object->name),
                       spaces[object->space]);
    else if (object->space == KILN__SHARED_SPACE)
        (void)snprintf(name, capacity, "the dynamic shared memory");
    else if (argument && c->worker.job->entry->code->argument_sizes[argument - 1] == sizeof(void *))
        (void)snprintf(name, capacity, "the global array of argument %zu", argument);
    else
        (void)snprintf(name, capacity, "a %s array", spaces[object->space]);
}

static KILN__PRINTF(4) bool find(kiln__checker *c, unsigned rank, place at, const char *format, ...) {
    c->finding = (finding){.status = KILN_ERROR_DEVICE, .rank = rank, .place = at};
    va_list args;
    va_start(args, format);
    (void)vsnprintf(c->finding.what, sizeof c->finding.what, format, args);
    va_end(args);
    return false;
}

typedef struct coordinates {
    unsigned at[3];
} coordinates;

static coordinates coordinates_of(const kiln__checker *c, unsigned rank) {
    const unsigned *block = c->worker.view->block;
    return (coordinates){{rank % block[0], rank / block[0] % block[1], rank / block[0] / block[1]}};
}

#define THREAD_FORMAT "thread (%u, %u, %u)"
#define THREAD(c, rank)                                                                                      \
    coordinates_of(c, rank).at[0], coordinates_of(c, rank).at[1], coordinates_of(c, rank).at[2]

static void find_hazard(kiln__checker *c, const kiln__hazard *hazard) {
    kiln__object object = {0};
    char name[160];
    find_nearest(c, hazard->address, &object);
    name_object(c, &object, name, sizeof name);
    size_t offset = hazard->address - object.start;
    const kiln__touch *later = &hazard->later, *earlier = &hazard->earlier;
    if (!hazard->is_race) {
        find(c, later->rank, (place){.trace = later->trace},
             "uninitialized %s: nothing has written byte %zu of %s", action(later->how), offset, name);
        return;
    }
    find(c, later->rank, (place){.trace = later->trace},
         "race on byte %zu of %s: no barrier orders this %s with the %s by " THREAD_FORMAT " at ", offset,
         name, action(later->how), action(earlier->how), THREAD(c, earlier->rank));
    c->finding.other.trace = earlier->trace;
}

static place place_of(const kiln__checker *c, const void *frame) {
    place here = {0};
    trace_from(c, frame, &here.trace);
    return here;
}

static bool find_stray(kiln__checker *c, const void *frame, uintptr_t address, size_t bytes, int how) {
    kiln__object object;
    char name[160];
    place here = place_of(c, frame);
    const char *plural = bytes == 1 ? "" : "s";
    if (!find_nearest(c, address, &object))
        return find(c, current_rank(c), here, "out-of-bounds %s of %zu byte%s at address %#" PRIxPTR ", %s",
                    action(how), bytes, plural, address,
                    address < NEAR ? "through a null pointer" : "far from any live array");
    name_object(c, &object, name, sizeof name);
    return find(c, current_rank(c), here,
                "out-of-bounds %s of %zu byte%s at byte %td of %s, which has %zu bytes", action(how), bytes,
                plural, (ptrdiff_t)(address - object.start), name, object.bytes);
}

static void write_place(const kiln__checker *c, const place *at, kiln__text *out) {
    if (at->site.file)
        kiln__place_write(at->site.file, at->site.line, out);
    else if (at->trace.calls[0])
        kiln__trace_write(c->image, &at->trace, out);
}

static void write_finding(const kiln__checker *c, const finding *f, kiln__text *out) {
    if (!f->status)
        return;
    kiln__text_add(out, out->length ? "\n" : "");
    write_place(c, &f->place, out);
    kiln__text_printf(out, ": %s", f->what);
    write_place(c, &f->other, out);
    kiln__thread_write(coordinates_of(c, f->rank).at, c->worker.view->at, c->worker.job->launch->label, out);
}

/* The likely cause comes first: a missed barrier leads to hazards, and a hazard to the other faults. */
kiln_status kiln__checker_report(kiln__checker *c) {
    finding fault = c->finding;
    if (fault.status == KILN_ERROR_MEMORY)
        return kiln__fail_memory();
    c->finding.status = KILN_OK;
    if (c->watches_shared && kiln__shadow_suspect(c->shadow))
        find_hazard(c, kiln__shadow_suspect(c->shadow));
    bool is_barrier = fault.place.site.file != NULL;
    kiln__text text = {0};
    write_finding(c, is_barrier ? &fault : &c->finding, &text);
    write_finding(c, is_barrier ? &c->finding : &fault, &text);
    return text.length || text.failed ? kiln__fail_with_text(KILN_ERROR_DEVICE, &text) : KILN_OK;
}

/* ---- What the module calls ---- */

static bool check_access(kiln__checker *c, const void *frame, uintptr_t address, size_t bytes, int how) {
    if (!bytes || kiln__object_holds(&c->own, address, bytes))
        return true;
    if (address >= (uintptr_t)frame && address - (uintptr_t)frame < KILN__CPU_MAX_SHARED) {
        uintptr_t top = c->worker.stack_top(frame);
        if (address < top && bytes <= top - address)
            return true;
    }
    const kiln__object *object = find_holder(c, address, bytes);
    /* kiln's scatter swaps a small element with the whole word around it. */
    if (!object && how & KILN__ATOMIC && bytes == 4 && c->image->exports->is_generated)
        object = find_holder(c, address, 1);
    if (!object)
        return find_stray(c, frame, address, bytes, how);
    if (object->space != KILN__GLOBAL_SPACE && object->space != KILN__SHARED_SPACE)
        return true;
    unsigned rank = current_rank(c);
    c->threads[rank].has_returned &= !(how & KILN__WRITE);
    if (!c->watches_shared)
        return true;
    if (how != KILN__READ && how != KILN__WRITE)
        kiln__shadow_signal(c->shadow, rank, address, how);
    if (object->space != KILN__SHARED_SPACE)
        return true;
    kiln__touch touch = {.rank = rank, .how = how, .may_be_unwritten = c->image->exports->is_generated};
    trace_from(c, frame, &touch.trace);
    return kiln__shadow_touch(c->shadow, object, address, bytes, &touch);
}

KILN__LEAVES_BY_SWITCH static void on_access(const void *frame, const volatile void *address, size_t bytes,
                                             int how) {
    if (!check_access(this_checker, frame, (uintptr_t)address, bytes, how))
        this_checker->worker.view->quit();
}

KILN__LEAVES_BY_SWITCH static void on_bad_index(const void *frame, long long index, const char *type) {
    kiln__checker *c = this_checker;
    find(c, current_rank(c), place_of(c, frame), "out-of-bounds index %lld for an array of type %s", index,
         type);
    c->worker.view->quit();
}

KILN__LEAVES_BY_SWITCH static void on_bad_division(const void *frame) {
    kiln__checker *c = this_checker;
    find(c, current_rank(c), place_of(c, frame), "integer division by zero");
    c->worker.view->quit();
}

static void *on_allocate(size_t bytes) { return kiln__checked_allocate(bytes, true); }

KILN__LEAVES_BY_SWITCH static void on_release(const void *frame, void *address) {
    kiln__checker *c = this_checker;
    memset(c->recent, 0, sizeof c->recent);
    if (!address || kiln__checked_free(address, true))
        return;
    find(c, current_rank(c), place_of(c, frame), "free of %p, which is not from malloc or is free already",
         address);
    c->worker.view->quit();
}

static void on_fence(void) {
    if (this_checker->watches_shared)
        kiln__shadow_fence(this_checker->shadow, current_rank(this_checker));
}

static void on_return(void) { this_checker->threads[current_rank(this_checker)].has_returned = true; }

/* An array stays where it is if a macro has made it static, or if there is no room. */
static void *on_local_begin(void *array, size_t bytes, const char *name) {
    kiln__checker *c = this_checker;
    const void *frame = __builtin_frame_address(0);
    thread *t = &c->threads[current_rank(c)];
    uintptr_t zone = (uintptr_t)c->local_zones + current_rank(c) * LOCAL_ZONE, start = zone;
    if (t->local_count)
        start = t->locals[t->local_count - 1].object.start + t->locals[t->local_count - 1].object.bytes;
    start += LOCAL_GAP - start % PAGE;
    if ((uintptr_t)array < (uintptr_t)frame || (uintptr_t)array >= c->worker.stack_top(frame) ||
        !c->local_zones || t->local_count == MOST_LOCALS || start + bytes > zone + LOCAL_ZONE)
        return array;
    t->locals[t->local_count++] =
        (struct local){{start, bytes, KILN__LOCAL_SPACE, kiln__span_of(name), 0}, array};
    return memcpy((void *)start, array, bytes);
}

/* The original's elements may have destructors. */
static void on_local_end(void *array) {
    thread *t = &this_checker->threads[current_rank(this_checker)];
    if (t->local_count && t->locals[t->local_count - 1].object.start == (uintptr_t)array) {
        const struct local *local = &t->locals[--t->local_count];
        memcpy(local->original, array, local->object.bytes);
    }
}

/* ---- What the worker calls ---- */

static void add_object(kiln__checker *c, kiln__object object) {
    kiln__text_append(&c->objects, &object, sizeof object);
}

static void allow(kiln__checker *c, const void *start, size_t bytes) {
    if (start)
        add_object(c, (kiln__object){.start = (uintptr_t)start, .bytes = bytes, .space = KILN__OTHER_SPACE});
}

static void list_objects(kiln__checker *c) {
    const kiln__cpu_worker *view = c->worker.view;
    const kiln__checked_image *image = c->image;
    c->own = (kiln__object){.start = (uintptr_t)image->exports->find_shared_end(),
                            .bytes = image->thread_bytes - image->shared_end};
    size_t shared_bytes = c->worker.job->launch->shared;
    add_object(c, (kiln__object){
                      .start = (uintptr_t)view->shared, .bytes = shared_bytes, .space = KILN__SHARED_SPACE});
    for (size_t i = 0; i < image->object_count; i++) {
        kiln__object object = image->objects[i];
        if (object.space == KILN__SHARED_SPACE) {
            object.start += c->own.start - image->shared_end;
            object.shared_offset = shared_bytes;
            shared_bytes += object.bytes;
        }
        add_object(c, object);
    }
    size_t count = 0;
    for (const unsigned *size = c->worker.job->entry->code->argument_sizes; *size; size++)
        allow(c, view->args[count++], *size);
    allow(c, (const void *)view->args, count * sizeof *view->args);
    allow(c, view->warps, KILN__CPU_MAX_BLOCK / 32 * sizeof *view->warps);
    allow(c, view->grid_arrivals, sizeof *view->grid_arrivals);
    allow(c, c->worker.fibers, c->thread_count * sizeof *c->worker.fibers);
}

bool kiln__checker_begin(kiln__checker **checker, const kiln__checked_worker *worker) {
    static const kiln__cpu_checks checks = {on_access, on_bad_index, on_bad_division, on_allocate, on_release,
                                            on_fence,  on_return,    on_local_begin,  on_local_end};
    if (!*checker && (*checker = calloc(1, sizeof **checker)))
        (*checker)->local_zones = kiln__pages_sparse(KILN__CPU_MAX_BLOCK * LOCAL_ZONE);
    kiln__checker *c = this_checker = *checker;
    if (!c || (!c->shadow && !(c->shadow = kiln__shadow_new())))
        return !kiln__fail_memory();
    const unsigned *block = worker->view->block;
    c->worker = *worker;
    c->image = worker->job->entry->image;
    c->thread_count = block[0] * block[1] * block[2];
    c->watches_shared = !worker->job->entry->is_tasks;
    c->finding = (finding){0};
    kiln__text_free(&c->objects);
    kiln__text_free(&c->host_mappings);
    memset(c->recent, 0, sizeof c->recent);
    list_objects(c);
    worker->view->checks = &checks;
    return kiln__text_status(&c->objects) == KILN_OK;
}

void kiln__checker_free(kiln__checker *c) {
    if (!c)
        return;
    kiln__text_free(&c->objects);
    kiln__text_free(&c->host_mappings);
    kiln__shadow_free(c->shadow);
    kiln__pages_free(c->local_zones, KILN__CPU_MAX_BLOCK * LOCAL_ZONE);
    free(c);
}

bool kiln__checker_begin_block(kiln__checker *c) {
    for (thread *t = c->threads; t < c->threads + c->thread_count; t++) {
        t->has_returned = false;
        t->local_count = 0;
    }
    if (c->watches_shared &&
        !kiln__shadow_begin_block(c->shadow, c->thread_count, COUNT(c->objects), OBJECTS(c->objects)))
        c->finding.status = KILN_ERROR_MEMORY;
    return c->finding.status == KILN_OK;
}

static bool is_live(const kiln__checker *c, unsigned rank) {
    return c->worker.view->current && c->worker.view->warps[rank / 32].live >> rank % 32 & 1;
}

static bool check_arrivals(kiln__checker *c) {
    unsigned first = 0;
    while (first < c->thread_count && !is_live(c, first))
        first++;
    for (unsigned rank = 0; rank < c->thread_count && first < c->thread_count; rank++) {
        kiln__cpu_site site = c->worker.fibers[first].site, other = c->worker.fibers[rank].site;
        if (!is_live(c, rank)) {
            if (c->threads[rank].has_returned)
                continue;
            return find(c, first, (place){.site = site},
                        "divergent barrier: only some threads reach it, and " THREAD_FORMAT
                        " ended without it",
                        THREAD(c, rank));
        }
        c->threads[rank].has_returned = false;
        if (other.line != site.line || (other.file != site.file && strcmp(other.file, site.file) != 0)) {
            find(c, first, (place){.site = site},
                 "divergent barrier: only some threads reach it, and " THREAD_FORMAT " waits at another, at ",
                 THREAD(c, rank));
            c->finding.other.site = other;
            return false;
        }
    }
    return true;
}

bool kiln__checker_barrier(kiln__checker *c) {
    if (!c->watches_shared)
        return true;
    kiln__shadow_barrier(c->shadow);
    return check_arrivals(c) && !kiln__shadow_suspect(c->shadow);
}

void kiln__checker_meeting(kiln__checker *c, unsigned warp, unsigned lanes) {
    if (c->watches_shared)
        kiln__shadow_meeting(c->shadow, warp, lanes);
}

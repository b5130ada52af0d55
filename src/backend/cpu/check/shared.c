/* Each byte of shared memory remembers its last write, and two each of the reads and atomics since. Two
 * accesses race if one writes, they are not both atomic, and nothing orders them. Order is kept as times: one
 * count rises at every barrier, warp call and fence, and each thread knows up to which time it has seen each
 * other thread's accesses. So a race shows whichever of the threads happens to run first. */
#include "backend/cpu/check/check.h"

#include "base/pages.h"

#include <stdlib.h>

enum {
    PATTERN = 0xA5,
    TRACES = 8192,
    SIGNALS = 61,
    MOST_PEEKS = 16,
    WIDEST_REWRITE = 64,
    PATIENCE = 1 << 22 /* accesses after a hazard, whose wrong value may have set a loop going */
};

typedef uint32_t moment;
typedef moment clock_of_block[KILN__CPU_MAX_BLOCK];

typedef struct record {
    moment time;
    uint16_t trace;
    unsigned rank : 10, how : 3;
} record;

typedef struct cell {
    record write, reads[2], updates[2];
} cell;

/* What threads have released through the atomics at some addresses. */
typedef struct signal {
    moment time;
    clock_of_block seen;
} signal;

typedef struct known_trace {
    kiln__call_trace trace;
    bool peeks; /* a read here has been followed at once by an atomic on the same address */
} known_trace;

struct kiln__shadow {
    cell *cells;
    size_t capacity;
    unsigned threads, trace_count;
    moment now, block_began, barrier;
    bool crossed; /* since the barrier, some thread has seen beyond its own warp */

    /* The hazard that the next barrier will report. Until then a read of nothing may turn out to be a race,
     * and a race to come from a barrier that some threads missed. */
    kiln__hazard suspect;

    /* Hazards that may be harmless: a second write, if it changes nothing; and reads beside atomics, which
     * may be the first guess of a compare-and-swap loop. */
    kiln__hazard rewrite, peeks[MOST_PEEKS];
    uint16_t peek_traces[MOST_PEEKS];
    unsigned peek_count, patience;
    size_t rewrite_bytes; /* 0 while there is none */
    char rewritten[WIDEST_REWRITE];

    uintptr_t last_address;
    record last;

    clock_of_block fenced, seen[KILN__CPU_MAX_BLOCK];
    signal signals[SIGNALS];
    known_trace traces[TRACES];
};

kiln__shadow *kiln__shadow_new(void) { return kiln__pages_sparse(sizeof(kiln__shadow)); }

void kiln__shadow_free(kiln__shadow *s) {
    if (s)
        kiln__pages_free(s->cells, s->capacity * sizeof(cell));
    kiln__pages_free(s, sizeof *s);
}

bool kiln__shadow_begin_block(kiln__shadow *s, unsigned threads, size_t count, const kiln__object *objects) {
    size_t bytes = 1;
    for (const kiln__object *object = objects; object < objects + count; object++) {
        if (object->space == KILN__SHARED_SPACE) {
            memset((void *)object->start, PATTERN, object->bytes);
            bytes += object->bytes;
        }
    }
    if (bytes > s->capacity || s->now > INT32_MAX || s->trace_count > TRACES / 2) {
        kiln__pages_free(s->cells, s->capacity * sizeof(cell));
        if (s->now)
            memset(s, 0, sizeof *s);
        if (!(s->cells = kiln__pages_sparse(2 * bytes * sizeof(cell))))
            return false;
        s->capacity = 2 * bytes;
    }
    s->threads = threads;
    s->block_began = s->barrier = s->now++;
    s->crossed = false;
    s->suspect.address = s->rewrite_bytes = s->last_address = 0;
    s->peek_count = 0;
    return true;
}

/* ---- Order ---- */

static void join(moment *into, const moment *from, unsigned count) {
    for (unsigned i = 0; i < count; i++)
        into[i] = from[i] > into[i] ? from[i] : into[i];
}

void kiln__shadow_meeting(kiln__shadow *s, unsigned warp, unsigned lanes) {
    unsigned first = s->crossed ? 0 : 32 * warp, count = s->crossed ? s->threads : 32;
    moment *all = s->seen[32 * warp + (unsigned)__builtin_ctz(lanes)];
    for (unsigned rest = lanes; rest; rest &= rest - 1) {
        unsigned rank = 32 * warp + (unsigned)__builtin_ctz(rest);
        join(all + first, s->seen[rank] + first, count);
        all[rank] = s->now;
    }
    for (unsigned rest = lanes & (lanes - 1); rest; rest &= rest - 1)
        memcpy(s->seen[32 * warp + (unsigned)__builtin_ctz(rest)] + first, all + first, count * sizeof *all);
    s->now++;
}

void kiln__shadow_fence(kiln__shadow *s, unsigned rank) { s->fenced[rank] = s->now++; }

static bool has_fenced(const kiln__shadow *s, unsigned rank) { return s->fenced[rank] > s->barrier; }

/* An atomic passes on only what its thread did before a fence. */
void kiln__shadow_signal(kiln__shadow *s, unsigned rank, uintptr_t address, int how) {
    signal *at = &s->signals[address % SIGNALS];
    if (how & KILN__READ && at->time > s->barrier) {
        join(s->seen[rank], at->seen, s->threads);
        s->crossed = true;
    }
    if (how & KILN__WRITE && has_fenced(s, rank)) {
        s->seen[rank][rank] = s->fenced[rank];
        join(at->seen, s->seen[rank], s->threads);
        at->time = s->now;
    }
}

static bool is_before(const kiln__shadow *s, record earlier, unsigned rank) {
    return earlier.time <= s->barrier || earlier.rank == rank || earlier.time <= s->seen[rank][earlier.rank];
}

/* ---- Accesses ---- */

static uint16_t name_trace(kiln__shadow *s, const kiln__call_trace *trace) {
    uint32_t hash = 0;
    for (int i = 0; i < KILN__TRACE_DEPTH; i++)
        hash = (hash + trace->calls[i]) * 2654435761U;
    for (hash >>= 16;; hash++) {
        known_trace *slot = &s->traces[hash % TRACES];
        if (!slot->trace.calls[0] || s->trace_count == TRACES) {
            s->trace_count += !slot->trace.calls[0];
            slot->trace = *trace;
        }
        if (memcmp(&slot->trace, trace, sizeof *trace) == 0)
            return (uint16_t)(hash % TRACES);
    }
}

static kiln__hazard race(const kiln__shadow *s, uintptr_t address, record earlier, record later) {
    return (kiln__hazard){true,
                          address,
                          {earlier.rank, earlier.how, s->traces[earlier.trace].trace, false},
                          {later.rank, later.how, s->traces[later.trace].trace, false}};
}

static void note_peek(kiln__shadow *s, uintptr_t address, record earlier, record later) {
    uint16_t trace = earlier.how == KILN__READ ? earlier.trace : later.trace;
    for (unsigned i = 0; i < s->peek_count; i++)
        if (s->peek_traces[i] == trace)
            return;
    if (s->peek_count < MOST_PEEKS) {
        s->peek_traces[s->peek_count] = trace;
        s->peeks[s->peek_count++] = race(s, address, earlier, later);
    }
}

static void suspect(kiln__shadow *s, kiln__hazard hazard) {
    if (s->suspect.address && (s->suspect.is_race || !hazard.is_race))
        return;
    s->suspect = hazard;
    s->patience = PATIENCE;
}

static void compare(kiln__shadow *s, uintptr_t address, size_t bytes, record earlier, record later) {
    if (is_before(s, earlier, later.rank) || !((earlier.how | later.how) & KILN__WRITE) ||
        earlier.how & later.how & KILN__ATOMIC)
        return;
    if ((earlier.how | later.how) & KILN__ATOMIC && (earlier.how == KILN__READ || later.how == KILN__READ)) {
        note_peek(s, address, earlier, later);
    } else if (earlier.how != KILN__WRITE || later.how != KILN__WRITE || bytes > WIDEST_REWRITE) {
        suspect(s, race(s, address, earlier, later));
    } else if (!s->rewrite_bytes) {
        s->rewrite = race(s, address, earlier, later);
        memcpy(s->rewritten, (const void *)address, s->rewrite_bytes = bytes);
    }
}

/* Keeps the oldest access that is not known to come before this one, and the latest. */
static void remember(const kiln__shadow *s, record pair[2], record latest) {
    pair[!is_before(s, pair[0], latest.rank)] = latest;
}

static void settle_rewrite(kiln__shadow *s) {
    if (s->rewrite_bytes && memcmp(s->rewritten, (const void *)s->rewrite.address, s->rewrite_bytes) != 0)
        suspect(s, s->rewrite);
    s->rewrite_bytes = 0;
}

/* Code that the compiler does not instrument may have written, so the pattern must still be there too. */
static bool is_unwritten(const kiln__shadow *s, const cell *cells, const unsigned char *at, size_t bytes) {
    for (size_t i = 0; i < bytes; i++)
        if (at[i] != PATTERN || cells[i].write.time > s->block_began ||
            cells[i].updates[0].time > s->block_began)
            return false;
    return true;
}

bool kiln__shadow_touch(kiln__shadow *s, const kiln__object *object, uintptr_t address, size_t bytes,
                        const kiln__touch *touch) {
    /* A volatile store is a way to signal only after a fence. */
    int how = touch->how != KILN__VOLATILE_WRITE ? touch->how
              : has_fenced(s, touch->rank)       ? KILN__ATOMIC_WRITE
                                                 : KILN__WRITE;
    record now = {s->now, name_trace(s, &touch->trace), touch->rank, (unsigned)how};
    cell *cells = s->cells + object->shared_offset + (address - object->start);
    bool follows_on = address == s->last_address && now.rank == s->last.rank;
    if (how & KILN__WRITE)
        settle_rewrite(s);
    if (how & KILN__ATOMIC && follows_on)
        s->traces[s->last.trace].peeks = true;
    s->last_address = address;
    s->last = now;

    if (how & KILN__READ && !touch->may_be_unwritten &&
        is_unwritten(s, cells, (const unsigned char *)address, bytes)) {
        suspect(s, (kiln__hazard){.address = address, .later = *touch});
        memset((void *)address, 0, bytes); /* the least harmful value to go on with */
    }
    for (cell *c = cells; c < cells + bytes; c++) {
        const record earlier[] = {c->write, c->reads[0], c->reads[1], c->updates[0], c->updates[1]};
        for (size_t i = 0; i < sizeof earlier / sizeof *earlier; i++)
            if (earlier[i].time > s->barrier)
                compare(s, address + (size_t)(c - cells), bytes - (size_t)(c - cells), earlier[i], now);
        if (how == KILN__WRITE)
            c->write = now;
        else
            remember(s, how & KILN__WRITE ? c->updates : c->reads, now);
    }
    return !s->suspect.address || --s->patience;
}

const kiln__hazard *kiln__shadow_suspect(const kiln__shadow *s) {
    return s->suspect.address ? &s->suspect : NULL;
}

void kiln__shadow_barrier(kiln__shadow *s) {
    settle_rewrite(s);
    for (unsigned i = 0; i < s->peek_count; i++)
        if (!s->traces[s->peek_traces[i]].peeks)
            suspect(s, s->peeks[i]);
    s->peek_count = 0;
    s->barrier = s->now++;
    s->crossed = false;
}

/* Moves bytes between ranks. Whatever can fail is done before the meeting, and only messages come after it.
 */
#include "mpi/rows.h"

#include <stdlib.h>

enum { STAGING_TO_KEEP = 64 << 20 };

typedef enum purpose { SENDS, RECEIVES, BORROWS } purpose;

typedef struct kiln__message {
    purpose purpose;
    int peer;
    kiln__memory memory;
    size_t bytes;
    char *wire; /* what MPI is given */
    kiln_array *borrowed;
    MPI_Request request;
} message;

static bool make_room(kiln__transfer *t) {
    if (t->count == t->capacity && !t->failed) {
        message *grown = realloc(t->messages, (t->capacity = 2 * t->capacity + 16) * sizeof *grown);
        t->messages = grown ? grown : t->messages;
        t->failed = !grown && !kiln__mpi_no_memory();
    }
    return !t->failed;
}

kiln__memory kiln__transfer_borrow(kiln__transfer *t, kiln_array *a, kiln_access access) {
    char *address = make_room(t) ? kiln_borrow(a, access, NULL) : NULL;
    if (address)
        t->messages[t->count++] = (message){.purpose = BORROWS, .borrowed = a};
    t->failed = !address;
    return (kiln__memory){address, true};
}

/* MPI counts in ints, so a long run of bytes goes as several messages. */
static void add(kiln__transfer *t, purpose what, int peer, kiln__memory memory, size_t offset, size_t bytes) {
    for (size_t done = 0, piece; done < bytes && make_room(t); done += piece) {
        piece = bytes - done < (size_t)t->world->most_bytes ? bytes - done : (size_t)t->world->most_bytes;
        t->messages[t->count++] =
            (message){what, peer, {memory.address + offset + done, memory.on_device}, .bytes = piece};
    }
}

void kiln__transfer_send(kiln__transfer *t, int peer, kiln__memory from, size_t offset, size_t bytes) {
    add(t, SENDS, peer, from, offset, bytes);
}

void kiln__transfer_receive(kiln__transfer *t, int peer, kiln__memory to, size_t offset, size_t bytes) {
    add(t, RECEIVES, peer, to, offset, bytes);
}

/* The rows that one rank owns and another wants, at their places in the frame `held`. */
static void add_overlap(kiln__transfer *t, purpose what, int peer, kiln__frame owned, kiln__frame wanted,
                        const kiln__frame *held, kiln__memory memory, size_t row_bytes) {
    for (int i = 0; i < wanted.count && owned.count; i++) {
        int64_t first = kiln__most(owned.runs[0].first, wanted.runs[i].first);
        int64_t end = kiln__least(owned.runs[0].end, wanted.runs[i].end);
        if (first < end)
            add(t, what, peer, memory, (size_t)kiln__place_in(held, first) * row_bytes,
                (size_t)(end - first) * row_bytes);
    }
}

void kiln__transfer_rows(kiln__transfer *t, size_t row_bytes, const kiln__layout *from, kiln__memory source,
                         const kiln__layout *to, kiln__memory target) {
    kiln_mpi *world = t->world;
    t->failed |= row_bytes == 0;
    kiln__mpi_note_number(world, (int64_t)row_bytes); /* the ranks may have defined one type differently */
    bool to_all = !to->split && to->root == KILN_MPI_EVERY_RANK && from->split && from->halo.depth == 0;
    if (to_all && (size_t)to->rows * row_bytes <= (size_t)world->most_bytes) {
        t->gathers = from->split;
        t->row_bytes = row_bytes;
        add(t, SENDS, -1, source, 0, (size_t)kiln__rows_of(from->split, world->rank) * row_bytes);
        add(t, RECEIVES, -1, target, 0, (size_t)to->rows * row_bytes);
        return;
    }
    kiln__layout owners = {from->split, {0}, from->rows, from->root};
    kiln__frame held = kiln__frame_of(world, from, world->rank),
                wanted = kiln__frame_of(world, to, world->rank);
    kiln__frame owned = kiln__frame_of(world, &owners, world->rank);
    for (int peer = 0; peer < world->size; peer++) {
        if (peer == world->rank && from == to)
            continue;
        add_overlap(t, RECEIVES, peer, kiln__frame_of(world, &owners, peer), wanted, &wanted, target,
                    row_bytes);
        add_overlap(t, SENDS, peer, owned, kiln__frame_of(world, to, peer), &held, source, row_bytes);
    }
}

/* ---- Pinned memory ---- */

static bool is_staged(const kiln__transfer *t, const message *m) {
    return m->memory.on_device && !t->world->direct;
}

/* What goes to several ranks is staged once. */
static const message *same_send_before(const kiln__transfer *t, const message *m) {
    for (const message *other = t->messages; m->purpose == SENDS && other < m; other++)
        if (other->purpose == SENDS && other->memory.address == m->memory.address && other->bytes == m->bytes)
            return other;
    return NULL;
}

static void free_staging(kiln_mpi *world) {
    if (world->staging)
        kiln_pinned_free(world->dev, world->staging);
    world->staging = NULL;
    world->staging_bytes = 0;
}

static bool reserve_staging(const kiln__transfer *t) {
    kiln_mpi *world = t->world;
    size_t bytes = 0;
    for (const message *m = t->messages; m < t->messages + t->count; m++)
        bytes += is_staged(t, m) && !same_send_before(t, m) ? m->bytes : 0;
    if (bytes <= world->staging_bytes)
        return true;
    free_staging(world);
    world->staging = kiln_pinned_new(world->dev, bytes);
    world->staging_bytes = world->staging ? bytes : 0;
    return world->staging != NULL;
}

static bool copy(kiln_mpi *world, void *to, const void *from, size_t bytes) {
    world->stats.bytes_staged += bytes;
    return kiln_copy_async(world->dev, to, from, bytes, NULL) == KILN_OK;
}

/* The wait also covers the copies out of the staging memory that the last transfer left running. */
static bool stage_sends(kiln__transfer *t) {
    kiln_mpi *world = t->world;
    size_t used = 0;
    for (message *m = t->messages; m < t->messages + t->count; m++) {
        const message *same = is_staged(t, m) ? same_send_before(t, m) : NULL;
        m->wire = same ? same->wire : is_staged(t, m) ? world->staging + used : m->memory.address;
        if (same || !is_staged(t, m))
            continue;
        used += m->bytes;
        if (m->purpose == SENDS && !copy(world, m->wire, m->memory.address, m->bytes))
            return false;
    }
    return kiln_stream_wait(world->dev, NULL) == KILN_OK &&
           (!world->direct || kiln_make_current(world->dev) == KILN_OK);
}

static bool unstage_receives(const kiln__transfer *t) {
    for (const message *m = t->messages; m < t->messages + t->count; m++)
        if (m->purpose == RECEIVES && is_staged(t, m) &&
            !copy(t->world, m->memory.address, m->wire, m->bytes))
            return false;
    return true;
}

/* ---- Messages ---- */

static void gather(const kiln__transfer *t) {
    kiln_mpi *world = t->world;
    int *counts = world->counts, *offsets = counts + world->size;
    for (int rank = 0; rank < world->size; rank++) {
        counts[rank] = (int)((size_t)kiln__rows_of(t->gathers, rank) * t->row_bytes);
        offsets[rank] = (int)((size_t)t->gathers->starts[rank] * t->row_bytes);
    }
    char none, *wires[] = {[SENDS] = &none, [RECEIVES] = NULL, [BORROWS] = NULL};
    for (const message *m = t->messages; m < t->messages + t->count; m++)
        wires[m->purpose] = m->wire;
    MPI_Allgatherv(wires[SENDS], counts[world->rank], MPI_BYTE, wires[RECEIVES], counts, offsets, MPI_BYTE,
                   world->comm);
    world->stats.bytes_sent += (uint64_t)counts[world->rank] * (uint64_t)(world->size - 1);
}

/* Between two ranks, both sides list their messages in one order, so no tags are needed. */
static void exchange(kiln__transfer *t) {
    kiln_mpi *world = t->world;
    message *end = t->messages + t->count;
    for (message *m = t->messages; m < end; m++)
        if (m->purpose == RECEIVES)
            MPI_Irecv(m->wire, (int)m->bytes, MPI_BYTE, m->peer, 0, world->comm, &m->request);
    for (message *m = t->messages; m < end; m++) {
        if (m->purpose != SENDS)
            continue;
        MPI_Isend(m->wire, (int)m->bytes, MPI_BYTE, m->peer, 0, world->comm, &m->request);
        world->stats.bytes_sent += m->peer == world->rank ? 0 : m->bytes;
    }
    for (message *m = t->messages; m < end; m++)
        if (m->purpose != BORROWS)
            MPI_Wait(&m->request, MPI_STATUS_IGNORE);
}

bool kiln__transfer_run(kiln__transfer *t) {
    kiln_mpi *world = t->world;
    bool moved = !t->failed && reserve_staging(t) && stage_sends(t) && kiln__mpi_meet(world);
    if (moved && t->gathers)
        gather(t);
    else if (moved)
        exchange(t);
    moved = moved && unstage_receives(t);
    for (size_t i = 0; i < t->count; i++)
        if (t->messages[i].purpose == BORROWS)
            moved &= kiln_return(t->messages[i].borrowed, NULL) == KILN_OK;
    if (world->staging_bytes > STAGING_TO_KEEP)
        free_staging(world);
    free(t->messages);
    return moved;
}

kiln_array *kiln__move_rows(kiln_mpi *world, kiln_array *part, const kiln__split *from,
                            const kiln__layout *to) {
    if (!part || !from)
        return NULL;
    const char *type = kiln_type_of(part);
    kiln__frame frame = kiln__frame_of(world, to, world->rank);
    kiln_shape shape = kiln__with_rows(kiln_shape_of(part), kiln__frame_rows(&frame));
    kiln__transfer t = {.world = world};
    kiln__memory source = kiln__transfer_borrow(&t, part, KILN_READ);
    kiln_array *moved = t.failed ? NULL : kiln_unfilled(world->dev, type, &shape);
    kiln__memory target = kiln__transfer_borrow(&t, moved, KILN_WRITE);
    kiln__transfer_rows(&t, kiln__row_bytes(world, type, shape), &(kiln__layout){.split = from}, source, to,
                        target);
    return kiln__transfer_run(&t) ? moved : NULL;
}

kiln_array *kiln__gather_rows(kiln_mpi *world, kiln_array *part, const kiln__split *from) {
    return from ? kiln__move_rows(
                      world, part, from,
                      &(kiln__layout){.rows = from->starts[world->size], .root = KILN_MPI_EVERY_RANK})
                : NULL;
}

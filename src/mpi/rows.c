/* Splits and frames: the arithmetic of rows. */
#include "mpi/rows.h"

#include <stdlib.h>

size_t kiln__row_bytes(kiln_mpi *world, const char *type, kiln_shape shape) {
    return type ? (size_t)kiln__size_from(shape, 1) * kiln_type_bytes(world->dev, type) : 0;
}

/* ---- Splits ---- */

int64_t kiln__shared_start(const kiln_mpi *world, int64_t rows, int rank) {
    return (int64_t)((__int128)rows * world->shares[rank] / world->shares[world->size]);
}

kiln__split *kiln__split_new(kiln_mpi *world, int64_t start(const void *context, int rank),
                             const void *context) {
    size_t bytes = ((size_t)world->size + 1) * sizeof(int64_t);
    kiln__split *split = malloc(sizeof *split + bytes);
    if (!split)
        return kiln__mpi_no_memory();
    split->references = 1;
    for (int rank = 0; rank <= world->size; rank++)
        split->starts[rank] = start(context, rank);
    split->digest = kiln__mpi_digest(split->starts, bytes);
    return split;
}

typedef struct sharing {
    const kiln_mpi *world;
    int64_t rows;
} sharing;

static int64_t shared_start(const void *context, int rank) {
    const sharing *s = context;
    return kiln__shared_start(s->world, s->rows, rank);
}

kiln__split *kiln__split_by_shares(kiln_mpi *world, int64_t rows) {
    return kiln__split_new(world, shared_start, &(sharing){world, rows});
}

void kiln__split_release(kiln__split *split) {
    if (split && --split->references == 0)
        free(split);
}

/* ---- Frames ---- */

kiln__frame kiln__frame_of(const kiln_mpi *world, const kiln__layout *layout, int rank) {
    const kiln__split *split = layout->split;
    if (!split)
        return kiln__frame_of_run(
            0, layout->root == rank || layout->root == KILN_MPI_EVERY_RANK ? layout->rows : 0);
    if (kiln__rows_of(split, rank) == 0)
        return kiln__frame_of_run(0, 0);
    int64_t rows = split->starts[world->size];
    int64_t first = split->starts[rank] - layout->halo.depth,
            end = split->starts[rank + 1] + layout->halo.depth;
    if (!layout->halo.periodic || (first >= 0 && end <= rows))
        return kiln__frame_of_run(kiln__most(first, 0), kiln__least(end, rows));
    if (end - first >= rows)
        return kiln__frame_of_run(0, rows);
    return first < 0 ? (kiln__frame){2, {{0, end}, {first + rows, rows}}}
                     : (kiln__frame){2, {{0, end - rows}, {first, rows}}};
}

kiln__frame kiln__own_frame(const kiln_mpi *world, const kiln__split *split, kiln__halo halo) {
    return kiln__frame_of(world, &(kiln__layout){.split = split, .halo = halo}, world->rank);
}

int64_t kiln__place_in(const kiln__frame *frame, int64_t row) {
    int64_t before = 0;
    for (int i = 0; i < frame->count; i++)
        before += kiln__clamp(row, frame->runs[i].first, frame->runs[i].end) - frame->runs[i].first;
    return before;
}

int64_t kiln__frame_rows(const kiln__frame *frame) { return kiln__place_in(frame, INT64_MAX); }

static kiln_array *zero_rows(kiln_mpi *world, kiln_array *like, int64_t count) {
    return kiln_zeros(world->dev, kiln_type_of(like), kiln__with_rows(kiln_shape_of(like), count));
}

kiln_array *kiln__reframe(kiln_mpi *world, kiln_array *rows, kiln__frame from, kiln__frame to) {
    if (!rows)
        return NULL;
    kiln_array *pieces[10];
    size_t count = 0;
    int64_t done = 0;
    for (const struct kiln__run *wanted = to.runs; wanted < to.runs + to.count; wanted++) {
        for (const struct kiln__run *had = from.runs; had < from.runs + from.count; had++) {
            int64_t first = kiln__most(wanted->first, had->first), end = kiln__least(wanted->end, had->end);
            if (first >= end)
                continue;
            if (kiln__place_in(&to, first) > done)
                pieces[count++] = zero_rows(world, rows, kiln__place_in(&to, first) - done);
            pieces[count++] =
                kiln_slice(rows, 0, kiln__place_in(&from, first), kiln__place_in(&from, end), 1);
            done = kiln__place_in(&to, end);
        }
    }
    if (kiln__frame_rows(&to) > done || count == 0)
        pieces[count++] = zero_rows(world, rows, kiln__frame_rows(&to) - done);
    return count == 1 ? pieces[0] : kiln_concatenate_v(0, count, pieces);
}

static bool same_frame(const kiln__frame *a, const kiln__frame *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = a->runs[i].first == b->runs[i].first && a->runs[i].end == b->runs[i].end;
    return same;
}

kiln_array *kiln__rows_with(kiln_mpi_array *a, kiln__halo halo) {
    kiln__frame from = kiln__own_frame(a->world, a->split, a->halo),
                to = kiln__own_frame(a->world, a->split, halo);
    return same_frame(&from, &to) ? kiln_copy(a->held) : kiln__reframe(a->world, a->held, from, to);
}

kiln_array *kiln__rows_of_whole(kiln_mpi *world, kiln_array *whole, const kiln__split *split,
                                kiln__halo halo) {
    return split ? kiln__reframe(world, whole, kiln__frame_of_run(0, split->starts[world->size]),
                                 kiln__own_frame(world, split, halo))
                 : NULL;
}

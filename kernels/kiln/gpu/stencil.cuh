// Stencil steps in one pass. A thread keeps a few cells of the last slices of every field in registers, with
// a rim of its neighbours' cells: by shuffle across a warp, and through shared memory from the warps above
// and below. Cells near a tile's rim come out wrong and are another tile's to store.
//
// The first and last tiles end at the array's edges, so only a rim ever lies beyond them.
#pragma once
#include <kiln/array/stencil.cuh>
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// A thread's place along one axis of a slice.
template <class S, int Cells, int Threads, int Margin> struct stencil_axis {
    using index = typename S::index;
    index at, from, to, extent; // its first cell, and the tile's results
    bool first, last;           // it is at an edge of the array

    KILN_INLINE stencil_axis(int thread, index tile, index tiles, index pitch, index size) : extent(size) {
        if constexpr (S::periodic) {
            from = tile * pitch;
            to = least(from + pitch, extent);
            at = from - Margin;
        } else {
            from = tile ? tile * pitch + Margin : 0;
            to = tile + 1 < tiles ? (tile + 1) * pitch + Margin : extent;
            at = tile + 1 < tiles ? tile * pitch : extent - Cells * Threads;
        }
        at += thread * Cells;
        first = at == 0;
        last = at + Cells == extent;
    }

    // Where in the array `count` cells from this one on are read.
    KILN_INLINE index origin(int cell, int count = 1) const {
        return S::periodic ? wrap<far>(at + cell, extent) : clamp<far>(at + cell, extent - count + 1);
    }
    KILN_INLINE bool needs(int cell, int reach) const {
        return at + cell >= from - reach && at + cell < to + reach &&
               (S::periodic || reach == 0 || is_below(at + cell, extent));
    }
    KILN_INLINE index near(int cell, int radius) const {
        return least<index>(most<index>(at + cell, -radius), extent - 1 + radius);
    }
};

template <class S> struct stencil_tile {
    using index = typename S::index;
    static constexpr int rows = S::cells_down, columns = S::cells_across, warps = S::threads / warp_size;
    static constexpr int runs = columns / S::lanes;
    struct Slice {
        typename S::template Loaded<S::lanes> at[rows][runs];
    };

    template <class Plan> struct field : Plan {
        static constexpr int height = rows + 2 * Plan::radius_down, width = columns + 2 * Plan::radius_across;
        typename Plan::type at[Plan::depth][height][width]; // the newest slice first
    };

    const typename S::Args &a;
    stencil_axis<S, rows, warps, S::margin_down> down;
    stencil_axis<S, columns, warp_size, S::margin_across> across;
    index stack, from, to; // the slices before this stack, and the tile's own
    index row_of[rows], column_of[runs];
    int exchanges = 0;

    KILN_INLINE stencil_tile(const typename S::Args &args, index strip, index line, index part)
        : a(args), down(warps > 1 ? threadIdx.x / warp_size : 0, line % a.tiles_down, a.tiles_down.value,
                        a.pitch_down, a.height),
          across(threadIdx.x % warp_size, strip % a.tiles_across, a.tiles_across.value, a.pitch_across,
                 a.columns),
          stack(part / a.tiles_along * a.slices), from(part % a.tiles_along * a.length),
          to(least(from + a.length, a.slices)) {
        KILN_UNROLL for (int r = 0; r < rows; r++) row_of[r] = warps > 1 ? down.origin(r) : 0;
        KILN_UNROLL for (int c = 0; c < runs; c++) column_of[c] = across.origin(c * S::lanes, S::lanes);
    }

    // Exchanges take turns with two buffers, so one barrier parts a write from the reads before it too.
    KILN_INLINE void *next_buffer() {
        __shared__ uint4 buffers[2][S::edge_bytes ? 2 * S::edge_bytes * S::threads / sizeof(uint4) : 1];
        return buffers[exchanges++ & 1];
    }

    KILN_INLINE index first_row(index slice) const {
        return warps > 1 ? (stack + slice) * a.height : stack + slice;
    }

    // Any slice may be asked for; one that the tile does not need gives another.
    KILN_INLINE index source_row(index slice) const {
        if constexpr (!S::periodic)
            return first_row(least(slice, least<index>(to + S::reach_sweep, a.slices) - 1));
        slice = least<index>(slice, to + S::reach_sweep - 1);
        return first_row(wrap<past>(wrap<before>(slice, a.slices), a.slices));
    }

    KILN_INLINE void load(Slice &in, index slice) const {
        const index row = source_row(S::periodic ? slice : most<index>(slice, 0));
        KILN_UNROLL for (int r = 0; r < rows; r++) {
            KILN_UNROLL for (int c = 0; c < runs; c++) S::load(a, in.at[r][c], row + row_of[r], column_of[c]);
        }
    }
};

// One move of a tile. Unless it is `Bounded`, no window reaches past the first or last slice.
template <class S, bool Bounded> struct stencil_move {
    using index = typename S::index;
    using Tile = stencil_tile<S>;
    static constexpr int rows = Tile::rows, columns = Tile::columns, warps = Tile::warps;

    Tile &tile;
    index front; // the sources' slice
    typename S::Item items[rows][Tile::runs][S::lanes];

    KILN_INLINE stencil_move(Tile &moved, const typename Tile::Slice &in, index slice)
        : tile(moved), front(slice) {
        const index row = tile.source_row(S::periodic ? slice : most<index>(slice, 0));
        KILN_UNROLL for (int r = 0; r < rows; r++) {
            KILN_UNROLL for (int c = 0; c < Tile::runs; c++)
                S::compute(tile.a, in.at[r][c], row + tile.row_of[r], tile.column_of[c], items[r][c]);
        }
    }

    // ---- Inputs ----

    template <class F, class Border> struct window_of { const F &field; };
    template <class F> struct centre_of { const F &field; };
    template <class F, class Border> KILN_INLINE static window_of<F, Border> window(const F &field, Border) {
        return {field};
    }
    template <class F> KILN_INLINE static centre_of<F> centre(const F &field) { return {field}; }

    template <class T> KILN_INLINE const T &read(const number<T> &input, int, int, int) const {
        return input.value;
    }

    template <class F>
    KILN_INLINE const typename F::type &read(const centre_of<F> &input, int lag, int r, int c) const {
        return input.field.at[lag - F::lag][F::radius_down + r][F::radius_across + c];
    }

    template <class F, class Border>
    KILN_INLINE auto read(const window_of<F, Border> &input, int lag, int r, int c) const {
        constexpr int radius = F::radius_sweep, height = 2 * F::radius_down + 1,
                      width = 2 * F::radius_across + 1;
        constexpr int area = height * width;
        window_elements<typename F::type, (2 * radius + 1) * area> w;
        KILN_UNROLL for (int i = 0; i < (2 * radius + 1) * area; i++) w.at[i] =
            input.field.at[lag - F::lag + radius - i / area][r + i % area / width][c + i % width];
        if constexpr (Bounded && (Border::kind == clamped || Border::kind == mirrored)) {
            const index above = front - lag, below = tile.a.slices - 1 - above;
            KILN_UNROLL for (int i = 0; i < radius * radius * area; i++) {
                // The slice `away` from the centre is beyond the edge where only `room` lie between them.
                const int away = i / area / radius + 1, room = i / area % radius,
                          at = radius * area + i % area;
                const int instead = Border::kind == clamped ? room : 2 * room - away;
                if (room < away) {
                    w.at[at - away * area] =
                        choose()(above == room, w.at[at - instead * area], w.at[at - away * area]);
                    w.at[at + away * area] =
                        choose()(below == room, w.at[at + instead * area], w.at[at + away * area]);
                }
            }
        }
        return w;
    }

    // ---- Rims ----

    template <class F, class Border>
    KILN_INLINE typename F::type beyond(const Border &border, int r, int c) const {
        const index slice =
            least<index>(most<index>(front - F::lag, -F::radius_sweep), tile.a.slices - 1 + F::radius_sweep);
        return border(slice, tile.down.near(r - F::radius_down, F::radius_down),
                      tile.across.near(c - F::radius_across, F::radius_across));
    }

    // Sets a cell of the rim that lies beyond an edge, from the cell at the edge or the one across it.
    template <class F, class Border> KILN_INLINE void bound(F &field, const Border &border, bool outside,
                                                            int r, int c, int edge_r, int edge_c) const {
        auto &cells = field.at[0];
        if constexpr (Border::kind == clamped)
            cells[r][c] = choose()(outside, cells[edge_r][edge_c], cells[r][c]);
        else if constexpr (Border::kind == mirrored)
            cells[r][c] = choose()(outside, cells[2 * edge_r - r][2 * edge_c - c], cells[r][c]);
        else if constexpr (Border::kind == given)
            cells[r][c] = outside ? beyond<F>(border, r, c) : cells[r][c];
    }

    template <class F, class Border> KILN_INLINE void exchange_down(F &field, const Border &border) {
        constexpr int radius = F::radius_down, left = F::radius_across;
        struct Row {
            typename F::type at[columns];
        };
        auto edges = (Row(*)[radius][S::threads])tile.next_buffer();
        const int own = threadIdx.x, above = own < warp_size ? own : own - warp_size;
        const int below = own + warp_size < S::threads ? own + warp_size : own;
        KILN_UNROLL for (int r = 0; r < 2 * radius; r++) {
            Row row;
            KILN_UNROLL for (int c = 0; c < columns; c++) row.at[c] =
                field.at[0][r < radius ? radius + r : rows + r - radius][left + c];
            store_run(edges[r / radius][r % radius][own].at, row.at);
        }
        __syncthreads();
        KILN_UNROLL for (int r = 0; r < 2 * radius; r++) {
            Row row;
            load_run(row.at, edges[1 - r / radius][r % radius][r < radius ? above : below].at);
            KILN_UNROLL for (int c = 0; c < columns; c++) field.at[0][r < radius ? r : rows + r][left + c] =
                row.at[c];
        }
        KILN_UNROLL for (int i = 0; i < radius * columns; i++) {
            const int r = i / columns, c = left + i % columns;
            bound(field, border, tile.down.first, r, c, radius, c);
            bound(field, border, tile.down.last, radius + rows + r, c, radius + rows - 1, c);
        }
    }

    template <class F, class Border> KILN_INLINE void exchange_across(F &field, const Border &border) const {
        constexpr int radius = F::radius_across;
        KILN_UNROLL for (int i = 0; i < F::height * radius; i++) {
            auto &row = field.at[0][i / radius];
            const int c = i % radius;
            row[c] = shuffle_up(row[columns + c], 1);
            row[radius + columns + c] =
                shuffle(row[radius + c], [](unsigned word) { return __shfl_down_sync(whole_warp, word, 1); });
        }
        KILN_UNROLL for (int i = 0; i < F::height * radius; i++) {
            const int r = i / radius, c = i % radius;
            bound(field, border, tile.across.first, r, c, r, radius);
            bound(field, border, tile.across.last, r, radius + columns + c, r, radius + columns - 1);
        }
    }

    template <class F, class Border> KILN_INLINE void finish(F &field, const Border &border) {
        if constexpr (F::radius_down > 0)
            exchange_down(field, border);
        if constexpr (F::radius_across > 0)
            exchange_across(field, border);
        if constexpr (Bounded && F::radius_sweep > 0 && Border::kind == given) {
            if (!is_below(front - F::lag, tile.a.slices)) {
                KILN_UNROLL for (int i = 0; i < F::height * F::width; i++)
                    field.at[0][i / F::width][i % F::width] = beyond<F>(border, i / F::width, i % F::width);
            }
        }
    }

    // ---- What a pass is made of ----

    template <class F> KILN_INLINE static void age(F &field) {
        constexpr int area = F::height * F::width;
        KILN_UNROLL for (int i = F::depth * area - 1; i >= area; i--)
            field.at[i / area][i % area / F::width][i % F::width] =
            field.at[i / area - 1][i % area / F::width][i % F::width];
    }

    template <class F> KILN_INLINE static typename F::type &newest(F &field, int cell) {
        return field.at[0][F::radius_down + cell / columns][F::radius_across + cell % columns];
    }

    template <class F, class Border, class Member>
    KILN_INLINE void source(F &field, const Border &border, Member member) {
        age(field);
        KILN_UNROLL for (int i = 0; i < rows * columns; i++) newest(field, i) =
            items[i / columns][i % columns / S::lanes][i % S::lanes].*member;
        finish(field, border);
    }

    template <class F> KILN_INLINE bool needs(int r, int c) const {
        const index slice = front - F::lag;
        return slice >= tile.from - F::reach_sweep && slice < tile.to + F::reach_sweep &&
               (S::periodic || is_below(slice, tile.a.slices)) &&
               (warps == 1 || tile.down.needs(r, F::reach_down)) && tile.across.needs(c, F::reach_across);
    }

    // A `careful` pass calls its functions only where their inputs are right.
    template <class F, class Border, class Functor, class... Inputs>
    KILN_INLINE void step(F &field, const Border &border, Functor functor, const Inputs &...inputs) {
        age(field);
        KILN_UNROLL for (int i = 0; i < rows * columns; i++) {
            const int r = i / columns, c = i % columns;
            if (!S::careful || needs<F>(r, c))
                newest(field, i) = functor(tile.a, read(inputs, F::lag, r, c)...);
        }
        finish(field, border);
    }

    template <class F> KILN_INLINE void store(F &field, typename F::type *array) const {
        const index slice = front - F::lag;
        const bool owned = is_below(slice - tile.from, tile.to - tile.from);
        KILN_UNROLL for (int i = 0; i < rows * columns; i += S::lanes) {
            const int r = i / columns, c = i % columns;
            typename F::type run[S::lanes];
            KILN_UNROLL for (int lane = 0; lane < S::lanes; lane++) run[lane] = newest(field, i + lane);
            if (!owned || (warps > 1 && !tile.down.needs(r, 0)) || !tile.across.needs(c, 0))
                continue;
            const index row = tile.first_row(slice) + (warps > 1 ? tile.down.at + r : 0);
            if constexpr (S::lanes > 1)
                store_run(array + (row * tile.a.columns + tile.across.at + c), run);
            else
                array[row * tile.a.columns + tile.across.at + c] = run[0];
        }
    }
};

template <class S> KILN_INLINE void stencil(const typename S::Args &a) {
    using index = typename S::index;
    using Tile = stencil_tile<S>;
    const index strip = blockIdx.x, line = strip / a.tiles_across;
    Tile tile(a, strip, line, line / a.tiles_down);
    typename S::template Fields<Tile> fields = {};
    await_inputs();

    if constexpr (S::unroll == 0) {
        typename Tile::Slice in;
        tile.load(in, tile.from);
        stencil_move<S, false> move(tile, in, tile.from);
        S::advance(a, move, fields);
    } else {
        // Loads run `unroll` slices ahead. Unrolled, the fields' slices change names instead of moving.
        typename Tile::Slice ahead[S::unroll];
        index front =
            most<index>(tile.from - S::reach_sweep, S::periodic ? -S::reach_sweep : -S::radius_sweep);
        const index end = tile.to + S::lag;
        KILN_UNROLL for (int u = 0; u < S::unroll; u++) tile.load(ahead[u], front + u);
        KILN_ROLLED while (front < end) {
            KILN_ROLLED while (front < end && (S::periodic || (front >= S::lag + S::radius_sweep &&
                                                               front + S::unroll <= a.slices))) {
                KILN_UNROLL for (int u = 0; u < S::unroll; u++, front++) {
                    stencil_move<S, false> move(tile, ahead[u], front);
                    tile.load(ahead[u], front + S::unroll);
                    S::advance(a, move, fields);
                }
            }
            if constexpr (!S::periodic) {
                if (front >= end)
                    break;
                stencil_move<S, true> move(tile, ahead[0], front);
                KILN_UNROLL for (int u = 1; u < S::unroll; u++) ahead[u - 1] = ahead[u];
                tile.load(ahead[S::unroll - 1], front++ + S::unroll);
                S::advance(a, move, fields);
            }
        }
    }
}

} // namespace kiln::gpu

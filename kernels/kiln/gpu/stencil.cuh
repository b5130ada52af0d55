// Stencil steps in one pass. A thread keeps a few cells of the last slices of every field in registers, with
// a rim of its neighbours' cells: by shuffle across a warp, and through shared memory from the warps above
// and below. Cells near a tile's rim come out wrong and are another tile's to store.
//
// The first and last tiles end at the array's edges, so only a rim ever lies beyond them.
#pragma once
#include <kiln/array/stencil.cuh>
#include <kiln/gpu/words.cuh>

namespace kiln::gpu {

// The index that is nearest to `i` among those that a window of `radius` reaches.
template <class I> KILN_INLINE I nearby(I i, I extent, I radius) {
    return least(most(i, -radius), extent - 1 + radius);
}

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
        static constexpr int area = height * width;
        typename Plan::type at[Plan::depth][area]; // the newest slice first

        KILN_INLINE static constexpr int place_of(int cell) {
            return (Plan::radius_down + cell / columns) * width + Plan::radius_across + cell % columns;
        }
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
        slice = least<index>(slice, to + S::reach_sweep - 1);
        return first_row(S::periodic ? wrap<past>(wrap<before>(slice, a.slices), a.slices)
                                     : clamp<far>(slice, a.slices));
    }

    KILN_INLINE void load(Slice &in, index slice) const {
        const index row = source_row(slice);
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
        const index row = tile.source_row(slice);
        KILN_UNROLL for (int r = 0; r < rows; r++) {
            KILN_UNROLL for (int c = 0; c < Tile::runs; c++)
                S::compute(tile.a, in.at[r][c], row + tile.row_of[r], tile.column_of[c], items[r][c]);
        }
    }

    // ---- Inputs ----

    template <class F, border_kind Kind> struct window_of { F &field; };
    template <class F, class Border>
    KILN_INLINE static window_of<F, Border::kind> window(F &field, const Border &) {
        return {field};
    }
    template <class F> KILN_INLINE static const F &centre(const F &field) { return field; }

    template <class F, int... I>
    KILN_INLINE static void copy_slice(F &field, int to, int from, bool wanted, numbers<I...>) {
        ((field.at[to][I] = choose()(wanted, field.at[from][I], field.at[to][I])), ...);
    }

    // Puts right the slices of a window that lie beyond the first or the last. The one `away` from the centre
    // does where only `room` lie between the centre and the edge.
    template <class Input> KILN_INLINE void fold_back(const Input &, int) const {}
    template <class F, border_kind Kind>
    KILN_INLINE void fold_back(const window_of<F, Kind> &input, int lag) const {
        constexpr int radius = F::radius_sweep;
        if constexpr (radius > 0 && Kind != given) {
            const index above = front - lag, below = tile.a.slices - 1 - above;
            KILN_UNROLL for (int i = 0; i < radius * radius; i++) {
                const int away = i / radius + 1, room = i % radius, age = lag - F::lag;
                const int instead = Kind == clamped ? room : 2 * room - away;
                if (room < away) {
                    copy_slice(input.field, age + away, age + instead, above == room, counting<F::area>());
                    copy_slice(input.field, age - away, age - instead, below == room, counting<F::area>());
                }
            }
        }
    }

    template <class F, int... I> KILN_INLINE static window_elements<typename F::type, sizeof...(I)>
    gather(const F &field, int oldest, int corner, numbers<I...>) {
        constexpr int width = 2 * F::radius_across + 1, area = (2 * F::radius_down + 1) * width;
        return {{field.at[oldest - I / area][corner + (I % area / width * F::width + I % width)]...}};
    }

    // What a step that is `lag` behind the sources takes at one of the thread's cells.
    template <class T> KILN_INLINE static const T &read(const number<T> &input, int, int) {
        return input.value;
    }
    template <class F> KILN_INLINE static const typename F::type &read(const F &field, int lag, int cell) {
        return field.at[lag - F::lag][F::place_of(cell)];
    }
    template <class F, border_kind Kind>
    KILN_INLINE static auto read(const window_of<F, Kind> &input, int lag, int cell) {
        constexpr int size =
            (2 * F::radius_sweep + 1) * (2 * F::radius_down + 1) * (2 * F::radius_across + 1);
        return gather(input.field, lag - F::lag + F::radius_sweep, F::place_of(cell) - F::place_of(0),
                      counting<size>());
    }

    // ---- Rims ----

    template <class F, class Border>
    KILN_INLINE typename F::type beyond(const Border &border, int place) const {
        return border(
            nearby<index>(front - F::lag, tile.a.slices, F::radius_sweep),
            nearby<index>(tile.down.at + place / F::width - F::radius_down, tile.a.height, F::radius_down),
            nearby<index>(tile.across.at + place % F::width - F::radius_across, tile.a.columns,
                          F::radius_across));
    }

    // Sets a cell of the rim that lies beyond an edge, from the cell at the edge or the one across it.
    template <class F, class Border>
    KILN_INLINE void bound(F &field, const Border &border, bool outside, int place, int edge) const {
        auto &cells = field.at[0];
        if constexpr (Border::kind == given)
            cells[place] = outside ? beyond<F>(border, place) : cells[place];
        else if constexpr (Border::kind != endless)
            cells[place] =
                choose()(outside, cells[Border::kind == clamped ? edge : 2 * edge - place], cells[place]);
    }

    template <class F, class Border> KILN_INLINE void exchange_down(F &field, const Border &border) {
        constexpr int radius = F::radius_down, top = F::place_of(0), bottom = top + (rows - 1) * F::width;
        using Row = typename F::type[columns];
        auto edges = (Row(*)[2][S::threads])tile.next_buffer();
        auto &cells = field.at[0];
        const int own = threadIdx.x, above = own < warp_size ? own : own - warp_size;
        const int below = own + warp_size < S::threads ? own + warp_size : own;
        KILN_UNROLL for (int r = 0; r < radius; r++) {
            store_run(edges[r][0][own], (const Row &)cells[top + r * F::width]);
            store_run(edges[r][1][own], (const Row &)cells[bottom - r * F::width]);
        }
        __syncthreads();
        KILN_UNROLL for (int r = 0; r < radius; r++) {
            load_run((Row &)cells[top - (r + 1) * F::width], edges[r][1][above]);
            load_run((Row &)cells[bottom + (r + 1) * F::width], edges[r][0][below]);
        }
        KILN_UNROLL for (int i = 0; i < radius * columns; i++) {
            const int c = i % columns, away = (i / columns + 1) * F::width;
            bound(field, border, tile.down.first, top + c - away, top + c);
            bound(field, border, tile.down.last, bottom + c + away, bottom + c);
        }
    }

    template <class F, class Border> KILN_INLINE void exchange_across(F &field, const Border &border) const {
        constexpr int radius = F::radius_across;
        auto &cells = field.at[0];
        KILN_UNROLL for (int i = 0; i < F::height * radius; i++) {
            const int place = i / radius * F::width + i % radius;
            cells[place] = shuffle_up(cells[place + columns], 1);
            cells[place + radius + columns] = shuffle_down(cells[place + radius], 1);
        }
        KILN_UNROLL for (int i = 0; i < F::height * radius; i++) {
            const int left = i / radius * F::width + radius, right = left + columns - 1,
                      away = i % radius + 1;
            bound(field, border, tile.across.first, left - away, left);
            bound(field, border, tile.across.last, right + away, right);
        }
    }

    template <class F, class Border> KILN_INLINE void finish(F &field, const Border &border) {
        if constexpr (F::radius_down > 0)
            exchange_down(field, border);
        if constexpr (F::radius_across > 0)
            exchange_across(field, border);
        if constexpr (Bounded && F::radius_sweep > 0 && Border::kind == given) {
            if (!is_below(front - F::lag, tile.a.slices))
                KILN_UNROLL for (int place = 0; place < F::area; place++) {
                    field.at[0][place] = beyond<F>(border, place);
                }
        }
    }

    // ---- What a pass is made of ----

    template <class F, int... I> KILN_INLINE static void age(F &field, numbers<I...>) {
        ((field.at[F::depth - 1 - I / F::area][I % F::area] =
              field.at[F::depth - 2 - I / F::area][I % F::area]),
         ...);
    }

    template <class F, class Border, class Member>
    KILN_INLINE void source(F &field, const Border &border, Member member) {
        age(field, counting<(F::depth - 1) * F::area>());
        KILN_UNROLL for (int i = 0; i < rows * columns; i++) {
            field.at[0][F::place_of(i)] = items[i / columns][i % columns / S::lanes][i % S::lanes].*member;
        }
        finish(field, border);
    }

    template <class F> KILN_INLINE bool needs(int cell) const {
        const index slice = front - F::lag;
        return slice >= tile.from - F::reach_sweep && slice < tile.to + F::reach_sweep &&
               (S::periodic || is_below(slice, tile.a.slices)) &&
               (warps == 1 || tile.down.needs(cell / columns, F::reach_down)) &&
               tile.across.needs(cell % columns, F::reach_across);
    }

    // A `careful` pass calls its functions only where their inputs are right.
    template <class F, class Border, class Functor, class... Inputs>
    KILN_INLINE void step(F &field, const Border &border, Functor functor, const Inputs &...inputs) {
        if constexpr (Bounded)
            (fold_back(inputs, F::lag), ...);
        age(field, counting<(F::depth - 1) * F::area>());
        KILN_UNROLL for (int cell = 0; cell < rows * columns; cell++) {
            if constexpr (S::careful) {
                if (!needs<F>(cell))
                    continue;
            }
            field.at[0][F::place_of(cell)] = functor(tile.a, read(inputs, F::lag, cell)...);
        }
        finish(field, border);
    }

    template <class F> KILN_INLINE void store(F &field, typename F::type *array) const {
        const index slice = front - F::lag;
        const bool owned = is_below(slice - tile.from, tile.to - tile.from);
        KILN_UNROLL for (int i = 0; i < rows * columns; i += S::lanes) {
            const int r = i / columns, c = i % columns;
            typename F::type run[S::lanes];
            KILN_UNROLL for (int lane = 0; lane < S::lanes; lane++) run[lane] =
                field.at[0][F::place_of(i + lane)];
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

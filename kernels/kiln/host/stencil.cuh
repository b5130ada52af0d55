// Stencil steps in one pass, on the CPU. A task keeps the last slices of every field of its tile in rings
// that stay in its cache. A field's border is written out beside it, so that every row is one plain loop.
// Steps differ only in run-time values, and so share their code.
#pragma once
#include <kiln/array/stencil.cuh>

#define KILN_SHARED_STEP __device__ __attribute__((noinline))

namespace kiln::host {

template <class S> struct stencil_tile {
    using index = typename S::index;
    static constexpr index pitch = S::cells_across + 2 * S::margin_across;
    static constexpr index area = (S::cells_down + 2 * S::margin_down) * pitch;

    template <class Plan> struct field {
        alignas(64) alignas(typename Plan::type) typename Plan::type at[Plan::depth * area];
    };

    struct range {
        index from, to;
        KILN_INLINE range widened(index by) const { return {from - by, to + by}; }
        KILN_INLINE range within(range other) const { return {most(from, other.from), least(to, other.to)}; }
        KILN_INLINE bool has(index i) const { return i >= from && i < to; }
    };

    const typename S::Args &a;
    index stack; // the slices before this one's
    range slices, rows, columns;
    index front; // the sources' slice

    // ---- Slices ----

    // One slice of a field, and the part of it that the tile needs.
    template <class T> struct slice_of {
        T *origin; // where the tile's first result is
        index at;
        bool needed;
        range rows, columns;
    };

    template <class T> KILN_INLINE static T *origin_of(T *ring, int depth, index slice) {
        return ring + (slice + index(depth) * 2 * (S::lag + 1)) % depth * area + S::margin_down * pitch +
               S::margin_across;
    }
    KILN_INLINE index offset(index row, index column) const {
        return (row - rows.from) * pitch + (column - columns.from);
    }
    KILN_INLINE range inside(range wanted, index extent) const {
        return S::periodic ? wanted : wanted.within({0, extent});
    }

    template <class Plan> KILN_INLINE slice_of<typename Plan::type> newest(field<Plan> &f) const {
        const index at = front - Plan::lag;
        const bool needed = slices.widened(Plan::reach_sweep).has(at);
        return {origin_of(f.at, Plan::depth, at), at, needed, rows.widened(Plan::reach_down),
                columns.widened(Plan::reach_across)};
    }

    template <class T> KILN_INLINE bool computes(const slice_of<T> &slice) const {
        return slice.needed && (S::periodic || is_below(slice.at, a.slices));
    }

    // ---- Inputs ----

    template <class T, int Sweep, int Down, int Across, border_kind Kind> struct window_of {
        const T *ring;
        int depth;
    };
    template <class T> struct centre_of {
        const T *ring;
        int depth;
    };

    template <class Plan, class Border> KILN_INLINE static auto window(const field<Plan> &f, const Border &) {
        return window_of<typename Plan::type, Plan::radius_sweep, Plan::radius_down, Plan::radius_across,
                         Border::kind>{f.at, Plan::depth};
    }
    template <class Plan> KILN_INLINE static centre_of<typename Plan::type> centre(const field<Plan> &f) {
        return {f.at, Plan::depth};
    }

    template <border_kind Kind> KILN_INLINE static index brought_in(index i, index extent) {
        if constexpr (Kind == mirrored)
            return mirror<past>(mirror<before>(i, extent), extent);
        return Kind == clamped ? clamp<far>(i, extent) : i;
    }

    // Each of these gives a function from an offset in the slice to what a step takes there.
    template <class T> KILN_INLINE auto reader(const number<T> &input, index) const {
        return [value = input.value](index) -> const T & { return value; };
    }
    template <class T> KILN_INLINE auto reader(const centre_of<T> &input, index slice) const {
        return
            [cells = origin_of(input.ring, input.depth, slice)](index at) -> const T & { return cells[at]; };
    }
    template <class T, int Sweep, int Down, int Across, border_kind Kind>
    KILN_INLINE auto reader(const window_of<T, Sweep, Down, Across, Kind> &input, index slice) const {
        constexpr int depth = 2 * Sweep + 1, height = 2 * Down + 1, width = 2 * Across + 1;
        const T *cells[depth];
        for (int s = 0; s < depth; s++)
            cells[s] = origin_of(input.ring, input.depth, brought_in<Kind>(slice + s - Sweep, a.slices));
        return [cells](index at) {
            window_elements<T, depth * height * width> w;
#pragma GCC unroll 128
            for (int i = 0; i < depth * height * width; i++)
                w.at[i] = cells[i / (height * width)]
                               [at + (i / width % height - Down) * pitch + (i % width - Across)];
            return w;
        };
    }

    // ---- Borders ----

    template <class T, class Border> KILN_INLINE void
    bound_cells(const slice_of<T> &slice, const Border &border, index row, range part) const {
        // Most runs are a cell or two, which are not worth vector code.
        for (volatile index column = part.from; column < part.to; column = column + 1) {
            T &cell = slice.origin[offset(row, column)];
            if constexpr (Border::kind == given)
                cell = border(slice.at, row, index(column));
            else
                cell = slice.origin[offset(brought_in<Border::kind>(row, a.height),
                                           brought_in<Border::kind>(column, a.columns))];
        }
    }

    template <class T, class Border>
    KILN_SHARED_STEP void bound(slice_of<T> slice, Border border, int sweep, int down, int across) const {
        const bool outside = !is_below(slice.at, a.slices);
        if (!slice.needed ||
            (outside && (Border::kind != given || !range{0, a.slices}.widened(sweep).has(slice.at))))
            return;
        const range near_rows = slice.rows.within(range{0, a.height}.widened(down));
        const range near = slice.columns.within(range{0, a.columns}.widened(across));
        for (index row = near_rows.from; row < near_rows.to; row++) {
            const index left = outside || !is_below(row, a.height) ? a.columns : 0;
            bound_cells(slice, border, row, {near.from, least(near.to, left)});
            bound_cells(slice, border, row, {a.columns, near.to});
        }
    }

    template <class Plan, class Border>
    KILN_INLINE void finish(const slice_of<typename Plan::type> &slice, const Border &border) const {
        if constexpr (Border::kind != endless)
            bound(slice, border, Plan::radius_sweep, Plan::radius_down, Plan::radius_across);
    }

    // ---- What a pass is made of ----

    KILN_INLINE static index repeated(index i, index extent) {
        return S::periodic ? wrap<past>(wrap<before>(i, extent), extent) : i;
    }

    template <class Plan, class Border, class Member>
    KILN_INLINE void source(field<Plan> &f, const Border &border, Member member) const {
        const auto slice = newest(f);
        const typename S::Args args = a; // a copy that no store can reach
        const range down = inside(slice.rows, a.height), across = inside(slice.columns, a.columns);
        for (index row = down.from; computes(slice) && row < down.to; row++) {
            const index from_row =
                (stack + repeated(slice.at, a.slices)) * a.height + repeated(row, a.height);
            for (index column = across.from; column < across.to;) {
                const index first = repeated(column, a.columns),
                            count = least(across.to - column, a.columns - first);
                typename Plan::type *const cells = slice.origin + offset(row, column);
#pragma GCC ivdep
                for (index i = 0; i < count; i++)
                    cells[i] = element<S>(args, from_row, first + i).*member;
                column += count;
            }
        }
        finish<Plan>(slice, border);
    }

    template <class T, class Functor, class... Readers>
    KILN_INLINE void compute_rows(const slice_of<T> &slice, Functor functor, Readers... readers) const {
        const typename S::Args args = a;
        T *__restrict const cells = slice.origin;
        const range down = inside(slice.rows, a.height), across = inside(slice.columns, a.columns);
        for (index row = down.from; row < down.to; row++) {
            const index from = offset(row, across.from), to = offset(row, across.to);
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
            for (index at = from; at < to; at++)
                cells[at] = functor(args, readers(at)...);
        }
    }

    template <class T, class Functor, class... Inputs> KILN_SHARED_STEP __attribute__((flatten)) void
    compute(slice_of<T> slice, Functor functor, Inputs... inputs) const {
        if (computes(slice))
            compute_rows(slice, functor, reader(inputs, slice.at)...);
    }

    template <class Plan, class Border, class Functor, class... Inputs> KILN_INLINE void
    step(field<Plan> &f, const Border &border, Functor functor, const Inputs &...inputs) const {
        const auto slice = newest(f);
        compute(slice, functor, inputs...);
        finish<Plan>(slice, border);
    }

    template <class Plan> KILN_INLINE void store(field<Plan> &f, typename Plan::type *array) const {
        const auto slice = newest(f);
        for (index row = rows.from; slices.has(slice.at) && row < rows.to; row++)
            memcpy((void *)(array + ((stack + slice.at) * a.height + row) * a.columns + columns.from),
                   slice.origin + offset(row, columns.from), (columns.to - columns.from) * sizeof *array);
    }
};

template <class S> KILN_INLINE void stencil(const typename S::Args &a) {
    using index = typename S::index;
    using Tile = stencil_tile<S>;
    using Fields = typename S::template Fields<Tile>;
    static_assert(sizeof(Fields) + alignof(Fields) <= S::field_bytes, "the host sizes the rings alike");
    extern __shared__ char kiln_rings[];
    Fields &fields = *(Fields *)(kiln_rings + -(size_t)kiln_rings % alignof(Fields));

    const index strip = blockIdx.x, line = strip / a.tiles_across, part = line / a.tiles_down;
    const auto share = [](index tile, index pitch, index extent) {
        return typename Tile::range{tile * pitch, least((tile + 1) * pitch, extent)};
    };
    Tile tile = {a,
                 part / a.tiles_along * a.slices,
                 share(part % a.tiles_along, a.length, a.slices),
                 share(line % a.tiles_down, a.pitch_down, a.height),
                 share(strip % a.tiles_across, a.pitch_across, a.columns),
                 0};
    for (tile.front = tile.slices.from - S::reach_sweep; tile.front < tile.slices.to + S::lag; tile.front++)
        S::advance(a, tile, fields);
}

} // namespace kiln::host

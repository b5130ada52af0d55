// Stencil steps in one pass, on the CPU. A task keeps the last slices of every field of its tile in rings
// that stay in its cache. A field's border is written out beside it, so that every row is one plain loop.
// Steps differ only in run-time values, and so share their code.
#pragma once
#include <kiln/array/stencil.cuh>
#include <kiln/host/lanes.cuh>

#define KILN_SHARED_STEP __device__ __attribute__((noinline, flatten))

namespace kiln::host {

template <class I> struct range {
    I from, to;
    KILN_INLINE range widened(I by) const { return {from - by, to + by}; }
    KILN_INLINE range within(range other) const { return {most(from, other.from), least(to, other.to)}; }
    KILN_INLINE bool has(I i) const { return i >= from && i < to; }
};

// A field_plan as a value.
struct ring_plan {
    int lag, depth, radius[3], reach[3];
};

template <class S> struct stencil_tile {
    using index = typename S::index;
    using span = range<index>;
    static constexpr index pitch = S::cells_across + 2 * S::margin_across;
    static constexpr index area = (S::cells_down + 2 * S::margin_down) * pitch;

    template <class P> struct field {
        static constexpr ring_plan plan = {P::lag,
                                           P::depth,
                                           {P::radius_sweep, P::radius_down, P::radius_across},
                                           {P::reach_sweep, P::reach_down, P::reach_across}};
        KILN_IN_LINES(typename P::type) at[P::depth * area];
    };

    const typename S::Args &a;
    index stack; // the slices before this one's
    span slices, rows, columns;
    index front; // the sources' slice

    // ---- Slices ----

    // Where a slice of a ring holds the tile's first result.
    template <class T> KILN_INLINE T *origin_of(T *ring, unsigned depth, index slice) const {
        const unsigned slot = unsigned(slice - slices.from + 2 * S::reach_sweep) % depth;
        return ring + slot * area + S::margin_down * pitch + S::margin_across;
    }
    KILN_INLINE index offset(index row, index column) const {
        return (row - rows.from) * pitch + (column - columns.from);
    }

    KILN_INLINE static span inside(span wanted, index extent) {
        return S::periodic ? wanted : wanted.within({0, extent});
    }

    // Makes the part of a field's newest slice that the tile needs. `make` takes the slice's origin and
    // index, and the rows and columns that lie in the array.
    template <class T, class Border, class Make>
    KILN_INLINE void advance(T *ring, const ring_plan &plan, const Border &border, Make make) const {
        const index slice = front - plan.lag;
        if (!slices.widened(plan.reach[0]).has(slice))
            return;
        T *const cells = origin_of(ring, plan.depth, slice);
        const span down = S::margin_down ? rows.widened(plan.reach[1]) : rows,
                   across = columns.widened(plan.reach[2]);
        const bool exists = S::periodic || is_below(slice, a.slices);
        if (exists)
            make(cells, slice, inside(down, a.height), inside(across, a.columns));
        if constexpr (Border::kind != endless) {
            if (exists || (Border::kind == given && span{0, a.slices}.widened(plan.radius[0]).has(slice)))
                bound(cells, border, slice, down.within(span{0, a.height}.widened(plan.radius[1])),
                      across.within(span{0, a.columns}.widened(plan.radius[2])));
        }
    }

    // ---- Borders ----

    template <border_kind Kind> KILN_INLINE static index brought_in(index i, index extent) {
        if constexpr (Kind == mirrored)
            return mirror<past>(mirror<before>(i, extent), extent);
        return Kind == clamped ? clamp<far>(i, extent) : i;
    }

    template <class T, class Border>
    KILN_INLINE void bound(T *cells, const Border &border, index slice, span down, span across) const {
        KILN_SERIAL for (index row = down.from; row < down.to; row++) {
            const bool whole = !is_below(slice, a.slices) || !is_below(row, a.height);
            const T *const within = cells + offset(brought_in<Border::kind>(row, a.height), 0);
            T *const line = cells + offset(row, 0);
            KILN_SERIAL for (index column = across.from; column < across.to; column++) {
                if (!whole && is_below(column, a.columns))
                    column = a.columns - 1;
                else if constexpr (Border::kind == given)
                    line[column] = border(slice, row, column);
                else
                    line[column] = within[brought_in<Border::kind>(column, a.columns)];
            }
        }
    }

    // ---- Inputs ----

    template <class T, int Depth, int Sweep, int Down, int Across, border_kind Kind> struct window_of {
        const T *ring;
    };
    template <class T> struct centre_of {
        const T *ring;
        int depth;
    };

    template <class P, class Border> KILN_INLINE static auto window(const field<P> &f, const Border &) {
        return window_of<typename P::type, P::depth, P::radius_sweep, P::radius_down, P::radius_across,
                         Border::kind>{f.at};
    }
    template <class P> KILN_INLINE static centre_of<typename P::type> centre(const field<P> &f) {
        return {f.at, P::depth};
    }

    // Each of these gives a function from an offset in the slice to what a step takes there.
    template <class T> KILN_INLINE auto reader(const number<T> &input, index) const {
        return [value = input.value](index) -> const T & { return value; };
    }
    template <class T> KILN_INLINE auto reader(const centre_of<T> &input, index slice) const {
        return
            [cells = origin_of(input.ring, input.depth, slice)](index at) -> const T & { return cells[at]; };
    }
    template <class T, int Depth, int Sweep, int Down, int Across, border_kind Kind>
    KILN_INLINE auto reader(const window_of<T, Depth, Sweep, Down, Across, Kind> &input, index slice) const {
        constexpr int depth = 2 * Sweep + 1, height = 2 * Down + 1, width = 2 * Across + 1;
        const T *cells[depth];
        for (int s = 0; s < depth; s++)
            cells[s] = origin_of(input.ring, Depth, brought_in<Kind>(slice + s - Sweep, a.slices));
        return [cells](index at) {
            return gather<height, width>(cells, at, counting<depth * height * width>());
        };
    }

    template <int Height, int Width, class T, int... I> KILN_INLINE static window_elements<T, sizeof...(I)>
    gather(const T *const *cells, index at, numbers<I...>) {
        return {{cells[I / (Height * Width)]
                      [at + ((I / Width % Height - Height / 2) * pitch + I % Width - Width / 2)]...}};
    }

    // ---- What a pass is made of ----

    KILN_INLINE static index repeated(index i, index extent) {
        return S::periodic ? wrap<past>(wrap<before>(i, extent), extent) : i;
    }

    template <class P, class Border, class Member>
    KILN_INLINE void source(field<P> &f, const Border &border, Member member) const {
        const typename S::Args args = a; // a copy that no store can reach
        advance(f.at, f.plan, border, [&](typename P::type *cells, index slice, span down, span across) {
            KILN_SERIAL for (index row = down.from; row < down.to; row++) {
                const index from_row =
                    (stack + repeated(slice, a.slices)) * a.height + repeated(row, a.height);
                KILN_SERIAL for (index column = across.from; column < across.to;) {
                    const index first = repeated(column, a.columns),
                                count = least(across.to - column, a.columns - first);
                    auto *const run = cells + offset(row, column);
                    each_lane(0, count,
                              [&](index i) { run[i] = element<S>(args, from_row, first + i).*member; });
                    column += count;
                }
            }
        });
    }

    // A row goes in whole vectors, all but the first and last of them aligned. Those two overlap the others.
    template <class T, class Functor, class... Readers>
    KILN_INLINE void compute(T *cells, span down, span across, Functor functor, Readers... readers) const {
        constexpr index lanes = sizeof(T) == 1 ? 64 : sizeof(T) == 2 ? 32 : 16;
        const typename S::Args args = a;
        KILN_SERIAL for (index row = down.from; row < down.to; row++) {
            const index last = offset(row, across.to) - lanes;
            for (index at = offset(row, across.from);; at = least((at + lanes) & -lanes, last)) {
                T *__restrict const run = cells + at;
                each_lane(0, lanes, [&](index i) { run[i] = functor(args, readers(at + i)...); });
                if (at == last)
                    break;
            }
        }
    }

    template <class T, class Border, class Functor, class... Inputs> KILN_SHARED_STEP void
    take_step(T *ring, const ring_plan &plan, Border border, Functor functor, Inputs... inputs) const {
        const stencil_tile tile = *this; // a copy that no store can reach
        tile.advance(ring, plan, border, [&](T *cells, index slice, span down, span across) {
            tile.compute(cells, down, across, functor, tile.reader(inputs, slice)...);
        });
    }

    template <class P, class Border, class Functor, class... Inputs>
    KILN_INLINE void step(field<P> &f, const Border &border, Functor functor, const Inputs &...inputs) const {
        take_step(f.at, f.plan, border, functor, inputs...);
    }

    template <class P> KILN_INLINE void store(field<P> &f, typename P::type *array) const {
        const index slice = front - P::lag;
        KILN_SERIAL for (index row = rows.from; slices.has(slice) && row < rows.to; row++) {
            const auto *const from = origin_of(f.at, P::depth, slice) + offset(row, columns.from);
            auto *const to = array + ((stack + slice) * a.height + row) * a.columns + columns.from;
            each_lane(0, columns.to - columns.from, [=](index i) { to[i] = from[i]; });
        }
    }
};

template <class S> KILN_INLINE void stencil(const typename S::Args &a) {
    using index = typename S::index;
    using Tile = stencil_tile<S>;
    using Fields = typename S::template Fields<Tile>;
    static_assert(sizeof(Fields) + alignof(Fields) <= S::field_bytes, "the host sizes the rings alike");
    extern __shared__ char kiln_rings[];
    Fields &fields = *(Fields *)(kiln_rings + -(size_t)kiln_rings % alignof(Fields));

    // Tiles are even parts of an axis, which start at a multiple of `unit`.
    const auto share = [](index tile, index tiles, index extent, index unit) {
        const auto start = [=](index i) {
            return i == tiles ? extent : (extent / tiles * i + extent % tiles * i / tiles) & -unit;
        };
        return range<index>{start(tile % tiles), start(tile % tiles + 1)};
    };
    const index strip = blockIdx.x, line = strip / a.tiles_across, part = line / a.tiles_down;
    Tile tile = {a,
                 part / a.tiles_along * a.slices,
                 share(part, a.tiles_along, a.slices, 1),
                 share(line, a.tiles_down, a.height, 1),
                 share(strip, a.tiles_across, a.columns, S::unit_across),
                 0};
    for (tile.front = tile.slices.from - S::reach_sweep; tile.front < tile.slices.to + S::lag; tile.front++)
        S::advance(a, tile, fields);
}

} // namespace kiln::host

// What the code of a pass of stencil steps is written with. The array is a batch of stacks of `slices`, each
// of `height` rows of `columns`; a skeleton sweeps a tile of it through the slices. Beside what element.cuh
// lists, where an Item holds one element of each source, S has:
//
//   Fields<P>              a P::field<field_plan<...>> for each array of the pass
//   advance(a, p, fields)  moves each field on by one slice, inputs first, through these calls on p:
//
//     source(field, border, member)             takes it from the Items
//     step(field, border, functor, inputs...)   an input is window(field, border), centre(field) or a number
//     store(field, address)                     writes the slice that was just made
//
// The functor takes Args, then a pointer to each window's elements and each other input's value.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln {

// A field's newest slice is `lag` behind the sources', and its readers need the last `depth`. Its window has
// the radii, and it is needed as far as it reaches beyond the tile's results.
template <class T, int Lag, int Depth, int RadiusSweep, int RadiusDown, int RadiusAcross, int ReachSweep,
          int ReachDown, int ReachAcross>
struct field_plan {
    using type = T;
    static constexpr int lag = Lag, depth = Depth;
    static constexpr int radius_sweep = RadiusSweep, radius_down = RadiusDown, radius_across = RadiusAcross;
    static constexpr int reach_sweep = ReachSweep, reach_down = ReachDown, reach_across = ReachAcross;
};

// An `endless` field has no border: nothing takes a window of it, or the pass is periodic and computes the
// array's repetitions as far as it needs them. A `given` border is a function of a slice, a row and a column.
enum border_kind { endless, clamped, mirrored, given };

template <border_kind Kind> struct border { static constexpr border_kind kind = Kind; };

template <class T> struct filling {
    static constexpr border_kind kind = given;
    const T &value;
    template <class I> KILN_INLINE T operator()(I, I, I) const { return value; }
};

template <class T> struct number { const T &value; };

// A window's elements, which last until the call that takes them has returned.
template <class T, int N> struct window_elements {
    T at[N];
    KILN_INLINE operator T *() { return at; }
};

} // namespace kiln

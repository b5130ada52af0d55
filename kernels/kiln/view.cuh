// kiln_view: a whole array with its shape, and checked indices. The host fills in the same layout.
// Kernels in users' bundles were compiled for this layout, and for the start of kiln_fault's.
#pragma once
#include <kiln/origin.cuh>
#ifdef __KILN_CPU__
#include <kiln/cpu/interior.cuh>
#endif

namespace kiln {

// A view's first index, which learns where it was written.
struct placed_index {
    long long value;
    const char *file;
    int line;

#if defined(__CUDACC_RTC__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ < 1209
    template <class I> __device__ placed_index(I index) : value((long long)index), file(""), line(0) {}
#else
    template <class I>
    __device__ placed_index(I index, const char *file = __builtin_FILE(), int line = __builtin_LINE())
        : value((long long)index), file(file), line(line) {}
#endif
};

// `place` counts axes from the last.
__device__ inline bool is_inside(long long index, long long extent, [[maybe_unused]] int place) {
#ifdef __KILN_CPU__
    // With signs, a loop's own test against the extent folds this one away.
    return kiln__interior::vouches_for(index, extent, place) || (index >= 0 && index < extent);
#else
    return (unsigned long long)index < (unsigned long long)extent;
#endif
}

} // namespace kiln

template <class T, int Rank> struct kiln_view {
    T *data;
    T *spare;          // one element, which a bad index gets in place of a stray access
    kiln_fault *fault; // null in a view that a kernel made
    long long dims[Rank ? Rank : 1];

    template <int Indices = 0> __device__ T &operator()() const {
        static_assert(Indices == Rank, "a kiln_view takes one index for each axis");
        return *data;
    }

    template <class... Index> __device__ T &operator()(kiln::placed_index first, Index... rest) const {
        static_assert(1 + sizeof...(Index) == Rank, "a kiln_view takes one index for each axis");
        const long long at[] = {first.value, (long long)rest...};
        long long offset = 0;
        for (int axis = 0; axis < Rank; axis++) {
            if (__builtin_expect(!kiln::is_inside(at[axis], dims[axis], Rank - 1 - axis), 0)) {
                kiln::report_index(fault, at[axis], dims[axis], axis, {first.file, first.line});
                kiln::give_up();
                return *spare;
            }
            offset = offset * dims[axis] + at[axis];
        }
        return data[offset];
    }
};

#ifdef KILN__LOOSE_FAULTS
// A view of memory that a kernel has at hand, such as shared memory: a pointer with its extents, or an array.
template <class T, class... Extent>
__device__ kiln_view<T, 1 + sizeof...(Extent)> kiln_view_of(T *data, long long extent, Extent... more) {
    return {data, data, nullptr, {extent, (long long)more...}};
}
template <class T, size_t A> __device__ kiln_view<T, 1> kiln_view_of(T (&array)[A]) {
    return kiln_view_of(&array[0], A);
}
template <class T, size_t A, size_t B> __device__ kiln_view<T, 2> kiln_view_of(T (&array)[A][B]) {
    return kiln_view_of(&array[0][0], A, B);
}
template <class T, size_t A, size_t B, size_t C>
__device__ kiln_view<T, 3> kiln_view_of(T (&array)[A][B][C]) {
    return kiln_view_of(&array[0][0][0], A, B, C);
}
#endif

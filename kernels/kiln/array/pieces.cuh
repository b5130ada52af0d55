// What both devices' segmented folds share. Think of a row's elements and its segments' ends merged into one
// path, in which each end follows its segment's last element. The path is cut into chunks of equal length, so
// their work is alike whatever the offsets are. A piece is the part of a segment that lies in one chunk.
//
// Offsets are clamped wherever they are used, and checked once, by the chunk in which their segment ends.
#pragma once
#include <kiln/array/element.cuh>

namespace kiln {

// A fold that may have had no elements.
template <class S> struct partial {
    typename S::Item item;
    bool filled;

    KILN_INLINE void add(const partial &later) {
        if (later.filled && filled)
            item = S::combine(item, later.item);
        else if (later.filled)
            item = later.item;
        filled |= later.filled;
    }
};

// What a chunk leaves to be joined with its neighbours: the piece of the first segment that ends in it, and
// the piece of the one that goes on beyond it.
template <class S> struct loose_ends {
    partial<S> head, tail;
    typename S::index segment; // the head's, or -1 if none ends here
};

template <class S> struct segments {
    using index = typename S::index;
    using Args = typename S::Args;
    template <class T> static T pointee(T *);
    using offset = decltype(pointee(Args::offsets));
    // In this type a negative offset is too large.
    using magnitude = pick<sizeof(offset) <= 4 && sizeof(index) == 4, unsigned, unsigned long long>;

    KILN_INLINE static index clamped(offset at, index limit) {
        return index(least(magnitude(at), magnitude(limit)));
    }

    KILN_INLINE static index start_of(const Args &a, index segment) {
        return clamped(a.offsets[segment], a.columns);
    }

    // Where a segment's end lies on the path.
    KILN_INLINE static index place_of_end(const Args &a, index segment) {
        return segment + start_of(a, segment + 1);
    }

    KILN_INLINE static bool check(const Args &a, offset begin, offset end) {
        const magnitude length = a.columns;
        if (__builtin_expect(magnitude(begin) <= magnitude(end) && magnitude(end) <= length, 1))
            return true;
        const bool falls = magnitude(begin) <= length && magnitude(end) <= length;
        report(a.fault, falls ? KILN_FAULT_OFFSET_ORDER : KILN_FAULT_OFFSET_RANGE,
               (long long)(magnitude(begin) > length ? begin : end), falls ? (long long)begin : a.columns, 0,
               offset(-1) > 0);
        return false;
    }

    KILN_INLINE static void finish(const Args &a, index row, index segment, const partial<S> &whole) {
        if constexpr (S::has_init) {
            typename S::Item result = start_one<S>(a, row, segment);
            if (whole.filled)
                result = S::combine(result, whole.item);
            finish_one<S>(a, row, segment, result);
        } else if (whole.filled) {
            finish_one<S>(a, row, segment, whole.item);
        } else if (is_empty(a, segment)) {
            report(a.fault, KILN_FAULT_EMPTY_SEGMENT, segment, 0);
        }
    }

    // A bad offset elsewhere can leave a segment without elements too, and is the better message.
    KILN_INLINE static bool is_empty(const Args &a, index segment) {
        return a.offsets[segment] == a.offsets[segment + 1] &&
               magnitude(a.offsets[segment]) <= magnitude(a.columns);
    }
};

} // namespace kiln

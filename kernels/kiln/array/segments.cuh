// A segmented scan is a plain scan of elements that are flagged where a segment starts.
#pragma once
#include <kiln/array/operators.cuh>
#include <kiln/report.cuh>

namespace kiln {

template <class T, class Flag> struct flagged {
    T value;
    Flag starts;
};

template <class F> struct make_flagged {
    template <class T> KILN_INLINE F operator()(const T &value, bool starts) const { return {value, starts}; }
};

template <class Op> struct restart {
    template <class F> KILN_INLINE F operator()(const F &a, const F &b) const {
        return {b.starts ? b.value : Op()(a.value, b.value), bool(a.starts | b.starts)};
    }
};

// For a reversed scan, in which a segment starts at its last element.
template <class Op> struct restart_reversed {
    template <class F> KILN_INLINE F operator()(const F &a, const F &b) const {
        return {a.starts ? a.value : Op()(a.value, b.value), bool(a.starts | b.starts)};
    }
};

// Whether a segment lies within [first, last] and is not empty, or may be. Offsets that do not rise are a
// fault.
struct sound_segment {
    KILN_INLINE bool operator()(kiln_fault *fault, long long start, long long stop, long long first,
                                long long last, long long length, bool may_be_empty) const {
        if (stop < 0 || stop > length)
            report(fault, KILN_FAULT_OFFSET_RANGE, stop, length);
        else if (stop < start && start <= length)
            report(fault, KILN_FAULT_OFFSET_ORDER, stop, start);
        return first <= start && stop <= last && start < stop + may_be_empty;
    }
};

// The init of a segment of an empty axis, whose offsets can only be 0.
struct init_of_nothing {
    template <class T>
    KILN_INLINE T operator()(kiln_fault *fault, const T &init, long long start, long long stop) const {
        if (start != 0 || stop != 0)
            report(fault, KILN_FAULT_OFFSET_RANGE, start ? start : stop, 0);
        return init;
    }
};

} // namespace kiln

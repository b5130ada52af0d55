// One of the copies that an expansion makes of an element.
#pragma once
#include <kiln/array/operators.cuh>

namespace kiln {

template <class T, class Number> struct numbered {
    T value;
    Number number;
};

template <class N> struct first_copy {
    template <class T> KILN_INLINE N operator()(const T &value) const { return {value, 0}; }
};

} // namespace kiln

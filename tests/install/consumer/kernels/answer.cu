#include <value.h>

template <class T> __global__ void answer(T *out) { *out = VALUE + EXTRA; }

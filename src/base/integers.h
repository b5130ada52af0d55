/* Rounding and bounding. */
#ifndef KILN_BASE_INTEGERS_H
#define KILN_BASE_INTEGERS_H

#include <stddef.h>
#include <stdint.h>

/* For sizes in bytes, which may be too large for a signed number. */
static inline size_t kiln__align(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static inline int64_t kiln__ceil_divide(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t kiln__round_up(int64_t a, int64_t b) { return kiln__ceil_divide(a, b) * b; }
static inline int64_t kiln__least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t kiln__most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t kiln__clamp(int64_t a, int64_t low, int64_t high) {
    return kiln__most(low, kiln__least(a, high));
}

/* Powers of two, and at least 1. */
static inline int64_t kiln__power_below(int64_t a) {
    return a < 1 ? 1 : INT64_C(1) << (63 - __builtin_clzll((uint64_t)a));
}
static inline int64_t kiln__power_above(int64_t a) { return kiln__power_below(2 * a - 1); }

#endif

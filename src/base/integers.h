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

#endif

/* For tests that assert on what a device has done, and on single results. */
#ifndef KILN_TESTS_COUNTS_H
#define KILN_TESTS_COUNTS_H

#include "support/arrays.h"

static inline uint64_t launches(kiln_device *dev) { return kiln_stats_of(dev).launches; }
static inline uint64_t live_bytes(kiln_device *dev) { return kiln_stats_of(dev).live_bytes; }
static inline uint64_t peak_bytes(kiln_device *dev) { return kiln_stats_of(dev).peak_bytes; }

/* After turn_disk_cache_off, this counts the distinct kernels so far. */
static inline uint64_t compiles(kiln_device *dev) { return kiln_stats_of(dev).compiles; }
static inline void turn_disk_cache_off(void) { setenv("KILN_CACHE_SIZE", "0", 1); }

/* Stored, with element i equal to i % 8, so that sums are exact. */
static inline kiln_array *ramp(kiln_device *dev, int64_t size) {
    float *values = must_allocate(size, sizeof *values);
    for (int64_t i = 0; i < size; i++)
        values[i] = (float)(i % 8);
    kiln_array *a = kiln_upload(dev, "float", KILN_SHAPE(size), values, (size_t)size * sizeof *values);
    free(values);
    assert_made(a);
    return a;
}

static inline float read_float(kiln_array *a) {
    float value = 0;
    assert_ok(kiln_read(a, &value, sizeof value));
    return value;
}

#define assert_at_most(count, limit) assert_in_range(count, 0, limit)

#endif

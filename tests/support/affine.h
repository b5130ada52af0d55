/* For tests of scans and filters: maps x -> a * x + b on wrapping integers, whose composition is exact and
 * depends on order, and a serial scan of them. */
#ifndef KILN_TESTS_AFFINE_H
#define KILN_TESTS_AFFINE_H

#include "support/arrays.h"

#include <string.h>

typedef struct affine {
    uint32_t a, b;
} affine;

static const char affine_source[] = "typedef struct { uint32_t a, b; } affine;";
static const char affine_then[] =
    "affine (affine p, affine q) { return (affine){p.a * q.a, q.a * p.b + q.b}; }";

static inline affine affine_compose(affine p, affine q) { return (affine){p.a * q.a, q.a * p.b + q.b}; }

/* Each `a` is odd, so that no element's effect ever dies out. The caller frees them. */
static inline affine *affine_random(int64_t count, int seed) {
    affine *made = must_allocate(count, sizeof *made);
    for (int64_t i = 0; i < count; i++)
        made[i] = (affine){scrambled(i * 16 + seed) | 1, scrambled(i * 16 + seed + 8)};
    return made;
}

/* One row, whose elements and results are `stride` apart. Returns the number of results. */
static inline int64_t affine_scan(const affine *in, int64_t length, int64_t stride, const affine *init,
                                  int mode, affine *out) {
    bool reversed = mode & KILN_REVERSE;
    int64_t results = length + (mode & KILN_WITH_TOTAL ? 1 : 0), made = 0;
    affine total = init ? *init : (affine){1, 0};
    if ((mode & ~KILN_REVERSE) != KILN_INCLUSIVE && results > 0)
        out[(reversed ? results - 1 : 0) * stride] = total, made++;
    for (int64_t i = 0; made < results; i++, made++) {
        total = reversed ? affine_compose(in[(length - 1 - i) * stride], total)
                         : affine_compose(total, in[i * stride]);
        out[(reversed ? results - 1 - made : made) * stride] = total;
    }
    return results;
}

/* Reads `a`, which must have `count` elements, and gives the place of the first that differs, or -1. */
static inline int64_t first_difference(kiln_array *a, const void *wanted, int64_t count, size_t size) {
    char *found = read_all(a, size);
    assert_int_equal(elements_in(kiln_shape_of(a)), count);
    int64_t at = 0;
    while (at < count &&
           memcmp(found + (size_t)at * size, (const char *)wanted + (size_t)at * size, size) == 0)
        at++;
    free(found);
    return at < count ? at : -1;
}

#endif

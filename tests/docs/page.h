/* What the manual's blocks take for granted. */
#ifndef KILN_TESTS_DOCS_PAGE_H
#define KILN_TESTS_DOCS_PAGE_H

#include "support/arrays.h"
#include "support/kernels.h"

#include <math.h>
#include <stdio.h>

/* A block that opens a device gets the one under test. */
#define kiln_open(name) kiln_open(support_device_name())

/* first, first + 1 and so on */
static inline kiln_array *counting(kiln_device *dev, const char *type, kiln_shape shape, int first) {
    kiln_array *a = kiln_map("+", kiln_iota(dev, type, shape), first);
    assert_ok(kiln_eval(a));
    return a;
}

#endif

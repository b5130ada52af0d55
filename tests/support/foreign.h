/* Device memory for tests to wrap. It is that of an array which stays borrowed until the device closes. */
#ifndef KILN_TESTS_FOREIGN_H
#define KILN_TESTS_FOREIGN_H

#include "support/arrays.h"

static inline uint32_t *foreign_scrambled(kiln_device *dev, int64_t count) {
    uint32_t *memory = kiln_borrow(scrambled_array(dev, KILN_SHAPE(count)), KILN_READ_WRITE, NULL);
    assert_made(memory);
    return memory;
}

/* What the memory holds, fetched without a handle's help. */
static inline kiln_array *foreign_contents(kiln_device *dev, const uint32_t *memory, int64_t count) {
    size_t bytes = (size_t)count * sizeof *memory;
    uint32_t *pinned = kiln_pinned_new(dev, bytes);
    assert_ok(kiln_copy_async(dev, pinned, memory, bytes, NULL));
    assert_ok(kiln_stream_wait(dev, NULL));
    kiln_array *contents = kiln_upload(dev, "uint32_t", KILN_SHAPE(count), pinned, bytes);
    assert_ok(kiln_pinned_free(dev, pinned));
    return contents;
}

#define assert_foreign(dev, memory, count, expected)                                                         \
    assert_elements(uint32_t, foreign_contents(dev, memory, count), expected)

#endif

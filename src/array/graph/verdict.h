/* Failures that come to light after their call: a bad index on the device, or a refused launch.
 *
 * An array carries a verdict on the work that made it. A verdict is pending until the host has waited for
 * that work and looked at its fault record, so launches never wait for it. All calls need the graph's lock.
 */
#ifndef KILN_ARRAY_VERDICT_H
#define KILN_ARRAY_VERDICT_H

#include "base/thread.h"
#include "runtime/memory.h"

#define KILN__MAX_ELEMENT_BYTES 1024

typedef struct kiln__verdict kiln__verdict;

typedef struct kiln__verdicts {
    struct kiln__records *records; /* they end with the device */
    kiln__verdict *first, *last;
    size_t pending, taken;     /* verdicts, and records */
    uint64_t free_records[16]; /* one bit each */
    uint64_t launched, waits;
    kiln__verdict *unreported;
} kiln__verdicts;

void kiln__verdicts_free(kiln__verdicts *verdicts);

/* Keeps the number of pending verdicts bounded. It may wait, without `lock`, so call it before a launch's
 * arrays are looked at. */
kiln_status kiln__verdicts_make_room(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock);

/* Whether so many threads have taken records since that a launch must make do with one. */
bool kiln__verdicts_are_scarce(const kiln__verdicts *verdicts);

/* A verdict with a fault record, for work that is about to be launched; say when it has been. A fault in the
 * user's `kernel` is reported once. One in array operations, where it is NULL, spoils their results for good.
 */
kiln__verdict *kiln__verdict_open(kiln_device *dev, kiln__verdicts *verdicts, const char *kernel);
void kiln__verdict_launched(kiln__verdicts *verdicts, kiln__verdict *verdict);
void *kiln__verdict_record(const kiln__verdicts *verdicts, const kiln__verdict *verdict);
void *
kiln__verdicts_spare(const kiln__verdicts *verdicts); /* the element that a kiln_view gives for a bad index */

/* The thread's last failure: for the next wait or read to report once or, if data was `spoiled`, for good. */
kiln__verdict *kiln__verdict_failed(kiln__verdicts *verdicts, bool spoiled);

/* Makes `*verdict` stand for `other` too. Either may be NULL, which means that all is well. */
kiln_status kiln__verdict_join(kiln__verdicts *verdicts, kiln__verdict **verdict, kiln__verdict *other);

kiln__verdict *kiln__verdict_retain(kiln__verdict *verdict);
void kiln__verdict_release(kiln__verdict *verdict);

/* These wait, without `lock`, and report: for a read of one array, and for kiln_wait. */
kiln_status kiln__verdict_hear(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock,
                               kiln__verdict *verdict);
kiln_status kiln__verdicts_hear_all(kiln_device *dev, kiln__verdicts *verdicts, kiln__mutex *lock);

#endif

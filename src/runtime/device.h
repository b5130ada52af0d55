/* An open device. src/array/ adds its own state on top, and with it kiln_open, kiln_close and kiln_wait. */
#ifndef KILN_RUNTIME_DEVICE_H
#define KILN_RUNTIME_DEVICE_H

#include "backend/backend.h"

struct kiln_device {
    const kiln__backend *backend;
    kiln__context *context;
    kiln__traits traits;
    kiln_stream *stream; /* the device's own, on which all array work runs */
    struct kiln__definitions *definitions;
    struct kiln__arrays *arrays;
};

kiln_device *kiln__device_open(const char *name);
void kiln__device_close(kiln_device *dev);

/* Waits for every stream. */
kiln_status kiln__device_wait(kiln_device *dev);

/* Ends each public call that can fail: keeps a failure for kiln_last_failure, and returns `status`. */
kiln_status kiln__device_report(kiln_device *dev, kiln_status status);

#endif

/* The calls on a device that concern its arrays too. */
#include "array/control/control.h"
#include "array/interop/interop.h"
#include "kiln/extend.h"

#include <stdlib.h>

kiln_device *kiln_open(const char *name) { return kiln_open_for(name, 0); }

kiln_device *kiln_open_for(const char *name, int process) {
    kiln_device *dev = process < 0 ? NULL : kiln__device_open_for(name, process);
    if (process < 0)
        kiln__fail(KILN_ERROR_ARGUMENT, "kiln_open_for: processes are counted from 0, not %d", process);
    if (!dev)
        return NULL;
    dev->arrays = calloc(1, sizeof *dev->arrays);
    if (!dev->arrays || kiln__handles_open(dev->arrays) != KILN_OK) {
        free(dev->arrays);
        kiln__device_close(dev);
        kiln__fail_memory();
        return NULL;
    }
    kiln__evaluator_init(&dev->arrays->evaluator, dev);
    return dev;
}

void kiln_close(kiln_device *dev) {
    if (!dev || kiln__device_inherited(dev))
        return;
    kiln__failure *callers = kiln__failure_save(); /* a program often closes before it reports */
    kiln__arrays *arrays = dev->arrays;
    kiln__recordings_close(arrays);
    kiln__gl_buffers_close(arrays);
    kiln__functions_close(arrays);
    kiln__handles_close(arrays);
    kiln__evaluator_free(&arrays->evaluator);
    for (size_t i = 0; i < arrays->explanations.capacity; i++)
        free(arrays->explanations.slots[i].value);
    kiln__table_free(&arrays->explanations);
    free(arrays);
    kiln__device_close(dev);
    kiln__failure_restore(callers);
}

kiln_status kiln_wait(kiln_device *dev) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_wait", dev, 0, NULL))
        return kiln__last_status();
    kiln__age_room(call.evaluator);
    kiln__graph *graph = &call.evaluator->graph;
    return kiln__call_end(&call, kiln__verdicts_hear_all(dev, &graph->verdicts, &graph->lock));
}

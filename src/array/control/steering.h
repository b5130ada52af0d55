/* Turns whose condition the device itself looks at. That takes a back end that can, and a trace that keeps
 * the state's types and shapes. Otherwise these calls change no value and leave `*done` false. They need the
 * graph's lock. */
#ifndef KILN_ARRAY_STEERING_H
#define KILN_ARRAY_STEERING_H

#include "array/control/function.h"

static inline bool kiln__can_steer(const kiln_device *dev) { return dev->traits.steering != NULL; }

/* All the turns that are left. It empties the call's builder. */
kiln_status kiln__steer_while(kiln__call *call, kiln_function *f, const kiln_arg *args, bool *done);

/* `other` may be NULL. */
kiln_status kiln__steer_if(kiln__call *call, kiln__node *condition, kiln_function *f, kiln_function *other,
                           const kiln_arg *args, bool *done);

/* Writes the outputs through the state's handles. */
void kiln__state_write(const kiln__application *use, const kiln_arg *args);

#endif

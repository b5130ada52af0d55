/* What the files of this folder share. Those that take a call need the graph's lock. */
#ifndef KILN_ARRAY_INTEROP_H
#define KILN_ARRAY_INTEROP_H

#include "array/calls/home.h"

/* A wrapped handle for an array of `form`, or NULL. A `trusted` address is from the device itself. */
kiln_array *kiln__wrap(kiln__call *call, const kiln__form *form, void *address,
                       const kiln_wrap_options *options, bool trusted);

/* Takes the memory from every array, with all its uses ordered before the device's own stream. Whatever the
 * status, `a->unwrapped` says whether that was done. */
kiln_status kiln__unwrap(kiln__call *call, kiln_array *a);

/* Elements at `strides` from one another. The lowest lies `before` elements ahead of the first, and `span`
 * elements reach from there to the highest. */
typedef struct kiln__layout {
    const int64_t *strides;
    int64_t before, span;
    bool row_major;
} kiln__layout;

/* `strides` may be NULL, for row-major. */
bool kiln__layout_measure(const kiln__node *array, const int64_t *strides, kiln__layout *layout);

/* The array as a view of `buffer`, which holds the span. */
kiln__node *kiln__layout_view(kiln__builder *builder, const kiln__form *form, const kiln__layout *layout,
                              kiln__buffer *buffer);

/* An array as other libraries know arrays: of numbers, which may be complex. */
typedef struct kiln__plain {
    const kiln__type *type; /* under its usual name */
    int32_t rank;
    int64_t dims[KILN_MAX_RANK + 1];
} kiln__plain;

/* `format` names the other side in a failure. */
bool kiln__plain_of(const kiln__form *form, const char *format, kiln__plain *plain);

/* Ends the OpenGL buffers that the user left, without a call to OpenGL. */
void kiln__gl_buffers_close(kiln__arrays *arrays);

#endif

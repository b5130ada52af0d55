/* Handles and their owners. A handle names a node, and a write gives it another, so nodes keep their meaning.
 * All calls need the graph's lock. */
#ifndef KILN_ARRAY_HANDLE_H
#define KILN_ARRAY_HANDLE_H

#include "array/run/evaluate.h"

struct kiln_scope {
    kiln__link link; /* among the open scopes */
    kiln_device *dev;
    kiln_scope *outer;
    uint64_t thread;
    kiln__chain handles;
};

struct kiln_array {
    kiln__link link;  /* in its scope */
    kiln_device *dev; /* NULL once it has ended, or the device has closed under a detached one */
    kiln__node *node;
    kiln_scope *scope;
    bool view;                 /* a kernel may not write it */
    bool state;                /* kiln_set put it in place, or it stands where kiln_set would have put it */
    bool unwrapped;            /* it can only be released, and names an empty array */
    bool borrowed_for_writing; /* with no `borrows`, by a DLPack tensor, which may have ended since */
    int16_t forebears; /* how many handles in a row were released in favour of the next, up to this one */
    int16_t open_recordings;
    int recordings; /* that use it; while any does, it outlives its release, in no scope */
    int borrows;
    struct kiln__home *home; /* of a wrapped handle */

    struct kiln__mailbox *mailbox; /* of a detached handle: where its release is posted */
    kiln_array *next_posted;
};

/* A device's arrays. */
typedef struct kiln__arrays {
    kiln__evaluator evaluator;
    kiln_scope outermost, detached;
    kiln__chain scopes;
    kiln__chain ended; /* handles that wait their turn to be used again */
    struct kiln__mailbox *mailbox;
    kiln__table explanations; /* each thread's last */
    kiln__chain functions, recordings, open_recordings, gl_buffers;
    kiln_program *steering; /* the kernel of a guard, once it is needed */
} kiln__arrays;

kiln_status kiln__handles_open(kiln__arrays *arrays);
void kiln__handles_close(kiln__arrays *arrays);

/* Ends the detached handles whose release has been posted. */
void kiln__handles_collect(kiln__arrays *arrays);

/* In this thread's innermost scope. */
kiln_array *kiln__handle_new(kiln_device *dev, kiln__node *node);

/* Makes the handle name `node`, which counts as a write to it, or nothing. */
void kiln__handle_point(kiln_array *a, kiln__node *node);

/* The same, but its borrows end too, and it no longer wraps any memory. */
void kiln__handle_let_go(kiln_array *a, kiln__node *node);

static inline bool kiln__handle_is_lent_for_writing(kiln_array *a) {
    if (a->borrowed_for_writing && !a->borrows)
        a->borrowed_for_writing = a->node->buffer->loans > 0;
    return a->borrowed_for_writing;
}

/* Why a handle has no device. */
static inline const char *kiln__handle_fate(const kiln_array *a) {
    return a->mailbox ? "an array's device has been closed"
                      : "an array's handle has ended, by kiln_release, kiln_set or the end of its scope";
}

/* Why array calls on `dev` cannot take it, or NULL. */
static inline const char *kiln__handle_objection(kiln_array *a, const kiln_device *dev) {
    if (a->dev != dev)
        return a->dev ? "the arrays are on different devices" : kiln__handle_fate(a);
    if (kiln__handle_is_lent_for_writing(a))
        return a->borrows ? "an array is borrowed for writing; call kiln_return first"
                          : "an array is borrowed for writing until its DLPack tensor is deleted";
    if (a->unwrapped)
        return "an array has been unwrapped or unmapped";
    if (a->open_recordings)
        return "an array is in use by an open recording, which takes only launches; call kiln_record_end "
               "first";
    return NULL;
}

/* One recording fewer uses it. */
void kiln__handle_unrecord(kiln_array *a);

#endif

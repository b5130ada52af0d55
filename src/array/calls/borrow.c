/* Lends an array's memory out, and takes it back. */
#include "array/calls/call.h"

#include "runtime/streams.h"

bool kiln__access_check(kiln_access access) {
    return (access >= KILN_READ && access <= KILN_READ_WRITE) ||
           kiln__reject("the access must be KILN_READ, KILN_WRITE or KILN_READ_WRITE");
}

kiln_status kiln__call_lend(kiln__call *call, kiln_array *a, kiln_access access, kiln_stream *stream) {
    if (!kiln__access_check(access) || !kiln__stream_resolve(call->dev, stream, call->name))
        return kiln__last_status();
    bool writes = access & KILN_WRITE;
    /* Raw memory carries no verdict, so it must be in before the pointer goes out. */
    kiln_status status = kiln__call_settle(call, kiln__call_array(call, a));
    if (status == KILN_OK && writes)
        status = kiln__call_make_writable(call, a, true);
    if (status != KILN_OK)
        return status;
    /* An empty array has an address too, since NULL means failure. */
    if (!kiln__node_address(a->node)) {
        kiln__buffer *some = kiln__buffer_new(call->dev, 1);
        if (!some)
            return kiln__last_status();
        kiln__buffer_release(call->dev, a->node->buffer);
        a->node->buffer = some;
    }
    status = kiln__buffer_use(call->dev, a->node->buffer, stream, writes);
    a->node->buffer->loans += status == KILN_OK;
    a->borrowed_for_writing = writes && status == KILN_OK;
    return status;
}

void *kiln_borrow(kiln_array *a, kiln_access access, kiln_stream *stream) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_borrow", a))
        return NULL;
    kiln_status status = kiln__call_lend(&call, a, access, stream);
    a->borrows += status == KILN_OK;
    void *address = status == KILN_OK ? kiln__node_address(a->node) : NULL;
    kiln__call_end(&call, status);
    return address;
}

kiln_status kiln_return(kiln_array *a, kiln_stream *stream) {
    kiln__call call;
    if (!kiln__call_on_handle(&call, "kiln_return", a))
        return kiln__last_status();
    if (a->borrows == 0)
        return kiln__call_end(&call, kiln__fail(KILN_ERROR_ARGUMENT, "the array is not borrowed"));
    if (!kiln__stream_resolve(call.dev, stream, call.name))
        return kiln__call_end(&call, kiln__last_status());
    kiln_status status = kiln__buffer_use(call.dev, a->node->buffer, stream, a->borrowed_for_writing);
    a->node->buffer->loans--;
    a->borrows--;
    a->borrowed_for_writing = false;
    return kiln__call_end(&call, status);
}

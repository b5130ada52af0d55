/* Values in and out: uploads, reads, writes and evaluation. */
#include "array/calls/call.h"

#include "runtime/streams.h"

#include <string.h>

static bool pointee_fits(const kiln__type *type, const kiln__type *pointee, const char *name) {
    const kiln__type *leaf = kiln__type_is_arithmetic(type) ? type : type->leaf;
    if (!leaf || !pointee || leaf->size != pointee->size)
        return false;
    bool plain_char = strcmp(name, "char") == 0 && kiln__type_is_integer(leaf);
    bool bits_of_short_float =
        leaf->size == 2 && kiln__type_is_floating(leaf) && pointee->kind == KILN__UNSIGNED;
    return leaf->kind == pointee->kind || plain_char || bits_of_short_float;
}

bool kiln__call_check_pointee(kiln__call *call, const kiln__form *form, const char *pointee) {
    /* A table of addresses is fine, unless the pointer itself would have been right. */
    if (pointee && *pointee == '*')
        return !pointee_fits(form->type, kiln__type_find(call->dev, pointee + 1), pointee + 1) ||
               kiln__reject("the array is %s, but the pointer is to a pointer to %s; leave out the &, or "
                            "cast it to void * if that is meant",
                            kiln__form_label(form).text, pointee + 1);
    return !pointee || pointee_fits(form->type, kiln__type_find(call->dev, pointee), pointee) ||
           kiln__reject("the array is %s, but the pointer is to %s; cast it to void * if that is meant",
                        kiln__form_label(form).text, pointee);
}

/* The host's side of a copy. */
typedef struct transfer {
    const void *memory;
    size_t bytes;
    const char *pointee;
    bool asynchronous;
    kiln_stream *stream;
} transfer;

/* NULL for one that is not asynchronous. */
static kiln_stream *stream_of(const kiln__call *call, const transfer *t) {
    return t->asynchronous && !t->stream ? call->dev->stream : t->stream;
}

static bool check_transfer(kiln__call *call, const kiln__node *node, const transfer *t) {
    if (!node || !kiln__stream_resolve(call->dev, t->stream, call->name) ||
        !kiln__call_check_pointee(call, &node->form, t->pointee))
        return false;
    if (t->bytes != kiln__node_bytes(node))
        return kiln__reject("%s takes %zu bytes, not %zu", kiln__form_label(&node->form).text,
                            kiln__node_bytes(node), t->bytes);
    return t->memory || t->bytes == 0 || kiln__reject("the pointer is NULL");
}

static kiln_status fill(kiln__call *call, kiln__node *node, const transfer *t) {
    kiln__watch_disturb();
    if (node->size == 0)
        return KILN_OK;
    kiln__graph *graph = &call->evaluator->graph;
    kiln_stream *stream = stream_of(call, t);
    kiln__node_pin(kiln__node_retain(node), 1);
    kiln__unlock(&graph->lock);
    kiln_status status =
        stream ? kiln__buffer_send(call->dev, node->buffer, node->offset, t->memory, t->bytes, stream)
               : kiln__buffer_write(call->dev, node->buffer, node->offset, t->memory, t->bytes);
    kiln__lock(&graph->lock);
    kiln__verdict_release(node->verdict);
    node->verdict = status == KILN_OK ? NULL : kiln__verdict_failed(&graph->verdicts, true);
    kiln__node_pin(node, -1);
    kiln__node_release(graph, node);
    return status;
}

static kiln_array *upload(const char *name, kiln_device *dev, const char *type, const kiln_shape *shape,
                          const transfer *t) {
    kiln__call call;
    kiln__form form;
    if (!kiln__call_on_device(&call, name, dev, 0, NULL))
        return NULL;
    kiln__node *node = kiln__call_form(&call, type, shape, &form) ? kiln__blank(&call.builder, &form) : NULL;
    bool filled = node && check_transfer(&call, node, t) &&
                  (node->buffer = kiln__allocate(call.evaluator, t->bytes)) &&
                  fill(&call, node, t) == KILN_OK;
    return kiln__call_give(&call, filled ? node : NULL);
}

kiln_array *kiln_upload_v(kiln_device *dev, const char *type, const kiln_shape *shape, const void *data,
                          size_t bytes, const char *pointee) {
    return upload("kiln_upload", dev, type, shape, &(transfer){data, bytes, pointee, false, NULL});
}

kiln_array *kiln_upload_async_v(kiln_device *dev, const char *type, const kiln_shape *shape, const void *data,
                                size_t bytes, const char *pointee, kiln_stream *stream) {
    return upload("kiln_upload_async", dev, type, shape, &(transfer){data, bytes, pointee, true, stream});
}

static kiln_status read_array(const char *name, kiln_array *a, void *out, const transfer *t) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, name, a))
        return kiln__last_status();
    kiln__node *node = kiln__call_array(&call, a);
    return kiln__call_end(&call, kiln__call_read_on(&call, check_transfer(&call, node, t) ? node : NULL, out,
                                                    stream_of(&call, t)));
}

kiln_status kiln_read_v(kiln_array *a, void *out, size_t bytes, const char *pointee) {
    return read_array("kiln_read", a, out, &(transfer){out, bytes, pointee, false, NULL});
}

kiln_status kiln_read_async_v(kiln_array *a, void *out, size_t bytes, const char *pointee,
                              kiln_stream *stream) {
    return read_array("kiln_read_async", a, out, &(transfer){out, bytes, pointee, true, stream});
}

static kiln_status write_array(const char *name, kiln_array *a, const transfer *t) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, name, a))
        return kiln__last_status();
    if (!check_transfer(&call, kiln__call_array(&call, a), t))
        return kiln__call_end(&call, kiln__last_status());
    kiln_status status = kiln__call_make_writable(&call, a, false);
    return kiln__call_end(&call, status == KILN_OK ? fill(&call, a->node, t) : status);
}

kiln_status kiln_write_v(kiln_array *a, const void *data, size_t bytes, const char *pointee) {
    return write_array("kiln_write", a, &(transfer){data, bytes, pointee, false, NULL});
}

kiln_status kiln_write_async_v(kiln_array *a, const void *data, size_t bytes, const char *pointee,
                               kiln_stream *stream) {
    return write_array("kiln_write_async", a, &(transfer){data, bytes, pointee, true, stream});
}

kiln_status kiln_eval_v(size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (count == 0)
        return KILN_OK;
    if (!kiln__call_on_arrays(&call, "kiln_eval", count, arrays))
        return kiln__last_status();
    return kiln__call_end(&call, kiln__call_nodes(&call, count, arrays)
                                     ? kiln__compute(call.evaluator, count, call.builder.held)
                                     : kiln__last_status());
}

kiln_status kiln_shape_of_v(kiln_array *a, kiln_shape *shape) {
    kiln__call call;
    if (!shape)
        return kiln__fail(KILN_ERROR_ARGUMENT, "kiln_shape_of: the shape is NULL");
    *shape = (kiln_shape){.rank = -1};
    if (!kiln__call_on_handle(&call, "kiln_shape_of", a))
        return kiln__last_status();
    const kiln__node *node = kiln__call_array(&call, a);
    if (node)
        *shape = kiln__shape((size_t)node->form.rank, node->form.dims);
    return kiln__call_end(&call, node ? KILN_OK : kiln__last_status());
}

const char *kiln_type_of(kiln_array *a) {
    kiln__call call;
    if (!kiln__call_on_handle(&call, "kiln_type_of", a))
        return NULL;
    const char *name = a->node->form.type->name;
    kiln__call_end(&call, KILN_OK);
    return name;
}

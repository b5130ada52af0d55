/* Values in and out: uploads, reads, writes, evaluation and borrowing. */
#include "array/calls/call.h"

#include "runtime/streams.h"

#include <stdlib.h>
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
    kiln__node *node = NULL;
    if (kiln__shape_read(shape, &form) && (form.type = kiln__call_type(&call, type)))
        node = kiln__make(&call.builder, &form, 0, NULL);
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

/* They become the builder's first held nodes. */
static bool hold_nodes(kiln__call *call, size_t count, kiln_array *const *arrays) {
    for (size_t i = 0; i < count; i++)
        if (!kiln__call_node(call, arrays[i]))
            return false;
    return true;
}

kiln_status kiln_eval_v(size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (count == 0)
        return KILN_OK;
    if (!kiln__call_on_arrays(&call, "kiln_eval", count, arrays))
        return kiln__last_status();
    return kiln__call_end(&call, hold_nodes(&call, count, arrays)
                                     ? kiln__compute(call.evaluator, count, call.builder.held)
                                     : kiln__last_status());
}

const char *kiln_explain_v(kiln_format format, size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (!kiln__call_on_arrays(&call, "kiln_explain", count, arrays))
        return NULL;
    kiln__text text = {0};
    char *explanation = NULL;
    if (format != KILN_TEXT && format != KILN_GRAPHVIZ)
        kiln__reject("the format must be KILN_TEXT or KILN_GRAPHVIZ");
    else if (hold_nodes(&call, count, arrays) &&
             kiln__explain(call.evaluator, count, call.builder.held, format, &text) == KILN_OK)
        explanation = kiln__text_take(&text);
    kiln__text_free(&text);

    uint64_t thread = kiln__thread_id();
    kiln__digest key = kiln__digest_of(&thread, sizeof thread);
    free(kiln__table_remove(&call.dev->arrays->explanations, key));
    if (explanation && kiln__table_put(&call.dev->arrays->explanations, key, explanation) != KILN_OK) {
        free(explanation);
        explanation = NULL;
    }
    kiln__call_end(&call, explanation ? KILN_OK : kiln__last_status());
    return explanation;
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

bool kiln__access_check(kiln_access access) {
    return (access >= KILN_READ && access <= KILN_READ_WRITE) ||
           kiln__reject("the access must be KILN_READ, KILN_WRITE or KILN_READ_WRITE");
}

kiln_status kiln__call_lend(kiln__call *call, kiln_array *a, kiln_access access, kiln_stream *stream) {
    if (!kiln__access_check(access) || !kiln__stream_resolve(call->dev, stream, call->name))
        return kiln__last_status();
    bool writes = access & KILN_WRITE;
    kiln__node *node = kiln__call_array(call, a);
    if (!node)
        return kiln__last_status();
    kiln_status status = kiln__compute(call->evaluator, 1, &node);
    /* Raw memory carries no verdict, so it must be in before the pointer goes out. */
    kiln__graph *graph = &call->evaluator->graph;
    if (status == KILN_OK)
        status = kiln__verdict_hear(call->dev, &graph->verdicts, &graph->lock, node->verdict);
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

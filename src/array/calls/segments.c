/* Segmented folds, which have a skeleton, and segmented scans, which are plain scans of flagged elements but
 * for the CPU's forward ones. */
#include "array/calls/call.h"

#include <inttypes.h>

#define SEGMENTS_FUNCTION(name, ...)                                                                         \
    { .functor = "kiln::" name, .header = "kiln/array/segments.cuh", __VA_ARGS__ }
static const kiln__function make_flagged =
    SEGMENTS_FUNCTION("make_flagged", .label = "segment starts", .typed = true);
static const kiln__function restart = SEGMENTS_FUNCTION("restart", .cost = 2);
static const kiln__function restart_reversed = SEGMENTS_FUNCTION("restart_reversed", .cost = 2);
static const kiln__function sound_segment =
    SEGMENTS_FUNCTION("sound_segment", .label = "a check of the offsets", .checks = true, .cost = 8);
static const kiln__function init_of_nothing =
    SEGMENTS_FUNCTION("init_of_nothing", .label = "a check of the offsets", .checks = true, .cost = 4);

typedef struct segments {
    kiln__node *data, *offsets;
    kiln__node *starts, *stops; /* as int64_t */
    int axis;
    int64_t count;
} segments;

static bool read_segments(kiln__call *call, kiln_array *a, kiln_array *offsets, segments *s) {
    s->data = kiln__call_array(call, a);
    s->offsets = s->data ? kiln__call_array(call, offsets) : NULL;
    if (!s->offsets)
        return false;
    s->axis = s->data->form.rank - 1;
    s->count = s->offsets->size - 1;
    if (s->data->form.rank == 0)
        return kiln__reject("%s has no axis to cut into segments", kiln__form_label(&s->data->form).text);
    if (s->offsets->form.rank != 1 || s->offsets->size == 0 || !kiln__type_is_integer(s->offsets->form.type))
        return kiln__reject("the offsets must be a vector of one or more integers, not %s",
                            kiln__form_label(&s->offsets->form).text);
    return true;
}

static bool split_offsets(kiln__builder *builder, segments *s) {
    kiln__node *wide = kiln__cast(builder, s->offsets, kiln__int64());
    s->starts = kiln__slice(builder, wide, 0, 0, s->count, 1);
    s->stops = kiln__slice(builder, wide, 0, 1, s->count, 1);
    return s->starts && s->stops;
}

static kiln__node *fold_segments(kiln__call *call, const char *fn, const kiln_arg *init, segments *s) {
    kiln__builder *builder = &call->builder;
    kiln__form form = kiln__form_like(&s->data->form, KILN__SEGMENTS);
    form.dims[s->axis] = s->count;
    kiln__combiner combiner;
    if (!kiln__call_combiner(call, fn, init, s->data, &form, &combiner))
        return NULL;
    if (s->data->form.dims[s->axis] == 0 && s->count > 0) {
        if (!combiner.init)
            return kiln__reject("every segment of %s is empty, so the fold needs an init, not KILN_NONE",
                                kiln__form_label(&s->data->form).text);
        return split_offsets(builder, s) ? kiln__apply(builder, &init_of_nothing, form.type,
                                                       KILN__NODES(combiner.init, s->starts, s->stops))
                                         : NULL;
    }
    form.fn = kiln__function_code(combiner.fn);
    form.axis = (int16_t)s->axis;
    return kiln__make(builder, &form, combiner.init ? 3 : 2,
                      (kiln__node *[]){s->data, s->offsets, combiner.init});
}

kiln_array *kiln_fold_segments_v(const char *fn, const kiln_arg *init, kiln_array *a, kiln_array *offsets) {
    kiln__call call;
    segments s;
    if (!KILN__CALL_ON(&call, "kiln_fold_segments", a, offsets, *kiln__given(init)))
        return NULL;
    return kiln__call_give(&call,
                           read_segments(&call, a, offsets, &s) ? fold_segments(&call, fn, init, &s) : NULL);
}

/* ---- Scans ---- */

/* The first offset and the last. Those between are checked on the device. */
static bool read_ends(kiln__call *call, const segments *s, int64_t ends[2]) {
    kiln__builder *builder = &call->builder;
    kiln__node *both = kiln__slice(builder, s->offsets, 0, 0, s->count ? 2 : 1, s->count);
    if (kiln__call_read(call, kiln__cast(builder, both, kiln__int64()), ends) != KILN_OK)
        return false;
    ends[1] = ends[s->count > 0];
    int64_t length = s->data->form.dims[s->axis];
    for (int i = 0; i < 2; i++)
        if (ends[i] < 0 || ends[i] > length)
            return !kiln__fail(KILN_ERROR_INDEX,
                               "segment offset %" PRId64 " is out of range for an axis of %" PRId64, ends[i],
                               length);
    return ends[0] <= ends[1] ||
           !kiln__fail(KILN_ERROR_INDEX, "segment offsets must rise, but %" PRId64 " follows %" PRId64,
                       ends[1], ends[0]);
}

/* True at each result with which a segment's scan begins. With totals, segment k's lie k places further on.
 */
static kiln__node *mark_heads(kiln__call *call, const segments *s, const int64_t ends[2], int mode) {
    kiln__builder *builder = &call->builder;
    const kiln__type *wide = kiln__int64();
    bool totals = mode & KILN_WITH_TOTAL, reversed = mode & KILN_REVERSE;
    kiln__node *sound = kiln__apply(builder, &sound_segment, kiln__bool(),
                                    KILN__NODES(s->starts, s->stops, kiln__integer(builder, wide, ends[0]),
                                                kiln__integer(builder, wide, ends[1]),
                                                kiln__integer(builder, wide, s->data->form.dims[s->axis]),
                                                kiln__integer(builder, kiln__bool(), totals)));
    kiln__node *place = kiln__arithmetic(builder, "-", reversed ? s->stops : s->starts,
                                         kiln__integer(builder, wide, ends[0] + (reversed && !totals)));
    if (totals)
        place = kiln__arithmetic(builder, "+", place, kiln__position(builder, wide, &s->starts->form));
    kiln__form results = kiln__vector_shape(ends[1] - ends[0] + (totals ? s->count : 0));
    /* No kernel runs for an empty result, so its offsets are checked now. */
    bool all_sound;
    if (s->count && (!results.dims[0] || !s->data->size) &&
        kiln__call_read(call, kiln__fold(builder, kiln__builtin("&&"), sound, 0), &all_sound) != KILN_OK)
        return NULL;
    kiln__node *none = kiln__broadcast(builder, kiln__integer(builder, kiln__bool(), false), &results);
    return sound ? kiln__scatter(builder, kiln__builtin("replace"), none, place,
                                 kiln__integer(builder, kiln__bool(), true), sound)
                 : NULL;
}

/* The elements with a gap at each head. What stands in a gap does not matter. */
static kiln__node *spread_out(kiln__builder *builder, kiln__node *data, kiln__node *heads) {
    const kiln__type *wide = kiln__int64();
    kiln__node *gaps =
        kiln__scan(builder, kiln__builtin("+"), kiln__cast(builder, heads, wide), NULL, 0, KILN_INCLUSIVE);
    kiln__node *source = kiln__arithmetic(builder, "-", kiln__position(builder, wide, &heads->form), gaps);
    source = kiln__arithmetic(builder, "max", source, kiln__integer(builder, wide, 0));
    source = kiln__arithmetic(builder, "min", source,
                              kiln__integer(builder, wide, data->form.dims[data->form.rank - 1] - 1));
    return kiln__take_along_last(builder, data, source);
}

/* Elements whose inclusive scan, restarted at each head, is the scan that `mode` asks for. */
static kiln__node *seed_heads(kiln__builder *builder, const kiln__combiner *combiner, kiln__node *data,
                              kiln__node *heads, int mode) {
    if (!combiner->init)
        return data;
    int axis = data->form.rank - 1;
    kiln__form rows = kiln__shape_with(&combiner->init->form, axis, 1);
    kiln__node *init = kiln__reshape(builder, combiner->init, &rows);
    if (mode & KILN_WITH_TOTAL)
        return kiln__select(builder, heads, init, data->size ? spread_out(builder, data, heads) : init);
    if (mode & KILN_EXCLUSIVE)
        return kiln__select(builder, heads, init,
                            kiln__roll(builder, data, axis, mode & KILN_REVERSE ? -1 : 1));
    kiln__node *seeded = mode & KILN_REVERSE
                             ? kiln__apply(builder, combiner->fn, data->form.type, KILN__NODES(data, init))
                             : kiln__apply(builder, combiner->fn, data->form.type, KILN__NODES(init, data));
    return kiln__select(builder, heads, seeded, data);
}

static kiln__node *scan_by_skeleton(kiln__builder *builder, const kiln__combiner *combiner, const segments *s,
                                    kiln__node *data, int mode) {
    kiln__form form = kiln__form_like(&data->form, KILN__SEGMENTS);
    form.fn = kiln__function_code(combiner->fn);
    form.axis = (int16_t)s->axis;
    form.mode = mode & KILN_EXCLUSIVE ? KILN__SEGMENTS_EXCLUSIVE : KILN__SEGMENTS_INCLUSIVE;
    form.start = s->data->form.dims[s->axis];
    if (!combiner->init)
        return kiln__make(builder, &form, KILN__NODES(data, s->offsets));
    kiln__form rows = kiln__shape_with(&combiner->init->form, s->axis, 1);
    kiln__node *init = kiln__broadcast(builder, kiln__reshape(builder, combiner->init, &rows), &form);
    return init ? kiln__make(builder, &form, KILN__NODES(data, s->offsets, init)) : NULL;
}

static kiln__node *scan_segments(kiln__call *call, const char *fn, const kiln_arg *init, segments *s,
                                 int mode) {
    kiln__builder *builder = &call->builder;
    kiln__functions *functions = &builder->graph->functions;
    kiln__form rows = kiln__shape_without(&s->data->form, s->axis);
    kiln__combiner combiner;
    int64_t ends[2];
    if (!kiln__call_combiner(call, fn, init, s->data, &rows, &combiner) ||
        !kiln__scan_mode_check(mode, &combiner) || !read_ends(call, s, ends))
        return NULL;
    kiln__node *data = kiln__slice(builder, s->data, s->axis, ends[0], ends[1] - ends[0], 1);
    if (data && data->size && call->dev->traits.skeletons == KILN__CPU_SKELETONS &&
        !(mode & (KILN_REVERSE | KILN_WITH_TOTAL)))
        return scan_by_skeleton(builder, &combiner, s, data, mode);
    kiln__node *heads = split_offsets(builder, s) ? mark_heads(call, s, ends, mode) : NULL;
    const kiln__field members[] = {{.name = "value", .type = s->data->form.type},
                                   {.name = "starts", .type = kiln__bool()}};
    const kiln__type *flagged =
        heads && data ? kiln__record_type(functions, "kiln::flagged", make_flagged.header, 2, members) : NULL;
    if (!flagged)
        return NULL;
    kiln__node *elements = kiln__apply(builder, &make_flagged, flagged,
                                       KILN__NODES(seed_heads(builder, &combiner, data, heads, mode), heads));
    const kiln__function *restarting = kiln__function_wrap(
        functions, mode & KILN_REVERSE ? &restart_reversed : &restart, kiln__function_code(combiner.fn));
    return kiln__field_of(builder,
                          kiln__scan(builder, restarting, elements, NULL, s->axis, mode & KILN_REVERSE),
                          &flagged->fields[0]);
}

kiln_array *kiln_scan_segments_v(const char *fn, const kiln_arg *init, kiln_array *a, kiln_array *offsets,
                                 int mode) {
    kiln__call call;
    segments s;
    if (!KILN__CALL_ON(&call, "kiln_scan_segments", a, offsets, *kiln__given(init)))
        return NULL;
    return kiln__call_give(
        &call, read_segments(&call, a, offsets, &s) ? scan_segments(&call, fn, init, &s, mode) : NULL);
}

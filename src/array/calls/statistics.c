/* The named reductions: folds of small states, with NumPy's result types. */
#include "array/calls/call.h"

#include <math.h>

#define STATISTIC(name, ...)                                                                                 \
    { .functor = "kiln::" name, .header = "kiln/array/statistics.cuh", __VA_ARGS__ }
static const kiln__function make_moments = STATISTIC("make_moments", .label = "moments", .typed = true);
static const kiln__function join_moments =
    STATISTIC("join_moments", .label = "variance", .commutative = true, .cost = 10);
static const kiln__function variance_of = STATISTIC("variance_of", .label = "variance", .cost = 10);
static const kiln__function make_ranked = STATISTIC("make_ranked", .label = "places", .typed = true);
static const kiln__function first_least = STATISTIC("first_best<false>", .label = "argmin",
                                                    .unordered = "kiln::best_in_any_order<false>", .cost = 4);
static const kiln__function first_greatest =
    STATISTIC("first_best<true>", .label = "argmax", .unordered = "kiln::best_in_any_order<true>", .cost = 4);

typedef kiln__node *reduction(kiln__builder *builder, kiln__node *a, int axis);

static kiln_array *reduce(const char *name, reduction *how, kiln_array *a, int axis) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, name, a))
        return NULL;
    kiln__node *node = kiln__call_along(&call, a, &axis);
    if (node && !kiln__type_is_arithmetic(node->form.type))
        node = kiln__reject("it needs numbers, not %s; use kiln_field or kiln_fold",
                            kiln__form_label(&node->form).text);
    return kiln__call_give(&call, node ? how(&call.builder, node, axis) : NULL);
}

/* Short floats are summed in float. */
static const kiln__type *working_type(const kiln__type *type) {
    return kiln__type_is_floating(type) && type->size < 4 ? kiln__type_arithmetic(KILN__REAL, 4) : type;
}

static const kiln__type *real_type(const kiln__type *type) {
    return kiln__type_is_floating(type) ? type : kiln__type_arithmetic(KILN__REAL, 8);
}

static kiln__node *for_each_row(kiln__builder *builder, const kiln__node *a, int axis, const kiln__type *type,
                                double value) {
    kiln__form rows = kiln__shape_without(&a->form, axis);
    return kiln__broadcast(builder, kiln__scalar(builder, type, KILN__ARG(value)), &rows);
}

static kiln__node *fold_as(kiln__builder *builder, const char *fn, const kiln__type *type, double if_empty,
                           kiln__node *a, int axis) {
    if (a->form.dims[axis] == 0)
        return for_each_row(builder, a, axis, type, if_empty);
    return kiln__fold(builder, kiln__builtin(fn), kiln__cast(builder, a, type), axis);
}

static kiln__node *sum(kiln__builder *builder, kiln__node *a, int axis) {
    const kiln__type *type = a->form.type;
    if (!kiln__type_is_floating(type))
        type = kiln__type_arithmetic(type->kind == KILN__UNSIGNED ? KILN__UNSIGNED : KILN__SIGNED, 8);
    return kiln__cast(builder, fold_as(builder, "+", working_type(type), 0, a, axis), type);
}

static kiln__node *mean(kiln__builder *builder, kiln__node *a, int axis) {
    const kiln__type *type = real_type(a->form.type), *working = working_type(type);
    kiln__node *total = fold_as(builder, "+", working, 0, a, axis);
    return kiln__cast(
        builder, kiln__arithmetic(builder, "/", total, kiln__integer(builder, working, a->form.dims[axis])),
        type);
}

static kiln__node *variance(kiln__builder *builder, kiln__node *a, int axis) {
    const kiln__type *type = real_type(a->form.type), *working = working_type(type);
    if (a->form.dims[axis] == 0)
        return for_each_row(builder, a, axis, type, NAN);
    const kiln__field members[] = {{.name = "count", .type = working},
                                   {.name = "pivot", .type = working},
                                   {.name = "offset", .type = working},
                                   {.name = "squares", .type = working}};
    const kiln__type *state =
        kiln__record_type(&builder->graph->functions, "kiln::moments", make_moments.header, 4, members);
    kiln__node *each =
        kiln__apply(builder, &make_moments, state, KILN__NODES(kiln__cast(builder, a, working)));
    kiln__node *all = kiln__fold(builder, &join_moments, each, axis);
    return kiln__cast(builder, kiln__apply(builder, &variance_of, working, 1, &all), type);
}

static bool has_elements(const kiln__node *a, int axis) {
    return a->form.dims[axis] > 0 ||
           kiln__reject("%s is empty along that axis", kiln__form_label(&a->form).text);
}

static kiln__node *least(kiln__builder *builder, kiln__node *a, int axis) {
    return has_elements(a, axis) ? kiln__fold(builder, kiln__builtin("min"), a, axis) : NULL;
}

static kiln__node *greatest(kiln__builder *builder, kiln__node *a, int axis) {
    return has_elements(a, axis) ? kiln__fold(builder, kiln__builtin("max"), a, axis) : NULL;
}

static kiln__node *place_of_best(kiln__builder *builder, const kiln__function *best, kiln__node *a,
                                 int axis) {
    const kiln__type *value = working_type(a->form.type), *place = kiln__counter_type(a->form.dims[axis]);
    const kiln__field members[] = {{.name = "value", .type = value}, {.name = "place", .type = place}};
    const kiln__type *state =
        has_elements(a, axis)
            ? kiln__record_type(&builder->graph->functions, "kiln::ranked", make_ranked.header, 2, members)
            : NULL;
    if (!state)
        return NULL;
    kiln__node *each = kiln__apply(
        builder, &make_ranked, state,
        KILN__NODES(kiln__cast(builder, a, value), kiln__index_along(builder, place, &a->form, axis)));
    return kiln__cast(builder,
                      kiln__field_of(builder, kiln__fold(builder, best, each, axis), &state->fields[1]),
                      kiln__int64());
}

static kiln__node *place_of_least(kiln__builder *builder, kiln__node *a, int axis) {
    return place_of_best(builder, &first_least, a, axis);
}

static kiln__node *place_of_greatest(kiln__builder *builder, kiln__node *a, int axis) {
    return place_of_best(builder, &first_greatest, a, axis);
}

static kiln__node *any(kiln__builder *builder, kiln__node *a, int axis) {
    return fold_as(builder, "||", kiln__bool(), 0, a, axis);
}

static kiln__node *all(kiln__builder *builder, kiln__node *a, int axis) {
    return fold_as(builder, "&&", kiln__bool(), 1, a, axis);
}

kiln_array *kiln_sum(kiln_array *a, int axis) { return reduce("kiln_sum", sum, a, axis); }
kiln_array *kiln_mean(kiln_array *a, int axis) { return reduce("kiln_mean", mean, a, axis); }
kiln_array *kiln_variance(kiln_array *a, int axis) { return reduce("kiln_variance", variance, a, axis); }
kiln_array *kiln_min(kiln_array *a, int axis) { return reduce("kiln_min", least, a, axis); }
kiln_array *kiln_max(kiln_array *a, int axis) { return reduce("kiln_max", greatest, a, axis); }
kiln_array *kiln_argmin(kiln_array *a, int axis) { return reduce("kiln_argmin", place_of_least, a, axis); }
kiln_array *kiln_argmax(kiln_array *a, int axis) { return reduce("kiln_argmax", place_of_greatest, a, axis); }
kiln_array *kiln_any(kiln_array *a, int axis) { return reduce("kiln_any", any, a, axis); }
kiln_array *kiln_all(kiln_array *a, int axis) { return reduce("kiln_all", all, a, axis); }

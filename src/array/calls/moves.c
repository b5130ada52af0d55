/* Calls whose data decides where elements go: scatter, filter, expand and sort. */
#include "array/calls/call.h"

static kiln__node *scatter(kiln__call *call, const char *text, kiln_array *base, const kiln_arg *indices,
                           const kiln_arg *values, const kiln_arg *mask) {
    kiln__node *old = kiln__call_array(call, base);
    const kiln__function *fn = old ? kiln__call_operator(call, text, old->form.type) : NULL;
    kiln__node *places = fn ? kiln__call_indices(call, indices) : NULL;
    kiln__node *updates = places ? kiln__call_operand(call, values, old->form.type, "the values") : NULL;
    kiln__node *kept = updates && mask ? kiln__call_operand(call, mask, kiln__bool(), "the mask") : NULL;
    return updates && (kept || !mask) ? kiln__scatter(&call->builder, fn, old, places, updates, kept) : NULL;
}

kiln_array *kiln_scatter_v(const char *fn, kiln_array *base, const kiln_arg *indices, const kiln_arg *values,
                           const kiln_arg *mask) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_scatter", base, *kiln__given(indices), *kiln__given(values),
                       *kiln__given(mask)))
        return NULL;
    return kiln__call_give(&call, scatter(&call, fn, base, kiln__given(indices), kiln__given(values), mask));
}

/* `fn` of each element, which must give a number of the kind that `accepts` says. */
static kiln__node *measure_each(kiln__call *call, const char *text, kiln__node *a,
                                bool accepts(const kiln__type *), const char *wanted) {
    const kiln__function *fn = a ? kiln__call_function(call, text) : NULL;
    kiln__node *measured = fn ? kiln__call_apply(call, fn, 1, &a, 0, NULL, NULL) : NULL;
    if (measured && kiln__takes_whole(fn, 0))
        return kiln__reject("%s must take one element by value", fn->label);
    if (measured && !accepts(measured->form.type))
        return kiln__reject("%s must return %s, not %s", fn->label, wanted, measured->form.type->name);
    return measured;
}

kiln_array *kiln_filter(const char *fn, kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_filter", a))
        return NULL;
    kiln__node *values = kiln__ravel(&call.builder, kiln__call_array(&call, a));
    kiln__node *mask = measure_each(&call, fn, values, kiln__type_is_arithmetic, "bool or a number");
    return kiln__call_give(
        &call, kiln__compact(&call.builder, values, kiln__cast(&call.builder, mask, kiln__bool())));
}

kiln_array *kiln_compress(kiln_array *mask, kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_compress", mask, a))
        return NULL;
    kiln__builder *builder = &call.builder;
    kiln__node *values = kiln__call_array(&call, a);
    kiln__node *kept =
        values
            ? kiln__broadcast(builder, kiln__call_operand(&call, KILN__ARG(mask), kiln__bool(), "the mask"),
                              &values->form)
            : NULL;
    return kiln__call_give(
        &call,
        kept ? kiln__compact(builder, kiln__ravel(builder, values), kiln__ravel(builder, kept)) : NULL);
}

static const kiln__type *real_type(void) { return kiln__type_arithmetic(KILN__REAL, sizeof(double)); }

/* Sums the counts as `type`, which must not wrap round. Launches the work for `beside` too. */
static bool sum_counts(kiln__call *call, kiln__node *counts, const kiln__type *type, kiln__node *beside,
                       double *total) {
    kiln__builder *builder = &call->builder;
    kiln__node *wide = kiln__cast(builder, counts, type);
    kiln__node *fewest = kiln__cast(builder, kiln__fold(builder, kiln__builtin("min"), wide, 0), real_type());
    kiln__node *sum = kiln__cast(builder, kiln__fold(builder, kiln__builtin("+"), wide, 0), real_type());
    double least;
    if (!fewest || !sum ||
        kiln__compute(call->evaluator, 3, (kiln__node *[]){beside, fewest, sum}) != KILN_OK ||
        kiln__call_read(call, fewest, &least) != KILN_OK || kiln__call_read(call, sum, total) != KILN_OK)
        return false;
    if (least < 0)
        return kiln__reject("an element cannot yield %.0f results", least);
    return *total < 0x1p53 || kiln__reject("%.0f results are too many", *total);
}

/* Where each element's results start, and then how many there are in all. */
static kiln__node *lay_out_results(kiln__call *call, kiln__node *counts, int64_t *total) {
    kiln__builder *builder = &call->builder;
    kiln__node *offsets =
        kiln__scan_with_total(builder, kiln__builtin("+"), kiln__cast(builder, counts, kiln__int64()),
                              kiln__integer(builder, kiln__int64(), 0), 0, 0);
    double sum;
    if (!offsets || (counts->size && !sum_counts(call, counts, real_type(), offsets, &sum)))
        return NULL;
    return kiln__call_read(call, kiln__slice(builder, offsets, 0, counts->size, 1, 1), total) == KILN_OK
               ? offsets
               : NULL;
}

/* For each result, its element and its number among that element's. */
typedef struct copies {
    kiln__node *values, *numbers;
} copies;

/* Each element writes its place at its first result, and a running maximum carries that to the others. */
static copies copy_by_scan(kiln__call *call, kiln__node *a, kiln__node *counts) {
    kiln__builder *builder = &call->builder;
    int64_t total;
    kiln__node *offsets = lay_out_results(call, counts, &total);
    if (!offsets)
        return (copies){0};
    const kiln__type *place = kiln__counter_type(a->size);
    kiln__form results = kiln__vector_shape(total);
    kiln__node *starts = kiln__slice(builder, offsets, 0, 0, a->size, 1);
    kiln__node *yields = kiln__cast(
        builder, kiln__arithmetic(builder, "-", kiln__slice(builder, offsets, 0, 1, a->size, 1), starts),
        kiln__bool());
    kiln__node *firsts =
        yields ? kiln__scatter(builder, kiln__builtin("replace"),
                               kiln__broadcast(builder, kiln__scalar(builder, place, NULL), &results), starts,
                               kiln__position(builder, place, &a->form), yields)
               : NULL;
    kiln__node *owners = kiln__scan(builder, kiln__builtin("max"), firsts, NULL, 0, KILN_INCLUSIVE);
    kiln__node *k = kiln__arithmetic(builder, "-", kiln__position(builder, kiln__int64(), &results),
                                     kiln__gather(builder, offsets, owners, true));
    return (copies){kiln__gather(builder, a, owners, true), k};
}

static copies copy_by_skeleton(kiln__call *call, kiln__node *a, kiln__node *counts) {
    static const kiln__function first_copy = {.functor = "kiln::first_copy",
                                              .header = "kiln/array/numbered.cuh",
                                              .label = "numbered copies",
                                              .typed = true};
    kiln__builder *builder = &call->builder;
    const kiln__field members[] = {{.name = "value", .type = a->form.type},
                                   {.name = "number", .type = kiln__int64()}};
    const kiln__type *numbered =
        kiln__record_type(&builder->graph->functions, "kiln::numbered", first_copy.header, 2, members);
    bool may_wrap = counts->form.type->size > sizeof(int32_t) || counts->size > INT32_MAX;
    double total;
    if (!numbered || !sum_counts(call, counts, may_wrap ? real_type() : kiln__int64(), counts, &total))
        return (copies){0};
    kiln__form form = {.type = numbered,
                       .dims = {(int64_t)total},
                       .op = KILN__SEGMENTS,
                       .rank = 1,
                       .mode = KILN__SEGMENTS_EXPAND};
    kiln__node *firsts = kiln__apply(builder, &first_copy, numbered, 1, &a);
    kiln__node *all = firsts ? kiln__make(builder, &form, KILN__NODES(firsts, counts)) : NULL;
    return (copies){kiln__field_of(builder, all, &numbered->fields[0]),
                    kiln__field_of(builder, all, &numbered->fields[1])};
}

static kiln__node *expand(kiln__call *call, const char *count_fn, const char *element_fn, kiln__node *a) {
    kiln__node *counts = measure_each(call, count_fn, a, kiln__type_is_integer, "an integer");
    const kiln__function *fn = counts ? kiln__call_function(call, element_fn) : NULL;
    if (!fn)
        return NULL;
    bool has_skeleton = a->size && call->dev->traits.skeletons == KILN__CPU_SKELETONS;
    copies made = has_skeleton ? copy_by_skeleton(call, a, counts) : copy_by_scan(call, a, counts);
    if (!fn->functor && fn->head.param_count == 2 && kiln__type_is_integer(fn->params[1].type))
        made.numbers = kiln__cast(&call->builder, made.numbers, fn->params[1].type);
    return made.values && made.numbers
               ? kiln__call_apply(call, fn, 2, (kiln__node *[]){made.values, made.numbers}, 0, NULL, NULL)
               : NULL;
}

kiln_array *kiln_expand(const char *count_fn, const char *element_fn, kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_expand", a))
        return NULL;
    return kiln__call_give(
        &call, expand(&call, count_fn, element_fn, kiln__ravel(&call.builder, kiln__call_array(&call, a))));
}

static kiln__node *sort(kiln__builder *builder, kiln__node *keys, int mode) {
    if (!keys)
        return NULL;
    if (keys->form.rank == 0 || !kiln__type_is_arithmetic(keys->form.type))
        return kiln__reject("the keys must be numbers along an axis, not %s",
                            kiln__form_label(&keys->form).text);
    kiln__form form = kiln__form_like(&keys->form, KILN__SORT);
    form.type = mode == KILN__SORT_POSITIONS ? kiln__int64() : form.type;
    form.axis = (int16_t)(form.rank - 1);
    form.mode = (int16_t)mode;
    return kiln__make(builder, &form, 1, &keys);
}

kiln_array *kiln_sort(kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_sort", a))
        return NULL;
    return kiln__call_give(&call, sort(&call.builder, kiln__call_array(&call, a), 0));
}

kiln_array *kiln_argsort(kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_argsort", a))
        return NULL;
    return kiln__call_give(&call, sort(&call.builder, kiln__call_array(&call, a), KILN__SORT_POSITIONS));
}

kiln__node *kiln__take_along_last(kiln__builder *builder, kiln__node *values, kiln__node *positions) {
    if (!values || !positions)
        return NULL;
    int axis = values->form.rank - 1;
    if (axis > 0) {
        kiln__form rows = kiln__form_like(&values->form, KILN__POSITION);
        rows.dims[axis] = 1;
        kiln__node *starts = kiln__arithmetic(builder, "*", kiln__position(builder, kiln__int64(), &rows),
                                              kiln__integer(builder, kiln__int64(), values->form.dims[axis]));
        positions = kiln__arithmetic(builder, "+", starts, positions);
    }
    return kiln__gather(builder, kiln__ravel(builder, values), positions, true);
}

kiln_array *kiln_sort_by(kiln_array *keys, kiln_array *values) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_sort_by", keys, values))
        return NULL;
    kiln__node *order = sort(&call.builder, kiln__call_array(&call, keys), KILN__SORT_POSITIONS);
    kiln__node *moved = order ? kiln__call_array(&call, values) : NULL;
    if (moved && !kiln__same_shape(&moved->form, &order->form))
        moved = kiln__reject("the keys are %s, but the values are %s",
                             kiln__form_label(&keys->node->form).text, kiln__form_label(&moved->form).text);
    return kiln__call_give(&call, kiln__take_along_last(&call.builder, moved, order));
}

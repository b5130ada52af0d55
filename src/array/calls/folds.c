/* Folds and scans. Skeletons know only a fold with no init, and a scan with n results; the other forms are
 * made of those and of maps, which fuse into them. */
#include "array/calls/call.h"

kiln__node *kiln__arithmetic(kiln__builder *builder, const char *name, kiln__node *a, kiln__node *b) {
    return a ? kiln__apply(builder, kiln__builtin(name), a->form.type, KILN__NODES(a, b)) : NULL;
}

bool kiln__call_combiner(kiln__call *call, const char *fn, const kiln_arg *init, const kiln__node *a,
                         const kiln__form *rows, kiln__combiner *combiner) {
    combiner->init = NULL;
    combiner->fn = kiln__call_operator(call, fn, a->form.type);
    if (!combiner->fn || kiln__given(init)->kind == KILN_ARG_NONE)
        return combiner->fn != NULL;
    combiner->init =
        kiln__broadcast(&call->builder, kiln__call_operand(call, init, a->form.type, "init"), rows);
    return combiner->init != NULL;
}

bool kiln__scan_mode_check(int mode, const kiln__combiner *combiner) {
    int kind = mode & ~KILN_REVERSE;
    if (kind < KILN_INCLUSIVE || kind > KILN_WITH_TOTAL)
        return kiln__reject(
            "the mode must be KILN_INCLUSIVE, KILN_EXCLUSIVE or KILN_WITH_TOTAL, with or without "
            "KILN_REVERSE, not %d",
            mode);
    return kind == KILN_INCLUSIVE || combiner->init ||
           kiln__reject("KILN_EXCLUSIVE and KILN_WITH_TOTAL start with init, so it cannot be KILN_NONE");
}

static kiln__node *fold(kiln__call *call, const char *fn, const kiln_arg *init, kiln__node *a, int axis) {
    kiln__form rows = kiln__shape_without(&a->form, axis);
    kiln__combiner combiner;
    if (!kiln__call_combiner(call, fn, init, a, &rows, &combiner))
        return NULL;
    if (a->form.dims[axis] == 0)
        return combiner.init ? combiner.init
                             : kiln__reject("an empty fold of %s needs an init, not KILN_NONE",
                                            kiln__form_label(&a->form).text);
    kiln__node *total = kiln__fold(&call->builder, combiner.fn, a, axis);
    return combiner.init
               ? kiln__apply(&call->builder, combiner.fn, a->form.type, KILN__NODES(combiner.init, total))
               : total;
}

kiln_array *kiln_fold_v(const char *fn, const kiln_arg *init, kiln_array *a, int axis) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_fold", a, *kiln__given(init)))
        return NULL;
    kiln__node *node = kiln__call_along(&call, a, &axis);
    return kiln__call_give(&call, node ? fold(&call, fn, init, node, axis) : NULL);
}

/* An exclusive scan never looks at its last element, so any will do as the extra one. */
kiln__node *kiln__scan_with_total(kiln__builder *builder, const kiln__function *fn, kiln__node *a,
                                  kiln__node *init, int axis, int direction) {
    if (!a || !init)
        return NULL;
    kiln__form one = kiln__shape_with(&init->form, axis, 1);
    kiln__node *extra = kiln__reshape(builder, init, &one);
    kiln__node *longer =
        direction ? kiln__concatenate(builder, extra, a, axis) : kiln__concatenate(builder, a, extra, axis);
    return kiln__scan(builder, fn, longer, init, axis, KILN_EXCLUSIVE | direction);
}

/* A CPU takes many instructions to round to 16 bits, so a built-in operator's results are rounded only once.
 */
static const kiln__type *type_of_sums(const kiln__call *call, const kiln__function *fn,
                                      const kiln__type *type) {
    bool widens = call->dev->traits.skeletons == KILN__CPU_SKELETONS && fn->functor &&
                  kiln__type_is_floating(type) && type->size < sizeof(float);
    return widens ? kiln__type_arithmetic(KILN__REAL, sizeof(float)) : type;
}

static kiln__node *scan(kiln__call *call, const char *fn, const kiln_arg *init, kiln__node *a, int axis,
                        int mode) {
    kiln__form rows = kiln__shape_without(&a->form, axis);
    kiln__combiner combiner;
    if (!kiln__call_combiner(call, fn, init, a, &rows, &combiner) || !kiln__scan_mode_check(mode, &combiner))
        return NULL;
    kiln__builder *builder = &call->builder;
    const kiln__type *type = a->form.type, *sums = type_of_sums(call, combiner.fn, type);
    kiln__node *start = combiner.init ? kiln__cast(builder, combiner.init, sums) : NULL;
    if (!(a = kiln__cast(builder, a, sums)) || (combiner.init && !start))
        return NULL;
    return kiln__cast(builder,
                      mode & KILN_WITH_TOTAL
                          ? kiln__scan_with_total(builder, combiner.fn, a, start, axis, mode & KILN_REVERSE)
                          : kiln__scan(builder, combiner.fn, a, start, axis, mode),
                      type);
}

kiln_array *kiln_scan_v(const char *fn, const kiln_arg *init, kiln_array *a, int axis, int mode) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_scan", a, *kiln__given(init)))
        return NULL;
    kiln__node *node = kiln__call_along(&call, a, &axis);
    return kiln__call_give(&call, node ? scan(&call, fn, init, node, axis, mode) : NULL);
}

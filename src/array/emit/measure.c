/* What a lowered side says about its cost and its use of memory. */
#include "array/emit/side.h"

#include <stdlib.h>

enum { SECTOR_BYTES = 32, NARROW_MARGIN = 4 };

/* The load at place `i` among the values, if that is one and its address changes. */
static kiln__value *moving_load(const kiln__side *side, int i) {
    kiln__value *value = side->values.all[i];
    return value->live && value->kind == KILN__V_LOAD && (value->varies[0] || value->varies[1]) ? value
                                                                                                : NULL;
}

static bool is_column(const kiln__value *value) { return kiln__is_coordinate(value, KILN__COLUMN); }

bool kiln__side_guards_margin(const kiln__side *side, const kiln__value *value) {
    return (value->kind == KILN__V_EDGE || value->kind == KILN__V_INSIDE) && is_column(value->args[0]) &&
           value->number == side->domain.length && llabs(value->delta) <= 64 && !value->turns;
}

static void measure_margins(kiln__side *side) {
    side->margins[0] = side->margins[1] = 0;
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        if (value->live && kiln__side_guards_margin(side, value))
            side->margins[value->delta > 0] =
                kiln__most(side->margins[value->delta > 0], llabs(value->delta));
    }
}

static void note_element(kiln__side *side, const kiln__type *type) {
    side->narrowest = type->size < side->narrowest ? type->size : side->narrowest;
}

static void note_window(kiln__side *side, const kiln__form *window) {
    side->has_stencil = true;
    for (int axis = 0; axis < window->rank; axis++) {
        int64_t stride = window->order[axis] > 1 ? kiln__extent(window, axis + 1, window->rank) : 0;
        side->window_stride = stride > side->window_stride ? stride : side->window_stride;
    }
}

/* A fold's positions in arrays that are never stored, such as all pairs, mostly cancel. */
static int64_t largest_in_use(const kiln__side *side) {
    enum { LEAST_FOR_A_PARTIAL = 32 };
    int64_t largest = kiln__most(kiln__most(kiln__rows(side->stage->domain), side->domain.length),
                                 side->stage->size / LEAST_FOR_A_PARTIAL);
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        if (value->live && value->kind <= KILN__V_INSIDE)
            largest =
                kiln__most(kiln__most(largest, llabs(value->number)), kiln__most(value->high, -value->low));
    }
    return largest;
}

void kiln__side_measure(kiln__side *side) {
    if (side->stage->kind == KILN__FOLD)
        side->largest = largest_in_use(side);
    side->has_stencil = side->stage->pass != NULL;
    side->narrowest = KILN__MAX_ELEMENT_BYTES;
    for (int i = 0; i < side->output_count; i++)
        note_element(side, side->outputs[i].term->form.type);
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        if (!value->live)
            continue;
        side->cost += value->kind == KILN__V_CALL ? value->fn->cost : value->kind != KILN__V_SCALAR;
        side->iterates |= value->kind == KILN__V_CALL && value->fn->head.iterates;
        side->checks_indices |= value->kind == KILN__V_CHECK;
        side->shares_work |= value->kind == KILN__V_CALL && value->fn->shares_work;
        if (value->kind == KILN__V_WHOLE && value->term->size > side->largest)
            side->largest = value->term->size;
        if (value->kind == KILN__V_WINDOW)
            note_window(side, &value->term->form);
        if (moving_load(side, i)) {
            size_t step = value->args[0]->late
                              ? 0
                              : (size_t)llabs(value->args[0]->stride[KILN__COLUMN]) * value->type->size;
            side->widest_step = step > side->widest_step ? step : side->widest_step;
            side->loaded_bytes += value->type->size;
            note_element(side, value->type);
        }
    }
    measure_margins(side);
}

size_t kiln__side_traffic(const kiln__side *side, kiln__coordinate along) {
    size_t bytes = 0;
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *load = moving_load(side, i);
        if (!load)
            continue;
        size_t size = load->type->size, apart = (size_t)llabs(load->args[0]->stride[along]) * size;
        size_t most = size > SECTOR_BYTES ? size : SECTOR_BYTES;
        bytes += apart < most ? apart : most;
    }
    return bytes +
           (size_t)side->output_count * (llabs(side->position->stride[along]) == 1 ? 0 : 2 * SECTOR_BYTES);
}

bool kiln__side_streams(const kiln__side *side) {
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *load = moving_load(side, i);
        if (load && load->varies[0] && load->varies[1])
            return true;
    }
    return side->output_count > 0;
}

static bool divides_row(const kiln__value *value) {
    return value->live && (value->kind == KILN__V_QUOTIENT || value->kind == KILN__V_REMAINDER) &&
           kiln__is_coordinate(value->args[0], KILN__ROW);
}

int64_t kiln__side_matrix_line(const kiln__side *side) {
    enum { ON_PLACE = 1, ON_LINE = 2, ON_BOTH = ON_PLACE | ON_LINE };
    const kiln__values *values = &side->values;
    int64_t line = 0;
    for (int i = 0; i < values->count; i++)
        if (divides_row(values->all[i]) && (!line || values->all[i]->number < line))
            line = values->all[i]->number;
    int *depends = KILN__NEW(values->arena, int, (size_t)values->count), found = 0;
    for (int i = 0; i < values->count && line; i++) {
        const kiln__value *value = values->all[i];
        depends[i] = kiln__is_coordinate(value, KILN__ROW) ? ON_BOTH : 0;
        for (int k = 0; k < value->count; k++)
            depends[i] |= depends[value->args[k]->id];
        /* A higher digit picks one of a batch of matrices. */
        if (divides_row(value) && value->kind == KILN__V_QUOTIENT)
            depends[i] = value->number == line ? ON_LINE : 0;
        else if (divides_row(value) && value->number == line)
            depends[i] = ON_PLACE;
        if (!moving_load(side, i) || !value->varies[KILN__COLUMN])
            continue;
        if (depends[i] == ON_BOTH)
            return 0;
        found |= depends[i];
    }
    return found == ON_BOTH && kiln__rows(side->domain) % line == 0 ? line : 0;
}

int64_t kiln__side_natural_row(const kiln__side *side) {
    int64_t length = side->domain.length;
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        bool divides = value->kind == KILN__V_QUOTIENT || value->kind == KILN__V_REMAINDER;
        if (value->live && divides && is_column(value->args[0]) && value->number < length &&
            side->domain.length % value->number == 0)
            length = value->number;
    }
    return length;
}

/* How many columns pass before `digit` changes, if it is one of the column's higher digits. One that soon
 * starts again, as in a batch of small matrices, does not count. */
static int64_t period_of(const kiln__value *digit) {
    enum { FEWEST_VALUES = 8 };
    for (; digit->kind == KILN__V_REMAINDER || digit->kind == KILN__V_EDGE || digit->kind == KILN__V_NARROW;
         digit = digit->args[0])
        if (digit->kind == KILN__V_REMAINDER && digit->number < FEWEST_VALUES)
            return 0;
    return digit->kind == KILN__V_QUOTIENT && is_column(digit->args[0]) ? digit->number : 0;
}

int64_t kiln__side_transposed_row(const kiln__side *side) {
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *load = moving_load(side, i), *offset = load ? load->args[0] : NULL;
        if (!load || offset->late || offset->kind != KILN__V_SUM || llabs(offset->stride[KILN__COLUMN]) < 2)
            continue;
        for (int part = 0; part < offset->count; part++) {
            int64_t period = llabs(offset->factors[part]) == 1 ? period_of(offset->args[part]) : 0;
            if (period && side->domain.length % period == 0)
                return period;
        }
    }
    return 0;
}

size_t kiln__side_mark_across(kiln__side *side) {
    size_t bytes = 0;
    for (int i = 0; i < side->values.count; i++) {
        kiln__value *load = moving_load(side, i);
        if (!load || load->args[0]->late || (load->guard && load->guard->late))
            continue;
        const int64_t *stride = load->args[0]->stride;
        load->across = llabs(stride[KILN__ROW]) == 1 && llabs(stride[KILN__COLUMN]) > 1;
        bytes += load->across ? load->type->size : 0;
    }
    return bytes;
}

int64_t kiln__side_mark_turn(kiln__side *side) {
    int64_t distance = 0;
    for (int i = 0; i < side->values.count; i++) {
        kiln__value *roll = side->values.all[i];
        roll->turns = roll->live && roll->kind == KILN__V_EDGE && roll->term && is_column(roll->args[0]) &&
                      roll->number == side->domain.length && llabs(roll->delta) > NARROW_MARGIN &&
                      (!distance || roll->delta == distance);
        distance = roll->turns ? roll->delta : distance;
    }
    measure_margins(side);
    return distance;
}

int kiln__side_mark_cuts(kiln__side *side, int64_t *cuts, int most) {
    int count = 0;
    for (int i = 0; i < side->values.count; i++) {
        kiln__value *test = side->values.all[i];
        if (!test->live || test->kind != KILN__V_INSIDE || test->delta != 0)
            continue;
        const kiln__value *index = test->args[0];
        int64_t cut = test->number;
        while (index->kind == KILN__V_NARROW ||
               (index->kind == KILN__V_SUM && index->count == 1 && index->factors[0] == 1)) {
            cut -= index->kind == KILN__V_SUM ? index->number : 0;
            index = index->args[0];
        }
        if (is_column(index) && cut > 0 && count++ < most)
            test->cut = cuts[count - 1] = cut;
    }
    return count;
}

bool kiln__side_mark_row_checks(kiln__side *side) {
    bool any = false;
    for (int i = 0; i < side->values.count; i++) {
        kiln__value *value = side->values.all[i];
        value->per_row =
            value->live && value->kind == KILN__V_CHECK && !value->guard && !value->varies[KILN__COLUMN];
        any |= value->per_row;
    }
    return any;
}

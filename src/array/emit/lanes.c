/* Finds the loads and stores that a thread's lanes can make as one. */
#include "array/emit/value.h"

static int64_t modulo(int64_t a, int64_t power_of_two) { return a & (power_of_two - 1); }

static bool is_uniform(const kiln__value *value) { return value->regular && value->slope == 0; }

/* The lanes cover one aligned run of `width`, in either direction. */
static bool is_aligned_run(const kiln__value *value, int width) {
    return value->regular && value->modulus == width &&
           ((value->slope == 1 && value->residue == 0) ||
            (value->slope == -1 && value->residue == width - 1));
}

static void analyse_sum(kiln__value *sum, int width) {
    sum->regular = true;
    sum->modulus = width;
    sum->residue = modulo(sum->number, width);
    for (int i = 0; i < sum->count; i++) {
        const kiln__value *part = sum->args[i];
        int64_t factor = sum->factors[i], low_bits = modulo(factor, width);
        int64_t modulus = low_bits ? (low_bits & -low_bits) * part->modulus : width;
        sum->regular &= part->regular;
        sum->slope += factor * part->slope;
        sum->modulus = modulus < sum->modulus ? modulus : sum->modulus;
        sum->residue += low_bits * part->residue;
    }
    sum->residue = modulo(sum->residue, sum->modulus);
}

static void copy_lanes(kiln__value *to, const kiln__value *from) {
    to->regular = from->regular;
    to->slope = from->slope;
    to->modulus = from->modulus;
    to->residue = from->residue;
}

static void analyse(kiln__value *value, kiln__coordinate along, int width) {
    value->regular = !value->varies[along];
    value->slope = value->residue = 0;
    value->modulus = 1;
    const kiln__value *index = value->count ? value->args[0] : value;
    bool whole_runs = is_aligned_run(index, width) && value->number % width == 0 && value->delta % width == 0;
    switch (value->kind) {
    case KILN__V_COORDINATE:
        value->regular = true;
        value->slope = value->varies[along];
        value->modulus = value->varies[along] ? width : 1;
        break;
    case KILN__V_SUM: analyse_sum(value, width); break;
    case KILN__V_NARROW: copy_lanes(value, index); break;
    case KILN__V_REMAINDER:
    case KILN__V_EDGE:
        if (whole_runs && (value->kind == KILN__V_REMAINDER || value->mode == KILN_BOUNDARY_WRAP))
            copy_lanes(value, index);
        else
            value->regular = is_uniform(index);
        break;
    case KILN__V_QUOTIENT:
    case KILN__V_INSIDE: value->regular = is_uniform(index) || whole_runs; break;
    default:
        value->regular = !value->guard || is_uniform(value->guard);
        for (int i = 0; i < value->count; i++)
            value->regular &= is_uniform(value->args[i]);
        value->regular &= value->kind != KILN__V_RESULT;
    }
}

void kiln__lanes_analyse(kiln__values *values, kiln__coordinate along, int width) {
    for (int i = 0; i < values->count; i++)
        if (values->all[i]->live)
            analyse(values->all[i], along, width);
}

bool kiln__lanes_fill_group(const kiln__value *position, int width) {
    if (position->kind == KILN__V_CONVERT)
        position = position->args[0];
    return width > 1 && is_aligned_run(position, width) && position->slope > 0;
}

kiln__pattern kiln__lanes_pattern(const kiln__value *offset, const kiln__value *guard,
                                  const kiln__term *array, int width) {
    if (width == 1 || (guard && !is_uniform(guard)))
        return KILN__EACH;
    if (is_uniform(offset))
        return KILN__UNIFORM;
    size_t bytes = (size_t)width * array->form.type->size, word = (bytes | 16) & -(bytes | 16);
    if (!is_aligned_run(offset, width) || word > (size_t)array->alignment)
        return KILN__EACH;
    return offset->slope > 0 ? KILN__FORWARD : KILN__BACKWARD;
}

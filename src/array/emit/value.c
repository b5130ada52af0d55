#include "array/emit/value.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PARTS = 32, SCATTERED = 1 << 20 };

/* ---- Making each value once ---- */

static bool is_alike(const kiln__value *a, const kiln__value *b) {
    bool alike = a->kind == b->kind && a->mode == b->mode && a->record == b->record &&
                 a->number == b->number && a->delta == b->delta && a->type == b->type && a->term == b->term &&
                 a->fn == b->fn && a->guard == b->guard && a->count == b->count;
    for (int i = 0; i < b->count && alike; i++)
        alike = a->args[i] == b->args[i] && (!b->factors || a->factors[i] == b->factors[i]);
    return alike;
}

static void describe_sum(kiln__value *sum) {
    sum->low = sum->high = sum->number;
    for (int i = 0; i < sum->count; i++) {
        const kiln__value *part = sum->args[i];
        int64_t factor = sum->factors[i];
        sum->low += factor * (factor > 0 ? part->low : part->high);
        sum->high += factor * (factor > 0 ? part->high : part->low);
        for (int along = 0; along < 2; along++)
            sum->stride[along] += llabs(factor) < SCATTERED && llabs(part->stride[along]) < SCATTERED
                                      ? factor * part->stride[along]
                                      : (int64_t)SCATTERED * (part->stride[along] != 0);
    }
}

static void describe(kiln__value *value) {
    value->late =
        value->kind >= KILN__V_LOAD || value->kind == KILN__V_CHECK || (value->guard && value->guard->late);
    for (int i = 0; i < value->count; i++) {
        value->late |= value->args[i]->late;
        for (int along = 0; along < KILN__COORDINATES; along++)
            value->varies[along] |= value->args[i]->varies[along];
    }
    value->high = value->number - 1;
    switch (value->kind) {
    case KILN__V_COORDINATE:
        value->high = value->delta - 1;
        value->varies[value->number] = true;
        value->stride[value->number] = 1;
        break;
    case KILN__V_SUM: describe_sum(value); break;
    case KILN__V_QUOTIENT: value->high = value->args[0]->high / value->number; break;
    case KILN__V_REMAINDER:
    case KILN__V_NARROW:
    case KILN__V_EDGE: memcpy(value->stride, value->args[0]->stride, sizeof value->stride); break;
    case KILN__V_CHECK:
        value->stride[0] = (int64_t)SCATTERED * value->varies[0];
        value->stride[1] = (int64_t)SCATTERED * value->varies[1];
        break;
    default: break;
    }
}

static void *copy_list(kiln__arena *arena, const void *items, int count, size_t size) {
    return items ? memcpy(kiln__arena_alloc(arena, (size_t)count + 1, size), items, (size_t)count * size)
                 : NULL;
}

kiln__value *kiln__value_of(kiln__values *values, const kiln__value *wanted) {
    uint64_t hash = (uint64_t)wanted->kind + 31 * (uint64_t)wanted->number + 131 * (uint64_t)wanted->delta +
                    (wanted->term ? 8191 * (uint64_t)wanted->term->id : 0);
    for (int i = 0; i < wanted->count; i++)
        hash = hash * 1000003 + (uint64_t)wanted->args[i]->id +
               (wanted->factors ? (uint64_t)wanted->factors[i] : 0);
    kiln__value **bucket = &values->buckets[hash % (sizeof values->buckets / sizeof(kiln__value *))];
    for (kiln__value *known = *bucket; known; known = known->next_alike)
        if (is_alike(known, wanted))
            return known;

    kiln__value *value = KILN__NEW(values->arena, kiln__value, 1);
    *value = *wanted;
    value->args = copy_list(values->arena, wanted->args, wanted->count, sizeof(kiln__value *));
    value->factors = copy_list(values->arena, wanted->factors, wanted->count, sizeof(int64_t));
    value->id = values->count;
    value->next_alike = *bucket;
    describe(value);
    KILN__PUSH(values->arena, values->all, values->count, value);
    return *bucket = value;
}

void kiln__value_mark_live(kiln__value *value) {
    if (!value || value->live)
        return;
    value->live = true;
    kiln__value_mark_live(value->guard);
    for (int i = 0; i < value->count; i++)
        kiln__value_mark_live(value->args[i]);
}

kiln__value *kiln__constant(kiln__values *values, int64_t number) {
    return kiln__value_of(values, &(kiln__value){.kind = KILN__V_SUM, .number = number});
}

kiln__value *kiln__coordinate_below(kiln__values *values, kiln__coordinate coordinate, int64_t extent) {
    if (extent == 1)
        return kiln__constant(values, 0);
    return kiln__value_of(values,
                          &(kiln__value){.kind = KILN__V_COORDINATE, .number = coordinate, .delta = extent});
}

/* ---- Sums ---- */

typedef struct sum {
    int count;
    int64_t constant;
    kiln__value *parts[MAX_PARTS]; /* by rising id, so that equal sums look the same */
    int64_t factors[MAX_PARTS];
} sum;

static int find_part(const sum *total, const kiln__value *part) {
    for (int i = 0; i < total->count; i++)
        if (total->parts[i] == part)
            return i;
    return -1;
}

static void add_part(sum *total, kiln__value *part, int64_t factor) {
    int at = find_part(total, part);
    if (at < 0) {
        for (at = total->count++; at > 0 && total->parts[at - 1]->id > part->id; at--) {
            total->parts[at] = total->parts[at - 1];
            total->factors[at] = total->factors[at - 1];
        }
        total->parts[at] = part;
        total->factors[at] = 0;
    }
    total->factors[at] += factor;
    if (total->factors[at] != 0)
        return;
    for (total->count--; at < total->count; at++) {
        total->parts[at] = total->parts[at + 1];
        total->factors[at] = total->factors[at + 1];
    }
}

/* A sum that would not fit, with room for one more, stays a part of its own. */
static void add(sum *total, kiln__value *index, int64_t factor) {
    if (index->kind != KILN__V_SUM || (index->count && total->count + index->count >= MAX_PARTS)) {
        add_part(total, index, factor);
        return;
    }
    total->constant += factor * index->number;
    for (int i = 0; i < index->count; i++)
        add_part(total, index->args[i], factor * index->factors[i]);
}

static kiln__value *value_of_sum(kiln__values *values, sum *total) {
    if (total->count == 1 && total->factors[0] == 1 && total->constant == 0)
        return total->parts[0];
    return kiln__value_of(values, &(kiln__value){.kind = KILN__V_SUM,
                                                 .number = total->constant,
                                                 .count = total->count,
                                                 .args = total->parts,
                                                 .factors = total->factors});
}

static kiln__value *quotient_of(kiln__values *values, kiln__value *index, int64_t divisor) {
    if (index->kind == KILN__V_QUOTIENT)
        return quotient_of(values, index->args[0], index->number * divisor);
    return kiln__value_of(values,
                          &(kiln__value){.kind = KILN__V_QUOTIENT, .number = divisor, KILN__VALUES(index)});
}

static kiln__value *remainder_of(kiln__values *values, kiln__value *index, int64_t divisor) {
    return kiln__value_of(values,
                          &(kiln__value){.kind = KILN__V_REMAINDER, .number = divisor, KILN__VALUES(index)});
}

/* x / d * d + x % d is x, and x / d % e * d + x % d is x % (d * e). */
static bool rejoin_digits(kiln__values *values, sum *total) {
    for (int low = 0; low < total->count; low++) {
        kiln__value *digit = total->parts[low];
        if (digit->kind != KILN__V_REMAINDER)
            continue;
        kiln__value *whole = digit->args[0], *above = quotient_of(values, whole, digit->number);
        int64_t factor = total->factors[low];
        for (int high = 0; high < total->count; high++) {
            kiln__value *next = total->parts[high];
            bool partly = next->kind == KILN__V_REMAINDER && next->args[0] == above;
            if ((next != above && !partly) || total->factors[high] != factor * digit->number)
                continue;
            add_part(total, next, -factor * digit->number);
            add_part(total, digit, -factor);
            add(total, partly ? remainder_of(values, whole, digit->number * next->number) : whole, factor);
            return true;
        }
    }
    return false;
}

kiln__value *kiln__scale_add(kiln__values *values, kiln__value *a, int64_t factor, kiln__value *b) {
    sum total = {0};
    add(&total, a, factor);
    add(&total, b, 1);
    while (rejoin_digits(values, &total))
        continue;
    return value_of_sum(values, &total);
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* Sorts the parts into multiples of the divisor and the rest. If the rest stays below the divisor, the two
 * are the quotient and the remainder. */
kiln__division kiln__divide(kiln__values *values, kiln__value *index, int64_t divisor) {
    if (divisor == 1)
        return (kiln__division){index, kiln__constant(values, 0)};
    sum all = {0}, high = {0}, low = {0};
    add(&all, index, 1);
    for (int i = 0; i < all.count; i++) {
        kiln__value *part = all.parts[i];
        int64_t factor = all.factors[i], steps = divisor / llabs(factor);
        if (factor % divisor == 0) {
            add_part(&high, part, factor / divisor);
        } else if (divisor % factor == 0 && part->low >= 0 && part->high >= steps) {
            add_part(&high, quotient_of(values, part, steps), factor > 0 ? 1 : -1);
            add_part(&low, remainder_of(values, part, steps), factor);
        } else {
            add_part(&low, part, factor);
        }
    }
    high.constant = floor_divide(all.constant + value_of_sum(values, &low)->low, divisor);
    low.constant = all.constant - high.constant * divisor;
    kiln__value *remainder = value_of_sum(values, &low);
    if (remainder->high < divisor)
        return (kiln__division){value_of_sum(values, &high), remainder};
    return (kiln__division){quotient_of(values, index, divisor), remainder_of(values, index, divisor)};
}

/* The steps of a random program. Each applies an operation to `a`, in kiln and in the reference, and finds
 * any other operands for itself. One that does not suit `a` adds nothing. */
#ifndef KILN_TESTS_RANDOM_STEPS_H
#define KILN_TESTS_RANDOM_STEPS_H

#include "random/program.h"

static int any_axis(const value *a) { return (int)below(a->is.shape.rank); }
static int maybe_from_end(const value *a, int axis) { return one_in(3) ? axis - a->is.shape.rank : axis; }

/* ---- Sources and maps ---- */

static void step_source(value *a) {
    type t = any_type();
    kiln_shape shape = narrowed(a->is.shape);
    tensor result = new_tensor(t, shape);
    if (is_integer(t) && one_in(2)) {
        for (int64_t i = 0; i < result.size; i++)
            result.at[i] = number_as(t, i);
        VALUE(kiln_iota(program.dev, types[t].name, shape), result, "iota");
    } else if (one_in(2)) {
        memset(result.at, 0, (size_t)result.size * sizeof(element));
        VALUE(kiln_zeros(program.dev, types[t].name, shape), result, "zeros");
    } else {
        tensor one = any_tensor(t, KILN_SHAPE());
        VALUE(kiln_full(program.dev, types[t].name, shape, scalar_of(t, one.at[0])), broadcast(one, shape),
              "full");
    }
}

static void step_generate(value *a) {
    type t = any_type();
    kiln_shape shape = a->is.shape;
    const char *parameters = "", *hash = "seed";
    for (int axis = 0; axis < shape.rank; axis++) {
        parameters = TEXT("%sint64_t i%d, ", parameters, axis);
        hash = TEXT("mix(%s, i%d)", hash, axis);
    }
    uint32_t seed = next_datum();
    tensor result = new_tensor(t, shape);
    for (int64_t i = 0; i < result.size; i++) {
        uint32_t h = seed;
        for (int axis = 0; axis < shape.rank; axis++)
            h = mix(h, (uint32_t)(i / extent_of(shape, axis + 1, shape.rank) % shape.dims[axis]));
        result.at[i] = made_from(t, h);
    }
    VALUE(
        kiln_generate(program.dev, shape, function_text(t, TEXT("%suint32_t seed", parameters), hash), seed),
        result, "generate");
}

/* A costly function is stored where a cheap one is computed again. */
static void step_map(value *a) {
    value *b = partner(a->is.shape, false);
    type t = one_in(2) ? a->is.type : any_type();
    int rounds = ONE_OF(1, 1, 1, 24);
    uint32_t seed = next_datum();
    tensor other = broadcast(b->is, a->is.shape), result = new_tensor(t, a->is.shape);
    for (int64_t i = 0; i < result.size; i++) {
        uint32_t h = mix(digest_of(a->is.type, a->is.at[i]), digest_of(other.type, other.at[i]));
        for (int round = 0; round < rounds; round++)
            h = mix(h, seed);
        result.at[i] = made_from(t, h);
    }
    const char *hash = TEXT("mix(%s, %s)", digest_text(a->is.type, "a"), digest_text(other.type, "b"));
    for (int round = 0; round < rounds; round++)
        hash = TEXT("mix(%s, seed)", hash);
    const char *fn = function_text(
        t, TEXT("%s b, uint32_t seed, %s a", types[other.type].name, types[a->is.type].name), hash);
    VALUE(kiln_map(fn, b->array, seed, a->array), result, "map v%d, v%d in %d rounds", a->id, b->id, rounds);
}

static void step_arithmetic(value *a) {
    value *b = converted(partner(a->is.shape, false), a->is.type);
    combiner op = any_combiner(a->is, b->is, 1, false);
    tensor other = broadcast(b->is, a->is.shape), result = new_tensor(a->is.type, a->is.shape);
    for (int64_t i = 0; i < result.size; i++)
        result.at[i] = combine(op, result.type, a->is.at[i], other.at[i]);
    const char *fn = combiner_text(op, result.type);
    for (int copies = ONE_OF(1, 1, 1, 2); copies > 0; copies--)
        VALUE(kiln_map(fn, a->array, b->array), result, "map \"%s\", v%d, v%d", fn, a->id, b->id);
}

static void step_look_up(value *a) {
    value *table = any_value();
    if (table->is.size == 0)
        return;
    type t = table->is.type;
    bool checked = one_in(2);
    kiln_array *flat = kiln_reshape(table->array, KILN_SHAPE(-1));
    value *indices = indices_from(a, table->is.size);
    const char *fn = TEXT(checked ? "%s (%s i, kiln_view<%s, 1> t) { return t(i); }"
                                  : "%s (%s i, const %s *t) { return t[i]; }",
                          types[t].name, types[indices->is.type].name, types[t].name);
    VALUE(kiln_map(fn, indices->array, flat),
          take(reshaped(table->is, KILN_SHAPE(table->is.size)), 0, indices->is), "look up v%d in v%d",
          indices->id, table->id);
    kiln_release(flat);
}

static void step_cast_or_field(value *a) {
    if (is_number(a->is.type)) {
        type t = a->is.type <= INT16   ? (type)below(PADDED)
                 : is_real(a->is.type) ? (type)ONE_OF(BOOL, INT64, DOUBLE)
                                       : (type)below(FLOAT);
        VALUE(kiln_cast(a->array, types[t].name), cast(a->is, t), "cast v%d", a->id);
        return;
    }
    bool is_padded = a->is.type == PADDED;
    tensor result = new_tensor(is_padded ? UINT8 : UINT32, a->is.shape);
    for (int64_t i = 0; i < result.size; i++)
        result.at[i].number = is_padded ? a->is.at[i].padded.shift : a->is.at[i].triple.z;
    VALUE(kiln_field(a->array, is_padded ? "shift" : "z"), result, "field of v%d", a->id);
}

static void step_copy(value *a) { VALUE(kiln_copy(a->array), a->is, "copy v%d", a->id); }

/* ---- Views ---- */

static void step_reshape(value *a) {
    kiln_shape shape = KILN_SHAPE(a->is.size);
    for (int tries = (int)below(12); tries > 0 && shape.rank < MAX_RANK; tries--) {
        int axis = (int)below(shape.rank);
        int64_t factor = any_extent(), extent = shape.dims[axis];
        if (factor && extent % factor == 0)
            shape = spliced(shape, axis, 1,
                            one_in(2) ? KILN_SHAPE(factor, extent / factor)
                                      : KILN_SHAPE(extent / factor, factor));
    }
    VALUE(kiln_reshape(a->array, shape), reshaped(a->is, shape), "reshape v%d", a->id);
}

static void step_permute(value *a) {
    kiln_shape axes = {a->is.shape.rank, {0}};
    bool reverses = one_in(2);
    for (int k = 0; k < axes.rank; k++) {
        int64_t other = reverses ? k : below(k + 1);
        axes.dims[k] = axes.dims[other];
        axes.dims[other] = axes.rank - 1 - k;
    }
    VALUE(reverses ? kiln_transpose(a->array) : kiln_permute(a->array, axes), permute(a->is, axes),
          "permute v%d by %s", a->id, shape_text(axes));
}

static void step_slice(value *a) {
    a = with_an_axis(a);
    int axis = any_axis(a), step = ONE_OF(1, 1, 1, 1, 2, 3, 5, -1, -1, -2);
    int64_t n = a->is.shape.dims[axis], lead = ONE_OF(0, 0, 1, 4, (int)n / 3),
            trail = ONE_OF(0, 0, 1, 2, (int)n / 3);
    int64_t count = lead + trail < n ? (n - lead - trail - 1) / abs(step) + 1 : 0;
    int64_t start = !lead      ? KILN_END
                    : step > 0 ? lead
                               : -1 - lead,
            stop = !trail     ? KILN_END
                   : step > 0 ? -trail
                              : trail - 1;
    VALUE(kiln_slice(a->array, maybe_from_end(a, axis), start, stop, step),
          take_run(a->is, axis, step > 0 ? lead : n - 1 - lead, step, count),
          "slice v%d on %d without %" PRId64 " and %" PRId64 " by %d", a->id, axis, lead, trail, step);
}

static void step_move_along(value *a) {
    a = with_an_axis(a);
    int axis = any_axis(a);
    int64_t n = a->is.shape.dims[axis], amount = one_in(2) ? below(9) - 4 : below(4 * n + 1) - 2 * n;
    if (n > 0 && one_in(4))
        VALUE(kiln_pick(a->array, axis, amount % n),
              reshaped(take_run(a->is, axis, amount, 1, 1), without_axis(a->is.shape, axis)),
              "pick v%d on %d at %" PRId64, a->id, axis, amount % n);
    else if (one_in(3))
        VALUE(kiln_reverse(a->array, axis), take_run(a->is, axis, -1, -1, n), "reverse v%d on %d", a->id,
              axis);
    else
        VALUE(kiln_roll(a->array, axis, amount), take_run(a->is, axis, -amount, 1, n),
              "roll v%d on %d by %" PRId64, a->id, axis, amount);
}

static void step_replicate(value *a) {
    int axis = (int)below(a->is.shape.rank + 1);
    int64_t count = any_extent();
    kiln_shape shape = spliced(a->is.shape, axis, 0, KILN_SHAPE(count));
    if (is_affordable(shape))
        VALUE(axis ? kiln_replicate(a->array, axis, count) : kiln_broadcast(a->array, shape),
              broadcast(reshaped(a->is, spliced(a->is.shape, axis, 0, KILN_SHAPE(1))), shape),
              "replicate v%d on %d", a->id, axis);
}

static void step_concatenate(value *a) {
    a = with_an_axis(a);
    int axis = any_axis(a);
    int64_t n = a->is.shape.dims[axis], more = one_in(2) ? n : any_extent();
    bool twice = one_in(4);
    if (!is_affordable(spliced(a->is.shape, axis, 1, KILN_SHAPE(n + more + twice * more))))
        return;
    value *b = converted(partner(spliced(a->is.shape, axis, 1, KILN_SHAPE(more)), true), a->is.type);
    tensor both = concatenate(a->is, b->is, axis);
    if (twice)
        VALUE(kiln_concatenate(axis, b->array, a->array, b->array), concatenate(b->is, both, axis),
              "concatenate v%d, v%d, v%d on %d", b->id, a->id, b->id, axis);
    else
        VALUE(kiln_concatenate(axis, a->array, b->array), both, "concatenate v%d, v%d on %d", a->id, b->id,
              axis);
}

static void step_gather(value *a) {
    a = with_an_axis(a);
    value *from = one_in(2) ? any_value() : partner(KILN_SHAPE(any_extent()), true);
    if (a->is.shape.dims[0] == 0 || a->is.shape.rank + from->is.shape.rank > MAX_RANK ||
        !is_affordable(spliced(a->is.shape, 0, 1, from->is.shape)))
        return;
    value *indices = indices_from(from, a->is.shape.dims[0]);
    VALUE(kiln_gather(a->array, indices->array), take(a->is, 0, indices->is), "gather v%d at v%d", a->id,
          indices->id);
}

/* ---- Folds and scans ---- */

/* An axis of `a` as kiln names it, which may be all of them, and as the reference sees it. */
typedef struct along {
    int named, axis;
    tensor of;
    int64_t length;
} along;

static along any_way_along(const value *a) {
    if (a->is.shape.rank == 0 || one_in(4))
        return (along){KILN_ALL, 0, reshaped(a->is, KILN_SHAPE(a->is.size)), a->is.size};
    int axis = any_axis(a);
    return (along){maybe_from_end(a, axis), axis, a->is, a->is.shape.dims[axis]};
}

static const char *axis_text(along way) { return way.named == KILN_ALL ? "all" : TEXT("%d", way.axis); }

static int any_mode(void) {
    return ONE_OF(KILN_INCLUSIVE, KILN_INCLUSIVE, KILN_EXCLUSIVE, KILN_WITH_TOTAL) |
           ONE_OF(0, 0, KILN_REVERSE);
}
static bool mode_needs_init(int mode) {
    return mode != FOLD_MODE && (mode & ~KILN_REVERSE) != KILN_INCLUSIVE;
}

static void fold_or_scan(value *a, int mode) {
    along way = any_way_along(a);
    type t = a->is.type;
    kiln_shape rows = without_axis(way.of.shape, way.axis);
    if (!is_affordable(rows))
        return;
    bool has_init = mode_needs_init(mode) || way.length == 0 || one_in(2);
    value *inits = has_init && one_in(3) ? converted(partner(rows, false), t) : NULL;
    tensor init = inits ? inits->is : any_tensor(t, KILN_SHAPE());
    kiln_arg given = inits ? *KILN__ARG(inits->array) : has_init ? scalar_of(t, init.at[0]) : KILN_NONE;
    combiner op = any_combiner(a->is, init, way.length, false);
    const char *fn = combiner_text(op, t);
    const char *how = TEXT("\"%s\", init %s, v%d on %s", fn,
                           inits      ? TEXT("v%d", inits->id)
                           : has_init ? "a value"
                                      : "none",
                           a->id, axis_text(way));
    init = broadcast(init, rows);
    if (mode == FOLD_MODE)
        VALUE(kiln_fold(fn, given, a->array, way.named), fold(op, has_init ? &init : NULL, way.of, way.axis),
              "fold %s", how);
    else
        VALUE(kiln_scan(fn, given, a->array, way.named, mode),
              scan(op, has_init ? &init : NULL, way.of, way.axis, mode), "scan %s, mode %d", how, mode);
}

static void step_fold(value *a) { fold_or_scan(a, FOLD_MODE); }
static void step_scan(value *a) { fold_or_scan(a, any_mode()); }

/* Several at once, which may share a pass. */
static void step_reductions(value *a) {
    a = as_numbers(a);
    along way = any_way_along(a);
    type t = a->is.type;
    const char *how = TEXT("v%d on %s", a->id, axis_text(way));
    if (way.length == 0)
        return;
    if (one_in(2) && (is_real(t) ? sums_exactly(a->is, way.length) : t == BOOL || t == INT16 || t == INT64))
        VALUE(kiln_sum(a->array, way.named), fold(ADD, NULL, cast(way.of, is_real(t) ? t : INT64), way.axis),
              "sum %s", how);
    for (int greatest = 0; greatest < 2; greatest++) {
        if (one_in(3))
            VALUE((greatest ? kiln_max : kiln_min)(a->array, way.named),
                  fold(greatest ? MAX : MIN, NULL, way.of, way.axis), "%s %s", greatest ? "max" : "min", how);
        if (one_in(3))
            VALUE((greatest ? kiln_argmax : kiln_argmin)(a->array, way.named),
                  place_of_best(way.of, way.axis, greatest), "arg%s %s", greatest ? "max" : "min", how);
        if (one_in(8))
            VALUE((greatest ? kiln_any : kiln_all)(a->array, way.named),
                  fold(greatest ? EITHER : BOTH, NULL, cast(way.of, BOOL), way.axis), "%s %s",
                  greatest ? "any" : "all", how);
    }
}

/* Rising offsets into `length` elements, with a few long segments among the others. */
static tensor any_offsets(int64_t length, bool *some_empty) {
    int64_t usual = ONE_OF(2, 5, 40, 3000), shortest = below(2), count = 0, at = length ? ONE_OF(0, 0, 1) : 0;
    tensor offsets = new_tensor(one_in(2) ? INT64 : UINT32, KILN_SHAPE(length + 4));
    *some_empty = !shortest;
    while (at <= length && count < offsets.size) {
        offsets.at[count++].number = at;
        int64_t step = shortest + next_datum() % (next_datum() % 4096 ? usual : length / 2 + 1);
        at = at < length && at + step > length && next_datum() % 2 ? length : at + step;
    }
    return (tensor){offsets.type, KILN_SHAPE(count), count, offsets.at};
}

static void step_segments(value *a) {
    a = with_an_axis(a);
    int mode = one_in(2) ? FOLD_MODE : any_mode();
    int64_t length = a->is.shape.dims[a->is.shape.rank - 1];
    bool some_empty;
    value *offsets = upload(any_offsets(length, &some_empty));
    bool has_init = one_in(2) || mode_needs_init(mode) || (mode == FOLD_MODE && some_empty);
    tensor init = any_tensor(a->is.type, KILN_SHAPE());
    kiln_arg given = has_init ? scalar_of(init.type, init.at[0]) : KILN_NONE;
    combiner op = any_combiner(a->is, init, length, false);
    const char *fn = combiner_text(op, init.type);
    VALUE(mode == FOLD_MODE ? kiln_fold_segments(fn, given, a->array, offsets->array)
                            : kiln_scan_segments(fn, given, a->array, offsets->array, mode),
          over_segments(op, has_init ? init.at : NULL, a->is, offsets->is, mode),
          "segments \"%s\", init %d, v%d at v%d, mode %d", fn, has_init, a->id, offsets->id, mode);
}

/* ---- Moving elements ---- */

/* `a` is the base, or else the values. */
static void step_scatter(value *a) {
    a = with_an_axis(a);
    kiln_shape other = spliced(a->is.shape, 0, 1, KILN_SHAPE(one_in(2) ? a->is.shape.dims[0] : any_extent()));
    if (!is_affordable(other))
        return;
    bool is_base = one_in(2);
    value *b = converted(partner(other, !is_base), a->is.type), *base = is_base ? a : b,
          *values = is_base ? b : a;
    kiln_shape scattered = is_base ? other : a->is.shape, one_each = KILN_SHAPE(scattered.dims[0]);
    if (base->is.shape.dims[0] == 0)
        return;
    value *indices = indices_from(partner(one_each, true), base->is.shape.dims[0]);
    value *mask = one_in(3) ? converted(partner(one_each, true), BOOL) : NULL;
    combiner op = any_combiner(base->is, values->is, scattered.dims[0], true);
    const char *fn = combiner_text(op, a->is.type);
    VALUE(mask ? kiln_scatter_if(fn, base->array, indices->array, values->array, mask->array)
               : kiln_scatter(fn, base->array, indices->array, values->array),
          scatter(op, base->is, indices->is, broadcast(values->is, scattered), mask ? &mask->is : NULL),
          "scatter \"%s\" into v%d at v%d, v%d, mask v%d", fn, base->id, indices->id, values->id,
          mask ? mask->id : -1);
}

static void step_filter(value *a) {
    if (one_in(2)) {
        value *mask = converted(partner(a->is.shape, true), BOOL);
        VALUE(kiln_compress(mask->array, a->array), compress(mask->is, a->is), "compress v%d by v%d", a->id,
              mask->id);
        return;
    }
    tensor mask = new_tensor(BOOL, a->is.shape);
    for (int64_t i = 0; i < mask.size; i++)
        mask.at[i].number = digest_of(a->is.type, a->is.at[i]) % 5 != 0;
    const char *fn =
        TEXT("bool (%s a) { return %s %% 5 != 0; }", types[a->is.type].name, digest_text(a->is.type, "a"));
    VALUE(kiln_filter(fn, a->array), compress(mask, a->is), "filter v%d", a->id);
}

static void step_expand(value *a) {
    if (!is_affordable(KILN_SHAPE(a->is.size)))
        return;
    type t = any_type();
    tensor result = new_tensor(t, KILN_SHAPE(2 * a->is.size));
    int64_t count = 0;
    for (int64_t i = 0; i < a->is.size; i++)
        for (uint32_t h = digest_of(a->is.type, a->is.at[i]), k = 0; k < h % 3; k++)
            result.at[count++] = made_from(t, mix(h, k));
    const char *name = types[a->is.type].name, *digest = digest_text(a->is.type, "a");
    VALUE(kiln_expand(TEXT("int (%s a) { return %s %% 3; }", name, digest),
                      function_text(t, TEXT("%s a, int64_t k", name), TEXT("mix(%s, k)", digest)), a->array),
          ((tensor){t, KILN_SHAPE(count), count, result.at}), "expand v%d", a->id);
}

static void step_sort(value *a) {
    a = with_an_axis(a);
    value *keys = as_numbers(one_in(2) ? a : partner(a->is.shape, true));
    if (keys != a)
        VALUE(kiln_sort_by(keys->array, a->array), sort_by(keys->is, a->is), "sort v%d by v%d", a->id,
              keys->id);
    else if (one_in(2))
        VALUE(kiln_argsort(a->array), argsort(a->is), "argsort v%d", a->id);
    else
        VALUE(kiln_sort(a->array), sort_by(a->is, a->is), "sort v%d", a->id);
}

/* ---- Stencils ---- */

static kiln_boundary boundary_of(kiln_boundary_kind kind, type t, int rank, uint32_t seed) {
    const char *parameters = "", *hash = TEXT("%" PRIu32 "U", seed);
    for (int k = rank - 1; k >= 0; k--) {
        parameters = TEXT("int64_t i%d%s%s", k, *parameters ? ", " : "", parameters);
        hash = TEXT("mix(%s, i%d)", hash, k);
    }
    return kind == KILN_BOUNDARY_FUNCTION ? KILN_OUTSIDE(function_text(t, parameters, hash))
           : kind == KILN_BOUNDARY_FILL   ? KILN_FILL(scalar_of(t, made_from(t, seed)))
           : kind == KILN_BOUNDARY_CLAMP  ? KILN_CLAMP
           : kind == KILN_BOUNDARY_MIRROR ? KILN_MIRROR
                                          : KILN_WRAP;
}

/* One step or a loop of them, which mix three places of the window with a second input. */
static void step_stencil(value *a) {
    a = with_an_axis(a);
    type t = a->is.type;
    kiln_shape window = {1 + (int)below(a->is.shape.rank < 3 ? a->is.shape.rank : 3), {0}};
    const char *extents = "";
    for (int k = 0; k < window.rank; k++) {
        window.dims[k] = ONE_OF(1, 3, 3, 3, window.rank < 3 ? 5 : 3);
        extents = TEXT("%s[%" PRId64 "]", extents, window.dims[k]);
    }
    value *b = partner(a->is.shape, false);
    tensor other = broadcast(b->is, a->is.shape);
    int64_t places[] = {0, below(elements_in(window)), elements_in(window) - 1};
    const char *hash = digest_text(other.type, "b");
    for (int p = 0; p < 3; p++) {
        const char *chosen = "w";
        for (int k = 0; k < window.rank; k++)
            chosen = TEXT("%s[%" PRId64 "]", chosen,
                          places[p] / extent_of(window, k + 1, window.rank) % window.dims[k]);
        hash = TEXT("mix(%s, %s)", hash, digest_text(t, chosen));
    }
    const char *fn =
        function_text(t, TEXT("const %s w%s, %s b", types[t].name, extents, types[other.type].name), hash);
    kiln_boundary_kind kind = (kiln_boundary_kind)below(KILN_BOUNDARY_FUNCTION + 1);
    uint32_t seed = (uint32_t)below(1000);

    for (int steps = ONE_OF(1, 1, 1, 2, 3, 7), step = 0; step < steps; step++) {
        tensor result = new_tensor(t, a->is.shape);
        for (int64_t i = 0; i < result.size; i++) {
            uint32_t h = digest_of(other.type, other.at[i]);
            for (int p = 0; p < 3; p++)
                h = mix(h, digest_of(t, neighbour(a->is, window, i, places[p], kind, seed)));
            result.at[i] = made_from(t, h);
        }
        value *next = VALUE(kiln_stencil(fn, boundary_of(kind, t, window.rank, seed), a->array, b->array),
                            result, "stencil v%d%s, v%d, boundary %d", a->id, extents, b->id, kind);
        if (step > 0 && !one_in(8))
            release(a);
        a = next;
    }
}

/* The likelier ones stand more than once. */
static void (*const steps[])(value *) = {
    step_source,     step_generate,  step_map,           step_map,           step_map,      step_arithmetic,
    step_arithmetic, step_look_up,   step_cast_or_field, step_cast_or_field, step_copy,     step_reshape,
    step_reshape,    step_permute,   step_permute,       step_slice,         step_slice,    step_move_along,
    step_move_along, step_replicate, step_replicate,     step_concatenate,   step_gather,   step_fold,
    step_fold,       step_scan,      step_scan,          step_reductions,    step_segments, step_scatter,
    step_filter,     step_expand,    step_sort,          step_stencil,       step_stencil};

#endif

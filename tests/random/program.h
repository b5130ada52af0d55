/* The state of one random program: its dice, its listing, and its values, each both in kiln and in the
 * reference. Steps pick their operands here. */
#ifndef KILN_TESTS_RANDOM_PROGRAM_H
#define KILN_TESTS_RANDOM_PROGRAM_H

#include "base/arena.h"
#include "base/text.h"
#include "random/reference.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_VALUES = 512, SMALL_SIZE = 30000, LARGE_SIZE = 1 << 18, MAX_RANK = 5 };

typedef struct value {
    int id;
    kiln_array *array; /* NULL once released */
    tensor is;
} value;

static struct {
    kiln_device *dev;
    int64_t dice, data; /* one sequence shapes the program, and another fills its arrays */
    bool large, wraps, disguises, failed;
    int count;
    value values[MAX_VALUES];
    kiln__arena arena;
    kiln__text listing;
} program;

static int64_t below(int64_t bound) { return scrambled(program.dice++) % bound; }
static bool one_in(int64_t odds) { return below(odds) == 0; }
static uint32_t next_datum(void) { return scrambled(program.data++); }

#define ONE_OF(...) ((const int[]){__VA_ARGS__})[below(sizeof((const int[]){__VA_ARGS__}) / sizeof(int))]
#define TEXT(...) kiln__arena_printf(&program.arena, __VA_ARGS__)
#define NOTE(...) (kiln__text_printf(&program.listing, __VA_ARGS__), kiln__text_add(&program.listing, "\n"))
#define FAULT(...) (NOTE("FAULT: " __VA_ARGS__), program.failed = true)

static const char *shape_text(kiln_shape shape) {
    const char *text = "";
    for (int axis = 0; axis < shape.rank; axis++)
        text = TEXT("%s%s%" PRId64, text, axis ? "," : "", shape.dims[axis]);
    return TEXT("[%s]", text);
}

static value *add_value(kiln_array *array, tensor is, const char *how) {
    assert_in_range(program.count, 0, MAX_VALUES - 1);
    value *v = &program.values[program.count];
    *v = (value){program.count++, array, is};
    NOTE("v%d: %s%s = %s", v->id, types[is.type].name, shape_text(is.shape), how);
    if (!array)
        FAULT("%s", kiln_error());
    return v;
}
#define VALUE(array, is, ...) add_value(array, is, TEXT(__VA_ARGS__))

static void release(value *v) {
    NOTE("release v%d", v->id);
    kiln_release(v->array);
    v->array = NULL;
}

/* ---- Shapes ---- */

static bool is_affordable(kiln_shape shape) {
    return shape.rank <= MAX_RANK && elements_in(shape) <= (program.large ? 3 * LARGE_SIZE : SMALL_SIZE);
}

static int64_t any_extent(void) {
    return one_in(40) ? 0 : ONE_OF(1, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 32, 33, 70, 129, 600);
}

static kiln_shape any_shape(void) {
    kiln_shape shape = {ONE_OF(0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5), {0}};
    do
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = any_extent();
    while (elements_in(shape) > SMALL_SIZE);
    if (program.large && elements_in(shape) > 0) {
        shape = shape.rank ? shape : KILN_SHAPE(1);
        int axis = (int)below(shape.rank);
        shape.dims[axis] = LARGE_SIZE / elements_in(without_axis(shape, axis)) + ONE_OF(0, 1, 1, 4, 7);
    }
    return shape;
}

/* Mostly the shape itself. */
static kiln_shape narrowed(kiln_shape shape) {
    if (!one_in(3))
        return shape;
    shape = spliced(shape, 0, (int)below(shape.rank + 1), KILN_SHAPE());
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = one_in(3) ? 1 : shape.dims[axis];
    return shape;
}

/* ---- Operands ---- */

static type any_type(void) { return one_in(4) ? UINT32 : (type)below(TYPE_COUNT); }

static void *bytes_of(tensor t) {
    char *bytes = must_allocate(t.size, types[t.type].size);
    for (int64_t i = 0; i < t.size; i++)
        encode(t.type, t.at[i], bytes + (size_t)i * types[t.type].size);
    return bytes;
}

static size_t byte_count(tensor t) { return (size_t)t.size * types[t.type].size; }

static tensor any_tensor(type t, kiln_shape shape) {
    tensor result = new_tensor(t, shape);
    for (int64_t i = 0; i < result.size; i++)
        result.at[i] = made_from(t, next_datum());
    return result;
}

/* A mapping's length stands at its start. */
static void unmap(void *mapping) { munmap(mapping, *(size_t *)mapping); }

/* The elements end where a forbidden page begins, and so have every alignment that their sizes give. */
static kiln_array *wrap_at_edge(tensor t, const void *bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), count = byte_count(t), length = (count / page + 3) * page;
    char *mapping = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(mapping != MAP_FAILED && mprotect(mapping + length - page, page, PROT_NONE) == 0);
    *(size_t *)mapping = length;
    return kiln_wrap(program.dev, types[t.type].name, t.shape,
                     memcpy(mapping + length - page - count, bytes, count),
                     &(kiln_wrap_options){.release = unmap, .user = mapping});
}

static value *upload(tensor t) {
    void *bytes = bytes_of(t);
    kiln_array *array = program.wraps
                            ? wrap_at_edge(t, bytes)
                            : kiln_upload(program.dev, types[t.type].name, t.shape, bytes, byte_count(t));
    free(bytes);
    return VALUE(array, t, "upload");
}

/* A live value, likelier the newer it is. */
static value *any_value(void) {
    for (int rounds = ONE_OF(1, 4, 4); rounds > 0; rounds--)
        for (int id = program.count - 1; id >= 0; id--)
            if (program.values[id].array && !one_in(3))
                return &program.values[id];
    kiln_shape shape = any_shape();
    return upload(any_tensor(any_type(), shape));
}

/* A value of any type that broadcasts to `shape`, or has just that shape. */
static value *partner(kiln_shape shape, bool exact) {
    for (int tries = program.count; tries > 0; tries--) {
        value *v = &program.values[below(program.count)];
        if (v->array && (exact ? same_shape(v->is.shape, shape) : broadcasts_to(v->is.shape, shape)))
            return v;
        if (v->array && v->is.size == elements_in(shape))
            return VALUE(kiln_reshape(v->array, shape), reshaped(v->is, shape), "reshape v%d", v->id);
    }
    shape = exact ? shape : narrowed(shape);
    return upload(any_tensor(any_type(), shape));
}

static const char *digest_text(type t, const char *name) { return TEXT("%s(%s)", types[t].digest, name); }

static const char *function_text(type result, const char *parameters, const char *hash) {
    return TEXT("%s (%s) { return %s(%s); }", types[result].name, parameters, types[result].make, hash);
}

static value *converted(value *v, type t) {
    if (v->is.type == t)
        return v;
    tensor result = new_tensor(t, v->is.shape);
    for (int64_t i = 0; i < result.size; i++)
        result.at[i] = made_from(t, digest_of(v->is.type, v->is.at[i]));
    const char *fn = function_text(t, TEXT("%s a", types[v->is.type].name), digest_text(v->is.type, "a"));
    return VALUE(kiln_map(fn, v->array), result, "convert v%d", v->id);
}

static value *as_numbers(value *v) { return is_number(v->is.type) ? v : converted(v, (type)below(PADDED)); }

static value *with_an_axis(value *v) {
    return v->is.shape.rank ? v
                            : VALUE(kiln_reshape(v->array, KILN_SHAPE(1)), reshaped(v->is, KILN_SHAPE(1)),
                                    "reshape v%d", v->id);
}

/* Computed from `v`, and below `limit`. */
static value *indices_from(value *v, int64_t limit) {
    type t = limit <= 256 && one_in(3) ? UINT8 : one_in(2) ? UINT32 : INT64;
    tensor result = new_tensor(t, v->is.shape);
    for (int64_t i = 0; i < result.size; i++)
        result.at[i].number = digest_of(v->is.type, v->is.at[i]) % limit;
    const char *fn = TEXT("%s (%s a, uint32_t n) { return %s %% n; }", types[t].name, types[v->is.type].name,
                          digest_text(v->is.type, "a"));
    return VALUE(kiln_map(fn, v->array, limit), result, "v%d modulo %" PRId64, v->id, limit);
}

static kiln_arg scalar_of(type t, element e) {
    element *lasting = KILN__NEW(&program.arena, element, 1);
    *lasting = e;
    return is_number(t) ? *KILN__ARG(e.number) : kiln__arg(KILN_ARG_VALUE, types[t].size, lasting);
}

/* ---- Operators ---- */

static bool sums_exactly(tensor a, int64_t terms) {
    double limit = (a.type == FLOAT ? 0x1p24 : 0x1p53) / (double)(terms + 1);
    for (int64_t i = 0; is_real(a.type) && i < a.size; i++)
        if ((double)llabs(a.at[i].number) >= limit)
            return false;
    return true;
}

/* One that is exact on `terms` elements from each of the two. */
static combiner any_combiner(tensor a, tensor b, int64_t terms, bool commutative) {
    if (!commutative && one_in(12))
        return REPLACE;
    if (!is_number(a.type) || (a.type == UINT32 && !commutative && !one_in(3)))
        return commutative ? POOL : JOIN;
    if (a.type == BOOL)
        return (combiner)ONE_OF(EITHER, BOTH);
    if (is_integer(a.type))
        return (combiner)ONE_OF(ADD, ADD, a.type == INT64 ? ADD : USER_ADD, MIN, MAX, XOR, MULTIPLY);
    return (combiner)(sums_exactly(a, terms) && sums_exactly(b, terms) ? ONE_OF(ADD, ADD, USER_ADD, MIN, MAX)
                                                                       : ONE_OF(MIN, MAX));
}

static const char *combiner_text(combiner op, type t) {
    const char *name = types[t].name;
    if (op <= REPLACE)
        return builtin_names[op];
    const char *body = op == USER_ADD
                           ? "p + q"
                           : TEXT("%s_%s(p, q)", op == JOIN ? "join" : "pool", t == UINT32 ? "words" : name);
    return TEXT("%s (%s p, %s q) { return %s; }", name, name, name, body);
}

#endif

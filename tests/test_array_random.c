/* Seeded random programs over all array operations, against a serial reference, bit for bit. Between its
 * steps a program evaluates, reads, refills and releases values, so that no reuse of memory may touch a live
 * one. Every second program disguises its operands, and on the CPU every third works on wrapped memory.
 * KILN_SEEDS=first-last picks the programs. */
#include "random/disguise.h"
#include "random/steps.h"

#include <stdio.h>

enum { USUAL_SEEDS = 24, MAX_TOGETHER = 8 };

static void check(value *v) {
    NOTE("read v%d", v->id);
    char *bytes = must_allocate(v->is.size, types[v->is.type].size);
    kiln_shape shape = kiln_shape_of(v->array);
    if (shape.rank >= 0 && !same_shape(shape, v->is.shape))
        FAULT("its shape is %s", shape_text(shape));
    else if (kiln_read(v->array, (void *)bytes, byte_count(v->is)) != KILN_OK)
        FAULT("%s", kiln_error());
    for (int64_t i = 0; i < v->is.size && !program.failed; i++)
        if (!is_encoding_of(v->is.type, v->is.at[i], bytes + (size_t)i * types[v->is.type].size))
            FAULT("element %" PRId64 " differs", i);
    free(bytes);
}

static void evaluate_together(int odds) {
    kiln_array *arrays[MAX_TOGETHER];
    size_t count = 0;
    const char *names = "";
    for (value *v = program.values + program.count; v-- > program.values && count < MAX_TOGETHER;)
        if (v->array && one_in(odds)) {
            arrays[count++] = v->array;
            names = TEXT("%s v%d", names, v->id);
        }
    NOTE("eval%s", names);
    if (count && kiln_eval_v(count, arrays) != KILN_OK)
        FAULT("%s", kiln_error());
}

static void refill(value *v) {
    NOTE("write v%d", v->id);
    v->is = any_tensor(v->is.type, v->is.shape);
    void *bytes = bytes_of(v->is);
    if (kiln_write(v->array, bytes, byte_count(v->is)) != KILN_OK)
        FAULT("%s", kiln_error());
    free(bytes);
}

/* Moves a value into wrapped memory, as the result of its own last kernel where it can. */
static void assign(value *v) {
    NOTE("assign v%d", v->id);
    void *bytes = bytes_of(v->is);
    kiln_array *home = wrap_at_edge(v->is, memset(bytes, 0, byte_count(v->is)));
    free(bytes);
    if (kiln_assign(home, v->array) != KILN_OK || kiln_set(&v->array, home) != KILN_OK)
        FAULT("%s", kiln_error());
}

/* Most operands are released once they are used, as in a real program, which is what lets kiln work in place.
 */
static void take_step(size_t step, int keep_odds) {
    value *a = any_value();
    if (program.disguises && a->is.size > 0 && one_in(2))
        a = disguised(a);
    int first_new = program.count;
    steps[step](a);
    if (program.failed || program.count == first_new)
        return;
    value *result = &program.values[program.count - 1];
    for (value *v = &program.values[first_new]; v < result; v++)
        if (v->array && !one_in(keep_odds))
            release(v);
    if (one_in(keep_odds))
        return;
    if (one_in(2)) {
        release(a);
        return;
    }
    NOTE("set v%d to v%d", a->id, result->id);
    assert_ok(kiln_set(&a->array, result->array));
    result->array = a->array;
    a->array = NULL;
}

/* Most programs keep to a few kinds of step, so that they pile up those and go deep. */
static void run_program(void) {
    enum { STEP_COUNT = sizeof steps / sizeof *steps };
    size_t kinds[STEP_COUNT];
    int kind_count = ONE_OF(3, 4, 6, 8, STEP_COUNT), keep_odds = ONE_OF(1, 2, 3, 6, 20);
    for (int k = 0; k < kind_count; k++)
        kinds[k] = (size_t)below(STEP_COUNT);
    program.large = one_in(4);
    int longest = program.large ? 8 : one_in(8) ? 36 : 12;
    for (int left = 4 + (int)below(longest); left > 0 && !program.failed; left--) {
        take_step(kinds[below(kind_count)], keep_odds);
        if (program.failed)
            return;
        switch (below(20)) {
        case 0: evaluate_together(2); break;
        case 1: check(any_value()); break;
        case 2: refill(any_value()); break;
        case 3:
        case 4:
        case 5:
        case 6:
            if (program.wraps)
                assign(any_value());
            break;
        default: break;
        }
    }
    if (one_in(2))
        evaluate_together(ONE_OF(1, 2));
    bool newest_first = !one_in(4);
    for (int k = 0; k < program.count && !program.failed; k++) {
        value *v = &program.values[newest_first ? program.count - 1 - k : k];
        if (v->array && (k < 3 || !one_in(3)))
            check(v);
        if (v->array && one_in(2))
            release(v);
    }
}

/* Each program runs twice, on other data, since the second time its plans come from the cache. */
static bool passes(kiln_device *dev, int64_t seed) {
    bool passed = true;
    for (int run = 0; run < 2 && passed; run++) {
        memset(&program, 0, sizeof program);
        program.dev = dev;
        program.wraps = seed % 3 == 0 && kiln_properties_of(dev).host_memory;
        program.disguises = seed % 2 == 0;
        program.dice = seed << 20;
        program.data = (2 * seed + run + 1) << 32;
        kiln_scope *scope = kiln_scope_begin(dev);
        run_program();
        assert_ok(kiln_scope_end(scope));
        passed = !program.failed;
        if (!passed)
            fprintf(stderr, "Seed %" PRId64 " fails on %s, in run %d:\n%s\n", seed, support_device_name(),
                    run + 1, kiln__text_string(&program.listing));
        free_tensors();
        kiln__arena_free(&program.arena);
        kiln__text_free(&program.listing);
    }
    return passed;
}

static void random_programs_match_the_reference(void **state) {
    int64_t first = 1, last = USUAL_SEEDS, failures = 0;
    const char *range = getenv("KILN_SEEDS");
    if (range) {
        char *rest;
        first = strtoll(range, &rest, 10);
        last = *rest == '-' ? strtoll(rest + 1, &rest, 10) : first;
        if (*rest || rest == range || first < 0 || last < first)
            fail_msg("KILN_SEEDS must be a seed or first-last, not \"%s\"", range);
    }
    assert_ok(kiln_define(*state, definitions));
    for (int64_t seed = first; seed <= last; seed++) {
        if (range)
            print_message("seed %" PRId64 "\n", seed);
        failures += !passes(*state, seed);
    }
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_match_the_reference)};
    return RUN_ON_EACH_DEVICE(tests);
}

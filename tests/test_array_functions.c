/* Functions: traced once for each list of shapes, and always with the result that running the body gives. */
#include "support/counts.h"
#include "support/kernels.h"

/* What the bodies take as `user`. */
typedef struct context {
    kiln_device *dev;
    int runs;
    kiln_array *captured;
    kiln_function *inner;
    kiln_kernel *kernel;
} context;

static kiln_function *function_of(context *c, kiln_body *body, size_t inputs, size_t outputs) {
    kiln_function *f = kiln_function_new(c->dev, body, c, inputs, outputs);
    assert_made(f);
    return f;
}

static context *entered(void *user) {
    context *c = user;
    c->runs++;
    return c;
}

static uint32_t sum_of(int64_t from, int64_t to) {
    uint32_t sum = 0;
    for (int64_t i = from; i < to; i++)
        sum += scrambled(i);
    return sum;
}

/* (a * x + b * x + sum(x), sum(x)) */
static void scale(void *user, kiln_array *const *in, kiln_array **out) {
    entered(user);
    out[1] = kiln_fold("+", 0, in[0], KILN_ALL);
    out[0] = kiln_map("+", kiln_map("+", kiln_map("*", in[0], in[1]), kiln_map("*", in[0], in[2])), out[1]);
}

static void check_scale(kiln_function *f, kiln_array *x, int64_t from, int64_t to, uint32_t a, uint32_t b) {
    kiln_array *out[2];
    assert_ok(kiln_call(f, out, x, a, b));
    uint32_t sum = sum_of(from, to);
    assert_shape(out[0], to - from);
    assert_elements(uint32_t, out[0], scrambled(from + i) * (a + b) + sum);
    assert_elements(uint32_t, out[1], sum);
    kiln_release(out[0]);
    kiln_release(out[1]);
}

static void a_body_runs_once_for_each_size(void **state) {
    context c = {.dev = *state};
    kiln_function *f = function_of(&c, scale, 3, 2);
    kiln_array *x = scrambled_array(c.dev, KILN_SHAPE(1000)), *y = scrambled_array(c.dev, KILN_SHAPE(1004));
    check_scale(f, x, 0, 1000, 5, 5); /* equal numbers must not become one */
    kiln_stats before = kiln_stats_of(c.dev);
    for (uint32_t a = 0; a < 5; a++) {
        check_scale(f, x, 0, 1000, a, 7);
        check_scale(f, y, 0, 1004, a, 9);
        check_scale(f, kiln_slice(y, 0, 4, 1004, 1), 4, 1004, a, 1);
    }
    assert_int_equal(c.runs, 2);
    assert_int_equal(kiln_stats_of(c.dev).compiles, before.compiles);
    assert_int_equal(kiln_stats_of(c.dev).live_bytes, before.live_bytes);
    check_scale(f, kiln_slice(y, 0, 1, 1001, 1), 1, 1001, 2, 3);
    check_scale(f, kiln_slice(y, 0, 0, 0, 1), 0, 0, 2, 3);
    assert_elements(uint32_t, x, scrambled(i));
}

static void old_sizes_are_forgotten(void **state) {
    context c = {.dev = *state};
    kiln_function *f = function_of(&c, scale, 3, 2);
    kiln_array *x = scrambled_array(c.dev, KILN_SHAPE(2000));
    for (int round = 0; round < 2; round++)
        for (int64_t n = 1000; n < 1200; n += 4)
            check_scale(f, kiln_slice(x, 0, 0, n, 1), 0, n, 1, 2);
    assert_int_equal(c.runs, 100);

    /* So many other plans push the function's own out of the device. */
    for (int64_t n = 1000; n < 1600; n++)
        assert_ok(kiln_eval(kiln_map("*", kiln_slice(x, 0, 0, n, 1), 3)));
    check_scale(f, kiln_slice(x, 0, 0, 1196, 1), 0, 1196, 3, 4);
    kiln_function_release(f);
}

static void add_captured(void *user, kiln_array *const *in, kiln_array **out) {
    out[0] = kiln_map("+", in[0], kiln_reverse(entered(user)->captured, 0));
}

static void captured_arrays_are_followed_and_left_alone(void **state) {
    context c = {.dev = *state};
    c.captured = kiln_map("*", kiln_iota(c.dev, "int", KILN_SHAPE(3)), 10);
    kiln_function *f = function_of(&c, add_captured, 1, 1);
    kiln_array *x = kiln_iota(c.dev, "int", KILN_SHAPE(3)), *out[5];
    assert_ok(kiln_call(f, &out[0], x));
    assert_ok(kiln_call(f, &out[1], out[0]));
    assert_int_equal(c.runs, 1);
    assert_elements(int, c.captured, 10 * i);

    assert_ok(kiln_write(c.captured, ((int[]){7, 7, 7}), 3 * sizeof(int)));
    assert_ok(kiln_call(f, &out[2], x));
    assert_ok(kiln_set(&c.captured, kiln_map("*", c.captured, 2)));
    assert_ok(kiln_call(f, &out[3], x));
    assert_ok(kiln_call(f, &out[4], out[3]));
    assert_int_equal(c.runs, 3);
    assert_elements(int, out[0], i + 10 * (2 - i));
    assert_elements(int, out[1], i + 20 * (2 - i));
    assert_elements(int, out[2], i + 7);
    assert_elements(int, out[4], i + 28);
}

static void keep_the_input(void *user, kiln_array *const *in, kiln_array **out) {
    kiln_set(&entered(user)->captured, kiln_copy(in[0]));
    out[0] = kiln_map("int (int x) { return x + STEP; }", in[0]);
}

static void step_up(void *user, kiln_array *const *in, kiln_array **out) {
    entered(user);
    out[0] = kiln_map("int (int x) { return x + STEP; }", in[0]);
}

static void outside_handles_and_definitions_stay_current(void **state) {
    context c = {.dev = *state, .captured = zero_ints(*state, 1)};
    kiln_function *keep = function_of(&c, keep_the_input, 1, 1), *step = function_of(&c, step_up, 1, 1);
    kiln_array *out;
    assert_ok(kiln_define(c.dev, "#define STEP 1"));
    for (int n = 0; n < 3; n++) {
        assert_ok(kiln_call(keep, &out, n));
        assert_elements(int, c.captured, n);
    }
    assert_ok(kiln_call(step, &out, 10));
    assert_elements(int, out, 11);
    assert_ok(kiln_define(c.dev, "#undef STEP\n#define STEP 2"));
    assert_ok(kiln_call(step, &out, 10));
    assert_elements(int, out, 12);
}

static void pass_things_on(void *user, kiln_array *const *in, kiln_array **out) {
    context *c = entered(user);
    out[0] = in[0];
    out[1] = in[1];
    out[2] = out[3] = kiln_map("+", in[0], in[1]);
    out[4] = c->captured;
    out[5] = kiln_slice(in[0], 0, 1, 3, 1);
    out[6] = kiln_zeros(c->dev, "int", KILN_SHAPE(0));
    out[7] = kiln_full(c->dev, "int", KILN_SHAPE(), 9);
    out[8] = kiln_filter("bool (int x) { return x > 4; }", in[0]);
}

static void any_array_may_be_an_output(void **state) {
    context c = {.dev = *state, .captured = kiln_iota(*state, "int", KILN_SHAPE(2))};
    kiln_function *f = function_of(&c, pass_things_on, 2, 9);
    for (int k = 1; k < 4; k++) {
        kiln_array *x = kiln_map("+", kiln_iota(c.dev, "int", KILN_SHAPE(4)), k), *out[9];
        assert_ok(kiln_call(f, out, x, -k));
        assert_ok(kiln_write(x, ((int[4]){0}), 4 * sizeof(int)));
        assert_ok(kiln_write(out[3], ((int[4]){0}), 4 * sizeof(int)));
        assert_elements(int, out[0], i + k);
        assert_elements(int, out[1], -k);
        assert_elements(int, out[2], i);
        assert_elements(int, out[4], i);
        assert_elements(int, out[5], i + 1 + k);
        assert_shape(out[6], 0);
        assert_elements(int, out[7], 9);
        assert_shape(out[8], k - 1);
        assert_elements(int, out[8], 5 + i);
    }
    assert_int_equal(c.runs, 1);
}

static void branch_on_a_read(void *user, kiln_array *const *in, kiln_array **out) {
    entered(user);
    int first = 0;
    if (kiln_read(kiln_pick(in[0], 0, 0), &first, sizeof first) == KILN_OK)
        out[0] = kiln_map("+", in[0], first % 2 ? 100 : 200);
}

static void use_a_length(void *user, kiln_array *const *in, kiln_array **out) {
    entered(user);
    out[0] = kiln_map("+", in[0],
                      (int)kiln_shape_of(kiln_filter("bool (int x) { return x > 4; }", in[0])).dims[0]);
}

static void upload_a_counter(void *user, kiln_array *const *in, kiln_array **out) {
    context *c = entered(user);
    out[0] = kiln_map("+", in[0], kiln_upload(c->dev, "int", KILN_SHAPE(), &c->runs, sizeof c->runs));
}

static void launch_on_the_input(void *user, kiln_array *const *in, kiln_array **out) {
    if (kiln_launch(entered(user)->kernel, ONE_THREAD, in[0]) == KILN_OK)
        out[0] = in[0];
}

static void a_body_that_does_more_runs_every_time(void **state) {
    kiln_body *const bodies[] = {branch_on_a_read, use_a_length, upload_a_counter, launch_on_the_input};
    kiln_kernel *k =
        kernel_from(*state, "__global__ void k(int *x) { for (int i = 0; i < 4; i++) x[i] += 3; }");
    for (int b = 0; b < 4; b++) {
        context c = {.dev = *state, .kernel = k};
        kiln_function *f = function_of(&c, bodies[b], 1, 1);
        for (int n = 1; n < 4; n++) {
            kiln_array *x = kiln_map("+", kiln_iota(c.dev, "int", KILN_SHAPE(4)), n), *out;
            const int added[] = {n % 2 ? 100 : 200, n - 1, n, 3};
            assert_ok(kiln_call(f, &out, x));
            assert_elements(int, out, i + n + added[b]);
            assert_elements(int, x, i + n);
            assert_int_equal(c.runs, n);
        }
    }
}

static void call_twice_then_loop(void *user, kiln_array *const *in, kiln_array **out) {
    context *c = entered(user);
    kiln_array *once;
    kiln_call(c->inner, &once, in[0]);
    kiln_call(c->inner, out, once);
    for (int i = 0; i < 130; i++)
        kiln_set(out, kiln_map("+", out[0], 1));
}

static void calls_and_loops_in_a_body_join_its_trace(void **state) {
    context inner = {.dev = *state, .captured = kiln_full(*state, "int", KILN_SHAPE(3), 5)};
    context outer = {.dev = *state, .inner = function_of(&inner, add_captured, 1, 1)};
    kiln_function *f = function_of(&outer, call_twice_then_loop, 1, 1);
    kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(3));
    for (int n = 0; n < 3; n++)
        assert_ok(kiln_call(f, &x, x));
    assert_elements(int, x, i + 3 * 140);
    assert_int_equal(outer.runs, 1);
    assert_ok(kiln_write(inner.captured, ((int[3]){0}), 3 * sizeof(int)));
    assert_ok(kiln_call(f, &x, x));
    assert_elements(int, x, i + 3 * 140 + 130);
}

static void gather(void *user, kiln_array *const *in, kiln_array **out) {
    entered(user);
    out[0] = kiln_gather(in[0], in[1]);
}

static void a_bad_index_spoils_only_its_own_call(void **state) {
    context c = {.dev = *state};
    kiln_function *f = function_of(&c, gather, 2, 1);
    kiln_array *x = kiln_iota(c.dev, "int", KILN_SHAPE(5, 2)), *good, *bad, *after, *again;
    assert_ok(kiln_call(f, &good, x, 3));
    assert_ok(kiln_call(f, &bad, x, 5));
    assert_ok(kiln_call(f, &after, bad, 0));
    assert_ok(kiln_call(f, &again, x, 4));
    int value;
    assert_elements(int, good, 6 + i);
    assert_fails(kiln_read(after, &value, sizeof value), KILN_ERROR_INDEX, "index 5");
    assert_elements(int, again, 8 + i);
}

static void misuse_is_refused(void **state) {
    context c = {.dev = *state};
    assert_null(kiln_function_new(c.dev, NULL, NULL, 1, 1));
    assert_error_has("body is NULL");
    assert_null(kiln_function_new(c.dev, scale, NULL, 65, 1));
    assert_error_has("up to 64");
    kiln_function *f = function_of(&c, scale, 3, 2);
    kiln_array *x = scrambled_array(c.dev, KILN_SHAPE(1000)), *out[2] = {x, x};
    assert_fails(kiln_call(NULL, out, x), KILN_ERROR_ARGUMENT, "up to 64");
    assert_fails(kiln_call(f, out, x), KILN_ERROR_ARGUMENT, "takes 3 inputs, but got 1");
    assert_null(out[1]);
    assert_fails(kiln_call(f, NULL, x, 1U, 1U), KILN_ERROR_ARGUMENT, "outputs is NULL");
    assert_fails(kiln_call(f, out, x, 1U, KILN_VALUE(c)), KILN_ERROR_ARGUMENT, "input 3 must be");
    assert_fails(kiln_call(f, out, x, 1U, kiln_iota(c.dev, "uint32_t", KILN_SHAPE(7))), KILN_ERROR_ARGUMENT,
                 "kiln_map");
    assert_null(out[0]);
    check_scale(f, x, 0, 1000, 1, 2);
}

static void add_bias(void *user, kiln_array *const *in, kiln_array **out) {
    out[0] = kiln_map("+", in[0], (kiln_array *)user);
}

static void captured_zeros_follow_a_kernel_that_writes_them(void **state) {
    kiln_array *x = kiln_iota(*state, "float", KILN_SHAPE(8)),
               *bias = kiln_zeros(*state, "float", KILN_SHAPE(8)), *out;
    kiln_function *f = kiln_function_new(*state, add_bias, bias, 1, 1);
    assert_ok(kiln_call(f, &out, x));
    assert_elements(float, out, i);
    kiln_program *p = kiln_compile(*state, "__global__ void fill(float *a) { a[threadIdx.x] = 5; }", NULL);
    assert_ok(kiln_launch(kiln_kernel_get(p, "fill"), KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(8)),
                          bias));
    assert_ok(kiln_call(f, &out, x));
    assert_elements(float, out, i + 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_body_runs_once_for_each_size),
        cmocka_unit_test(old_sizes_are_forgotten),
        cmocka_unit_test(captured_arrays_are_followed_and_left_alone),
        cmocka_unit_test(outside_handles_and_definitions_stay_current),
        cmocka_unit_test(any_array_may_be_an_output),
        cmocka_unit_test(a_body_that_does_more_runs_every_time),
        cmocka_unit_test(calls_and_loops_in_a_body_join_its_trace),
        cmocka_unit_test(a_bad_index_spoils_only_its_own_call),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(captured_zeros_follow_a_kernel_that_writes_them),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

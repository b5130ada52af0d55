/* How long handles and their memory live, and that a write through one handle changes no other. */
#include "support/counts.h"

#include <pthread.h>
#include <string.h>

enum { N = 1024, BYTES = N * sizeof(float) };

/* ---- Lifetimes ---- */

static void a_scope_ends_its_handles_and_the_scopes_inside_it(void **state) {
    kiln_device *dev = *state;
    kiln_array *outside = ramp(dev, N);
    kiln_scope *outer = kiln_scope_begin(dev);
    ramp(dev, N);
    kiln_release(ramp(dev, N));
    assert_made(kiln_scope_begin(dev));
    ramp(dev, N);
    assert_int_equal(live_bytes(dev), 3 * BYTES);
    assert_ok(kiln_scope_end(outer));
    assert_int_equal(live_bytes(dev), BYTES);
    assert_elements(float, outside, i % 8);
}

static void keep_moves_a_handle_out_by_one_scope(void **state) {
    kiln_device *dev = *state;
    kiln_scope *outer = kiln_scope_begin(dev), *inner = kiln_scope_begin(dev);
    kiln_array *once = kiln_keep(ramp(dev, N)), *always = kiln_keep(kiln_keep(kiln_keep(ramp(dev, N))));
    assert_ok(kiln_scope_end(inner));
    assert_elements(float, once, i % 8);
    assert_ok(kiln_scope_end(outer));
    assert_int_equal(live_bytes(dev), BYTES);
    assert_elements(float, always, i % 8);
}

static void a_lazy_array_holds_its_inputs_until_it_is_evaluated(void **state) {
    kiln_device *dev = *state;
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *sum = kiln_keep(kiln_map("+", ramp(dev, N), ramp(dev, N)));
    assert_ok(kiln_scope_end(scope));
    assert_int_equal(live_bytes(dev), 2 * BYTES);
    assert_elements(float, sum, i % 8 * 2);
    assert_int_equal(live_bytes(dev), BYTES);
    kiln_release(sum);
    assert_int_equal(live_bytes(dev), 0);
}

static void set_puts_the_next_handle_in_the_old_one_s_scope(void **state) {
    kiln_device *dev = *state;
    kiln_scope *outer = kiln_scope_begin(dev);
    kiln_array *x = ramp(dev, N);
    for (int step = 0; step < 3; step++) {
        kiln_scope *inner = kiln_scope_begin(dev);
        assert_ok(kiln_set(&x, kiln_map("+", x, ramp(dev, N))));
        assert_ok(kiln_set(&x, x));
        assert_ok(kiln_scope_end(inner));
    }
    assert_elements(float, x, i % 8 * 4);
    assert_int_equal(live_bytes(dev), BYTES);
    assert_ok(kiln_scope_end(outer));
    assert_int_equal(live_bytes(dev), 0);
}

static void *release(void *a) {
    kiln_release(a);
    return NULL;
}

static void *end_scope(void *scope) { return kiln_scope_end(scope) == KILN_OK ? scope : NULL; }

static void *on_another_thread(void *work(void *), void *argument) {
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, work, argument), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

static void *upload_one(void *dev) {
    return kiln_upload(dev, "float", KILN_SHAPE(), &(float){5}, sizeof(float));
}

static void scopes_belong_to_a_thread(void **state) {
    kiln_scope *scope = kiln_scope_begin(*state);
    kiln_array *theirs = on_another_thread(upload_one, *state);
    assert_null(on_another_thread(end_scope, scope));
    assert_ok(kiln_scope_end(scope));
    assert_true(read_float(theirs) == 5);
}

static void a_detached_handle_ends_only_by_release(void **state) {
    kiln_device *dev = *state;
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *a = kiln_detach(ramp(dev, N));
    assert_ok(kiln_set(&a, kiln_map("+", a, a)));
    assert_ok(kiln_scope_end(scope));
    assert_elements(float, a, i % 8 * 2);
    on_another_thread(release, a);
    assert_ok(kiln_wait(dev));
    assert_int_equal(live_bytes(dev), 0);
}

static void a_detached_handle_outlives_its_device(void **state) {
    kiln_array *stored = kiln_detach(ramp(*state, N)), *lazy = kiln_detach(kiln_map("+", stored, 1));
    kiln_release(kiln_detach(ramp(*state, N)));
    assert_made(kiln_scope_begin(*state));
    assert_made(kiln_borrow(ramp(*state, N), KILN_WRITE, NULL));
    kiln_close(*state);
    *state = NULL;
    float out[N];
    assert_int_equal(kiln_read(lazy, out, sizeof out), KILN_ERROR_ARGUMENT);
    assert_error_has("closed");
    assert_null(kiln_map("+", stored, lazy));
    assert_error_has("closed");
    kiln_release(stored);
    on_another_thread(release, lazy);
}

/* ---- Values ---- */

static kiln_status bump(kiln_device *dev, kiln_array *from, kiln_array *to) {
    kiln_program *program = kiln_compile(dev, KILN_C(__global__ void bump(const float *from, float *to, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) to[i] = from[i] + 100;
    }), NULL);
    int64_t size = elements_in(kiln_shape_of(to));
    return kiln_launch(kiln_kernel_get(program, "bump"), KILN_GRID(.threads = KILN_DIM(size)), from, to,
                       size);
}

static void add_by_write(kiln_device *dev, kiln_array *a) {
    (void)dev;
    float values[N];
    assert_ok(kiln_read(a, values, sizeof values));
    for (int i = 0; i < N; i++)
        values[i] += 100;
    assert_ok(kiln_write(a, values, sizeof values));
}

static void add_by_kernel(kiln_device *dev, kiln_array *a) { assert_ok(bump(dev, a, a)); }

static void add_by_borrow(kiln_device *dev, kiln_array *a) {
    float *address = kiln_borrow(a, KILN_READ_WRITE, NULL), *host = kiln_pinned_new(dev, BYTES);
    assert_made(address);
    assert_made(host);
    assert_ok(kiln_copy_async(dev, host, address, BYTES, NULL));
    assert_ok(kiln_wait(dev));
    for (int i = 0; i < N; i++)
        host[i] += 100;
    assert_ok(kiln_copy_async(dev, address, host, BYTES, NULL));
    assert_ok(kiln_return(a, NULL));
    assert_ok(kiln_pinned_free(dev, host));
}

static void (*const writers[])(kiln_device *, kiln_array *) = {add_by_write, add_by_kernel, add_by_borrow};
enum { WRITERS = sizeof writers / sizeof *writers };

static void earlier_arrays_keep_their_meaning(void **state) {
    for (int w = 0; w < WRITERS; w++)
        for (int evaluated = 0; evaluated < 2; evaluated++) {
            kiln_array *a = ramp(*state, N);
            kiln_array *earlier[] = {kiln_copy(a), kiln_reshape(a, KILN_SHAPE(2, N / 2)),
                                     kiln_slice(a, 0, 8, 24, 1), kiln_map("*", a, 1), kiln_cast(a, "float")};
            if (evaluated)
                assert_ok(kiln_eval_v(5, earlier));
            writers[w](*state, a);
            assert_elements(float, kiln_map("*", a, 1), i % 8 + 100);
            for (int e = 0; e < 5; e++)
                assert_elements(float, earlier[e], i % 8);
        }
}

static void equal_expressions_are_separate_values(void **state) {
    kiln_array *x = ramp(*state, N);
    for (int w = 0; w < WRITERS; w++) {
        kiln_array *zeros = kiln_zeros(*state, "float", KILN_SHAPE(N));
        kiln_array *other_zeros = kiln_zeros(*state, "float", KILN_SHAPE(N));
        kiln_array *twice = kiln_map("+", x, x), *also_twice = kiln_map("+", x, x);
        writers[w](*state, zeros);
        writers[w](*state, twice);
        assert_elements(float, zeros, 100);
        assert_elements(float, twice, i % 8 * 2 + 100);
        assert_elements(float, other_zeros, 0);
        assert_elements(float, also_twice, i % 8 * 2);
        assert_elements(float, kiln_map("+", x, x), i % 8 * 2);
    }
}

static void an_unshared_array_is_written_where_it_is(void **state) {
    kiln_array *a = ramp(*state, N), *total = kiln_map("+", a, a);
    assert_ok(kiln_eval(total));
    for (int w = 0; w < WRITERS; w++)
        writers[w](*state, a);
    assert_int_equal(peak_bytes(*state), 2 * BYTES);
    assert_elements(float, a, i % 8 + 100 * WRITERS);
}

static void a_view_is_refused_for_a_written_parameter(void **state) {
    kiln_array *a = ramp(*state, N);
    kiln_array *views[] = {kiln_slice(a, 0, 0, 8, 1), kiln_reshape(a, KILN_SHAPE(N)), kiln_reverse(a, 0),
                           kiln_transpose(kiln_reshape(a, KILN_SHAPE(2, N / 2)))};
    for (int v = 0; v < 4; v++) {
        assert_int_equal(bump(*state, a, views[v]), KILN_ERROR_ARGUMENT);
        assert_error_has("argument 2");
        assert_error_has("view");
    }
    assert_int_not_equal(kiln_wait(*state), KILN_OK);
    kiln_array *own = kiln_copy(views[0]);
    assert_ok(bump(*state, views[2], own));
    assert_elements(float, own, 107 - i);
    assert_elements(float, a, i % 8);
}

static void a_write_to_a_view_changes_that_handle_alone(void **state) {
    kiln_array *a = ramp(*state, 2 * N), *half = kiln_slice(a, 0, N, KILN_END, 1);
    add_by_write(*state, half);
    assert_elements(float, half, i % 8 + 100);
    assert_elements(float, a, i % 8);
}

static void borrowing_for_writing_shuts_out_array_calls(void **state) {
    kiln_array *a = ramp(*state, N);
    float out[N];
    assert_made(kiln_borrow(a, KILN_WRITE, NULL));
    assert_null(kiln_map("+", a, 1));
    assert_error_has("borrowed");
    assert_null(kiln_copy(a));
    assert_null(kiln_borrow(a, KILN_READ, NULL));
    assert_int_not_equal(kiln_read(a, out, sizeof out), KILN_OK);
    assert_int_not_equal(kiln_eval(a), KILN_OK);
    assert_shape(a, N);
    assert_ok(kiln_return(a, NULL));
    assert_elements(float, a, i % 8);
}

static void a_borrowed_address_stays_fixed_and_unchanged(void **state) {
    kiln_device *dev = *state;
    kiln_array *a = kiln_reverse(ramp(dev, N), 0);
    const void *address = kiln_borrow(a, KILN_READ, NULL);
    assert_made(address);
    assert_ptr_equal(kiln_borrow(a, KILN_READ, NULL), address);
    assert_elements(float, kiln_map("+", a, 1), 8 - i % 8);
    assert_int_not_equal(kiln_write(a, ((float[N]){0}), BYTES), KILN_OK);
    assert_error_has("borrowed");
    assert_null(kiln_borrow(a, KILN_WRITE, NULL));

    float *host = kiln_pinned_new(dev, BYTES);
    assert_ok(kiln_copy_async(dev, host, address, BYTES, NULL));
    assert_ok(kiln_wait(dev));
    for (int i = 0; i < N; i++)
        assert_true(host[i] == (float)(7 - i % 8));
    assert_ok(kiln_return(a, NULL));
    assert_ok(kiln_return(a, NULL));
    assert_int_not_equal(kiln_return(a, NULL), KILN_OK);
    assert_made(kiln_borrow(ramp(dev, 0), KILN_READ, NULL));
}

static void an_upload_s_memory_may_be_reused_at_once(void **state) {
    static float values[1 << 20];
    kiln_array *arrays[3];
    for (int k = 0; k < 3; k++) {
        for (size_t i = 0; i < sizeof values / sizeof *values; i++)
            values[i] = (float)k;
        arrays[k] =
            kiln_upload(*state, "float", KILN_SHAPE(sizeof values / sizeof *values), values, sizeof values);
    }
    for (int k = 0; k < 3; k++)
        assert_elements(float, arrays[k], k);
}

static void running_out_of_memory_loses_nothing(void **state) {
    kiln_device *dev = *state;
    const int64_t rows = INT64_C(1) << 28; /* a tebibyte in all */
    kiln_array *x = ramp(dev, N), *huge = kiln_map("+", kiln_replicate(x, 0, rows), 1);
    kiln_array *input = ramp(dev, N), *modest = kiln_map("*", input, 3);
    kiln_release(input);
    assert_int_equal(kiln_eval(modest, huge), KILN_ERROR_MEMORY);
    assert_error_has("1099511627776 bytes");
    assert_null(kiln_borrow(huge, KILN_READ, NULL));
    assert_int_equal(live_bytes(dev), 2 * BYTES);
    assert_elements(float, modest, i % 8 * 3);
    assert_elements(float, kiln_pick(huge, 0, -1), i % 8 + 1);
    assert_ok(kiln_wait(dev));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scope_ends_its_handles_and_the_scopes_inside_it),
        cmocka_unit_test(keep_moves_a_handle_out_by_one_scope),
        cmocka_unit_test(a_lazy_array_holds_its_inputs_until_it_is_evaluated),
        cmocka_unit_test(set_puts_the_next_handle_in_the_old_one_s_scope),
        cmocka_unit_test(scopes_belong_to_a_thread),
        cmocka_unit_test(a_detached_handle_ends_only_by_release),
        cmocka_unit_test(a_detached_handle_outlives_its_device),
        cmocka_unit_test(earlier_arrays_keep_their_meaning),
        cmocka_unit_test(equal_expressions_are_separate_values),
        cmocka_unit_test(an_unshared_array_is_written_where_it_is),
        cmocka_unit_test(a_view_is_refused_for_a_written_parameter),
        cmocka_unit_test(a_write_to_a_view_changes_that_handle_alone),
        cmocka_unit_test(borrowing_for_writing_shuts_out_array_calls),
        cmocka_unit_test(a_borrowed_address_stays_fixed_and_unchanged),
        cmocka_unit_test(an_upload_s_memory_may_be_reused_at_once),
        cmocka_unit_test(running_out_of_memory_loses_nothing),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

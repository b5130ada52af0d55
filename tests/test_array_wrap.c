/* Wrapped memory: where writes land, what earlier arrays keep, and when the memory goes back. */
#include "support/arrays.h"
#include "support/foreign.h"

enum { N = 1000 };
#define DOUBLED "uint32_t (uint32_t a) { return 2 * a; }"

static kiln_status add_one(kiln_device *dev, kiln_array *a) {
    kiln_program *p = kiln_compile(dev, KILN_C(__global__ void add_one(unsigned *x, int n) {
                                       int i = blockIdx.x * blockDim.x + threadIdx.x;
                                       if (i < n)
                                           x[i]++;
                                   }),
                                   NULL);
    return kiln_launch(kiln_kernel_get(p, "add_one"), KILN_GRID(.threads = KILN_DIM(N)), a, N);
}

static void count_release(void *user) { ++*(int *)user; }

static kiln_array *wrap(kiln_device *dev, uint32_t *memory, const kiln_wrap_options *options) {
    kiln_array *a = kiln_wrap(dev, "uint32_t", KILN_SHAPE(N), memory, options);
    assert_made(a);
    return a;
}

static void wrapping_copies_nothing(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N);
    uint64_t live = kiln_stats_of(*state).live_bytes;
    kiln_array *a = wrap(*state, memory, NULL);
    assert_ptr_equal(kiln_borrow(a, KILN_READ_WRITE, NULL), memory);
    assert_ok(kiln_return(a, NULL));
    kiln_array *tail = kiln_slice(a, 0, 3, KILN_END, 1);
    assert_ptr_equal(kiln_borrow(tail, KILN_READ, NULL), memory + 3);
    assert_int_equal(kiln_stats_of(*state).live_bytes, live);
    assert_elements(uint32_t, kiln_map(DOUBLED, a), 2 * scrambled(i));
}

static void aligned_memory_runs_the_same_kernels(void **state) {
    kiln_array *own = scrambled_array(*state, KILN_SHAPE(N));
    uint64_t programs[2];
    for (int wrapped = 0; wrapped < 2; wrapped++) {
        kiln_array *a = wrapped ? wrap(*state, foreign_scrambled(*state, N + 4) + 4, NULL) : own;
        assert_ok(kiln_eval(kiln_map(DOUBLED, a)));
        assert_ok(kiln_eval(kiln_max(kiln_map("+", a, 1), 0)));
        programs[wrapped] = kiln_stats_of(*state).compiles + kiln_stats_of(*state).cache_hits;
    }
    assert_int_equal(programs[1], programs[0]);
}

static void writes_land_and_earlier_arrays_keep_their_meaning(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N), zeros[N] = {0};
    kiln_array *a = wrap(*state, memory, NULL);
    kiln_array *lazy = kiln_map(DOUBLED, a), *copy = kiln_copy(a), *tail = kiln_slice(a, 0, 3, KILN_END, 1);
    assert_ok(kiln_eval(tail));
    for (int turn = 0; turn < 3; turn++)
        assert_ok(add_one(*state, a));
    assert_foreign(*state, memory, N, scrambled(i) + 3);
    kiln_array *later = kiln_map(DOUBLED, a);
    assert_ok(kiln_write(a, zeros, sizeof zeros));
    assert_foreign(*state, memory, N, 0);
    kiln_array *last = kiln_map(DOUBLED, a);
    assert_ptr_equal(kiln_borrow(a, KILN_WRITE, NULL), memory);
    assert_ok(kiln_copy_async(*state, memory, foreign_scrambled(*state, N), sizeof zeros, NULL));
    assert_ok(kiln_return(a, NULL));

    assert_elements(uint32_t, a, scrambled(i));
    assert_elements(uint32_t, last, 0);
    assert_elements(uint32_t, later, 2 * (scrambled(i) + 3));
    assert_elements(uint32_t, lazy, 2 * scrambled(i));
    assert_elements(uint32_t, copy, scrambled(i));
    assert_elements(uint32_t, tail, scrambled(i + 3));
}

static void only_the_handle_writes_the_memory(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N);
    kiln_array *a = wrap(*state, memory, NULL), *copy = kiln_copy(a);
    kiln_release(a);
    assert_ok(add_one(*state, copy));
    assert_elements(uint32_t, copy, scrambled(i) + 1);
    a = wrap(*state, memory, NULL);
    assert_ok(kiln_set(&a, kiln_map(DOUBLED, a)));
    assert_elements(uint32_t, a, 2 * scrambled(i));
    a = wrap(*state, memory, NULL);
    assert_ok(kiln_set(&a, kiln_scatter("replace", a, 5, 0)));
    assert_elements(uint32_t, a, i == 5 ? 0 : scrambled(i));
    assert_foreign(*state, memory, N, scrambled(i));
}

static void a_refused_launch_leaves_the_handle_at_home(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N);
    kiln_array *a = wrap(*state, memory, NULL), *lazy = kiln_map(DOUBLED, a);
    assert_int_not_equal(kiln_launch(NULL, KILN_GRID(.threads = KILN_DIM(N)), a), KILN_OK);
    assert_int_not_equal(kiln_wait(*state), KILN_OK);
    assert_ok(add_one(*state, a));
    assert_foreign(*state, memory, N, scrambled(i) + 1);
    assert_elements(uint32_t, lazy, 2 * scrambled(i));
}

static void read_only_memory_is_never_written(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N), zeros[N] = {0};
    kiln_array *a = wrap(*state, memory, &(kiln_wrap_options){.read_only = true});
    for (int way = 0; way < 4; way++) {
        assert_false(way == 0   ? add_one(*state, a) == KILN_OK
                     : way == 1 ? kiln_write(a, zeros, sizeof zeros) == KILN_OK
                     : way == 2 ? kiln_assign(a, 0) == KILN_OK
                                : kiln_borrow(a, KILN_WRITE, NULL) != NULL);
        assert_error_has("read-only");
        kiln_wait(*state);
    }
    assert_ok(add_one(*state, kiln_copy(a)));
    assert_foreign(*state, memory, N, scrambled(i));
}

static void a_borrowed_view_holds_writes_off(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N), zeros[N] = {0};
    kiln_array *a = wrap(*state, memory, NULL), *head = kiln_slice(a, 0, 0, 10, 1);
    assert_made(kiln_borrow(head, KILN_READ, NULL));
    assert_int_equal(kiln_write(a, zeros, sizeof zeros), KILN_ERROR_ARGUMENT);
    assert_error_has("still lent out");
    assert_int_equal(kiln_unwrap(a), KILN_ERROR_ARGUMENT);
    kiln_array *other = kiln_copy(head);
    kiln_release(head);
    assert_ok(kiln_write(a, zeros, sizeof zeros));
    assert_elements(uint32_t, other, scrambled(i));
}

static void release_comes_after_the_last_use(void **state) {
    int released = 0;
    kiln_wrap_options options = {.release = count_release, .user = &released};
    uint32_t *memory = foreign_scrambled(*state, N);
    kiln_array *a = wrap(*state, memory, &options), *lazy = kiln_map(DOUBLED, a);
    kiln_release(a);
    assert_ok(kiln_wait(*state));
    assert_int_equal(released, 0);
    assert_elements(uint32_t, lazy, 2 * scrambled(i));
    assert_int_equal(released, 1);

    assert_null(kiln_wrap(*state, "uint32_t", KILN_SHAPE(-1), memory, &options));
    assert_made(kiln_wrap(*state, "uint32_t", KILN_SHAPE(0, 3), NULL, &options));
    kiln_array *detached = kiln_detach(wrap(*state, memory, &options));
    kiln_close(*state);
    *state = NULL;
    assert_int_equal(released, 3);
    kiln_release(detached);
}

static void release_array(void *user) { kiln_release(user); }

static void release_may_call_kiln(void **state) {
    kiln_array *owner = scrambled_array(*state, KILN_SHAPE(N));
    kiln_wrap_options options = {.release = release_array, .user = owner};
    kiln_release(wrap(*state, kiln_borrow(owner, KILN_WRITE, NULL), &options));
    assert_ok(kiln_wait(*state));
    assert_int_equal(kiln_stats_of(*state).live_bytes, 0);
}

static void unwrapping_gives_the_memory_back(void **state) {
    int released = 0;
    uint32_t *memory = foreign_scrambled(*state, N);
    kiln_array *a = wrap(*state, memory, &(kiln_wrap_options){.release = count_release, .user = &released});
    kiln_array *lazy = kiln_map(DOUBLED, a);
    assert_ok(kiln_unwrap(a));
    assert_int_equal(released, 1);
    assert_ok(kiln_assign(wrap(*state, memory, NULL), 0));
    assert_elements(uint32_t, lazy, 2 * scrambled(i));
    assert_null(kiln_map(DOUBLED, a));
    assert_error_has("unwrapped");
    assert_int_equal(add_one(*state, a), KILN_ERROR_ARGUMENT);
    assert_error_has("unwrapped");
    kiln_release(a);
    assert_int_equal(kiln_unwrap(lazy), KILN_ERROR_ARGUMENT);

    a = wrap(*state, memory, NULL);
    assert_ok(kiln_assign(a, kiln_gather(lazy, kiln_full(*state, "int", KILN_SHAPE(N), N))));
    assert_int_equal(kiln_unwrap(a), KILN_ERROR_INDEX);
}

static void assignment_takes_one_pass_and_no_memory(void **state) {
    kiln_device *dev = *state;
    uint32_t *memory = foreign_scrambled(dev, N);
    kiln_array *a = wrap(dev, memory, NULL), *source = scrambled_array(dev, KILN_SHAPE(N));
    kiln_stats before = kiln_stats_of(dev);
    for (int turn = 0; turn < 3; turn++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        assert_ok(kiln_assign(a, kiln_map(DOUBLED, turn ? a : source)));
        assert_ok(kiln_scope_end(scope));
    }
    assert_int_equal(kiln_stats_of(dev).launches, before.launches + 3);
    assert_int_equal(kiln_stats_of(dev).peak_bytes, before.peak_bytes);
    assert_foreign(dev, memory, N, 8 * scrambled(i));
}

static void any_value_can_be_assigned(void **state) {
    for (int shift = 0; shift < 2; shift++) {
        uint32_t *memory = foreign_scrambled(*state, N + 2) + shift;
        kiln_array *a = wrap(*state, memory, NULL), *first = kiln_map(DOUBLED, a);
        assert_ok(kiln_assign(a, kiln_reverse(a, 0)));
        assert_foreign(*state, memory, N, scrambled(N - 1 - i + shift));
        assert_ok(kiln_assign(a, a));
        kiln_array *second = kiln_map(DOUBLED, kiln_roll(a, 0, 1));
        assert_ok(kiln_assign(a, second));
        assert_ok(kiln_assign(a, kiln_pick(a, 0, 1)));
        assert_foreign(*state, memory, N, 2 * scrambled(N - 1 + shift));
        assert_ok(kiln_assign(a, scrambled_array(*state, KILN_SHAPE(N))));
        assert_foreign(*state, memory, N, scrambled(i));
        assert_ok(kiln_assign(a, 7));
        assert_foreign(*state, memory, N + 1, i < N ? 7 : scrambled(i + shift));
        assert_elements(uint32_t, first, 2 * scrambled(i + shift));
        assert_elements(uint32_t, second, 2 * scrambled((N - i) % N + shift));
    }
    kiln_array *own = scrambled_array(*state, KILN_SHAPE(N)), *earlier = kiln_copy(own);
    assert_ok(kiln_assign(own, kiln_map(DOUBLED, own)));
    assert_elements(uint32_t, own, 2 * scrambled(i));
    assert_elements(uint32_t, earlier, scrambled(i));
}

static void a_failed_assignment_loses_nothing(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N), out[N];
    kiln_array *arrays[] = {wrap(*state, memory, NULL), scrambled_array(*state, KILN_SHAPE(N))};
    for (int k = 0; k < 2; k++) {
        kiln_array *a = arrays[k];
        assert_int_equal(kiln_assign(a, kiln_map("uint32_t (uint32_t a) { return nothing; }", a)),
                         KILN_ERROR_COMPILE);
        assert_int_equal(kiln_read(a, out, sizeof out), KILN_ERROR_COMPILE);
        assert_int_equal(kiln_assign(a, kiln_zeros(*state, "float", KILN_SHAPE(N))), KILN_ERROR_ARGUMENT);
        assert_error_has("must be uint32_t");
        assert_int_equal(kiln_assign(a, kiln_zeros(*state, "uint32_t", KILN_SHAPE(2))), KILN_ERROR_ARGUMENT);
        assert_error_has("does not broadcast");
        assert_int_equal(kiln_wait(*state), KILN_ERROR_ARGUMENT);
        kiln_read(a, out, sizeof out);
        assert_elements(uint32_t, a, scrambled(i));
    }
    assert_ok(add_one(*state, arrays[0]));
    assert_foreign(*state, memory, N, scrambled(i) + 1);
}

static void count_down(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[0] = kiln_map("bool (int left) { return left > 1; }", in[1]);
    out[1] = kiln_map("-", in[1], 1);
    out[2] = kiln_map(DOUBLED, in[2]);
}

static void loops_write_wrapped_state(void **state) {
    kiln_function *f = kiln_function_new(*state, count_down, NULL, 3, 3);
    for (int shift = 0; shift < 2; shift++) {
        uint32_t *memory = foreign_scrambled(*state, N + 1) + shift;
        kiln_array *a = wrap(*state, memory, NULL), *earlier = kiln_copy(a);
        kiln_array *going = kiln_full(*state, "bool", KILN_SHAPE(), true);
        kiln_array *left = kiln_full(*state, "int", KILN_SHAPE(), 8);
        assert_ok(kiln_repeat(2, f, going, left, a));
        assert_foreign(*state, memory, N, scrambled(i + shift) << 2);
        assert_ok(kiln_if(going, f, going, left, a));
        assert_ok(kiln_while(f, going, left, a));
        assert_foreign(*state, memory, N, scrambled(i + shift) << 8);
        assert_elements(uint32_t, earlier, scrambled(i + shift));
    }
}

static void replays_write_wrapped_memory(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N);
    kiln_array *a = wrap(*state, memory, NULL);
    kiln_recording *recording = kiln_record_begin(*state);
    assert_ok(add_one(*state, a));
    assert_ok(kiln_record_end(recording));
    assert_ok(kiln_replay(recording, NULL));
    kiln_array *between = kiln_copy(a);
    assert_ok(kiln_replay(recording, NULL));
    assert_ok(kiln_unwrap(a));
    assert_int_equal(kiln_replay(recording, NULL), KILN_ERROR_ARGUMENT);
    kiln_wait(*state);
    assert_foreign(*state, memory, N, scrambled(i) + 2);
    assert_elements(uint32_t, between, scrambled(i) + 1);
}

static void any_strides_are_read(void **state) {
    static const struct {
        int64_t dims[3], strides[3], first;
    } cases[] = {{{4, 5, 6}, {30, 6, 1}, 0},      {{4, 5, 6}, {1, 4, 20}, 0},
                 {{4, 5, 6}, {-100, 10, 1}, 301}, {{4, 5, 3}, {200, -20, 3}, 80},
                 {{4, 5, 6}, {0, 1, 0}, 7},       {{4, 1, 6}, {0, 99999, 0}, 9},
                 {{4, 5, 6}, {1, 1, 1}, 0},       {{4, 5, 6}, {97, -13, 2}, 60},
                 {{1, 1, 334}, {5, 5, -3}, 999},  {{0, 4, 6}, {7, 7, 7}, 0}};
    uint32_t *memory = foreign_scrambled(*state, N);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        const int64_t *d = cases[k].dims, *s = cases[k].strides;
        kiln_array *a = kiln_wrap(*state, "uint32_t", KILN_SHAPE(d[0], d[1], d[2]), memory + cases[k].first,
                                  &(kiln_wrap_options){.strides = s});
        kiln_array *copy = kiln_copy(a);
        assert_shape(a, d[0], d[1], d[2]);
        assert_made(kiln_borrow(a, KILN_READ, NULL));
        assert_ok(kiln_return(a, NULL));
        assert_int_equal(kiln_assign(a, a) == KILN_OK, k == 0 || d[0] == 0);
        kiln_wait(*state);
        assert_ok(kiln_unwrap(a));
        assert_elements(
            uint32_t, copy,
            scrambled(cases[k].first + i / (d[1] * d[2]) * s[0] + i / d[2] % d[1] * s[1] + i % d[2] * s[2]));
    }
}

static void bad_memory_is_named(void **state) {
    uint32_t *memory = foreign_scrambled(*state, N);
    assert_null(kiln_wrap(*state, "float", KILN_SHAPE(4), NULL, NULL));
    assert_error_has("the address is NULL");
    assert_null(kiln_wrap(*state, "float", KILN_SHAPE(4), memory, NULL));
    assert_error_has("the pointer is to unsigned");
    assert_null(kiln_wrap(*state, "uint4", KILN_SHAPE(4), memory + 1, NULL));
    assert_error_has("not aligned to 16 bytes");
    assert_null(kiln_wrap(*state, "uint32_t", KILN_SHAPE(4), memory,
                          &(kiln_wrap_options){.strides = (int64_t[]){INT64_MIN}}));
    assert_error_has("beyond any memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrapping_copies_nothing),
        cmocka_unit_test(aligned_memory_runs_the_same_kernels),
        cmocka_unit_test(writes_land_and_earlier_arrays_keep_their_meaning),
        cmocka_unit_test(only_the_handle_writes_the_memory),
        cmocka_unit_test(a_refused_launch_leaves_the_handle_at_home),
        cmocka_unit_test(read_only_memory_is_never_written),
        cmocka_unit_test(a_borrowed_view_holds_writes_off),
        cmocka_unit_test(release_comes_after_the_last_use),
        cmocka_unit_test(release_may_call_kiln),
        cmocka_unit_test(unwrapping_gives_the_memory_back),
        cmocka_unit_test(assignment_takes_one_pass_and_no_memory),
        cmocka_unit_test(any_value_can_be_assigned),
        cmocka_unit_test(a_failed_assignment_loses_nothing),
        cmocka_unit_test(loops_write_wrapped_state),
        cmocka_unit_test(replays_write_wrapped_memory),
        cmocka_unit_test(any_strides_are_read),
        cmocka_unit_test(bad_memory_is_named),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

/* Several devices at once: copies between them, and the refusal of every call that mixes them. */
#include "support/arrays.h"

#include <string.h>

enum { N = 1000 };
#define DOUBLED "uint32_t (uint32_t a) { return 2 * a; }"

static void values_visit_every_device(void **state) {
    kiln_device *route[] = {*state, kiln_open(support_device_name()), kiln_open("cpu"), kiln_open("cuda:1"),
                            *state};
    kiln_array *a = kiln_slice(scrambled_array(*state, KILN_SHAPE(N + 1)), 0, 1, KILN_END, 1);
    kiln_array *empty = kiln_zeros(*state, "half", KILN_SHAPE(3, 0));
    int visits = 0;
    for (size_t i = 0; i < sizeof route / sizeof *route; i++) {
        if (!route[i])
            continue;
        a = kiln_map(DOUBLED, kiln_copy_to(route[i], a));
        empty = kiln_copy_to(route[i], empty);
        visits++;
    }
    for (int i = 1; i < 4; i++)
        kiln_close(route[i]);
    assert_elements(uint32_t, a, scrambled(i + 1) << visits);
    assert_shape(empty, 3, 0);
}

static void filters_and_failures_travel(void **state) {
    kiln_device *other = kiln_open("cpu");
    kiln_array *numbers = kiln_iota(*state, "int", KILN_SHAPE(N));
    kiln_array *even = kiln_copy_to(other, kiln_filter("bool (int a) { return a % 2 == 0; }", numbers));
    assert_shape(even, N / 2);
    assert_elements(int, even, 2 * i);
    assert_null(kiln_copy_to(other, kiln_gather(numbers, kiln_map("+", numbers, 1))));
    assert_error_has("out of range");
    kiln_close(other);
}

KILN_SHARED(
    body_source, typedef struct { float x, y; } point; typedef struct {
        point at[2];
        short tag;
    } body;)

static void structs_need_the_same_layout(void **state) {
    kiln_device *other = kiln_open("cpu");
    assert_ok(kiln_define(*state, body_source));
    assert_ok(kiln_define(*state, "typedef double length;"));
    body bodies[2] = {{{{1, 2}, {3, 4}}, 5}, {{{6, 7}, {8, 9}}, 10}};
    kiln_array *a = kiln_upload(*state, "body", KILN_SHAPE(2), bodies, sizeof bodies);
    assert_null(kiln_copy_to(other, a));
    assert_error_has("body is not defined on the device to copy to");
    assert_ok(kiln_define(other, "typedef struct { float y, x; } point;"
                                 "typedef struct { point at[2]; short tag; } body;"));
    assert_null(kiln_copy_to(other, a));
    assert_error_has("define body differently");
    assert_string_equal(kiln_type_of(kiln_copy_to(other, kiln_zeros(*state, "length", KILN_SHAPE(2)))),
                        "double");
    kiln_close(other);

    assert_ok(kiln_define(other = kiln_open("cpu"), body_source));
    assert_elements(float, kiln_map("float (body b) { return b.at[1].y + b.tag; }", kiln_copy_to(other, a)),
                    i ? 19 : 9);
    kiln_close(other);
}

static void pass_on(void *user, kiln_array *const *in, kiln_array **out) { out[0] = user ? user : in[0]; }

static void check_refusal(bool succeeded, const char *call) {
    if (succeeded || (!strstr(kiln_error(), "different devices") && !strstr(kiln_error(), "another device")))
        fail_msg("%s gave \"%s\"", call, succeeded ? "no error" : kiln_error());
    kiln_open("nothing"); /* so that the next call cannot pass by this one's message */
}
#define REFUSED(call) check_refusal((call) != NULL, #call)
#define FAILS(call) check_refusal((call) == KILN_OK, #call)

static void array_calls_refuse_a_mix(void **state) {
    kiln_device *dev = *state, *other = kiln_open(support_device_name());
    kiln_array *a = kiln_zeros(dev, "int", KILN_SHAPE(4)), *b = kiln_zeros(other, "int", KILN_SHAPE(4));
    kiln_array *one = kiln_zeros(other, "int", KILN_SHAPE()),
               *mask = kiln_zeros(other, "bool", KILN_SHAPE(4));
    const char *stencil = "int (const int w[3], const int v[3]) { return w[0] + v[2]; }";
    REFUSED(kiln_map("+", a, b));
    REFUSED(kiln_generate(dev, KILN_SHAPE(4), "int (int64_t i, int b) { return b; }", b));
    REFUSED(kiln_full(dev, "int", KILN_SHAPE(4), one));
    REFUSED(kiln_concatenate(0, a, b));
    REFUSED(kiln_gather(a, b));
    REFUSED(kiln_fold("+", one, a, 0));
    REFUSED(kiln_scan("+", one, a, 0, KILN_EXCLUSIVE));
    REFUSED(kiln_fold_segments("+", 0, a, b));
    REFUSED(kiln_fold_segments("+", one, a, a));
    REFUSED(kiln_scan_segments("+", 0, a, b, KILN_INCLUSIVE));
    REFUSED(kiln_scan_segments("+", one, a, a, KILN_INCLUSIVE));
    REFUSED(kiln_scatter("+", a, b, a));
    REFUSED(kiln_scatter("+", a, a, b));
    REFUSED(kiln_scatter_if("+", a, a, a, mask));
    REFUSED(kiln_compress(mask, a));
    REFUSED(kiln_sort_by(a, b));
    REFUSED(kiln_stencil(stencil, KILN_CLAMP, a, b));
    REFUSED(kiln_stencil(stencil, KILN_CLAMP, a, KILN_BOUNDED(b, KILN_WRAP)));
    REFUSED(kiln_explain(KILN_TEXT, a, b));
    FAILS(kiln_eval(a, b));
    FAILS(kiln_assign(a, b));

    kiln_function *f = kiln_function_new(dev, pass_on, NULL, 1, 1),
                  *g = kiln_function_new(other, pass_on, NULL, 1, 1);
    kiln_array *out, *yes = kiln_full(dev, "bool", KILN_SHAPE(), true);
    FAILS(kiln_call(f, &out, b));
    FAILS(kiln_call(kiln_function_new(dev, pass_on, b, 1, 1), &out, a));
    FAILS(kiln_repeat(2, f, b));
    FAILS(kiln_while(g, yes));
    FAILS(kiln_if(yes, g, b));
    assert_int_equal(kiln_if_else(yes, f, g, a), KILN_ERROR_ARGUMENT);
    assert_error_has("the same device");
    kiln_close(other);
}

static void launches_and_streams_refuse_a_mix(void **state) {
    kiln_device *dev = *state, *other = kiln_open(support_device_name());
    kiln_array *a = kiln_zeros(dev, "int", KILN_SHAPE(1)), *b = kiln_zeros(other, "int", KILN_SHAPE(1));
    kiln_stream *stream = kiln_stream_new(other);
    kiln_kernel *k = kiln_kernel_get(kiln_compile(dev, "__global__ void k(const int *x) {}", NULL), "k");
    int value = 0, *pinned = kiln_pinned_new(dev, sizeof value);
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1)), a));
    assert_ok(kiln_record_end(recording));
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1)), a));

    FAILS(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1)), b));
    FAILS(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1), .stream = stream), a));
    FAILS(kiln_replay(recording, stream));
    FAILS(kiln_stream_wait(dev, stream));
    FAILS(kiln_copy_async(dev, pinned, pinned, sizeof value, stream));
    FAILS(kiln_write_async(a, &value, sizeof value, stream));
    FAILS(kiln_read_async(a, &value, sizeof value, stream));
    REFUSED(kiln_upload_async(dev, "int", KILN_SHAPE(), &value, sizeof value, stream));
    REFUSED(kiln_stream_native(dev, stream));
    REFUSED(kiln_event_record(dev, stream));
    REFUSED(kiln_timer_start(dev, stream));
    REFUSED(kiln_wrap(dev, "int", KILN_SHAPE(), pinned, &(kiln_wrap_options){.stream = stream}));
    REFUSED(kiln_to_dlpack(a, KILN_READ, stream));
    REFUSED(kiln_borrow(a, KILN_READ, stream));
    assert_made(kiln_borrow(a, KILN_READ, NULL));
    FAILS(kiln_return(a, stream));
    assert_ok(kiln_return(a, NULL));
    double milliseconds;
    FAILS(kiln_stream_follow(stream, kiln_event_record(dev, NULL)));
    FAILS(kiln_event_elapsed(kiln_event_record(dev, NULL), kiln_event_record(other, NULL), &milliseconds));
    kiln_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_visit_every_device),         cmocka_unit_test(filters_and_failures_travel),
        cmocka_unit_test(structs_need_the_same_layout),      cmocka_unit_test(array_calls_refuse_a_mix),
        cmocka_unit_test(launches_and_streams_refuse_a_mix),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

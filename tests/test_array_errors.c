/* Bad input to the array calls: each message names the cause, nothing is lost, and the device stays usable.
 */
#include "support/counts.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

static void check_message(const char *const *parts, int line) {
    for (; *parts; parts++)
        support_check_contains(kiln_error(), *parts, __FILE__, line);
}

/* The message must hold all the parts. */
#define assert_refused(handle, ...)                                                                          \
    do {                                                                                                     \
        assert_null(handle);                                                                                 \
        check_message((const char *const[]){__VA_ARGS__, NULL}, __LINE__);                                   \
    } while (0)
#define assert_fails(call, status, ...)                                                                      \
    do {                                                                                                     \
        assert_int_equal(call, status);                                                                      \
        check_message((const char *const[]){__VA_ARGS__, NULL}, __LINE__);                                   \
    } while (0)

static void assert_usable(kiln_device *dev) { assert_true(read_float(kiln_sum(ramp(dev, 8), 0)) == 28); }

static void bad_data_and_shapes_are_refused(void **state) {
    kiln_device *dev = *state;
    float x[4] = {1, 2, 3, 4};
    double wide[2] = {0};
    assert_refused(kiln_upload(dev, "flaot", KILN_SHAPE(4), x, sizeof x), "flaot");
    assert_refused(kiln_upload(dev, NULL, KILN_SHAPE(4), x, sizeof x), "kiln_upload", "type");
    assert_refused(kiln_upload(dev, "float", KILN_SHAPE(5), x, sizeof x), "float[5]", "20", "16");
    assert_refused(kiln_upload(dev, "float", KILN_SHAPE(4), wide, sizeof wide), "float[4]", "double");
    assert_refused(kiln_upload(dev, "float", KILN_SHAPE(4), &wide, sizeof wide), "float[4]", "double");
    const double *pointers[] = {wide, wide + 1};
    assert_refused(kiln_upload(dev, "double", KILN_SHAPE(1), &pointers[0], 8), "pointer to double", "the &");
    assert_made(kiln_upload(dev, "uint64_t", KILN_SHAPE(2), pointers, sizeof pointers));
    const int matrix[2][2] = {{0}};
    assert_refused(kiln_upload(dev, "float", KILN_SHAPE(2, 2), matrix, sizeof matrix), "pointer is to int");
    assert_made(kiln_upload(dev, "int", KILN_SHAPE(2, 2), matrix, sizeof matrix));
    assert_refused(kiln_upload(dev, "int", KILN_SHAPE(4), x, sizeof x), "int[4]", "float");
    assert_refused(kiln_upload(dev, "float", KILN_SHAPE(4), NULL, sizeof x), "NULL");
    assert_refused(kiln_zeros(dev, "float", KILN_SHAPE(3, -2)), "kiln_zeros", "-2");
    assert_refused(kiln_zeros(dev, "float", KILN_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1)), "8", "9");
    assert_refused(kiln_zeros(dev, "float", KILN_SHAPE(INT64_MAX / 2, 8)), "too many");
    assert_refused(kiln_zeros(dev, "void", KILN_SHAPE(1)), "void");
    assert_refused(kiln_zeros(dev, "float *", KILN_SHAPE(1)), "float*");
    assert_refused(kiln_zeros(dev, "", KILN_SHAPE(1)), "type");
    assert_refused(kiln_full(dev, "uint8_t", KILN_SHAPE(1), 256), "256", "uint8_t");
    assert_refused(kiln_iota(dev, "float2", KILN_SHAPE(1)), "float2");
    assert_refused(kiln_random_uniform(dev, "int4", KILN_SHAPE(1), 0), "int4");
    assert_refused(kiln_random_normal(dev, "int", KILN_SHAPE(1), 0), "float or double", "int");
    assert_ok(kiln_define(dev, "typedef struct { char bytes[1025]; } slab;"));
    assert_refused(kiln_zeros(dev, "slab", KILN_SHAPE(1)), "slab", "1025", "1024");

    kiln_array *a = ramp(dev, 4);
    assert_fails(kiln_read(a, x, 12), KILN_ERROR_ARGUMENT, "kiln_read", "16", "12");
    assert_fails(kiln_read(a, wide, sizeof wide), KILN_ERROR_ARGUMENT, "double");
    assert_fails(kiln_write(a, x, 20), KILN_ERROR_ARGUMENT, "kiln_write", "16", "20");
    assert_fails(kiln_return(a, NULL), KILN_ERROR_ARGUMENT, "not borrowed");
    assert_refused(kiln_borrow(a, (kiln_access)0, NULL), "KILN_READ");
    assert_refused(kiln_explain((kiln_format)7, a), "KILN_TEXT");
    assert_true(x[3] == 4);
    assert_elements(float, a, i);
}

static void inputs_that_do_not_fit_a_function_are_refused(void **state) {
    kiln_device *dev = *state;
    kiln_array *x = ramp(dev, 4), *k = kiln_iota(dev, "int", KILN_SHAPE(4));
    assert_refused(kiln_map("+", x, ramp(dev, 5)), "float[4]", "float[5]");
    assert_refused(kiln_map("+", x, k), "float[4]", "int[4]");
    assert_refused(kiln_map("+", x), "two inputs");
    assert_refused(kiln_map("+", 1, 2), "array");
    assert_refused(kiln_map("^", x, x), "^", "float");
    assert_refused(kiln_map("plus", x, x), "plus");
    assert_refused(kiln_map(NULL, x), "function");
    assert_refused(kiln_map("float (float x) { 2 * x; }", x), "no return statement");
    assert_refused(kiln_map("+", k, 0.5), "0.5", "int");
    assert_refused(kiln_map("+", k, INT64_MAX), "9223372036854775807");
    assert_refused(kiln_map("+", x, KILN_NONE), "kiln_map", "number");
    assert_refused(kiln_map("+", x, &dev), "kiln_map", "number");
    assert_refused(kiln_map("+", x, KILN_VALUE(1.0)), "8", "float");
    assert_refused(kiln_map("float twice(float v) { return 2 * v; }", k), "twice", "(v)", "float", "int[4]");
    assert_refused(kiln_map("float twice(float v) { return 2 * v; }", x, x), "twice", "1", "2");
    assert_refused(kiln_map("float (real v) { return v; }", x), "real");
    assert_refused(kiln_map("void (float v) {}", x), "void");
    assert_refused(kiln_map("float (float v) { return v;", x), "brackets");
    assert_refused(kiln_map("float (kiln_view<float, 2> v) { return v(0, 0); }", x), "rank 2", "float[4]");
    assert_refused(kiln_map("float (const float w[3]) { return w[0]; }", x), "kiln_stencil");
    assert_refused(kiln_generate(dev, KILN_SHAPE(2, 2), "int (int64_t i) { return i; }"),
                   "2 int64_t indices");
    assert_refused(kiln_generate(dev, KILN_SHAPE(300), "int (uint8_t i) { return i; }"), "uint8_t");
    assert_refused(kiln_stencil("float (const float w[4]) { return w[0]; }", KILN_CLAMP, x), "odd", "4");
    assert_refused(kiln_stencil("float (const float w[3][3]) { return 0; }", KILN_WRAP, x), "2 axes",
                   "float[4]");
    assert_refused(kiln_stencil("int (const int w[3]) { return w[0]; }", KILN_FILL(0.5), k), "KILN_FILL",
                   "0.5");
    assert_refused(kiln_stencil("int (const int w[3]) { return w[0]; }", KILN_OUTSIDE("+"), k), "boundary");
    assert_refused(kiln_field(kiln_zeros(dev, "float2", KILN_SHAPE(1)), "z"), "\"z\"", "x, y");
    assert_refused(kiln_field(x, "x"), "float", "\"x\"");
    assert_refused(kiln_cast(x, "float2"), "float", "float2");
    assert_int_equal(launches(dev), 0);
}

static void bad_axes_and_extents_are_refused(void **state) {
    kiln_array *m = kiln_zeros(*state, "float", KILN_SHAPE(2, 3)), *x = ramp(*state, 4);
    assert_refused(kiln_reshape(m, KILN_SHAPE(4, 2)), "float[2,3]", "float[4,2]");
    assert_refused(kiln_reshape(m, KILN_SHAPE(4, -1)), "float[2,3]", "[4,-1]");
    assert_refused(kiln_reshape(m, KILN_SHAPE(-1, -1)), "-1");
    assert_refused(kiln_permute(m, KILN_AXES(0, 0)), "twice");
    assert_refused(kiln_permute(m, KILN_AXES(0)), "2 axes");
    assert_refused(kiln_permute(m, KILN_AXES(0, 100000)), "100000");
    assert_refused(kiln_slice(m, 2, 0, 1, 1), "kiln_slice", "axis 2", "float[2,3]");
    assert_refused(kiln_slice(m, 0, 0, 1, 0), "step");
    assert_refused(kiln_pick(m, 1, -4), "-4", "float[2,3]");
    assert_refused(kiln_reverse(m, -3), "kiln_reverse", "-3");
    assert_refused(kiln_roll(m, KILN_ALL, 1), "KILN_ALL");
    assert_refused(kiln_replicate(m, 0, -1), "-1");
    assert_refused(kiln_replicate(m, 0, INT64_MAX), "too many");
    assert_refused(kiln_broadcast(m, KILN_SHAPE(3, 3)), "float[2,3]", "[3,3]");
    assert_refused(kiln_concatenate(0, m, x), "float[2,3]", "float[4]");
    assert_refused(kiln_gather(m, x), "integers", "float[4]");
    assert_refused(kiln_gather(m, 0.5), "0.5");
}

static void bad_collectives_are_refused(void **state) {
    kiln_device *dev = *state;
    kiln_array *x = ramp(dev, 4), *k = kiln_iota(dev, "int", KILN_SHAPE(4)), *none = ramp(dev, 0);
    assert_refused(kiln_fold("-", 0, x, 0), "kiln_fold", "associative");
    assert_refused(kiln_scan("/", 0, x, 0, KILN_INCLUSIVE), "kiln_scan", "associative");
    assert_refused(kiln_scatter("-", x, k, x), "kiln_scatter", "associative");
    assert_refused(kiln_fold("+", 0, x, 1), "axis 1", "float[4]");
    assert_refused(kiln_fold("+", KILN_NONE, none, 0), "empty", "KILN_NONE");
    assert_refused(kiln_fold("+", 0.5, k, 0), "init", "0.5");
    assert_refused(kiln_fold("+", k, x, 0), "init", "int[4]");
    assert_refused(kiln_fold("+", x, x, 0), "float[4]", "broadcast");
    assert_refused(kiln_fold("float (float a) { return a; }", 0, x, 0), "two elements");
    assert_refused(kiln_fold("double (float a, float b) { return a; }", 0, x, 0), "double", "float");
    assert_refused(kiln_scan("+", KILN_NONE, x, 0, KILN_EXCLUSIVE), "KILN_EXCLUSIVE", "KILN_NONE");
    assert_refused(kiln_scan("+", 0, x, 0, 3), "mode", "3");
    assert_refused(kiln_fold_segments("+", 0, x, x), "offsets", "float[4]");
    assert_refused(kiln_scan_segments("+", 0, kiln_pick(x, 0, 0), k, KILN_INCLUSIVE), "no axis");
    assert_refused(kiln_min(none, 0), "kiln_min", "empty");
    assert_refused(kiln_argmax(none, KILN_ALL), "kiln_argmax", "empty");
    assert_refused(kiln_mean(kiln_zeros(dev, "float2", KILN_SHAPE(4)), 0), "float2");
    assert_refused(kiln_scatter("+", x, x, x), "integers");
    assert_refused(kiln_scatter("+", x, k, k), "values", "int[4]");
    assert_refused(kiln_scatter("+", x, k, ramp(dev, 3)), "float[3]", "[4]");
    assert_refused(kiln_scatter_if("+", x, k, x, k), "mask", "bool");
    assert_refused(kiln_filter("float2 (float v) { return {v, v}; }", x), "float2", "bool");
    assert_refused(kiln_filter("max", x), "built-in");
    assert_refused(kiln_compress(k, x), "mask", "int[4]");
    assert_refused(kiln_expand("float (float v) { return v; }", "+", x), "integer", "float");
    assert_int_equal(launches(dev), 0);
}

static void arrays_of_two_devices_do_not_mix(void **state) {
    kiln_device *other = kiln_open("cpu");
    kiln_array *here = ramp(*state, 4), *there = ramp(other, 4);
    assert_refused(kiln_map("+", here, there), "different devices");
    assert_refused(kiln_full(*state, "float", KILN_SHAPE(4), there), "different devices");
    assert_fails(kiln_eval(here, there), KILN_ERROR_ARGUMENT, "different devices");
    kiln_close(other);
}

static void null_passes_the_first_message_on(void **state) {
    kiln_array *x = ramp(*state, 4), *bad = kiln_cast(x, "no_such_type");
    char first[512];
    snprintf(first, sizeof first, "%s", kiln_error());
    assert_contains(first, "no_such_type");
    const char *window = "float (const float w[3]) { return w[0]; }";
    const void *results[] = {kiln_map("+", x, bad),
                             kiln_field(bad, "x"),
                             kiln_cast(bad, "int"),
                             kiln_copy(bad),
                             kiln_reshape(bad, KILN_SHAPE(4)),
                             kiln_transpose(bad),
                             kiln_permute(bad, KILN_AXES(0)),
                             kiln_slice(bad, 0, 0, 1, 1),
                             kiln_pick(bad, 0, 0),
                             kiln_reverse(bad, 0),
                             kiln_roll(bad, 0, 1),
                             kiln_replicate(bad, 0, 2),
                             kiln_broadcast(bad, KILN_SHAPE(4)),
                             kiln_concatenate(0, x, bad),
                             kiln_gather(x, bad),
                             kiln_fold("+", bad, x, 0),
                             kiln_scan("+", 0, bad, 0, KILN_INCLUSIVE),
                             kiln_fold_segments("+", 0, x, bad),
                             kiln_scan_segments("+", 0, x, bad, KILN_INCLUSIVE),
                             kiln_sum(bad, 0),
                             kiln_mean(bad, 0),
                             kiln_variance(bad, 0),
                             kiln_min(bad, 0),
                             kiln_argmax(bad, 0),
                             kiln_any(bad, 0),
                             kiln_scatter("+", x, 0, bad),
                             kiln_scatter_if("+", x, 0, 1, bad),
                             kiln_filter("+", bad),
                             kiln_compress(bad, x),
                             kiln_expand("+", "+", bad),
                             kiln_sort(bad),
                             kiln_argsort(bad),
                             kiln_sort_by(x, bad),
                             kiln_stencil(window, KILN_CLAMP, bad),
                             kiln_stencil(window, KILN_CLAMP, KILN_BOUNDED(bad, KILN_WRAP)),
                             kiln_full(*state, "float", KILN_SHAPE(4), bad),
                             kiln_generate(*state, KILN_SHAPE(4), "+", bad),
                             kiln_zeros(NULL, "float", KILN_SHAPE(4)),
                             kiln_keep(bad),
                             kiln_detach(bad),
                             kiln_type_of(bad),
                             kiln_borrow(bad, KILN_READ, NULL),
                             kiln_explain(KILN_TEXT, x, bad),
                             kiln_scope_begin(NULL)};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        assert_null(results[i]);
    float out[4] = {0};
    const kiln_status statuses[] = {kiln_read(bad, out, sizeof out),
                                    kiln_write(bad, out, sizeof out),
                                    kiln_eval(x, bad),
                                    kiln_return(bad, NULL),
                                    kiln_scope_end(NULL),
                                    kiln_wait(NULL),
                                    kiln_set(&x, bad)};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        assert_int_not_equal(statuses[i], KILN_OK);
    assert_null(x);
    assert_int_equal(kiln_shape_of(bad).rank, -1);
    kiln_release(bad);
    assert_string_equal(kiln_error(), first);
}

/* ---- Errors in a function's body ---- */

static void assert_caret_under(const char *word) {
    const char *message = kiln_error(), *caret = strchr(message, '^');
    assert_made(caret);
    const char *caret_line = caret;
    while (caret_line[-1] != '\n')
        caret_line--;
    const char *excerpt = caret_line - 1;
    while (excerpt > message && excerpt[-1] != '\n')
        excerpt--;
    if (strncmp(excerpt + (caret - caret_line), word, strlen(word)) != 0)
        fail_msg("the caret is not under %s:\n%s", word, message);
}

static void a_compile_error_gives_the_place_and_a_caret(void **state) {
    kiln_array *x = ramp(*state, 4);
    char place[64];
    snprintf(place, sizeof place, "test_array_errors.c:%d", __LINE__ + 1);
    kiln_array *broken = kiln_map(KILN_C(float (float v) { return v * factr; }), x);
    assert_made(broken);
    float out;
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_fails(kiln_read(kiln_sum(broken, 0), &out, sizeof out), KILN_ERROR_COMPILE, place, "factr");
        assert_caret_under("factr");
    }
    assert_fails(kiln_eval(kiln_map("float shade(float v) {\n  v += 1;\n  return lit(v);\n}", x)),
                 KILN_ERROR_COMPILE, "shade:3", "lit");
    assert_caret_under("lit");
    assert_elements(float, x, i);
    assert_usable(*state);
}

static void a_function_cannot_write_its_inputs(void **state) {
    kiln_array *x = ramp(*state, 4);
    const char *writers[] = {"float (float v, float *all) { return all[1] = v; }",
                             "float (float v, float all[]) { return all[1]++; }",
                             "float (float v, kiln_view<float, 1> all) { return all(1) += v; }"};
    for (int i = 0; i < 3; i++)
        assert_fails(kiln_eval(kiln_map(writers[i], x, x)), KILN_ERROR_COMPILE, "all");
    assert_elements(float, x, i);

    assert_ok(kiln_define(*state, "float last(kiln_view<float, 1> v) { return v(v.dims[0] - 1); }"));
    const char *reader =
        "float (float *a, float const *b, kiln_view<const float, 1> c, kiln_view<float, 1> d) {"
        "    return a[1] + b[2] + c(3) + last(d); }";
    assert_true(read_float(kiln_map(reader, x, x, x, x)) == 9);
}

static void a_broken_loop_state_does_not_fail_other_reads(void **state) {
    kiln_array *good = ramp(*state, 4), *broken = NULL;
    for (int step = 1; step < 4; step++) {
        assert_ok(kiln_set(&good, kiln_map("+", good, 1)));
        assert_ok(kiln_set(&broken, kiln_map("float (float v) { return missing; }", good)));
        assert_elements(float, good, i + step);
    }
    assert_fails(kiln_eval(broken), KILN_ERROR_COMPILE, "missing");
}

static void a_failed_definition_changes_nothing(void **state) {
    assert_ok(kiln_define(*state, "float gain(float v) { return 2 * v; }"));
    assert_fails(kiln_define(*state, "typedef int fresh; float gain(float v) { return oops; }"),
                 KILN_ERROR_COMPILE, "oops");
    assert_refused(kiln_zeros(*state, "fresh", KILN_SHAPE(1)), "fresh");
    assert_elements(float, kiln_map("float (float v) { return gain(v); }", ramp(*state, 4)), 2 * i);
}

/* ---- Errors that come to light later ---- */

static kiln_kernel *kernel_named(kiln_device *dev, const char *name) {
    return kiln_kernel_get(
        kiln_compile(dev, KILN_C(
        __global__ void assign(const float *from, float *to) { to[threadIdx.x] = from[threadIdx.x] + 1; }
        __global__ void poke(kiln_view<float, 1> v, int at) { v(at) = 9; }), NULL),
                              name);
}

#define FOUR_THREADS KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(4))

static void a_refused_launch_is_reported_by_the_next_read(void **state) {
    kiln_kernel *assign = kernel_named(*state, "assign");
    kiln_array *from = ramp(*state, 4), *to = ramp(*state, 4), *earlier = kiln_copy(to);
    float out[4];
    assert_int_equal(kiln_launch(assign, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(5000)), from, to),
                     KILN_ERROR_ARGUMENT);
    assert_null(kiln_cast(from, "another_failure"));
    assert_elements(float, from, i);
    assert_elements(float, earlier, i);
    assert_fails(kiln_read(kiln_map("*", to, 2), out, sizeof out), KILN_ERROR_ARGUMENT, "assign", "5000");
    assert_elements(float, to, i);

    assert_int_not_equal(kiln_launch(kernel_named(*state, "asign"), FOUR_THREADS, from, to), KILN_OK);
    assert_int_not_equal(kiln_read(to, out, sizeof out), KILN_OK);
    assert_error_has("asign");
    assert_ok(kiln_launch(assign, FOUR_THREADS, from, to));
    assert_elements(float, to, i + 1);
}

static void a_refused_launch_is_reported_by_the_next_wait(void **state) {
    kiln_array *to = kiln_zeros(*state, "int", KILN_SHAPE(4));
    assert_int_not_equal(kiln_launch(kernel_named(*state, "assign"), FOUR_THREADS, ramp(*state, 4), to),
                         KILN_OK);
    assert_null(kiln_cast(to, "another_failure"));
    assert_fails(kiln_wait(*state), KILN_ERROR_ARGUMENT, "assign", "argument 2", "int");
    assert_ok(kiln_wait(*state));
    assert_elements(int, to, 0);
}

static void a_bad_view_index_fails_the_read(void **state) {
    kiln_array *x = ramp(*state, 4), *table = kiln_reshape(ramp(*state, 6), KILN_SHAPE(2, 3));
    const char *look_up =
        "float (float v, kiln_view<float, 2> t, int shift) { return t(1, (int)v / 2 + shift); }";
    kiln_array *bad = kiln_map(look_up, x, table, 2), *good = kiln_map(look_up, x, table, 0);
    float out[4];
    for (int attempt = 0; attempt < 2; attempt++)
        assert_fails(kiln_read(bad, out, sizeof out), KILN_ERROR_INDEX, "index 3", "axis 1", "extent is 3");
    assert_fails(kiln_read(kiln_sum(bad, 0), out, sizeof *out), KILN_ERROR_INDEX, "index 3");
    assert_elements(float, good, i < 2 ? 3 : 4);
    assert_ok(kiln_write(bad, ((float[]){0, 1, 2, 3}), sizeof out));
    assert_elements(float, bad, i);

    assert_ok(kiln_launch(kernel_named(*state, "poke"), FOUR_THREADS, x, -7));
    assert_fails(kiln_read(x, out, sizeof out), KILN_ERROR_INDEX, "poke", "-7");
    assert_elements(float, x, i);
    assert_usable(*state);
}

static void a_bad_index_fails_only_what_depends_on_it(void **state) {
    kiln_array *x = ramp(*state, 4), *bad = kiln_gather(x, kiln_iota(*state, "int", KILN_SHAPE(5)));
    kiln_array *good = kiln_map("+", x, 1);
    assert_ok(kiln_eval(bad, good));
    assert_elements(float, good, i + 1);
    assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "kiln_gather", "index 4");
    assert_ok(kiln_wait(*state));
    float out[5];
    assert_fails(kiln_read(bad, out, sizeof out), KILN_ERROR_INDEX, "index 4");
    assert_fails(kiln_read(kiln_slice(bad, 0, 3, 5, 1), out, 2 * sizeof *out), KILN_ERROR_INDEX, "index 4");
    assert_refused(kiln_borrow(bad, KILN_READ, NULL), "index 4");
}

static void a_sound_gather_is_not_blamed_for_one_beside_it(void **state) {
    kiln_array *x = ramp(*state, 4), *bad = kiln_gather(x, kiln_iota(*state, "int", KILN_SHAPE(5)));
    kiln_array *good = kiln_gather(x, kiln_iota(*state, "int", KILN_SHAPE(3)));
    float out[5];
    assert_fails(kiln_read(bad, out, sizeof out), KILN_ERROR_INDEX, "index 4");
    assert_elements(float, good, i);
    for (int i = 0; i < 3000; i++) /* more than there are records for pending checks */
        assert_ok(kiln_eval(kiln_gather(x, i == 1500 ? -9 : i % 4)));
    assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "index -9");
}

static void results_evaluated_together_fail_apart(void **state) {
    kiln_device *dev = *state;
    const char *look_up = "float (int i, kiln_view<float, 1> v) { return v(i); }";
    kiln_array *four = ramp(dev, 4), *five = ramp(dev, 5), *at = kiln_iota(dev, "int", KILN_SHAPE(5));
    kiln_array *ends = kiln_upload(dev, "int", KILN_SHAPE(2), ((int[]){0, 5}), 2 * sizeof(int));
    assert_ok(kiln_eval(four, five, at));
    kiln_array *bad[] = {kiln_gather(four, at), kiln_map(look_up, at, four), kiln_scatter("+", four, at, 1),
                         kiln_scatter("max", four, at, 1), kiln_fold_segments("+", 0, four, ends)};
    kiln_array *good[] = {kiln_gather(five, at), kiln_map(look_up, at, five),
                          kiln_scatter("max", five, at, 0)};
    kiln_array *sum = kiln_fold_segments("+", 0, five, ends), *both = kiln_map("+", good[0], bad[0]);
    kiln_array *lower = kiln_gather(five, kiln_map("-", at, 1));
    assert_ok(kiln_eval(bad[0], good[0], bad[1], good[1], bad[2], bad[3], good[2], bad[4], sum, both, lower));

    /* Each input's verdict, still pending, goes only to what follows from it. */
    kiln_array *after_bad = kiln_map("*", bad[0], 2), *after_good = kiln_map("*", good[0], 2);
    assert_ok(kiln_eval(after_bad, after_good));
    assert_elements(float, after_good, 2 * i);
    for (int k = 0; k < 3; k++)
        assert_elements(float, good[k], i);
    assert_elements(float, sum, 10);
    float out[5];
    for (int k = 0; k < 5; k++)
        assert_fails(kiln_read(bad[k], out, (size_t)elements_in(kiln_shape_of(bad[k])) * sizeof *out),
                     KILN_ERROR_INDEX, k < 4 ? "index 4" : "offset 5");
    assert_fails(kiln_read(both, out, sizeof out), KILN_ERROR_INDEX, "index 4");
    assert_fails(kiln_read(after_bad, out, sizeof out), KILN_ERROR_INDEX, "index 4");
    assert_fails(kiln_read(lower, out, sizeof out), KILN_ERROR_INDEX, "index -1");
}

static void more_results_than_fault_records_miss_no_bad_index(void **state) {
    enum { RESULTS = 70, BAD = 66 };
    kiln_array *x = ramp(*state, RESULTS), *picked[RESULTS];
    for (int k = 0; k < RESULTS; k++)
        picked[k] = kiln_gather(x, k == BAD ? -5 : k);
    assert_ok(kiln_eval_v(RESULTS, picked));
    float out;
    assert_fails(kiln_read(picked[BAD], &out, sizeof out), KILN_ERROR_INDEX, "index -5");
    assert_true(read_float(picked[30]) == 30 % 8);
}

static void a_bad_index_of_a_whole_row_is_found(void **state) {
    kiln_array *rows = kiln_iota(*state, "int", KILN_SHAPE(4, 3000));
    assert_ok(kiln_eval(rows));
    kiln_array *good = kiln_upload(*state, "int", KILN_SHAPE(3), ((int[]){3, 0, 2}), 3 * sizeof(int));
    assert_elements(int, kiln_gather(rows, good), (i < 3000 ? 9000 : i < 6000 ? -3000 : 0) + i);
    assert_ok(kiln_eval(kiln_gather(rows, kiln_map("+", good, 1))));
    assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "index 4");
}

static void *fail_elsewhere(void *dev) { return kiln_zeros(dev, "float", KILN_SHAPE(-77)); }

static void the_device_remembers_the_last_failure_of_any_thread(void **state) {
    char message[256];
    assert_int_equal(kiln_last_failure(*state, message, sizeof message), KILN_OK);
    assert_string_equal(message, "");
    assert_null(kiln_zeros(*state, "mine", KILN_SHAPE(1)));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, *state), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_error_has("mine");
    assert_int_equal(kiln_last_failure(*state, message, sizeof message), KILN_ERROR_ARGUMENT);
    assert_contains(message, "-77");
    assert_int_equal(kiln_last_failure(*state, message, 5), KILN_ERROR_ARGUMENT);
    assert_string_equal(message, "kiln");
}

static void a_filter_of_bad_indices_never_gets_a_length(void **state) {
    kiln_array *bad = kiln_gather(ramp(*state, 4), kiln_iota(*state, "int", KILN_SHAPE(5)));
    kiln_array *none = kiln_filter("bool (float v) { return v > 100; }", bad);
    for (int attempt = 0; attempt < 2; attempt++)
        assert_refused(kiln_sum(none, 0), "index 4");
}

static void a_stencil_needs_a_window(void **state) {
    assert_refused(kiln_stencil("float (const float *w) { return w[-1]; }", KILN_CLAMP, ramp(*state, 4)),
                   "const float w[3]");
}

static void a_handle_that_has_ended_is_refused(void **state) {
    kiln_array *x = ramp(*state, 4), *u = x;
    kiln_scope *scope = kiln_scope_begin(*state);
    kiln_array *inner = kiln_map("+", x, 1);
    kiln_scope_end(scope);
    assert_ok(kiln_set(&u, kiln_map("*", u, 2)));
    float out[4];
    assert_fails(kiln_read(inner, out, sizeof out), KILN_ERROR_ARGUMENT, "kiln_read", "has ended");
    assert_refused(kiln_map("+", u, x), "kiln_map", "has ended");
    kiln_program *p = kiln_compile(*state, "__global__ void k(const float *a) {}", NULL);
    assert_fails(kiln_launch(kiln_kernel_get(p, "k"), KILN_GRID(.threads = KILN_DIM(1)), x),
                 KILN_ERROR_ARGUMENT, "has ended");
    kiln_release(x);
    assert_elements(float, u, 2 * i);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_data_and_shapes_are_refused),
        cmocka_unit_test(inputs_that_do_not_fit_a_function_are_refused),
        cmocka_unit_test(bad_axes_and_extents_are_refused),
        cmocka_unit_test(bad_collectives_are_refused),
        cmocka_unit_test(arrays_of_two_devices_do_not_mix),
        cmocka_unit_test(null_passes_the_first_message_on),
        cmocka_unit_test(a_compile_error_gives_the_place_and_a_caret),
        cmocka_unit_test(a_function_cannot_write_its_inputs),
        cmocka_unit_test(a_broken_loop_state_does_not_fail_other_reads),
        cmocka_unit_test(a_failed_definition_changes_nothing),
        cmocka_unit_test(a_refused_launch_is_reported_by_the_next_read),
        cmocka_unit_test(a_refused_launch_is_reported_by_the_next_wait),
        cmocka_unit_test(a_bad_view_index_fails_the_read),
        cmocka_unit_test(a_bad_index_fails_only_what_depends_on_it),
        cmocka_unit_test(a_bad_index_of_a_whole_row_is_found),
        cmocka_unit_test(a_sound_gather_is_not_blamed_for_one_beside_it),
        cmocka_unit_test(results_evaluated_together_fail_apart),
        cmocka_unit_test(more_results_than_fault_records_miss_no_bad_index),
        cmocka_unit_test(the_device_remembers_the_last_failure_of_any_thread),
        cmocka_unit_test(a_filter_of_bad_indices_never_gets_a_length),
        cmocka_unit_test(a_stencil_needs_a_window),
        cmocka_unit_test(a_handle_that_has_ended_is_refused),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

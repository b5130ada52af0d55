/* KILN_CHECK, and the record for failed asserts, on the fake driver. */
#include "support/fake.h"
#include "support/kernels.h"

#include "kiln/fault.h"
#include "runtime/launch.h"
#include "runtime/program.h"

static fake_controls *fake;
static kiln_device *dev;

static void open_fake(const char *checks) {
    *fake =
        (fake_controls){.version = 13000, .devices = 1, .arch = 90, .has_pools = 1, .memory_bytes = 1 << 28};
    setenv("KILN_CHECK", checks, 1);
    assert_made(dev = kiln_open("cuda"));
    if (dev->traits.no_compiler)
        skip();
}

/* A ruined context keeps its objects. */
static int check_nothing_is_left(void **state) {
    (void)state;
    kiln_close(dev);
    dev = NULL;
    return fake->misuses || (fake->objects && !fake->fault);
}

static const char source[] = "struct args { int *cell; long long add; };\n"
                             "__global__ void first(args a) {}\n"
                             "__global__ void second(args a) {}\n";

static kiln_status launch(kiln_program *program, const char *name, uint32_t *cell) {
    fake_args args = {cell, 1};
    return kiln_launch(kernel_of(program, name), ONE_THREAD, KILN_VALUE(args));
}

static void a_fatal_fault_names_its_own_kernel(void **state) {
    (void)state;
    open_fake("1");
    uint32_t cell = 0;
    kiln_program *program = kiln_compile(dev, source, NULL);
    assert_ok(launch(program, "first", &cell));
    assert_int_equal(cell, 1);
    assert_fails(launch(program, "second", NULL), KILN_ERROR_DEVICE, "kernels in flight: second.");
}

static void each_launch_of_a_plan_or_a_replay_is_checked(void **state) {
    (void)state;
    open_fake("1");
    kiln_program *program = kiln_compile(dev, source, NULL);
    uint32_t *cells = kiln_borrow(zero_ints(dev, 3), KILN_READ_WRITE, NULL);
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(launch(program, "first", cells + 2));
    assert_ok(launch(program, "second", cells + 3));
    assert_ok(launch(program, "first", cells));
    assert_ok(kiln_record_end(recording));
    assert_fails(kiln_replay(recording, kiln_stream_new(dev)), KILN_ERROR_DEVICE,
                 "second: out-of-bounds write at byte 12 of a global array, which has 12 bytes");
    assert_int_equal(fake->launches, 2);

    kiln_program *generated = kiln__program_generate(dev, "__global__ void kiln_main(int) {}", "a step");
    fake_args inside = {cells, 1}, before = {cells - 1, 1};
    kiln__step steps[] = {{.entry = kiln__program_main(generated),
                           .label = "a map",
                           .blocks = 1,
                           .threads = 1,
                           .arg_bytes = sizeof inside,
                           .args = &inside},
                          {0}};
    steps[1] = steps[0];
    steps[1].label = "a fold";
    steps[1].args = &before;
    kiln__replay *replay = NULL;
    for (int run = 0; run < 4; run++)
        assert_fails(kiln__steps_run(dev, 2, steps, &replay), KILN_ERROR_DEVICE,
                     "a fold: out-of-bounds write at byte -");
    assert_int_equal(fake->graph_launches + fake->dependent_launches, 0);
    kiln_program_release(generated);
}

/* The fake runs no code, so this does what kiln/origin.cuh would. */
static void fail_assert_in(const char *function) {
    kiln_loose_fault *record = fake->loose_record;
    assert_non_null(record);
    assert_int_equal(record->fault.kind, KILN_FAULT_NONE);
    *record = (kiln_loose_fault){
        {KILN_FAULT_ASSERTION, .line = 2, .thread = {3}, .block = {4}, .file = "k.cu"}, 1, "", "a.add"};
    memcpy(record->function, function, strlen(function) + 1);
}

static void a_failed_assert_is_reported_once_by_a_wait_or_a_read(void **state) {
    (void)state;
    open_fake("0");
    uint32_t cell = 0;
    kiln_program *plain = kiln_compile(dev, source, NULL);
    assert_ok(launch(plain, "first", &cell));
    assert_null(fake->loose_record);
    kiln_program *program = kiln_compile(dev,
                                         "struct args { int *cell; long long add; };\n"
                                         "void helper(args a) { assert(a.add); }\n"
                                         "__global__ void third(args a) { helper(a); }\n"
                                         "__global__ void fourth(args a) { assert(a.add); }",
                                         NULL);
    assert_ok(launch(program, "third", &cell));
    fail_assert_in("helper");
    assert_int_equal(kiln_wait(dev), KILN_ERROR_DEVICE);
    assert_string_equal(kiln_error(),
                        "k.cu:2: assertion `a.add` failed, in thread (3, 0, 0) of block (4, 0, 0) of third");
    assert_ok(kiln_wait(dev));

    kiln_array *a = zero_ints(dev, 1);
    int value = 0;
    assert_ok(launch(program, "third", &cell));
    assert_ok(launch(program, "fourth", &cell));
    fail_assert_in("fourth");
    assert_fails(kiln_read(a, &value, sizeof value), KILN_ERROR_DEVICE, "0) of fourth");
    assert_ok(kiln_read(a, &value, sizeof value));

    assert_ok(launch(program, "third", NULL));
    fail_assert_in("helper");
    assert_fails(kiln_wait(dev), KILN_ERROR_DEVICE, "after k.cu:2: assertion");
}

#define TEST(name) cmocka_unit_test_teardown(name, check_nothing_is_left)

int main(void) {
    if (!(fake = support_load_fake()))
        return 77;
    const struct CMUnitTest tests[] = {TEST(a_fatal_fault_names_its_own_kernel),
                                       TEST(each_launch_of_a_plan_or_a_replay_is_checked),
                                       TEST(a_failed_assert_is_reported_once_by_a_wait_or_a_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

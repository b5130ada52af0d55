/* KILN_CHECK on the CPU device: the kernels of tests/bugs/, and users' functions in array operations. */
#include "support/children.h"
#include "support/kernels.h"

#include "backend/cpu/check/check.h"
#include "base/system.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 128 };

static kiln_status launch(kiln_device *dev, kiln_program *program, const char *name, int *first) {
    int numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *in = kiln_upload(dev, "int", KILN_SHAPE(COUNT), numbers, sizeof numbers);
    kiln_array *out = zero_ints(dev, COUNT);
    kiln_launch(kernel_of(program, name),
                KILN_GRID(.blocks = KILN_DIM(2), .block = KILN_DIM(64), .shared = 256), in, out, COUNT);
    kiln_status status = kiln_read(out, numbers, sizeof numbers);
    *first = numbers[0];
    kiln_scope_end(scope);
    return status;
}

/* What the comments in and before a kernel say. */
typedef struct plant {
    char kernel[64], words[128];
    int line, other_line;
} plant;

static void expect_report(kiln_device *dev, kiln_program *program, const char *path, const plant *bug) {
    int first = 0;
    char start[96], end[96], other[96];
    snprintf(start, sizeof start, "%s:%d: ", path, bug->line);
    snprintf(end, sizeof end, ") of %s", bug->kernel);
    snprintf(other, sizeof other, " at %s:%d, ", path, bug->other_line);
    if (launch(dev, program, bug->kernel, &first) != KILN_ERROR_DEVICE)
        fail_msg("%s has no report", bug->kernel);
    assert_error_has(start);
    assert_memory_equal(kiln_error(), start, strlen(start));
    assert_error_has(bug->words);
    assert_error_has(end);
    if (bug->other_line)
        assert_error_has(other);
}

static void expect_none(kiln_device *dev, kiln_program *program, const char *kernel) {
    int first = 0;
    assert_ok(launch(dev, program, kernel, &first));
    if (first != 1)
        fail_msg("%s gave %d", kernel, first);
}

/* Returns how many kernels it ran. */
static int run_file(kiln_device *dev, const char *path) {
    kiln_program *program = kiln_compile_file(dev, path, NULL);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    plant bug = {0};
    int count = 0;
    char text[256];
    for (int line = 1; fgets(text, sizeof text, file); line++) {
        bool starts = sscanf(text, "__global__ void %63[a-z_]", bug.kernel) == 1;
        bool ends = *bug.kernel && (*text == '}' || (starts && strchr(text, '}')));
        char *other = strstr(text, " AND\n"), *mark = strstr(text, "// BUG: ");
        if (other)
            bug.other_line = line, *other = '\0';
        if (mark && sscanf(mark, "// BUG: %127[^\n]", bug.words) == 1)
            bug.line = line;
        if (!ends)
            continue;
        if (bug.line)
            expect_report(dev, program, path, &bug);
        else
            expect_none(dev, program, bug.kernel);
        bug = (plant){0};
        count++;
    }
    fclose(file);
    return count;
}

static void planted_bugs_are_found_at_their_lines(void **state) {
    assert_int_equal(run_file(*state, "tests/bugs/planted.cu"), 37);
}

static void sound_kernels_raise_no_report(void **state) {
    assert_int_equal(run_file(*state, "tests/bugs/sound.cu"), 11);
}

static void array_functions_are_checked(void **state) {
    const int values[] = {4, 2, 0, 1};
    int got[4];
    char place[64];
    kiln_array *a = kiln_upload(*state, "int", KILN_SHAPE(4), values, sizeof values);
    snprintf(place, sizeof place, "test_checks.c:%d: out-of-bounds read of 4 bytes at byte 16", __LINE__ + 1);
    kiln_array *picked = kiln_map(KILN_C(int (int i, const int *all) { return all[i]; }), a, a);
    assert_fails(kiln_read(picked, got, sizeof got), KILN_ERROR_DEVICE, place);
    assert_fails(
        kiln_read(kiln_fold("int (int a, int b) {\n return a / b; }", KILN_NONE, a, 0), got, sizeof *got),
        KILN_ERROR_DEVICE, ":2: integer division by zero");
    assert_fails(kiln_read(kiln_stencil("int (const int w[3]) { return w[0] + w[1 + 2]; }", KILN_CLAMP, a),
                           got, sizeof got),
                 KILN_ERROR_DEVICE, ":1: out-of-bounds");
    assert_ok(kiln_read(kiln_sort(a), got, sizeof got));
    assert_memory_equal(got, ((int[]){0, 1, 2, 4}), sizeof got);
}

static void the_hosts_own_memory_may_be_passed(void **state) {
    kiln_kernel *k = kernel_from(*state, "__global__ void k(int *out, long at) { out[at] = 7; }");
    int *own = calloc(4, sizeof *own), *pinned = kiln_pinned_new(*state, 4 * sizeof *pinned);
    assert_ok(kiln_launch(k, ONE_THREAD, own, 3));
    assert_int_equal(own[3], 7);
    assert_fails(kiln_launch(k, ONE_THREAD, own, 1LL << 52), KILN_ERROR_DEVICE, "far from any");
    assert_ok(kiln_launch(k, ONE_THREAD, pinned, 3));
    assert_fails(kiln_launch(k, ONE_THREAD, pinned, 4), KILN_ERROR_DEVICE, "at byte 16");

    /* Memory that the kernel was not given stays closed. */
    int64_t distance = ((intptr_t)own - (intptr_t)pinned) / 4;
    assert_fails(kiln_launch(k, ONE_THREAD, pinned, distance), KILN_ERROR_DEVICE, "out-of-bounds write");
    assert_int_equal(own[0], 0);
    free(own);
}

static void seeding_curand_is_no_race(void **state) {
    kiln_kernel *k =
        kernel_from(*state, "#include <curand_kernel.h>\n"
                            "__global__ void k(int *out) { curandState s;\n"
                            "curand_init(1, threadIdx.x, threadIdx.x, &s); out[threadIdx.x] = curand(&s); }");
    assert_ok(kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(4)), zero_ints(*state, 4)));
}

/* The jump rules out the edit that moves local arrays. */
static void a_source_that_resists_the_edits_is_still_checked(void **state) {
    kiln_kernel *k = kernel_from(*state, "__global__ void k(int *out) { if (*out) goto end;\n"
                                         "int few[2]; few[*out + 2] = 1; *out = few[0]; end:; }");
    assert_fails(kiln_launch(k, ONE_THREAD, zero_ints(*state, 1)), KILN_ERROR_DEVICE,
                 ":2: out-of-bounds index 2");
}

static void *look_up_until(void *done) {
    kiln__object found;
    while (!*(atomic_bool *)done)
        kiln__checked_find(1, &found);
    return NULL;
}

static bool allocates(void *unused) {
    (void)unused;
    return kiln__checked_free(kiln__checked_allocate(8, true), true);
}

static void a_child_may_allocate_whatever_other_threads_were_doing(void **state) {
    (void)state;
    static atomic_bool done;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, look_up_until, &done), 0);
    for (int i = 0; i < 20; i++)
        assert_in_child(allocates, NULL);
    done = true;
    pthread_join(thread, NULL);
}

static int open_checked(void **state) { return setenv("KILN_CHECK", "1", 1) || !(*state = kiln_open("cpu")); }
static int close_checked(void **state) {
    kiln_close(*state);
    return 0;
}
#define CHECKED(test) cmocka_unit_test_setup_teardown(test, open_checked, close_checked)

static void clang_finds_the_same(void **state) {
    char *path = kiln__path_of_program("clang++");
    bool found = path != NULL;
    free(path);
    if (!found)
        skip();
    setenv("KILN_CXX", "clang++", 1);
    assert_int_equal(open_checked(state), 0);
    unsetenv("KILN_CXX");
    planted_bugs_are_found_at_their_lines(state);
    sound_kernels_raise_no_report(state);
    array_functions_are_checked(state);
    close_checked(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED(planted_bugs_are_found_at_their_lines),
        CHECKED(sound_kernels_raise_no_report),
        CHECKED(array_functions_are_checked),
        CHECKED(the_hosts_own_memory_may_be_passed),
        CHECKED(seeding_curand_is_no_race),
        CHECKED(a_source_that_resists_the_edits_is_still_checked),
        cmocka_unit_test(a_child_may_allocate_whatever_other_threads_were_doing),
        cmocka_unit_test(clang_finds_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

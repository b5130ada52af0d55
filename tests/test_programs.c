/* Programs: names, errors, variables, linking, and what the caches may and may not answer. */
#include "support/children.h"
#include "support/kernels.h"

#include "runtime/program.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static const char TEMPLATES[] =
    "namespace ns {\n"
    "template <class T, int N> __global__ void k(int *out) { *out = sizeof(T) * N; }\n"
    "__global__ void plain(int *out) { *out = 5; }\n}\n"
    "extern \"C\" __global__ void in_c(int *out) { *out = 6; }\n";

/* Closes the device and opens it again, as a second process would. */
static kiln_device *reopen(void **state) {
    kiln_close(*state);
    assert_made(*state = kiln_open(support_device_name()));
    return *state;
}

static kiln_device *with_empty_cache(void **state) {

    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    return reopen(state);
}

static uint64_t compiles(kiln_device *dev) { return kiln_stats_of(dev).compiles; }

static void kernels_go_by_their_source_names(void **state) {
    kiln_program *p = kiln_compile(*state, TEMPLATES, NULL);
    assert_int_equal(result_of(*state, p, "ns::plain"), 5);
    assert_int_equal(result_of(*state, p, "in_c"), 6);
    assert_int_equal(result_of(*state, p, "ns::k<unsigned short, 4>"), 8);
    assert_ptr_equal(kernel_of(p, " ::ns :: k< unsigned  short,4 >"),
                     kernel_of(p, "ns::k<unsigned short, 4>"));
}

static void a_missing_kernel_lists_those_that_exist(void **state) {
    kiln_program *p = kiln_compile(*state, TEMPLATES, NULL);
    assert_null(kiln_kernel_get(p, "plian"));
    assert_error_has("no kernel named \"plian\"");
    assert_error_has("ns::plain, in_c, ns::k");
    assert_null(kiln_kernel_get(p, "ns::k"));
    assert_error_has("template");
    assert_null(kiln_kernel_get(p, "ns::k<flaot, 4>"));
    assert_error_has("flaot");
    assert_null(kiln_kernel_get(p, "in_c); int x = (1"));
    assert_error_has("is not a name");
    assert_int_equal(result_of(*state, p, "in_c"), 6);
}

static void macros_and_conditions_decide_what_exists(void **state) {
    kiln_program *p =
        kiln_compile(*state,
                     "#define MAKE(n) __global__ void made_##n(int *out) { *out = n; }\nMAKE(3)\n"
                     "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 1\n__device__ int absent;\n__global__ "
                     "void never(int *out) {}\n#endif\n"
                     "__global__ void k(T *out) { *out = N; }\n",
                     &(kiln_options){.defines = LIST("T=int"), .flags = LIST("-DN=9")});
    assert_int_equal(result_of(*state, p, "k"), 9);
    assert_int_equal(result_of(*state, p, "made_3"), 3);
    assert_null(kiln_kernel_get(p, "never"));
    assert_error_has("#if");
}

static void a_compile_error_keeps_its_place(void **state) {
    kiln_program *p = kiln_compile(*state, "\n__global__ void k(int *out) {\n    *out = missing;\n}\n",
                                   &(kiln_options){.name = "mine.cu"});
    assert_made(p);
    for (int i = 0; i < 2; i++) {
        assert_fails(kiln_launch(kiln_kernel_get(p, "k"), ONE_THREAD, 0), KILN_ERROR_COMPILE, "mine.cu:3");
        assert_error_has("^");
    }
    assert_contains(kiln_program_log(p), "missing");
    assert_int_equal(compiles(*state), 1);
    assert_int_equal(result_of(*state, kiln_compile(*state, TEMPLATES, NULL), "in_c"), 6);
}

static void bad_sources_and_flags_name_the_cause(void **state) {
    assert_null(kiln_compile(*state, NULL, NULL));
    assert_error_has("NULL");
    assert_null(kiln_compile_file(*state, support_path(support_temp_dir(), "absent.cu"), NULL));
    assert_error_has("absent.cu");
    assert_null(kiln_compile_file(
        *state, support_write_bytes(support_temp_dir(), "wide.cu", "\xff\xfei\0n\0t\0", 8), NULL));
    assert_error_has("UTF-16");
    assert_null(kiln_kernel_get(
        kiln_compile(*state, TEMPLATES, &(kiln_options){.flags = LIST("--no-such-flag")}), "in_c"));
    assert_error_has("no-such-flag");
    assert_null(kiln_open("tpu"));
    assert_error_has("tpu");
    assert_null(kiln_open("cpu:7"));
}

static const char *find_header(void *user, const char *name) {
    return strcmp(name, "asked.h") == 0 ? user : NULL;
}

static void headers_come_from_memory_and_a_callback(void **state) {
    const char *source =
        "#include \"held.h\"\n#include <asked.h>\n__global__ void k(int *out) { *out = A + B; }";
    kiln_options options = {.headers = (kiln_file[]){{"held.h", "#define A 10 and no more", 12}, {0}},
                            .find_header = find_header,
                            .user = "enum { B = 1 };"};
    assert_int_equal(result_of(*state, kiln_compile(*state, source, &options), "k"), 11);
    options.user = "enum { B = 2 };";
    assert_int_equal(result_of(*state, kiln_compile(*state, source, &options), "k"), 12);
}

static void a_second_run_compiles_nothing(void **state) {
    with_empty_cache(state);
    for (int run = 0; run < 2; run++) {
        kiln_device *dev = reopen(state);
        for (int repeat = 0; repeat < 2; repeat++) {
            kiln_program *p =
                kiln_compile(dev, TEMPLATES, &(kiln_options){.kernels = LIST("ns::k<char, 3>")});
            assert_int_equal(result_of(dev, p, "ns::k<char,3>"), 3);
            assert_int_equal(result_of(dev, p, "ns::k<double, 2>"), 16);
            kiln_program_release(p);
        }
        assert_int_equal(compiles(dev), run ? 0 : 2);
        assert_int_equal(kiln_stats_of(dev).cache_hits, run ? 4 : 2);
    }
}

static void every_change_misses_the_cache(void **state) {
    kiln_device *dev = with_empty_cache(state);
    const char *dir = support_temp_dir();
    const char *file = support_write_file(
        dir, "src/k.cu", "#include \"outer.h\"\n__global__ void k(int *out) { *out = INNER + EXTRA; }\n");
    support_write_file(dir, "late/outer.h", "#include <inner.h>\n");
    const char *inner = support_write_file(dir, "late/inner.h", "#define INNER 1\n");
    kiln_options options = {.include_dirs = LIST(support_path(dir, "early"), support_path(dir, "late")),
                            .defines = LIST("EXTRA=10")};
#define RESULT() result_of(dev, kiln_compile_file(dev, file, &options), "k")
    assert_int_equal(RESULT(), 11);

    struct stat before;
    assert_int_equal(stat(inner, &before), 0);
    support_write_file(dir, "late/inner.h", "#define INNER 2\n");
    assert_int_equal(utimensat(AT_FDCWD, inner, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    assert_int_equal(RESULT(), 12);
    support_write_file(dir, "early/inner.h", "#define INNER 3\n");
    assert_int_equal(RESULT(), 13);
    options.defines = LIST("EXTRA=20");
    assert_int_equal(RESULT(), 23);
    options.flags = LIST("-w");
    assert_int_equal(RESULT(), 23);
    assert_int_equal(compiles(dev), 5);

    support_write_file(dir, "early/unrelated.h", "#define INNER 4\n");
    support_write_file(dir, "early/inner.h", "#define INNER 3\n");
    assert_int_equal(RESULT(), 23);
    assert_int_equal(compiles(dev), 5);
}

static void edits_below_a_toolkit_header_take_effect(void **state) {
    kiln_device *dev = with_empty_cache(state);
    for (int i = 0; i < 4; i++) {
        char source[128];
        snprintf(source, sizeof source,
                 "#include <cuda_fp16.h>\n__global__ void k(int *out) { *out = (float)__float2half(%d); }",
                 i);
        assert_int_equal(result_of(dev, kiln_compile(dev, source, NULL), "k"), i);
    }
}

static const char VARIABLES[] =
    "namespace ns { __device__ int total = 100; }\n__constant__ int table[3];\n"
    "__global__ void k(int *out) { *out = ns::total += table[2]; }\n"
    "template <int N> __global__ void times(int *out) { *out = ns::total += N * table[1]; }\n";

static void variables_are_read_and_written_by_name(void **state) {
    kiln_program *p = kiln_compile(*state, VARIABLES, NULL);
    int table[] = {1, 2, 3}, total = 0;
    assert_ok(kiln_variable_write(p, "table", table, sizeof table));
    assert_int_equal(result_of(*state, p, "k"), 103);
    assert_int_equal(result_of(*state, p, "times<10>"), 123);
    assert_int_equal(result_of(*state, p, "k"), 126);
    assert_int_equal(result_of(*state, p, "times<10>"), 146);
    assert_ok(kiln_variable_read(p, "ns::total", &total, sizeof total));
    assert_int_equal(total, 146);
    assert_fails(kiln_variable_write(p, "table", table, 4), KILN_ERROR_ARGUMENT, "12 bytes");
    assert_fails(kiln_variable_read(p, "total", &total, sizeof total), KILN_ERROR_ARGUMENT, "ns::total");
    assert_int_equal(result_of(*state, kiln_compile(*state, VARIABLES, NULL), "k"), 100);
}

static void sources_and_ptx_link_together(void **state) {
    const char *ptx = ".version 7.0\n.target sm_50\n.address_size 64\n"
                      ".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }\n";
    kiln_options options = {
        .link =
            (kiln_file[]){{"twice.cu", "int twice(int x) { return 2 * x; }", 0}, {"seven.ptx", ptx, 0}, {0}}};
    const char *source =
        "int twice(int);\nextern \"C\" int seven();\n__global__ void k(int *out) { *out = twice(seven()); }";
    kiln_program *p = kiln_compile(*state, source, &options);
    if (!kiln_kernel_get(p, "k") && kiln_last_failure(*state, NULL, 0) == KILN_ERROR_UNAVAILABLE)
        skip();
    assert_int_equal(result_of(*state, p, "k"), 14);
    options.link++;
    assert_null(kiln_kernel_get(kiln_compile(*state, source, &options), "k"));
    assert_error_has("twice");
}

static void a_program_may_be_released_at_any_time(void **state) {
    kiln_device *dev = with_empty_cache(state);
    kiln_program_release(kiln_compile(dev, TEMPLATES, NULL));
    kiln_program *p = kiln_compile(dev, KILN_C(__global__ void k(volatile int *out) {
        for (int i = 0; i < 100000; i++) *out = *out + 1;
    }), NULL);
    kiln_array *out = zero_ints(dev, 1);
    assert_ok(kiln_launch(kernel_of(p, "k"), ONE_THREAD, out));
    kiln_program_release(p);
    assert_int_equal(read_int(out), 100000);
    kiln_compile(dev, VARIABLES, NULL); /* still compiling at the close */
}

static void generated_programs_are_shared_and_dumped(void **state) {
    const char *dir = support_temp_dir(),
               *source = "struct a { int *p; };\n__global__ void kiln_main(a x) { *x.p = 1; }";
    setenv("KILN_DUMP_DIR", dir, 1);
    kiln_program *p = kiln__program_generate(*state, source, "one");
    unsetenv("KILN_DUMP_DIR");
    assert_ptr_equal(kiln__program_generate(*state, source, "two"), p);
    assert_made(kiln__program_main(p));
    assert_int_not_equal(rmdir(dir), 0);

    uint64_t before = compiles(*state);
    for (int i = 0; i < 2; i++) {
        p = kiln__program_generate(*state, "__global__ void kiln_main() { oops; }", "bad");
        assert_null(kiln__program_main(p));
        assert_error_has("oops");
        kiln_program_release(p);
    }
    assert_true(compiles(*state) == before + 1);
}

static void questions_get_their_answers(void **state) {
    const char *questions[] = {"kiln__numbers<sizeof(s), -5, INT64_MIN>", "kiln__numbers<>",
                               "kiln__numbers<sizeof(s), -5, INT64_MIN>"};
    kiln__arena arena = {0};
    kiln__answer answers[3];
    assert_ok(kiln__program_ask(*state, "#include <stdint.h>\nstruct s { char c[3]; };", 3, questions, &arena,
                                answers));
    assert_int_equal(answers[1].count, 0);
    for (int i = 0; i < 3; i += 2) {
        assert_int_equal(answers[i].count, 3);
        assert_memory_equal(answers[i].numbers, ((int64_t[]){3, -5, INT64_MIN}), 3 * sizeof(int64_t));
    }
    kiln__arena_free(&arena);
}

static bool works_or_says_why(void *inherited) {
    if (kiln_compile(inherited, TEMPLATES, NULL) || !strstr(kiln_error(), "fork") ||
        kiln_wait(inherited) == KILN_OK)
        return false;
    kiln_close(inherited);
    kiln_device *dev = kiln_open(support_device_name());
    return dev ? kiln_kernel_get(kiln_compile(dev, VARIABLES, NULL), "k") != NULL
               : strstr(kiln_error(), "fork") != NULL;
}

static void a_forked_child_never_hangs(void **state) {
    kiln_device *dev = with_empty_cache(state);
    kiln_program *p = kiln_compile(dev, TEMPLATES, NULL);
    assert_int_equal(result_of(dev, p, "in_c"), 6);
    assert_in_child(works_or_says_why, dev);
    assert_int_equal(result_of(dev, p, "in_c"), 6);
}

static bool run_self(void *mode) {
    execl("/proc/self/exe", "test_programs", support_device_name(), (char *)mode, (char *)NULL);
    return false;
}

static bool leave_compiles_in_flight(kiln_device *dev) {
    return kiln_compile(dev, TEMPLATES, NULL) && kiln_compile(dev, VARIABLES, NULL);
}

static void exit_with_a_compile_in_flight_is_clean(void **state) {
    with_empty_cache(state);
    assert_in_child(run_self, "exit");
}

static bool trap_and_go_on(kiln_device *dev) {
    kiln_kernel *k =
        kiln_kernel_get(kiln_compile(dev, "__global__ void doomed() { __trap(); }", NULL), "doomed");
    bool right = k != NULL;
    for (int i = 0; i < 2; i++) {
        kiln_status launched = kiln_launch(k, ONE_THREAD), waited = kiln_wait(dev);
        right &=
            (launched ? launched : waited) == KILN_ERROR_DEVICE && strstr(kiln_error(), "doomed") != NULL;
    }
    kiln_close(dev);
    return right;
}

/* On a GPU that ruins the process, so it gets one of its own. */
static void a_fault_names_its_kernel(void **state) {
    (void)state;
    assert_in_child(run_self, "trap");
}

static void note_device(void *user, const kiln_properties *device, const char *problem) {
    kiln_properties *wanted = user;
    assert_true(problem ? *problem != '\0' : device->processors > 0);
    if (!problem && strcmp(device->name, wanted->name) == 0 && strcmp(device->model, wanted->model) == 0)
        wanted->size = 0;
}

static void an_open_device_is_listed(void **state) {
    kiln_properties properties = kiln_properties_of(*state);
    kiln_list_devices(note_device, &properties);
    assert_int_equal(properties.size, 0);
}

int main(int argc, char **argv) {
    if (argc > 2) {
        static kiln_device *volatile left_open;
        left_open = kiln_open(argv[1]);
        return !(strcmp(argv[2], "trap") == 0 ? trap_and_go_on : leave_compiles_in_flight)(left_open);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_go_by_their_source_names),
        cmocka_unit_test(a_missing_kernel_lists_those_that_exist),
        cmocka_unit_test(macros_and_conditions_decide_what_exists),
        cmocka_unit_test(a_compile_error_keeps_its_place),
        cmocka_unit_test(bad_sources_and_flags_name_the_cause),
        cmocka_unit_test(headers_come_from_memory_and_a_callback),
        cmocka_unit_test(a_second_run_compiles_nothing),
        cmocka_unit_test(every_change_misses_the_cache),
        cmocka_unit_test(edits_below_a_toolkit_header_take_effect),
        cmocka_unit_test(variables_are_read_and_written_by_name),
        cmocka_unit_test(sources_and_ptx_link_together),
        cmocka_unit_test(a_program_may_be_released_at_any_time),
        cmocka_unit_test(generated_programs_are_shared_and_dumped),
        cmocka_unit_test(questions_get_their_answers),
        cmocka_unit_test(a_forked_child_never_hangs),
        cmocka_unit_test(exit_with_a_compile_in_flight_is_clean),
        cmocka_unit_test(a_fault_names_its_kernel),
        cmocka_unit_test(an_open_device_is_listed),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

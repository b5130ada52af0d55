/* Below the limits, reading a source takes time and memory in step with its length, whatever makes it long.
 * The test counts memory, and caps the time far below what a quadratic pass would take. With the argument
 * "measure", it prints the CPU time as well. */
#include "caps.h"

#include "backend/cpu/cpu.h"
#include "runtime/recipe.h"
#include "source/declarations.h"

#include <time.h>

static const struct kind {
    const char *name;
    text_shape shape;
    int most; /* where a limit comes first */
} kinds[] = {
    {"kernels", {.open = "__global__ void k$(float *x) { x[threadIdx.x] += $; }\n"}, 0},
    {"variables", {.open = "__constant__ float c$[4];\n"}, 0},
    {"statements", {"__global__ void k(float *restrict x) {\n", "  x[$] = x[@] * 2;\n", .tail = "}"}, 0},
    {"a table", {"__constant__ int t[] = {", "$, ", .tail = "};"}, 0},
    {"designators", {"__device__ void f() { g((p[]){", "{.x = $, .y = 1}, ", .tail = "}); }"}, 0},
    {"indices", {"int t[] = {[1] = 0, ", "[$] = 1, ", .tail = "};"}, 0},
    {"literals", {"__device__ void f() {\n", "  g(&(p){$, 1}, ({ int t = $; t; }));\n", .tail = "}"}, 0},
    {"enumerators", {"enum {", "e$ = $ + 1, ", .tail = "};"}, 0},
    {"members", {"struct s {", "float m$;\n", .tail = "};"}, 0},
    {"conditions",
     {"#define V(a, b) (a * 100 + b)\n", "#if V($, 1) > 7\n#define M$ @\n#endif\n", .tail = ""},
     0},
    {"nested conditions", {.open = "#ifndef G$\n", .close = "#endif\n"}, 0},
    {"a chain of calls", {"int f0() { exit(1); }\n", "int f@() { return f$(); }\n", .tail = ""}, 0},
    {"a chain that is reached",
     {"int main() {}\n__global__ void k() { f0(); }\n", "int f$() { return f@(); }\n", .tail = ""},
     0},
    {"overloads", {"int main() {}\n", "int f(t$ x) { return f(x.next); }\n", .tail = ""}, 0},
    {"places", {.open = "/*kiln@f.c:@*/ typedef int t$;\n"}, 0},
    {"one header often", {.open = "#include \"h\"\nint x$;\n"}, 0},
    {"headers", {.open = "#include \"h$\"\n"}, 16000},
};

static const char *find_header(void *unused, const char *name) {
    return (void)unused, *name == 'h' ? "#pragma once\ntypedef int t;\n" : NULL;
}

/* What kiln_compile and kiln_define do before they ask a compiler, and after one that warns of each line. */
static kiln_status read_source(kiln__arena *arena, void *context) {
    const kiln__text *text = context;
    kiln__order order;
    if (kiln__order_read(arena, &(kiln__traits){0}, text->data, NULL,
                         &(kiln_options){.find_header = find_header}, &order))
        return kiln__last_status();
    kiln__build build = {
        .unit = &order.recipe->unit, .kernel_count = order.kernel_count, .kernels = order.names};
    if (kiln__cpu_translate(arena, &build, false, false, &(kiln__cpu_source){0}))
        return kiln__last_status();
    kiln__text log = {0}, messages = {0};
    repeat(&log, "source.cu:@:1: warning: w\n",
           (int)kiln__count_lines(text->data, text->data + text->length));
    kiln__diagnostics_format(build.unit, kiln__text_string(&log), &messages);
    kiln__text_free(&log);
    kiln__text_free(&messages);
    return kiln__declarations_read(arena, arena, kiln__inline_headers(arena, "source", text->data),
                                   &(size_t){0}, &(kiln__declaration *){NULL});
}

static bool measuring;

static bool grows_in_step(void *context) {
    const struct kind *kind = context;
    int large = kind->most ? kind->most : 40000;
#ifdef __SANITIZE_ADDRESS__
    large /= 10;
#endif
    double seconds[2], bytes[2];
    for (int i = 0; i < 2; i++) {
        kiln__text text = text_of_shape(kind->shape, i ? large : large / 10);
        kiln__arena arena = {0};
        clock_t start = clock();
        if (kiln__guarded(&arena, read_source, &text))
            return fprintf(stderr, "%s\n", kiln_error()), false;
        seconds[i] = (double)(clock() - start) / CLOCKS_PER_SEC;
        bytes[i] = (double)arena.held;
        kiln__arena_free(&arena);
        kiln__text_free(&text);
    }
    if (measuring)
        fprintf(stderr, "%-24s %6d: %6.1f ms %6.1f MiB; ten times: time x%.1f, memory x%.1f\n", kind->name,
                large / 10, seconds[0] * 1e3, bytes[0] / (1 << 20), seconds[1] / seconds[0],
                bytes[1] / bytes[0]);
    return bytes[1] < 20 * bytes[0]; /* lists double, so ten times is not exact */
}

static void ten_times_the_source_costs_ten_times_as_much(void **state) {
    (void)state;
    int failures = 0;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        if (passes_under_caps(grows_in_step, (void *)&kinds[i]))
            continue;
        print_error("too costly: %s\n", kinds[i].name);
        failures++;
    }
    assert_int_equal(failures, 0);
}

int main(int argc, char **argv) {
    measuring = argc == 2 && strcmp(argv[1], "measure") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(ten_times_the_source_costs_ten_times_as_much)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

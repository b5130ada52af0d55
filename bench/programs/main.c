/* Times whole programs, and checks samples of their results. Each run builds its graph, evaluates it and
 * waits. Each program has a device handle of its own, so that its counts and its peak memory are its own, and
 * the disk cache is off. Making the inputs warms up the compiler. */
#include "programs.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: programs [OPTION...] [small] [odd] [full] [PROGRAM...]\n"
                            "  --device NAME  cpu, cuda or cuda:N\n"
                            "  --explain      print each plan instead of timing it\n"
                            "  --list         print the programs and their sizes, for compare.py\n"
                            "  --serve        answer compare.py's requests\n";

enum { MAX_PROGRAMS = 32, MIN_RUNS = 3, MAX_RUNS = 101 };
static const double seconds_to_time = 0.05, seconds_at_most = 0.4;
static const char *const size_names[SIZES] = {"small", "odd", "full"};

typedef struct trial {
    const program *program;
    problem problem;
    sampled results[MAX_OUTPUTS];
    double first_ms, steady_ms, error, tolerance, extra_mib;
    uint64_t launches, compiles;
} trial;

static const program *programs[MAX_PROGRAMS];
static int program_count;
static kiln_properties device;

static extent size_of(const program *p, int size) {
    return (device.host_memory ? p->on_cpu : p->on_gpu)[size];
}

static int64_t length_of(kiln_array *a) {
    kiln_shape shape = kiln_shape_of(a);
    int64_t length = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        length *= shape.dims[axis];
    return length;
}

/* ---- Checking ---- */

typedef union element {
    float real;
    int whole;
    int64_t wide;
    uint8_t byte;
} element;

static size_t element_bytes(const char *type) {
    return strcmp(type, "uint8_t") == 0 ? 1 : strcmp(type, "int64_t") == 0 ? 8 : 4;
}

static double element_value(const char *type, const element *e) {
    if (strcmp(type, "float") == 0)
        return e->real;
    return element_bytes(type) == 1 ? e->byte : element_bytes(type) == 4 ? e->whole : (double)e->wide;
}

/* Copies the samples one by one, which needs no kernel. */
static bool take_samples(kiln_device *dev, kiln_array *a, sampled *out) {
    element *copies = kiln_pinned_new(dev, SAMPLES * sizeof *copies);
    const char *data = kiln_borrow(a, KILN_READ, NULL), *type = kiln_type_of(a);
    if (!copies || !data)
        return false;
    size_t bytes = element_bytes(type);
    out->length = length_of(a);
    bool ok = true;
    for (int k = 0; ok && k < sample_count(out->length); k++)
        ok = kiln_copy_async(dev, &copies[k], data + sample_position(out->length, k) * bytes, bytes, NULL) ==
             KILN_OK;
    ok = ok && kiln_wait(dev) == KILN_OK && kiln_return(a, NULL) == KILN_OK;
    for (int k = 0; ok && k < sample_count(out->length); k++)
        out->values[k] = element_value(type, &copies[k]);
    return ok && kiln_pinned_free(dev, copies) == KILN_OK;
}

static double relative_error(const sampled *result, const sampled *expected) {
    double difference = 0, magnitude = 1e-30;
    for (int k = 0; k < sample_count(expected->length); k++) {
        difference += fabs(result->values[k] - expected->values[k]);
        magnitude += fabs(expected->values[k]);
    }
    return result->length == expected->length && isfinite(difference) ? difference / magnitude : 1e30;
}

static void check(trial *t) {
    sampled expected[MAX_OUTPUTS] = {0};
    t->tolerance = t->program->reference(t->problem.size, expected);
    for (int k = 0; k < t->program->outputs; k++)
        t->error = fmax(t->error, relative_error(&t->results[k], &expected[k]));
}

/* ---- Timing ---- */

static bool make_inputs(trial *t, const program *p, int size) {
    *t = (trial){.program = p, .problem = {.dev = kiln_open(device.name), .size = size_of(p, size)}};
    kiln_device *dev = t->problem.dev;
    if (kiln_define(dev, datum_source) != KILN_OK)
        return false;
    p->make_inputs(&t->problem);
    for (int k = 0; k < MAX_INPUTS; k++)
        if (t->problem.in[k] && kiln_eval(t->problem.in[k]) != KILN_OK)
            return false;
    return kiln_wait(dev) == KILN_OK;
}

/* Leaves the outputs in the caller's scope. */
static bool run_once(trial *t, double *milliseconds) {
    double start = omp_get_wtime();
    t->program->run(&t->problem);
    bool ok =
        kiln_eval_v(t->program->outputs, t->problem.out) == KILN_OK && kiln_wait(t->problem.dev) == KILN_OK;
    *milliseconds = (omp_get_wtime() - start) * 1e3;
    return ok;
}

static bool first_call(trial *t) {
    kiln_device *dev = t->problem.dev;
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_stats before = kiln_stats_of(dev);
    bool ok = run_once(t, &t->first_ms);
    kiln_stats after = kiln_stats_of(dev);
    t->launches = after.launches - before.launches;
    t->compiles = after.compiles - before.compiles;
    double extra = (double)(after.peak_bytes - before.live_bytes);
    for (int k = 0; ok && k < t->program->outputs; k++) {
        kiln_array *out = t->problem.out[k];
        ok = take_samples(dev, out, &t->results[k]);
        extra -= ok ? (double)(t->results[k].length * element_bytes(kiln_type_of(out))) : 0;
    }
    t->extra_mib = extra / (1 << 20);
    kiln_scope_end(scope);
    if (ok)
        check(t);
    return ok;
}

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The same rule as worker.py's. The last result is checked too, since repeated plans take other paths. */
static bool steady_calls(trial *t) {
    double times[MAX_RUNS], start = omp_get_wtime();
    int runs = 0;
    for (bool last = false; !last;) {
        kiln_scope *scope = kiln_scope_begin(t->problem.dev);
        bool ok = run_once(t, &times[runs++]);
        last = runs == MAX_RUNS ||
               omp_get_wtime() - start > (runs < MIN_RUNS ? seconds_at_most : seconds_to_time);
        for (int k = 0; ok && last && k < t->program->outputs; k++) {
            sampled again = {0};
            ok = take_samples(t->problem.dev, t->problem.out[k], &again);
            t->error = fmax(t->error, relative_error(&again, &t->results[k]));
        }
        kiln_scope_end(scope);
        if (!ok)
            return false;
    }
    qsort(times, runs, sizeof *times, by_value);
    t->steady_ms = times[(runs - 1) / 2];
    return true;
}

/* ---- The modes ---- */

static bool report(const program *p, int size, bool explain) {
    trial t;
    bool ok = make_inputs(&t, p, size);
    printf("%-14s %-5s ", p->name, size_names[size]);
    if (ok && explain) {
        p->run(&t.problem);
        const char *plan = kiln_explain_v(KILN_TEXT, p->outputs, t.problem.out);
        ok = plan != NULL;
        printf("\n%s\n", ok ? plan : kiln_error());
    } else if (ok && first_call(&t) && steady_calls(&t)) {
        ok = t.error <= t.tolerance;
        printf("%9.1f %10.3f %8d %8d %9.1f %8.1e %s\n", t.first_ms, t.steady_ms, (int)t.launches,
               (int)t.compiles, t.extra_mib, t.error, ok ? "ok" : "WRONG");
    } else {
        printf("FAILED: %s\n", kiln_error());
        ok = false;
    }
    kiln_close(t.problem.dev);
    return ok;
}

static void list(void) {
    printf("%s\n%s\n", device.name, device.model);
    for (int i = 0; i < program_count; i++)
        for (int size = 0; size < SIZES; size++) {
            extent e = size_of(programs[i], size);
            printf("%s %s %lld %lld\n", programs[i]->name, size_names[size], (long long)e.n,
                   (long long)e.columns);
        }
}

static int find_program(const char *name) {
    int i = program_count - 1;
    while (i >= 0 && strcmp(programs[i]->name, name) != 0)
        i--;
    return i;
}

static int find_size(const char *name) {
    int size = SIZES - 1;
    while (size >= 0 && strcmp(size_names[size], name) != 0)
        size--;
    return size;
}

static void answer(const trial *t) {
    printf("{\"first_ms\": %g, \"steady_ms\": %g, \"launches\": %d, \"compiles\": %d, \"extra_mib\": %g, "
           "\"tolerance\": %g, \"samples\": [",
           t->first_ms, t->steady_ms, (int)t->launches, (int)t->compiles, t->extra_mib, t->tolerance);
    for (int k = 0; k < t->program->outputs; k++) {
        printf("%s{\"length\": %lld, \"values\": [", k ? ", " : "", (long long)t->results[k].length);
        for (int i = 0; i < sample_count(t->results[k].length); i++)
            printf("%s%.9g", i ? ", " : "", t->results[k].values[i]);
        printf("]}");
    }
    printf("]}\n");
}

/* A request is "first" or "steady", a program and a size. The answer is a line of JSON, or of why not. */
static void serve(void) {
    static trial trials[MAX_PROGRAMS][SIZES];
    char line[256], verb[32], name[32], size_name[32];
    while (fgets(line, sizeof line, stdin) && sscanf(line, "%31s %31s %31s", verb, name, size_name) == 3) {
        int i = find_program(name), size = find_size(size_name);
        if (i < 0 || size < 0)
            return;
        trial *t = &trials[i][size];
        bool first = strcmp(verb, "first") == 0;
        bool ok =
            first ? make_inputs(t, programs[i], size) && first_call(t) : t->problem.dev && steady_calls(t);
        if (!ok)
            printf("%.*s\n", (int)strcspn(kiln_error(), "\n"), kiln_error());
        else if (t->error > t->tolerance)
            printf("differs from the reference by %g\n", t->error);
        else
            answer(t);
        if (!ok || !first) {
            kiln_close(t->problem.dev);
            t->problem.dev = NULL;
        }
    }
}

/* Bit i of each mask picks program or size i. */
static bool report_all(unsigned program_mask, unsigned size_mask, bool explain) {
    bool ok = true;
    printf("%s\n", device.model);
    if (!explain)
        printf("%-20s %9s %10s %8s %8s %9s %8s\n", "", "first ms", "steady ms", "launches", "compiles",
               "extra MiB", "error");
    for (int size = 0; size < SIZES; size++)
        for (int i = 0; i < program_count; i++)
            if (program_mask >> i & size_mask >> size & 1)
                ok &= report(programs[i], size, explain);
    return ok;
}

int main(int argc, char **argv) {
    const program *const lists[] = {vector_programs, sparse_programs, grid_programs, matrix_programs};
    for (size_t k = 0; k < sizeof lists / sizeof *lists; k++)
        for (const program *p = lists[k]; p->name; p++)
            programs[program_count++] = p;

    const char *device_name = NULL, *mode = "";
    unsigned program_mask = 0, size_mask = 0;
    for (int i = 1; i < argc; i++) {
        int named_program = find_program(argv[i]), named_size = find_size(argv[i]);
        if (named_program >= 0)
            program_mask |= 1U << named_program;
        else if (named_size >= 0)
            size_mask |= 1U << named_size;
        else if (strcmp(argv[i], "--device") == 0 && i + 1 < argc)
            device_name = argv[++i];
        else if (!strcmp(argv[i], "--explain") || !strcmp(argv[i], "--list") || !strcmp(argv[i], "--serve"))
            mode = argv[i];
        else {
            fprintf(stderr, "programs: '%s' is no option, size or program\n%s", argv[i], usage);
            return 2;
        }
    }

    setenv("KILN_CACHE_SIZE", "0", 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* This handle keeps the driver and the compiler loaded from one program to the next. */
    kiln_device *dev = kiln_open(device_name);
    if (kiln_eval(kiln_iota(dev, "short", KILN_SHAPE(64))) != KILN_OK) {
        fprintf(stderr, "programs: %s\n", kiln_error());
        return EXIT_FAILURE;
    }
    device = kiln_properties_of(dev);
    bool ok = true;
    if (strcmp(mode, "--list") == 0)
        list();
    else if (strcmp(mode, "--serve") == 0)
        serve();
    else
        ok = report_all(program_mask ? program_mask : ~0U, size_mask ? size_mask : 1U << find_size("full"),
                        *mode);
    kiln_close(dev);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "example.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_OPTIONS = 16, WRONG_USAGE = 2 };

static const char *program = "example";
static double elapsed, busy; /* in ms; while the clock runs, less the readings at which it was resumed */

static void add_readings(double sign) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    elapsed += sign * (1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec);
    busy += sign * 1e3 * (double)clock() / CLOCKS_PER_SEC;
}

void pause_clock(void) { add_readings(1); }
void resume_clock(void) { add_readings(-1); }

void die(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s: ", program);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    exit(EXIT_FAILURE);
}

void check(kiln_status status) {
    if (status != KILN_OK)
        die("%s", kiln_error());
}

void *resize(void *memory, size_t count, size_t size) {
    memory = reallocarray(memory, count ? count : 1, size);
    if (!memory)
        die("no memory for %zu elements of %zu bytes", count, size);
    return memory;
}

void save_array(const char *path, kiln_array *a) {
    if (!*path)
        return;
    check(kiln_eval(a));
    pause_clock();
    check(kiln_save_npy(a, path));
    resume_clock();
}

kiln_array *key_offsets(kiln_device *dev, kiln_array *keys, int64_t key_count) {
    kiln_array *counts = kiln_scatter("+", kiln_zeros(dev, "int", KILN_SHAPE(key_count)), keys, 1);
    return kiln_scan("+", 0, counts, 0, KILN_WITH_TOTAL);
}

void report(kiln_device *dev) {
    check(kiln_wait(dev));
    kiln_stats stats = kiln_stats_of(dev);
    pause_clock();
    fflush(stdout);
    fprintf(stderr, "on %s: %.1f ms, host busy: %.1f ms, launches: %llu, compiles: %llu\n",
            kiln_properties_of(dev).name, elapsed, busy, (unsigned long long)stats.launches,
            (unsigned long long)stats.compiles);
}

static bool by_position(const option_spec *o) { return o->name[0] >= 'A' && o->name[0] <= 'Z'; }

static void print_usage(FILE *to, const option_spec *options) {
    fprintf(to, "usage: %s", program);
    for (const option_spec *o = options; o->name; o++)
        if (by_position(o))
            fprintf(to, *o->text ? " [%s]" : " %s", o->name);
        else
            fprintf(to, " [--%s %s]", o->name, o->text ? "FILE" : o->size || o->count ? "N" : "X");
    fputc('\n', to);
}

static void print_help(const char *about, const option_spec *options) {
    print_usage(stdout, options);
    printf("%s\n\n", about);
    for (const option_spec *o = options; o->name; o++) {
        printf("  %s%-*s %s", by_position(o) ? "" : "--", by_position(o) ? 14 : 12, o->name, o->help);
        if (o->size || o->count)
            printf(" (%d)", o->size ? *o->size : *o->count);
        else if (o->number || o->positive)
            printf(" (%g)", o->number ? *o->number : *o->positive);
        else if (*o->text && **o->text)
            printf(" (%s)", *o->text);
        putchar('\n');
    }
    printf("\nKILN_DEVICE=cpu or cuda picks the device, and KILN_LOG=plan shows what is fused.\n");
}

/* Returns what the value should have been, or NULL. */
static const char *assign(const option_spec *o, const char *value) {
    if (o->text) {
        *o->text = value;
        return *value ? NULL : "a file's name";
    }
    char *end;
    double x = strtod(value, &end);
    if (end == value || *end || !isfinite(x))
        x = NAN;
    if (o->number || o->positive) {
        *(o->number ? o->number : o->positive) = x;
        return o->number ? (isnan(x) ? "a number" : NULL) : x > 0 ? NULL : "a number above 0";
    }
    if (!(x >= (o->size ? 1 : 0) && x <= INT_MAX && x == floor(x)))
        return o->size ? "a whole number from 1 to 2147483647" : "a whole number from 0 to 2147483647";
    *(o->size ? o->size : o->count) = (int)x;
    return NULL;
}

static bool take(const option_spec *o, const char *value) {
    const char *wanted = assign(o, value);
    if (wanted)
        fprintf(stderr, "%s: %s%s needs %s, not \"%s\"\n", program, by_position(o) ? "" : "--", o->name,
                wanted, value);
    return !wanted;
}

void parse_options(int argc, char **argv, const char *about, const option_spec *options) {
    program = argv[0] = basename(argv[0]);
    struct option named[MOST_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0, count = 1; options[i].name && i < MOST_OPTIONS; i++)
        if (!by_position(&options[i]))
            named[count++] = (struct option){options[i].name, required_argument, NULL, i};

    bool good = true;
    for (int found; good && (found = getopt_long(argc, argv, "h", named, NULL)) != -1;) {
        if (found == 'h') {
            print_help(about, options);
            exit(EXIT_SUCCESS);
        }
        good = found != '?' && take(&options[found], optarg);
    }
    for (const option_spec *o = options; good && o->name; o++)
        if (by_position(o) && optind < argc)
            good = take(o, argv[optind++]);
        else if (by_position(o) && !(good = *o->text != NULL))
            fprintf(stderr, "%s: %s is missing: %s\n", program, o->name, o->help);
    if (good && !(good = optind == argc))
        fprintf(stderr, "%s: unexpected argument \"%s\"\n", program, argv[optind]);
    if (!good) {
        print_usage(stderr, options);
        exit(WRONG_USAGE);
    }
    resume_clock();
}

/* Loops of stencil steps: left to kiln, which runs several steps a pass, and evaluated after every step. Both
 * must give the same bits. "of copy" is a single step's bandwidth as a share of a plain map's.
 *
 *     stencils [PATTERN...]     shell patterns that pick loops by name
 */
#include <kiln.h>

#include <fnmatch.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char diffusion[] = KILN_C(float (const float w[3][3]) { return .6f * w[1][1] + .1f * (w[0][1] + w[2][1] + w[1][0] + w[1][2]);
});
static const char wave[] = KILN_C(float (const float w[3][3], float before) { return 2 * w[1][1] - before + .2f * (w[0][1] + w[2][1] + w[1][0] + w[1][2] - 4 * w[1][1]);
});
static const char blur[] = KILN_C(float (const float w[5][5]) {
    const float weights[5] = {1 / 16.f, 4 / 16.f, 6 / 16.f, 4 / 16.f, 1 / 16.f};
    float sum = 0;
    for (int i = 0; i < 5; i++) {
        for (int j = 0; j < 5; j++)
            sum += weights[i] * weights[j] * w[i][j];
    }
    return sum;
});
static const char heat[] = KILN_C(float (const float w[3][3][3]) {
    return .4f * w[1][1][1] + .1f * (w[0][1][1] + w[2][1][1] + w[1][0][1] + w[1][2][1] + w[1][1][0] + w[1][1][2]);
});
static const char life[] = KILN_C(uint8_t(const uint8_t w[3][3]) {
    int around = w[0][0] + w[0][1] + w[0][2] + w[1][0] + w[1][2] + w[2][0] + w[2][1] + w[2][2];
    return (around | w[1][1]) == 3;
});
static const char rolled[] = "float (float a, float b, float c, float d) { return .25f * (a + b + c + d); }";
static const char line[] = KILN_C(float (const float w[3]) { return .5f * w[1] + .25f * (w[0] + w[2]); });

typedef struct loop {
    const char *name, *fn;
    int steps;
    kiln_shape on_gpu, on_cpu;
} loop;

static const loop loops[] = {
    {"diffusion", diffusion, 100, {2, {8192, 8192}}, {2, {2048, 2048}}},
    {"diffusion_odd", diffusion, 60, {2, {8191, 8193}}, {2, {2047, 2049}}},
    {"diffusion_medium", diffusion, 120, {2, {2048, 2048}}, {2, {1024, 1024}}},
    {"diffusion_1024", diffusion, 120, {2, {1024, 1024}}, {2, {512, 512}}},
    {"diffusion_small", diffusion, 960, {2, {256, 256}}, {2, {256, 256}}},
    {"diffusion_3xN", diffusion, 20, {2, {3, 22369621}}, {2, {3, 1398101}}},
    {"diffusion_Nx3", diffusion, 20, {2, {22369621, 3}}, {2, {1398101, 3}}},
    {"diffusion_Nx100", diffusion, 20, {2, {671088, 100}}, {2, {41943, 100}}},
    {"diffusion_rolled", rolled, 60, {2, {8192, 8192}}, {2, {2048, 2048}}},
    {"wave", wave, 60, {2, {8192, 8192}}, {2, {2048, 2048}}},
    {"blur", blur, 24, {2, {8192, 8192}}, {2, {2048, 2048}}},
    {"heat", heat, 24, {3, {512, 512, 512}}, {3, {192, 192, 192}}},
    {"heat_odd", heat, 24, {3, {401, 403, 405}}, {3, {161, 163, 165}}},
    {"life", life, 60, {2, {16384, 16384}}, {2, {4096, 4096}}},
    {"line", line, 60, {1, {1 << 26}}, {1, {1 << 22}}},
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void check(bool passed) {
    if (passed)
        return;
    fprintf(stderr, "stencils: %s\n", kiln_error());
    exit(1);
}

typedef enum manner { JOINED, SINGLE, COPIED } manner;

static kiln_array *run(kiln_device *dev, const loop *l, kiln_array *start, manner how) {
    kiln_array *u = kiln_copy(start), *before = l->fn == wave ? kiln_copy(start) : NULL;
    for (int t = 0; t < l->steps; t++) {
        if (how == COPIED) {
            kiln_set(&u, kiln_map("+", u, 1));
        } else if (l->fn == rolled) {
            kiln_scope *scope = kiln_scope_begin(dev);
            kiln_set(&u, kiln_map(rolled, kiln_roll(u, 0, 1), kiln_roll(u, 0, -1), kiln_roll(u, 1, 1),
                                  kiln_roll(u, 1, -1)));
            kiln_scope_end(scope);
        } else if (before) {
            kiln_array *next = kiln_stencil(l->fn, KILN_CLAMP, u, before);
            kiln_set(&before, kiln_copy(u));
            kiln_set(&u, next);
        } else {
            kiln_set(&u, kiln_stencil(l->fn, l->fn == life ? KILN_WRAP : KILN_CLAMP, u));
        }
        if (how != JOINED)
            check(kiln_eval(u) == KILN_OK);
    }
    check((before ? kiln_eval(u, before) : kiln_eval(u)) == KILN_OK && kiln_wait(dev) == KILN_OK);
    kiln_release(before);
    return u;
}

typedef struct timing {
    double first, best;
    int launches;
    kiln_array *result;
} timing;

static timing measure(kiln_device *dev, const loop *l, kiln_array *start, manner how) {
    timing taken = {0};
    for (int i = 0; i < (how == JOINED ? 5 : 3); i++) {
        kiln_release(taken.result);
        uint64_t launches = kiln_stats_of(dev).launches;
        double began = now();
        taken.result = run(dev, l, start, how);
        double time = now() - began;
        taken.launches = (int)(kiln_stats_of(dev).launches - launches);
        taken.first = i ? taken.first : time;
        taken.best = i && taken.best < time ? taken.best : time;
    }
    return taken;
}

static bool report(kiln_device *dev, const loop *l, kiln_shape shape) {
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *start = kiln_random_uniform(dev, "float", shape, 1);
    if (l->fn == life)
        start = kiln_map(KILN_C(uint8_t(float x) { return x < .4f; }), start);
    check(kiln_eval(start) == KILN_OK && kiln_wait(dev) == KILN_OK);
    timing joined = measure(dev, l, start, JOINED), single = measure(dev, l, start, SINGLE);
    double copying = measure(dev, l, start, COPIED).best * (l->fn == wave ? 1.5 : 1);

    const char *differ = l->fn == life ? "int (uint8_t a, uint8_t b) { return a != b; }"
                                       : "int (float a, float b) { return a != b; }";
    int wrong;
    check(kiln_read(kiln_fold("|", 0, kiln_map(differ, joined.result, single.result), KILN_ALL), &wrong,
                    sizeof wrong) == KILN_OK);
    printf("%-17s %5d %8d %10.0f %10.3f %10.3f %7.2fx %7.0f%%%s\n", l->name, l->steps, joined.launches,
           joined.first, joined.best, single.best, single.best / joined.best, 100 * copying / single.best,
           wrong ? "  WRONG" : "");
    kiln_scope_end(scope);
    return !wrong;
}

int main(int argc, char **argv) {
    kiln_device *dev = kiln_open(NULL);
    check(dev != NULL);
    bool on_cpu = strcmp(kiln_properties_of(dev).name, "cpu") == 0, right = true;
    printf("%-17s %5s %8s %10s %10s %10s %8s %8s\n", "loop", "steps", "launches", "first, ms", "joined, ms",
           "single, ms", "gain", "of copy");
    for (const loop *l = loops; l < loops + sizeof loops / sizeof *loops; l++) {
        bool picked = argc == 1;
        for (int i = 1; i < argc; i++)
            picked |= fnmatch(argv[i], l->name, 0) == 0;
        if (picked)
            right &= report(dev, l, on_cpu ? l->on_cpu : l->on_gpu);
    }
    kiln_close(dev);
    return !right;
}

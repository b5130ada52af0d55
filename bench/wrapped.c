/* Fused operations on wrapped memory, against the same on kiln's own. The wrapped memory starts 0, 16 or 4
 * bytes into an allocation like kiln's, and each time is the best of rounds that take the four in turn. */
#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 15, PLACES = 4, COLUMNS = 4096 };
static const int shifts[PLACES] = {0, 0, 4, 1}; /* in floats; the first place is kiln's own */

static void check(bool passed) {
    if (passed)
        return;
    fprintf(stderr, "wrapped: %s\n", kiln_error());
    exit(1);
}

static kiln_array *blend(kiln_array *x, kiln_array *y) {
    return kiln_map("float (float a, float b) { return 0.5f * a + 0.25f * b; }", x, y);
}

static kiln_status map(kiln_array *x, kiln_array *y) { return kiln_eval(blend(x, y)); }
static kiln_status in_place(kiln_array *x, kiln_array *y) { return kiln_assign(y, blend(x, y)); }
static kiln_status fold(kiln_array *x, kiln_array *y) { return kiln_eval(kiln_sum(blend(x, y), KILN_ALL)); }
static kiln_status scan(kiln_array *x, kiln_array *y) {
    return kiln_eval(kiln_scan("+", KILN_NONE, blend(x, y), KILN_ALL, KILN_INCLUSIVE));
}
static kiln_status stencil(kiln_array *x, kiln_array *y) {
    return kiln_eval(kiln_stencil("float (const float w[3][3], float b) {"
                                  "return w[0][1] + w[2][1] + w[1][0] + w[1][2] + b; }",
                                  KILN_CLAMP, x, y));
}

static const struct {
    const char *name;
    kiln_status (*run)(kiln_array *x, kiln_array *y);
} operations[] = {{"map", map}, {"assign", in_place}, {"fold", fold}, {"scan", scan}, {"stencil", stencil}};

static kiln_array *array_at(kiln_device *dev, int64_t rows, int place) {
    kiln_array *a = kiln_random_uniform(dev, "float", KILN_SHAPE(rows + (place > 0), COLUMNS), 1);
    if (place == 0)
        return kiln_eval(a) == KILN_OK ? a : NULL;
    float *memory = kiln_borrow(a, KILN_READ_WRITE, NULL);
    return memory ? kiln_wrap(dev, "float", KILN_SHAPE(rows, COLUMNS), memory + shifts[place], NULL) : NULL;
}

int main(void) {
    kiln_device *dev = kiln_open(NULL);
    int64_t rows = kiln_properties_of(dev).host_memory ? 2048 : 16384;
    kiln_array *x[PLACES], *y[PLACES];
    for (int place = 0; place < PLACES; place++)
        check((x[place] = array_at(dev, rows, place)) && (y[place] = array_at(dev, rows, place)));
    printf("%-8s %10s %10s %10s %10s\n", "wrapped", "own, ms", "aligned", "at 16", "at 4");
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        double best[PLACES];
        for (int turn = 0; turn < ROUNDS * PLACES; turn++) {
            int place = turn % PLACES;
            double time;
            kiln_scope *scope = kiln_scope_begin(dev);
            kiln_event *timer = kiln_timer_start(dev, NULL);
            check(operations[i].run(x[place], y[place]) == KILN_OK &&
                  kiln_timer_stop(timer, &time) == KILN_OK);
            kiln_scope_end(scope);
            best[place] = turn < PLACES || time < best[place] ? time : best[place];
        }
        printf("%-8s %10.3f %9.2fx %9.2fx %9.2fx\n", operations[i].name, best[0], best[1] / best[0],
               best[2] / best[0], best[3] / best[0]);
    }
    kiln_close(dev);
    return 0;
}

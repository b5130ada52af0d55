/* sph and nbody. */
#include "examples.h"

#include "base/system.h"

typedef struct particle {
    float x, y, vx, vy;
} particle;

typedef struct water {
    int count, columns, rows;
    float gap, reach, top_speed;
    particle *now, *next;
    float *pressures;
    int *first, *after; /* each cell's particles, as a list that -1 ends; there is a border of empty cells */
} water;

static int cell_of(const water *w, particle p) {
    return (clamp((int)(p.y / w->reach), 0, w->rows - 3) + 1) * w->columns +
           clamp((int)(p.x / w->reach), 0, w->columns - 3) + 1;
}

#define EACH_NEAR(w, p, j)                                                                                   \
    for (int cell = cell_of(w, p), k = 0; k < 9; k++)                                                        \
        for (int j = w->first[cell + (k / 3 - 1) * w->columns + k % 3 - 1]; j >= 0; j = w->after[j])

static void flow(water *w, float dt) {
    const float sound = 25, h = w->reach, mass = w->gap * w->gap, pi = (float)M_PI;
    memset(w->first, -1, w->columns * w->rows * sizeof *w->first);
    for (int i = 0; i < w->count; i++) {
        w->after[i] = w->first[cell_of(w, w->now[i])];
        w->first[cell_of(w, w->now[i])] = i;
    }
    for (int i = 0; i < w->count; i++) {
        particle p = w->now[i];
        float density = 0;
        EACH_NEAR(w, p, j) {
            float dx = p.x - w->now[j].x, dy = p.y - w->now[j].y, r2 = dx * dx + dy * dy;
            float rest = r2 < h * h ? 1 - sqrtf(r2) / h : 0;
            density += mass * 7 / (pi * h * h) * rest * rest * rest * rest * (5 - 4 * rest);
        }
        w->pressures[i] = density > 1 ? sound * sound * (density - 1) / (density * density) : 0;
    }
    for (int i = 0; i < w->count; i++) {
        particle p = w->now[i];
        float spring = sound * sound / (h * h);
        float ax = -spring * (p.x < 0 ? p.x : p.x > 2 ? p.x - 2 : 0);
        float ay = -spring * (p.y < 0 ? p.y : p.y > 1 ? p.y - 1 : 0) - 9.81f;
        EACH_NEAR(w, p, j) {
            particle o = w->now[j];
            float dx = p.x - o.x, dy = p.y - o.y, r2 = dx * dx + dy * dy;
            if (r2 >= h * h)
                continue;
            float rest = 1 - sqrtf(r2) / h, closing = (o.vx - p.vx) * dx + (o.vy - p.vy) * dy;
            float friction = closing > 0 ? 0.6f * h * closing / (r2 + 0.01f * h * h) : 0;
            float push = mass * 140 / (pi * h * h * h * h) * rest * rest * rest *
                         (w->pressures[i] + w->pressures[j] + friction);
            ax += push * dx;
            ay += push * dy;
        }
        float vx = p.vx + dt * ax, vy = p.vy + dt * ay;
        w->next[i] = (particle){p.x + dt * vx, p.y + dt * vy, vx, vy};
        w->top_speed = fmaxf(w->top_speed, sqrtf(vx * vx + vy * vy));
    }
    memcpy(w->now, w->next, w->count * sizeof *w->now);
}

void sph_matches(void **state) {
    (void)state;
    enter_new_folder();
    int across = sized(13, 100), n = across * across;
    double seconds = sized(100, 20) * 1e-3;
    run_example("sph --across %d --seconds %g --save water.npy", across, seconds);

    begin_reference();
    water w = {.count = n,
               .gap = 0.75f / across,
               .now = zeroed(n, sizeof *w.now),
               .next = zeroed(n, sizeof *w.now),
               .pressures = zeroed(n, sizeof(float)),
               .after = zeroed(n, sizeof(int))};
    w.reach = 2.5f * w.gap;
    w.columns = w.rows = (int)(2 / w.reach) + 3;
    w.first = zeroed(w.columns * w.rows, sizeof(int));
    for (int row = 0; row < across; row++)
        for (int column = 0; column < across; column++)
            w.now[row * across + column] = (particle){w.gap * (column + row % 2 * 0.5f), w.gap * row, 0, 0};
    for (double left = seconds; left > 0;) {
        double span = fmin(6 * w.reach / (25 + w.top_speed), left);
        w.top_speed = 0;
        for (int i = 0; i < 20; i++)
            flow(&w, (float)(span / 20));
        left -= span;
    }
    end_reference();

    /* The example reorders its particles, so each of the reference's looks for its twin. */
    const particle *got = saved("water.npy", n * sizeof *got);
    const uint8_t *pixels = picture("sph.png", 1200, 600);
    double speed_tolerance = sized(1, 20) * 2e-3;
    for (const particle *p = w.now; p < w.now + n; p++) {
        const particle *twin = got;
        for (const particle *o = got; o < got + n; o++)
            if (fabsf(o->x - p->x) + fabsf(o->y - p->y) < fabsf(twin->x - p->x) + fabsf(twin->y - p->y))
                twin = o;
        assert_near(hypotf(twin->x - p->x, twin->y - p->y), 0, 1e-4);
        assert_near(hypotf(twin->vx - p->vx, twin->vy - p->vy), 0, speed_tolerance);
        if (p->x > 0 && p->y > 0)
            assert_in_range(pixels[3 * ((599 - (int)(600 * p->y)) * 1200 + (int)(600 * p->x)) + 2], 200, 255);
    }
    assert_near(printed_number("at the end:"), w.top_speed, speed_tolerance);
    assert_in_range(pixels[2], 0, 50);
}

typedef struct body {
    float at[3], mass;
} body;

void nbody_matches(void **state) {
    (void)state;
    if (!kiln__file_exists(PROGRAMS "/nbody")) {
        print_message("skipped: nbody was not built, for want of EGL\n");
        skip();
    }
    enter_new_folder();
    int n = sized(301, 8192), steps = 10, side = 400;
    if (try_example("nbody --bodies %d --steps 0 --save start.npy", n) &&
        strstr(printed(), "EGL has no device")) {
        print_message("skipped: %s", printed());
        skip();
    }
    body *bodies = saved("start.npy", n * sizeof *bodies);
    run_example("nbody --bodies %d --steps %d --size %d --save end.npy", n, steps, side);

    /* Stars start on circles round their cores, bodies 0 and 1, in discs that are tilted about x. */
    float(*velocities)[3] = zeroed(n, sizeof *velocities);
    for (int i = 0; i < n; i++) {
        const float *at = bodies[i].at, *core = bodies[i % 2].at;
        float tilt = i % 2 ? 0.6f : 0.1f, x = at[0] - core[0], y = (at[1] - core[1]) / cosf(tilt);
        float spin = i < 2 ? 0 : 0.97f * powf(hypotf(x, y), -1.5f);
        memcpy(velocities[i],
               (float[]){(i % 2 ? -0.55f : 0.55f) - spin * y, spin * x * cosf(tilt), spin * x * sinf(tilt)},
               sizeof *velocities);
    }
    begin_reference();
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < n; i++) {
            float sum[3] = {0};
            for (const body *o = bodies; o < bodies + n; o++) {
                float d[] = {o->at[0] - bodies[i].at[0], o->at[1] - bodies[i].at[1],
                             o->at[2] - bodies[i].at[2]};
                float squared = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.002f,
                      pull = o->mass / (squared * sqrtf(squared));
                for (int k = 0; k < 3; k++)
                    sum[k] += pull * d[k];
            }
            for (int k = 0; k < 3; k++)
                velocities[i][k] += 0.01f * sum[k];
        }
        for (int i = 0; i < 3 * n; i++)
            bodies[i / 3].at[i % 3] += 0.01f * velocities[i / 3][i % 3];
    }
    end_reference();

    const body *got = saved("end.npy", n * sizeof *got);
    const uint8_t *pixels = picture("nbody.png", side, side);
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 3; k++)
            assert_near(got[i].at[k], bodies[i].at[k], 1e-4);
        int column = (int)((2.5 + bodies[i].at[0]) / 5 * side),
            row = (int)((2.5 - bodies[i].at[1]) / 5 * side);
        assert_in_range(pixels[3 * (row * side + column) + (i % 2 ? 2 : 0)], 100, 255);
    }
    assert_int_equal(pixels[3 * (side / 2 * side + side / 2)], 0);
}

/* vector_add, monte_carlo and kmeans. */
#include "examples.h"

void vector_add_matches(void **state) {
    (void)state;
    enter_new_folder();
    int n = sized(10007, 16000000);
    run_example("vector_add --length %d", n);
    begin_reference();
    float *a = zeroed(n, sizeof *a), *b = zeroed(n, sizeof *b), *sum = zeroed(n, sizeof *sum);
    for (int i = 0; i < n; i++) {
        a[i] = (float)i;
        b[i] = (float)(i % 7) / 4;
    }
    double total = 0;
    for (int i = 0; i < n; i++)
        total += sum[i] = a[i] + b[i];
    end_reference();
    assert_near(printed_number("last:"), sum[n - 1], 0);
    assert_near(printed_number("total:"), total, 0);
}

/* The draws depend on the number of processors, so the bound is one that chance passes once in 10^9 machines.
 */
static const double deviations = 6.1;

void monte_carlo_matches(void **state) {
    (void)state;
    enter_new_folder();
    int paths = sized(200003, 1000000), dates = sized(6, 52);
    run_example("monte_carlo --paths %d --dates %d --spot 90 --strike 85 --rate 0.1 --volatility 0.3", paths,
                dates);
    begin_reference();
    double sum = 0, squares = 0;
    for (int path = 0; path < paths; path++) {
        double price = 90, total = 0;
        for (int date = 0; date < dates; date++)
            total += price *= exp((0.1 - 0.3 * 0.3 / 2) / dates + 0.3 * sqrt(1.0 / dates) * normal());
        double value = exp(-0.1) * fmax(total / dates - 85, 0);
        sum += value;
        squares += value * value;
    }
    end_reference();
    double mean = sum / paths, error = sqrt((squares / paths - mean * mean) / paths);
    assert_near(printed_number("price:"), mean, deviations * sqrt(2) * error);
    assert_near(printed_number("standard error:"), error, 0.03 * error);
}

void monte_carlo_gives_black_and_scholes(void **state) {
    (void)state;
    enter_new_folder();
    run_example("monte_carlo --paths 2000000 --dates 1");
    double d = (0.05 + 0.2 * 0.2 / 2) / 0.2;
    double exact = 50 * (erfc(-d / sqrt(2)) - exp(-0.05) * erfc((0.2 - d) / sqrt(2)));
    assert_near(printed_number("price:"), exact, deviations * 0.0105);
}

enum { MOST_CENTRES = 16, MOST_AXES = 8 };
typedef struct centre {
    int members;
    double at[MOST_AXES];
} centre;

static void read_centres(centre *centres, int k, int axes) {
    char *text = strstr(printed(), "steps:");
    assert_non_null(text);
    for (centre *c = centres; c < centres + k; c++) {
        c->members = (int)strtol(strchr(text, '\n'), &text, 10);
        text += strlen(" points at");
        for (int axis = 0; axis < axes; axis++)
            c->at[axis] = strtod(text, &text);
    }
}

static double squared_distance(const double *a, const double *b, int axes) {
    double sum = 0;
    for (int axis = 0; axis < axes; axis++)
        sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
    return sum;
}

/* Counts each centre's points, and then moves it if asked to. */
static void lloyd(centre *centres, int k, const double *points, int n, int axes, bool move) {
    centre sums[MOST_CENTRES] = {0};
    for (const double *p = points; p < points + n * axes; p += axes) {
        int nearest = 0;
        double least = INFINITY;
        for (int c = 0; c < k; c++) {
            double distance = squared_distance(p, centres[c].at, axes);
            nearest = distance < least ? c : nearest;
            least = distance < least ? distance : least;
        }
        sums[nearest].members++;
        for (int axis = 0; axis < axes; axis++)
            sums[nearest].at[axis] += p[axis];
    }
    for (int c = 0; c < k; c++) {
        centres[c].members = sums[c].members;
        for (int axis = 0; axis < axes && move && sums[c].members; axis++)
            centres[c].at[axis] = sums[c].at[axis] / sums[c].members;
    }
}

void kmeans_matches(void **state) {
    (void)state;
    enter_new_folder();
    int n = sized(2003, 200000), axes = sized(3, 8), k = sized(5, 16), steps = sized(4, 50);
    double *points = zeroed(n * axes, sizeof *points);
    FILE *file = fopen("points.csv", "w");
    for (int i = 0; i < n * axes; i++) {
        points[i] = round(1e6 * normal()) / 1e6;
        fprintf(file, "%.6f%c", points[i], (i + 1) % axes ? ',' : '\n');
    }
    fclose(file);

    centre wanted[MOST_CENTRES], got[MOST_CENTRES];
    run_example("kmeans points.csv --clusters %d --steps 0", k);
    read_centres(wanted, k, axes);
    for (int c = 0; c < k; c++) {
        int same = 0;
        for (int i = 0; i < n; i++)
            same += squared_distance(wanted[c].at, points + i * axes, axes) == 0;
        assert_int_equal(same, 1);
    }
    run_example("kmeans points.csv --clusters %d --steps %d", k, steps);
    read_centres(got, k, axes);
    begin_reference();
    for (int step = 0; step <= steps; step++)
        lloyd(wanted, k, points, n, axes, step < steps);
    end_reference();
    for (int c = 0; c < k; c++) {
        assert_int_equal(got[c].members, wanted[c].members);
        assert_near(sqrt(squared_distance(got[c].at, wanted[c].at, axes)), 0, 1e-7);
    }

    /* The leftmost point is a dot of its own colour at the margin, and the corner is empty. */
    const uint8_t *pixels = picture("kmeans.png", 800, 800);
    int coloured = 0;
    for (int row = 0; row < 800; row++)
        coloured += pixels[3 * (800 * row + 24)] != pixels[0];
    assert_in_range(coloured, 1, 40);
}

void kmeans_finds_its_own_clouds(void **state) {
    (void)state;
    enter_new_folder();
    centre got[7];
    run_example("kmeans");
    assert_in_range((int)printed_number("after"), 1, 99);
    read_centres(got, 7, 2);
    for (int cloud = 0; cloud < 7; cloud++) {
        double radius = 4 * sqrt(cloud + 0.3), at[] = {radius * cos(2.4 * cloud), radius * sin(2.4 * cloud)};
        int near = 0;
        for (int c = 0; c < 7; c++)
            near += squared_distance(got[c].at, at, 2) < 0.04;
        assert_int_equal(near, 1);
    }
}

/* Running an example, and looking at what it printed and wrote. A test works in an empty folder of its own.
 */
#ifndef KILN_TESTS_EXAMPLES_H
#define KILN_TESTS_EXAMPLES_H

#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The second with KILN_EXAMPLES=full, which also prints the times of each example and its reference. */
int sized(int small, int full);

void enter_new_folder(void);

/* The formatted text is an example's name and its arguments, between spaces. */
#define FORMATTED __attribute__((format(printf, 1, 2)))
FORMATTED int try_example(const char *format, ...);
FORMATTED void run_example(const char *format, ...);
#define assert_refuses(status, part, ...)                                                                    \
    do {                                                                                                     \
        int ended = try_example(__VA_ARGS__);                                                                \
        assert_contains(printed(), part);                                                                    \
        assert_int_equal(ended, status);                                                                     \
    } while (0)

/* Of the last run. */
const char *printed(void);
double printed_number(const char *label);

/* These stand round a reference's work. */
void begin_reference(void);
void end_reference(void);

/* Memory lasts until the next enter_new_folder. `saved` reads a .npy file, and `picture` gives RGB. */
void *zeroed(size_t count, size_t size);
void *saved(const char *path, size_t bytes);
uint8_t *picture(const char *path, int width, int height);

void check_near(double got, double wanted, double tolerance, const char *file, int line);
#define assert_near(got, wanted, tolerance) check_near(got, wanted, tolerance, __FILE__, __LINE__)

/* All but this share of the pixels must be within two levels in each colour. */
void assert_picture(const char *path, const uint8_t *wanted, int width, int height, double share);

static inline int clamp(int x, int least, int most) { return x < least ? least : x > most ? most : x; }

/* Seeded at each enter_new_folder. */
double uniform(void);
double normal(void);

/* Those that end in _matches also run on the GPU's skeletons. */
#define EXAMPLE_TESTS(X)                                                                                     \
    X(vector_add_matches)                                                                                    \
    X(monte_carlo_matches)                                                                                   \
    X(monte_carlo_gives_black_and_scholes)                                                                   \
    X(kmeans_matches)                                                                                        \
    X(kmeans_finds_its_own_clouds)                                                                           \
    X(diffusion_matches)                                                                                     \
    X(fluid_matches)                                                                                         \
    X(sph_matches)                                                                                           \
    X(nbody_matches)                                                                                         \
    X(mandelbrot_matches)                                                                                    \
    X(ray_tracer_matches)                                                                                    \
    X(canny_matches)                                                                                         \
    X(canny_reads_every_kind_of_png)                                                                         \
    X(pagerank_matches)                                                                                      \
    X(conjugate_gradients_matches)                                                                           \
    X(tables_read_as_people_save_them)                                                                       \
    X(doubtful_tables_are_refused)                                                                           \
    X(edge_lists_are_checked)                                                                                \
    X(matrices_are_checked)                                                                                  \
    X(options_and_outputs_are_checked)
#define DECLARE(name) void name(void **state);
EXAMPLE_TESTS(DECLARE)

#endif

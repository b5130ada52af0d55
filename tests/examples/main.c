#include "examples.h"

#include "base/arena.h"
#include "base/system.h"
#include "support/npy.h"

#include <png.h>
#include <time.h>
#include <unistd.h>

static kiln__arena memory;
static kiln__text output;
static char command[256];
static clock_t reference_start;
static unsigned short random_state[3];

int sized(int small, int full) {
    const char *size = kiln__environment("KILN_EXAMPLES");
    return size && !strcmp(size, "full") ? full : small;
}

void enter_new_folder(void) {
    assert_int_equal(chdir(support_temp_dir()), 0);
    kiln__arena_free(&memory);
    memcpy(random_state, (unsigned short[]){1, 2, 3}, sizeof random_state);
}

static int run_command(void) {
    const char *argv[32] = {"env", kiln__arena_printf(&memory, "KILN_DEVICE=%s", support_device_name())};
    char *words = kiln__arena_printf(&memory, "%s", command);
    argv[2] = support_path(PROGRAMS, strsep(&words, " "));
    for (int count = 3; words && count < 31; count++)
        argv[count] = strsep(&words, " ");
    int status;
    kiln__text_free(&output);
    assert_ok(kiln__process_run(argv, 600, &output, &status));
    return status;
}

#define FORMAT_COMMAND(format)                                                                               \
    va_list args;                                                                                            \
    va_start(args, format);                                                                                  \
    vsnprintf(command, sizeof command, format, args);                                                        \
    va_end(args)

int try_example(const char *format, ...) {
    FORMAT_COMMAND(format);
    return run_command();
}

void run_example(const char *format, ...) {
    FORMAT_COMMAND(format);
    /* A timed run finds its kernels in the cache. */
    for (int run = 0; run < sized(1, 2); run++)
        if (run_command() != 0)
            fail_msg("%s: %s", command, printed());
}

const char *printed(void) { return kiln__text_string(&output); }

double printed_number(const char *label) {
    assert_contains(printed(), label);
    return strtod(strstr(printed(), label) + strlen(label), NULL);
}

void begin_reference(void) { reference_start = clock(); }

void end_reference(void) {
    double reference = 1e3 * (double)(clock() - reference_start) / CLOCKS_PER_SEC;
    const char *report = strstr(printed(), kiln__arena_printf(&memory, "on %s", support_device_name()));
    assert_non_null(report);
    if (sized(false, true))
        print_message("%s\n    serial C: %.1f ms; %s", command, reference, report);
}

void *zeroed(size_t count, size_t size) {
    void *block = KILN__NEW(&memory, char, count *size);
    assert_made(block);
    return block;
}

void *saved(const char *path, size_t bytes) {
    whole_npy array;
    assert_ok(read_whole_npy(path, &array));
    assert_int_equal(array.bytes, bytes);
    void *data = memcpy(zeroed(bytes, 1), array.data, bytes);
    free(array.data);
    return data;
}

uint8_t *picture(const char *path, int width, int height) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_file(&image, path));
    assert_int_equal(image.width, width);
    assert_int_equal(image.height, height);
    image.format = PNG_FORMAT_RGB;
    uint8_t *pixels = zeroed((size_t)width * height, 3);
    assert_true(png_image_finish_read(&image, NULL, pixels, 0, NULL));
    return pixels;
}

void check_near(double got, double wanted, double tolerance, const char *file, int line) {
    if (fabs(got - wanted) <= tolerance)
        return;
    print_error("%s: %.12g is not within %g of %.12g\n", command, got, tolerance, wanted);
    _fail(file, line);
}

void assert_picture(const char *path, const uint8_t *wanted, int width, int height, double share) {
    const uint8_t *got = picture(path, width, height);
    int different = 0;
    for (int i = 0; i < 3 * width * height; i += 3)
        different += abs(got[i] - wanted[i]) > 2 || abs(got[i + 1] - wanted[i + 1]) > 2 ||
                     abs(got[i + 2] - wanted[i + 2]) > 2;
    assert_near(different, 0, share * width * height);
}

double uniform(void) { return erand48(random_state); }

double normal(void) {
    double radius = sqrt(-2 * log(1 - uniform()));
    return radius * cos(2 * M_PI * uniform());
}

#define LISTED(name) cmocka_unit_test(name),

int main(void) {
    const struct CMUnitTest tests[] = {EXAMPLE_TESTS(LISTED)};
    return RUN_ON_EACH_DEVICE(tests);
}

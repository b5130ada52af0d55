/* Uses every macro of kiln.h, in the C that is also C++. */
#include <kiln.h>

#include <stdio.h>
#include <string.h>

KILN_SHARED(
    pair_source, typedef struct { int a, b; } pair;)

static int failures;

static void expect(bool holds, int line) {
    if (!holds)
        fprintf(stderr, "line %d: %s\n", line, kiln_error());
    failures += !holds;
}
#define MADE(handle) expect((handle) != NULL, __LINE__)
#define DONE(status) expect((status) == KILN_OK, __LINE__)

static void pass_on(void *user, kiln_array *const *inputs, kiln_array **outputs) {
    (void)user;
    outputs[0] = inputs[0];
}

static void make_arrays(kiln_device *dev, kiln_array *x) {
    const char *window = KILN_C(int(const int w[3]) { return w[0]; });
    kiln_array *mask = kiln_zeros(dev, "bool", KILN_SHAPE(4)),
               *offsets = kiln_iota(dev, "int", KILN_SHAPE(2));
    size_t count = 4;
    MADE(kiln_random_uniform(dev, "float", KILN_SHAPE(count, 2), 1));
    MADE(kiln_random_normal(dev, "float", KILN_SHAPE(), 1));
    MADE(kiln_generate(dev, KILN_SHAPE(2), "int (int64_t i) { return i; }"));
    MADE(kiln_generate(dev, KILN_SHAPE(2), "int (int64_t i, char a, double b) { return i; }", 'a', 1.5f));
    MADE(kiln_permute(kiln_reshape(x, KILN_SHAPE(2, -1)), KILN_AXES(1, 0)));
    MADE(kiln_broadcast(kiln_slice(x, 0, KILN_END, 1, 1), KILN_SHAPE(3, 3)));
    MADE(kiln_concatenate(0, x, kiln_gather(x, x), kiln_map("+", x, 1U)));
    MADE(kiln_fold("+", KILN_NONE, x, KILN_ALL));
    MADE(kiln_scan("+", 0, x, 0, KILN_EXCLUSIVE | KILN_REVERSE));
    MADE(kiln_fold_segments("+", 0, x, offsets));
    MADE(kiln_scan_segments("+", 0, x, offsets, KILN_INCLUSIVE));
    MADE(kiln_scatter_if("+", kiln_scatter("+", x, 0, 1), x, x, mask));
    MADE(kiln_stencil(window, KILN_CLAMP, kiln_stencil(window, KILN_FILL(1), x)));
    MADE(kiln_stencil(window, KILN_MIRROR, KILN_BOUNDED(x, KILN_WRAP)));
    MADE(kiln_stencil(window, KILN_OUTSIDE("int (int64_t i) { return i; }"), x));
    MADE(kiln_explain(KILN_TEXT, x, mask));
    kiln_binary *binary = kiln_compile_arrays_for(NULL, mask, offsets);
    MADE(binary);
    kiln_binary_free(binary);
    expect(kiln_gl_map(NULL, "float", KILN_SHAPE(4), KILN_READ) == NULL, __LINE__);
}

static void steer(kiln_device *dev) {
    bool value = false;
    kiln_array *no = kiln_upload(dev, "bool", KILN_SHAPE(), &value, sizeof value), *out = NULL;
    kiln_function *f = kiln_function_new(dev, pass_on, NULL, 1, 1);
    DONE(kiln_call(f, &out, no));
    DONE(kiln_repeat(2, f, out));
    DONE(kiln_while(f, out));
    DONE(kiln_if(no, f, out));
    DONE(kiln_if_else(no, f, f, out));
}

int main(void) {
    const int given[2][2] = {{0, 1}, {2, 3}};
    int values[4] = {0, 0, 0, 0};
    pair p = {10, 20};
    kiln_device *dev = kiln_open("cpu");
    kiln_array *x = kiln_upload_async(dev, "int", KILN_SHAPE(4), values, sizeof values, NULL);
    DONE(kiln_write(x, given, sizeof given));
    DONE(kiln_write_async(x, given[0], sizeof given, NULL));
    DONE(kiln_define(dev, pair_source));
    MADE(kiln_full(dev, "pair", KILN_SHAPE(1), KILN_VALUE(p)));
    make_arrays(dev, x);
    steer(dev);

    kiln_program *program = kiln_compile(dev,
                                         "struct pair { int a, b; }; __global__ void none() {}"
                                         "__global__ void k(int *x, pair p, long n, void *unused) {"
                                         "x[threadIdx.x] += p.b + n; }",
                                         NULL);
    DONE(kiln_launch(kiln_kernel_get(program, "none"), KILN_GRID(.threads = KILN_DIM(1, 2, 3))));
    DONE(kiln_launch(kiln_kernel_get(program, "k"), KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(4)), x,
                     KILN_VALUE(p), 100LL, (void *)values));
    DONE(kiln_eval(x, x));
    kiln_array *wrapped = kiln_wrap(dev, "int", KILN_SHAPE(4), values, NULL);
    DONE(kiln_assign(wrapped, x));
    DONE(kiln_unwrap(wrapped));
    expect(values[3] == 123, __LINE__);
    DONE(kiln_read(x, values, sizeof values));
    DONE(kiln_read_async(x, (void *)values, sizeof values, NULL));
    expect(values[0] == 120 && kiln_shape_of(x).rank < KILN_MAX_RANK && strlen(KILN_VERSION) > 0, __LINE__);
    kiln_close(dev);
    return failures;
}

/* Checked launches: arguments, grids and attributes. */
#include "support/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const char SAXPY[] = KILN_C(__global__ void k(float a, const float *__restrict__ x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
});

static const char COUNT_VISITS[] = KILN_C(__global__ void k(int *visits, int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < nx && y < ny && z < nz) visits[((long long)z * ny + y) * nx + x] += 1;
});

static void saxpy_matches_a_loop(void **state) {
    enum { N = 10007 };
    static float xs[N], ys[N], got[N];
    for (int i = 0; i < N; i++) {
        xs[i] = (float)i;
        ys[i] = (float)(i % 13);
    }
    kiln_array *x = kiln_upload(*state, "float", KILN_SHAPE(N), xs, sizeof xs);
    kiln_array *y = kiln_upload(*state, "float", KILN_SHAPE(N), ys, sizeof ys);
    assert_ok(kiln_launch(kernel_from(*state, SAXPY), KILN_GRID(.threads = KILN_DIM(N)), 2, x, y, N));
    assert_ok(kiln_read(y, got, sizeof got));
    for (int i = 0; i < N; i++)
        assert_true(got[i] == ys[i] + 2 * xs[i]);
    assert_int_equal(kiln_stats_of(*state).launches, 1);
}

static void threads_cover_any_shape_once(void **state) {
    static const int shapes[][3] = {{1, 1, 1},     {33, 1, 1},    {1000003, 1, 1},
                                    {70000, 3, 1}, {3, 70000, 1}, {37, 600000, 1},
                                    {5, 7, 11},    {1, 1, 70000}, {2, 300, 300}};
    kiln_kernel *k = kernel_from(*state, COUNT_VISITS);
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
        int nx = shapes[s][0], ny = shapes[s][1], nz = shapes[s][2], count = nx * ny * nz, wrong = 0;
        kiln_array *visits = zero_ints(*state, count);
        assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(nx, ny, nz)), visits, nx, ny, nz));
        int *got = test_malloc(count * sizeof *got);
        assert_ok(kiln_read(visits, got, count * sizeof *got));
        for (int i = 0; i < count; i++)
            wrong += got[i] != 1;
        assert_int_equal(wrong, 0);
        test_free(got);
        kiln_release(visits);
    }
}

static void any_zero_launches_nothing(void **state) {
    kiln_kernel *k = kernel_from(*state, COUNT_VISITS);
    kiln_array *visits = zero_ints(*state, 1);
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(0)), visits, 1, 1, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(4, 0)), visits, 1, 1, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(4, 4, 0)), visits, 1, 1, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(0), .block = KILN_DIM(32)), visits, 1, 1, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(2), .block = KILN_DIM(0)), visits, 1, 1, 1));
    assert_int_equal(read_int(visits), 0);
    assert_int_equal(kiln_stats_of(*state).launches, 0);
}

static void axes_that_are_left_out_are_one(void **state) {
    kiln_kernel *k = kernel_from(*state, COUNT_VISITS);
    kiln_array *visits = zero_ints(*state, 6);
    assert_ok(kiln_launch(k, KILN_GRID(.threads = {.x = 6}), visits, 6, 1, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.threads = {.x = 3, .y = 2}), visits, 3, 2, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.blocks = {.x = 2}, .block = {.x = 3}), visits, 6, 1, 1));
    int got[6], expected[] = {3, 3, 3, 3, 3, 3};
    assert_ok(kiln_read(visits, got, sizeof got));
    assert_memory_equal(got, expected, sizeof got);
}

static void bad_grids_are_refused(void **state) {
    const struct {
        kiln_grid grid;
        const char *message;
    } cases[] = {
        {{.threads = {-1, 1, 1}}, "negative"},
        {{.blocks = {1, 1, 1}}, ".blocks and .block"},
        {{.threads = {1, 1, 1}, .blocks = {1, 1, 1}, .block = {1, 1, 1}}, "either"},
        {{.blocks = {1, 1, 1}, .block = {64, 32, 1}}, "block of (64, 32, 1) is too large"},
        {{.blocks = {1, 1, 1}, .block = {1, 1, 65}}, "along z"},
        {{.blocks = {1, 65536, 1}, .block = {1, 1, 1}}, "65535"},
        {{.threads = {INT64_MAX, 1, 1}}, "too large"},
        {{.threads = {1, 1, 1}, .shared = (size_t)1 << 33}, "shared memory"},
    };
    kiln_kernel *k = kernel_from(*state, "__global__ void k() {}");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_fails(kiln_launch(k, cases[i].grid), KILN_ERROR_ARGUMENT, cases[i].message);
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(100), .block = KILN_DIM(7))));
}

static void wrong_arguments_are_refused_by_position(void **state) {
    kiln_kernel *k = kernel_from(*state, SAXPY);
    float one = 1;
    kiln_array *x = kiln_upload(*state, "float", KILN_SHAPE(1), &one, sizeof one),
               *ints = zero_ints(*state, 1);
    kiln_array *y = kiln_upload(*state, "float", KILN_SHAPE(1), &one, sizeof one);
    assert_fails(kiln_launch(k, ONE_THREAD, 2, x, y), KILN_ERROR_ARGUMENT, "takes 4 arguments");
    assert_fails(kiln_launch(k, ONE_THREAD, 2, 0, y, 1), KILN_ERROR_ARGUMENT,
                 "argument 2 (const float *): got a number");
    assert_fails(kiln_launch(k, ONE_THREAD, 2, x, ints, 1), KILN_ERROR_ARGUMENT,
                 "argument 3 (float *): got an array of int");
    assert_fails(kiln_launch(k, ONE_THREAD, x, x, y, 1), KILN_ERROR_ARGUMENT,
                 "argument 1 (float): got an array");
    assert_fails(kiln_launch(k, ONE_THREAD, 2, x, y, 1.5), KILN_ERROR_ARGUMENT, "argument 4");
    assert_fails(kiln_launch(k, ONE_THREAD, 2, x, y, 1LL << 31), KILN_ERROR_ARGUMENT, "argument 4");
    assert_fails(kiln_launch(k, ONE_THREAD, 2, x, y, &one), KILN_ERROR_ARGUMENT, "got a pointer");
    assert_int_equal(kiln_stats_of(*state).launches, 0);

    char message[128];
    assert_int_equal(kiln_last_failure(*state, message, sizeof message), KILN_ERROR_ARGUMENT);
    assert_contains(message, "got a pointer");
    assert_int_equal(kiln_read(y, &one, sizeof one), KILN_ERROR_ARGUMENT);
    one = 1;
    x = kiln_upload(*state, "float", KILN_SHAPE(1), &one, sizeof one);
    y = kiln_upload(*state, "float", KILN_SHAPE(1), &one, sizeof one);
    assert_ok(kiln_launch(k, ONE_THREAD, 2, x, y, 1));
    assert_ok(kiln_read(y, &one, sizeof one));
    assert_true(one == 3);
}

static void pointees_are_told_apart(void **state) {
    kiln_kernel *k =
        kernel_from(*state, "__global__ void k(float4 *a, const float (*b)[2], void *c, const half *d) {}");
    char bytes[16] = {0};
#define ARRAY_OF(type, count) kiln_upload(*state, type, KILN_SHAPE(count), (void *)bytes, sizeof bytes)
    kiln_array *quad = ARRAY_OF("float4", 1), *floats = ARRAY_OF("float", 4), *any = ARRAY_OF("int", 4),
               *halves = ARRAY_OF("half", 8);
    assert_ok(kiln_launch(k, ONE_THREAD, quad, floats, any, halves));
    assert_fails(kiln_launch(k, ONE_THREAD, ARRAY_OF("int4", 1), floats, any, halves), KILN_ERROR_ARGUMENT,
                 "argument 1");
    assert_fails(kiln_launch(k, ONE_THREAD, quad, ARRAY_OF("double", 2), any, halves), KILN_ERROR_ARGUMENT,
                 "argument 2");
    assert_fails(kiln_launch(k, ONE_THREAD, quad, floats, any, ARRAY_OF("bfloat16", 8)), KILN_ERROR_ARGUMENT,
                 "argument 4");
}

KILN_SHARED(
    BODY, typedef struct {
        char tag;
        double mass;
        short cells[3];
    } body;);

static void structs_and_small_numbers_pass_by_value(void **state) {
    kiln_options options = {.headers = (kiln_file[]){{"body.h", BODY, 0}, {0}}};
    kiln_kernel *k = kernel_of(
        kiln_compile(
            *state,
            "#include \"body.h\"\nenum mode { A, B = 7 };\n"
            "__global__ void k(bool b, body v, unsigned char c, mode m, short s, half h, int *out) {\n"
            "    *out = b + v.tag + (int)v.mass + v.cells[2] + c + m + s + (int)(float)h;\n}\n",
            &options),
        "k");
    kiln_array *out = zero_ints(*state, 1);
    body value = {3, 1e6, {0, 0, 20000}};
    assert_ok(kiln_launch(k, ONE_THREAD, true, KILN_VALUE(value), 255, 7, -300, 64.0, out));
    assert_int_equal(read_int(out), 1 + 3 + 1000000 + 20000 + 255 + 7 - 300 + 64);
    assert_fails(kiln_launch(k, ONE_THREAD, true, KILN_VALUE(value.mass), 0, 0, 0, 0, out),
                 KILN_ERROR_ARGUMENT, "a value of 8 bytes");
    assert_fails(kiln_launch(k, ONE_THREAD, true, 1, 0, 0, 0, 0, out), KILN_ERROR_ARGUMENT, "KILN_VALUE");
    assert_fails(kiln_launch(k, ONE_THREAD, true, KILN_VALUE(value), 256, 0, 0, 0, out), KILN_ERROR_ARGUMENT,
                 "argument 3");
}

#define STRUCTS                                                                                              \
    "typedef struct { float2 at; int id[2]; } particle;"                                                     \
    "typedef struct { float a, b; int c; float d; } look_alike;"                                             \
    "typedef struct { float a, b; unsigned c, d; } renamed;"                                                 \
    "typedef struct { char tag; union { float f; double d; }; half h; unsigned low : 3; float *p; } odd;"    \
    "typedef struct { struct { short s; char c; } inner[2]; bool b; double many[30]; } nested;"              \
    "struct built { int n; float v; built() = default; built(float v, int n) : n(n), v(v) {} };"             \
    "struct greedy { float v; greedy() = default; template <class T> greedy(T &&) {} };"                     \
    "struct empty {}; struct derived : empty { float v; greedy g; }; struct holder { short n; greedy g; };"

static void arrays_of_structs_are_matched_by_their_members(void **state) {
    assert_ok(kiln_define(*state, STRUCTS));
    kiln_program *p = kiln_compile(
        *state,
        STRUCTS
        "__global__ void k(const particle *__restrict__ p) {} __global__ void v(kiln_view<particle, 1> p) {}"
        "__global__ void others(odd *, nested *, built *, derived *, holder *) {}"
        "struct unknown; struct refers { const unknown &r; }; __global__ void compiles(refers *, unknown *) "
        "{}",
        NULL);
#define ONE(type) kiln_zeros(*state, type, KILN_SHAPE(1))
    for (int view = 0; view < 2; view++) {
        kiln_kernel *k = kernel_of(p, view ? "v" : "k");
        assert_ok(kiln_launch(k, ONE_THREAD, ONE("particle")));
        assert_ok(kiln_launch(k, ONE_THREAD, ONE("renamed")));
        assert_fails(kiln_launch(k, ONE_THREAD, ONE("look_alike")), KILN_ERROR_ARGUMENT, "member d is float");
    }
    assert_ok(kiln_launch(kernel_of(p, "others"), ONE_THREAD, ONE("odd"), ONE("nested"), ONE("built"),
                          ONE("derived"), ONE("holder")));
    assert_string_equal(kiln_program_log(p), "");
}

/* A binding may know fewer members than the library does. */
static void a_grid_is_read_only_up_to_its_size(void **state) {
    kiln_kernel *k = kernel_from(*state, "__global__ void k(int *out) { *out = 7; }");
    kiln_array *out = zero_ints(*state, 1);
    kiln_grid grid;
    memset(&grid, 0x55, sizeof grid);
    grid.size = offsetof(kiln_grid, blocks);
    grid.threads = KILN_DIM(1);
    assert_ok(kiln_launch(k, grid, out));
    assert_int_equal(read_int(out), 7);
}

static void constants_arrive_intact(void **state) {
    kiln_kernel *k = kernel_from(*state, KILN_C(__global__ void k(float f, double d, int64_t i, uint64_t u, uint64_t *out) {
        out[0] = __float_as_uint(f * 1.0f == f ? f * 1.0f : f);
        out[1] = __double_as_longlong(d);
        out[2] = i;
        out[3] = u;
    }));
    const float floats[] = {INFINITY, -INFINITY, NAN, -0.0f, FLT_TRUE_MIN, FLT_MAX};
    const double doubles[] = {INFINITY, -INFINITY, NAN, -0.0, DBL_TRUE_MIN, DBL_MAX};
    uint64_t got[4] = {0};
    kiln_array *out = kiln_upload(*state, "uint64_t", KILN_SHAPE(4), got, sizeof got);
    for (int i = 0; i < 6; i++) {
        assert_ok(kiln_launch(k, ONE_THREAD, floats[i], doubles[i], INT64_MIN, UINT64_MAX, out));
        assert_ok(kiln_read(out, got, sizeof got));
        assert_memory_equal(&got[0], &floats[i], sizeof(float));
        assert_memory_equal(&got[1], &doubles[i], sizeof(double));
        assert_true(got[2] == (uint64_t)INT64_MIN && got[3] == UINT64_MAX);
    }
}

static void dynamic_shared_memory_reaches_the_limit(void **state) {
    kiln_kernel *k = kernel_from(*state, KILN_C(__global__ void k(int *out, int count) {
        extern __shared__ int cells[];
        for (int i = threadIdx.x; i < count; i += blockDim.x) cells[i] = i % 7;
        __syncthreads();
        int sum = 0;
        for (int i = threadIdx.x; i < count; i += blockDim.x) sum += cells[count - 1 - i];
        atomicAdd(out, sum);
    }));
    size_t most = (size_t)kiln_attributes_of(k).max_dynamic_shared_bytes;
    assert_true(most >= 48 << 10);
    const size_t sizes[] = {1024, most, 2048};
    for (int s = 0; s < 3; s++) {
        int count = (int)(sizes[s] / sizeof(int)), wanted = 0;
        for (int i = 0; i < count; i++)
            wanted += i % 7;
        kiln_array *out = zero_ints(*state, 1);
        assert_ok(kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(64), .shared = sizes[s]),
                              out, count));
        assert_int_equal(read_int(out), wanted);
    }
    assert_true(kiln_resident_blocks(k, 64, most) >= 1);
    assert_int_equal(kiln_best_block(k, most + 1), -1);
}

static void attributes_describe_the_kernel(void **state) {
    kiln_kernel *k = kernel_from(*state, SAXPY);
    kiln_attributes attributes = kiln_attributes_of(k);
    assert_int_equal(attributes.parameters, 4);
    assert_in_range(kiln_best_block(k, 0), 32, attributes.max_block_threads);
    assert_ok(kiln_prefer_shared(k, 50));
    assert_fails(kiln_prefer_shared(k, 101), KILN_ERROR_ARGUMENT, "percentage");
    if (kiln_properties_of(*state).host_memory)
        return;
    assert_true(attributes.registers > 0);
    k = kernel_from(*state, "__global__ void __launch_bounds__(96) k() {}");
    assert_int_equal(kiln_attributes_of(k).max_block_threads, 96);
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(100000))));
    assert_ok(kiln_wait(*state));
}

/* Skips where the device lacks the kind of launch, or the toolkit its headers. */
static kiln_kernel *group_kernel(kiln_device *dev, kiln_grid trial, const char *source) {
    kiln_kernel *k = NULL;
    if (kiln_launch(kernel_from(dev, "__global__ void k() {}"), trial) == KILN_ERROR_UNAVAILABLE ||
        (!(k = kiln_kernel_get(kiln_compile(dev, source, NULL), "k")) && strstr(kiln_error(), "cannot open")))
        skip();
    assert_made(k);
    return k;
}

static void a_cooperative_grid_synchronises(void **state) {
    kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(2), .block = KILN_DIM(32), .cooperative = true);
    kiln_kernel *k = group_kernel(*state, grid,
                                  "#include <cooperative_groups.h>\n"
                                  "__global__ void k(int *arrived, int *out) {\n"
                                  "    atomicAdd(arrived, 1);\n    cooperative_groups::this_grid().sync();\n "
                                  "   atomicAdd(out, *arrived);\n}\n");
    kiln_array *out = zero_ints(*state, 1);
    assert_ok(kiln_launch(k, grid, zero_ints(*state, 1), out));
    assert_int_equal(read_int(out), 64 * 64);
    grid.blocks.x = 1000000;
    assert_fails(kiln_launch(k, grid, zero_ints(*state, 1), out), KILN_ERROR_ARGUMENT, "fit at once");
}

static void blocks_form_clusters(void **state) {
    kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(8), .block = KILN_DIM(1), .cluster = KILN_DIM(4));
    kiln_kernel *k = group_kernel(
        *state, grid,
        "#include <cooperative_groups.h>\n"
        "__global__ void k(int *out) { atomicAdd(out, cooperative_groups::this_cluster().block_rank()); }\n");
    kiln_array *out = zero_ints(*state, 1);
    assert_ok(kiln_launch(k, grid, out));
    assert_int_equal(read_int(out), 2 * (0 + 1 + 2 + 3));
    grid.blocks.x = 7;
    assert_fails(kiln_launch(k, grid, out), KILN_ERROR_ARGUMENT, "do not divide");
}

/* Each case follows a launch that it is like in all but one way. */
static void a_launch_like_the_last_is_checked_all_the_same(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *k =
        kernel_from(dev, "__global__ void k(int *y, const int *x, short a) { atomicAdd(y, *x + a); }");
    kiln_array *x = zero_ints(dev, 1), *y = zero_ints(dev, 1), *other = zero_ints(dev, 1);
    const short amounts[] = {1, 1, 20, 1};
    for (size_t i = 0; i < sizeof amounts / sizeof *amounts; i++)
        assert_ok(kiln_launch(k, ONE_THREAD, y, x, (int)amounts[i]));
    assert_int_equal(read_int(y), 23);
    assert_ok(kiln_launch(k, ONE_THREAD, other, y, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(2), .block = KILN_DIM(1)), other, y, 1));
    assert_ok(kiln_launch(k, ONE_THREAD, other, y, 1));
    assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(0)), other, y, 1));
    assert_int_equal(read_int(other), 4 * 24);
    kiln_array *refused = zero_ints(dev, 1);
    assert_fails(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(-1)), refused, y, 1), KILN_ERROR_ARGUMENT,
                 "negative");
    assert_fails(kiln_read(refused, &(int){0}, sizeof(int)), KILN_ERROR_ARGUMENT, "negative");

    kiln_array *copy = kiln_copy(y), *twice = kiln_map("+", y, y);
    assert_ok(kiln_launch(k, ONE_THREAD, y, x, 1));
    assert_int_equal(read_int(copy), 23);
    assert_ok(kiln_launch(k, ONE_THREAD, y, twice, 1));
    assert_int_equal(read_int(y), 24 + 46 + 1);

    assert_made(kiln_borrow(y, KILN_READ, NULL));
    assert_fails(kiln_launch(k, ONE_THREAD, y, x, 1), KILN_ERROR_ARGUMENT, "borrowed");
    assert_ok(kiln_return(y, NULL));
    kiln_array *real = kiln_upload(dev, "float", KILN_SHAPE(1), &(float){0}, sizeof(float));
    assert_fails(kiln_launch(k, ONE_THREAD, zero_ints(dev, 1), real, 1), KILN_ERROR_ARGUMENT,
                 "array of float");
    assert_fails(kiln_launch(k, ONE_THREAD, other, x, 1 << 20), KILN_ERROR_ARGUMENT, "cannot hold");
    kiln_array *tainted = zero_ints(dev, 1);
    assert_ok(kiln_launch(k, ONE_THREAD, tainted, other, 1));
    assert_fails(kiln_read(tainted, &(int){0}, sizeof(int)), KILN_ERROR_ARGUMENT, "cannot hold");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_like_the_last_is_checked_all_the_same),
        cmocka_unit_test(saxpy_matches_a_loop),
        cmocka_unit_test(threads_cover_any_shape_once),
        cmocka_unit_test(any_zero_launches_nothing),
        cmocka_unit_test(axes_that_are_left_out_are_one),
        cmocka_unit_test(bad_grids_are_refused),
        cmocka_unit_test(wrong_arguments_are_refused_by_position),
        cmocka_unit_test(pointees_are_told_apart),
        cmocka_unit_test(structs_and_small_numbers_pass_by_value),
        cmocka_unit_test(arrays_of_structs_are_matched_by_their_members),
        cmocka_unit_test(a_grid_is_read_only_up_to_its_size),
        cmocka_unit_test(constants_arrive_intact),
        cmocka_unit_test(dynamic_shared_memory_reaches_the_limit),
        cmocka_unit_test(attributes_describe_the_kernel),
        cmocka_unit_test(a_cooperative_grid_synchronises),
        cmocka_unit_test(blocks_form_clusters),
    };
    return RUN_ON_EACH_DEVICE(tests);
}

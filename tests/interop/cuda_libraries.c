/* cuBLAS and cuFFT, through CUDA's runtime, on kiln's arrays and kiln on theirs. Nothing waits before the
 * last read, so only the order of the streams makes the results right. */
#include "support/arrays.h"

#include <stdio.h>

#ifdef KILN_HAVE_CUDA_LIBRARIES
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cufft.h>

enum { SIDE = 1024, TURNS = 8, LENGTH = 1 << 20 };
#define assert_cuda(call) assert_int_equal(call, 0)

static int open_gpu(void **state) { return !(*state = kiln_open("cuda")); }

static int close_gpu(void **state) {
    kiln_close(*state);
    return 0;
}

/* Each turn adds one, in kiln, and moves the rows down by one, as a product in cuBLAS. */
static void multiply_on(kiln_device *dev, kiln_stream *stream) {
    cublasHandle_t blas;
    assert_cuda(cublasCreate(&blas));
    assert_cuda(cublasSetStream(blas, kiln_stream_native(dev, stream)));
    kiln_shape shape = KILN_SHAPE(SIDE, SIDE);
    kiln_array *shift =
        kiln_generate(dev, shape, "float (int64_t i, int64_t j, int n) { return i == (j + 1) % n; }", SIDE);
    kiln_array *x = kiln_generate(dev, shape, "float (int64_t i, int64_t j) { return i + j % 3; }");
    for (int turn = 0; turn < TURNS; turn++) {
        assert_ok(kiln_set(&x, kiln_map("+", x, 1)));
        kiln_array *product = kiln_zeros(dev, "float", shape);
        const float *a = kiln_borrow(shift, KILN_READ, stream), *b = kiln_borrow(x, KILN_READ, stream);
        float *c = kiln_borrow(product, KILN_WRITE, stream), one = 1, zero = 0;
        assert_true(a && b && c);
        assert_cuda(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, b, SIDE, a, SIDE,
                                &zero, c, SIDE));
        assert_ok(kiln_return(shift, stream));
        assert_ok(kiln_return(x, stream));
        assert_ok(kiln_return(product, stream));
        assert_ok(kiln_set(&x, product));
    }
    assert_elements(float, x, (i / SIDE + SIDE - TURNS) % SIDE + i % SIDE % 3 + TURNS);
    assert_cuda(cublasDestroy(blas));
}

static void cublas_works_on_each_kind_of_stream(void **state) {
    cudaStream_t native;
    assert_cuda(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking));
    kiln_stream *wrapped = kiln_stream_wrap(*state, native);
    assert_made(wrapped);
    multiply_on(*state, NULL);
    multiply_on(*state, kiln_stream_wrap(*state, NULL));
    multiply_on(*state, wrapped);
    kiln_stream_release(wrapped);
    assert_cuda(cudaStreamDestroy(native));
}

static void free_on_gpu(void *memory) { cudaFree(memory); }

/* kiln writes a wave into the runtime's memory, cuFFT transforms it in place, and kiln finds the peak. */
static void cufft_works_on_wrapped_memory(void **state) {
    cudaStream_t native;
    cufftHandle plan;
    void *memory;
    assert_cuda(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking));
    assert_cuda(cudaMalloc(&memory, LENGTH * sizeof(cufftComplex)));
    assert_cuda(cudaMemsetAsync(memory, 0xFF, LENGTH * sizeof(cufftComplex), native));
    assert_cuda(cufftPlan1d(&plan, LENGTH, CUFFT_C2C, 1));
    assert_cuda(cufftSetStream(plan, native));
    kiln_stream *stream = kiln_stream_wrap(*state, native);
    kiln_array *signal =
        kiln_wrap(*state, "float2", KILN_SHAPE(LENGTH), memory,
                  &(kiln_wrap_options){.stream = stream, .release = free_on_gpu, .user = memory});
    kiln_array *peaks[TURNS];
    for (int turn = 0; turn < TURNS; turn++) {
        kiln_array *wave = kiln_generate(*state, KILN_SHAPE(LENGTH),
                                         "float2 (int64_t i, int k, int n) { float t = 2.f * (i * k % n) / n;"
                                         "return make_float2(cospif(t), sinpif(t)); }",
                                         100 + turn, LENGTH);
        assert_ok(kiln_assign(signal, wave));
        kiln_release(wave);
        assert_ptr_equal(kiln_borrow(signal, KILN_READ_WRITE, stream), memory);
        assert_cuda(cufftExecC2C(plan, memory, memory, CUFFT_FORWARD));
        assert_ok(kiln_return(signal, stream));
        peaks[turn] = kiln_argmax(kiln_map("float (float2 z) { return z.x * z.x + z.y * z.y; }", signal), 0);
        if (turn % 2)
            assert_ok(kiln_eval(peaks[turn]));
    }
    for (int turn = 0; turn < TURNS; turn++)
        assert_elements(int64_t, peaks[turn], 100 + turn);
    assert_ok(kiln_unwrap(signal));
    kiln_stream_release(stream);
    assert_cuda(cufftDestroy(plan));
    assert_cuda(cudaStreamDestroy(native));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(cublas_works_on_each_kind_of_stream, open_gpu, close_gpu),
        cmocka_unit_test_setup_teardown(cufft_works_on_wrapped_memory, open_gpu, close_gpu),
    };
    kiln_device *dev = kiln_open("cuda");
    if (!dev) {
        printf("[  SKIPPED ] 2 test(s) on cuda: %s\n", kiln_error());
        return 77;
    }
    kiln_close(dev);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    puts("skipped: the CUDA toolkit's cuBLAS and cuFFT are not installed");
    return 77;
}
#endif

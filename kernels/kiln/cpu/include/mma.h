// Tensor-core code parses, so that each call that a kernel reaches gets an error at its own line.
#pragma once
#include <cuda_fp16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = void> struct fragment {
    static constexpr int num_elements = 8;
    T x[num_elements];
};

#define KILN__REFUSED(name)                                                                                  \
    template <class... T>                                                                                    \
    __attribute__((error("tensor-core code cannot run on the CPU device"))) void name(const T &...);
KILN__REFUSED(fill_fragment)
KILN__REFUSED(load_matrix_sync)
KILN__REFUSED(store_matrix_sync)
KILN__REFUSED(mma_sync)
#undef KILN__REFUSED

} // namespace nvcuda::wmma

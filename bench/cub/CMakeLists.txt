# CUB's primitives as a library that bench/operations opens, where there is an nvcc to build it.
find_program(KILN_NVCC nvcc HINTS $ENV{CUDA_HOME}/bin /usr/local/cuda/bin)
set(KILN_BENCH_CUDA_ARCH sm_90 CACHE STRING "The GPU that the benchmarks' references are built for")
if(KILN_NVCC)
  set(library ${PROJECT_BINARY_DIR}/bench/libcub_reference.so)
  add_custom_command(OUTPUT ${library} DEPENDS reference.cu
    COMMAND ${KILN_NVCC} -O3 -std=c++17 -arch=${KILN_BENCH_CUDA_ARCH} -shared -Xcompiler -fPIC
      ${CMAKE_CURRENT_SOURCE_DIR}/reference.cu -o ${library})
  add_custom_target(bench_references DEPENDS ${library})
else()
  add_custom_target(bench_references)
endif()

# Runs each example as a user would, beside a plain serial reference. Then the same on the GPU's skeletons, and
# NVRTC compiles every kernel that this generated, and the examples' own.
if(NOT TARGET examples_pictures)
  return()
endif()

find_package(PNG REQUIRED)
add_executable(test_examples main.c files.c grids.c images.c particles.c sparse.c vectors.c)
set_target_properties(test_examples PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(test_examples PRIVATE PROGRAMS="${PROJECT_BINARY_DIR}/examples")
target_compile_options(test_examples PRIVATE -march=${KILN_BENCH_ARCH})
target_link_libraries(test_examples PRIVATE kiln_test_support PNG::PNG)
add_dependencies(test_examples examples)
kiln_add_test(test_examples test_examples)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
kiln_add_test(examples_kernels_gathered ${CMAKE_CURRENT_SOURCE_DIR}/gather.sh ${generated} ${CUDA_HEADER_DIR})
set_tests_properties(examples_kernels_gathered PROPERTIES FIXTURES_SETUP examples_folder)

kiln_add_test(test_examples_gpu_skeletons test_examples)
set_tests_properties(test_examples_gpu_skeletons PROPERTIES
  ENVIRONMENT "KILN_DEVICE=cpu;KILN_SKELETONS=gpu;KILN_DUMP_DIR=${generated};KILN_TEST=*_matches"
  FIXTURES_REQUIRED examples_folder FIXTURES_SETUP examples_kernels LABELS skeletons)

kiln_add_test(examples_kernels_compile
  ${PROJECT_SOURCE_DIR}/tests/skeletons/compile.sh $<TARGET_FILE:kiln_command> ${generated})
set_tests_properties(examples_kernels_compile PROPERTIES
  ENVIRONMENT KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  FIXTURES_REQUIRED examples_kernels LABELS skeletons)

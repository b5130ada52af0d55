# The GPU's skeletons, without a GPU: the array tests run them on the CPU device, and then every kernel that
# they generated is compiled with the real NVRTC.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
kiln_add_test(generated_kernels_cleared sh -c "rm -rf \"$0\" && mkdir \"$0\"" ${generated})
set_tests_properties(generated_kernels_cleared PROPERTIES FIXTURES_SETUP dump_folder)

file(GLOB array_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/test_array_*.c)
list(FILTER array_tests EXCLUDE REGEX thread)
foreach(file IN LISTS array_tests)
  cmake_path(GET file STEM test)
  kiln_add_test(${test}_gpu_skeletons $<TARGET_FILE:${test}>)
  set_tests_properties(${test}_gpu_skeletons PROPERTIES
    ENVIRONMENT "KILN_DEVICE=cpu;KILN_SKELETONS=gpu;KILN_DUMP_DIR=${generated}"
    FIXTURES_REQUIRED dump_folder FIXTURES_SETUP dumped_kernels LABELS skeletons)
endforeach()

kiln_add_test(generated_kernels_compile ${CMAKE_CURRENT_SOURCE_DIR}/compile.sh $<TARGET_FILE:kiln_command> ${generated})
set_tests_properties(generated_kernels_compile PROPERTIES
  ENVIRONMENT KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  FIXTURES_REQUIRED dumped_kernels LABELS skeletons RUN_SERIAL ON TIMEOUT 1800)

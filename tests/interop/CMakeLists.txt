# Tests that run another library beside kiln. Each is left out, with a message, where that is missing.

function(kiln_add_interop_test name)
  add_executable(test_${name} ${name}.c)
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE kiln_test_support ${ARGN})
  add_dependencies(test_${name} fakes_fake_cuda)
  kiln_add_test(test_${name} test_${name})
endfunction()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(HEADLESS_GL QUIET IMPORTED_TARGET egl glesv2)
endif()
if(HEADLESS_GL_FOUND)
  kiln_add_interop_test(opengl PkgConfig::HEADLESS_GL)
  target_include_directories(test_opengl SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/tests/docs.dir/blocks)
  # Mesa keeps a few blocks after it is unloaded, where no suppression can name them.
  set_tests_properties(test_opengl PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
else()
  message(STATUS "Skipping the OpenGL test: install libegl-dev and libgles-dev")
endif()

find_package(CUDAToolkit 12 QUIET)
kiln_add_interop_test(cuda_libraries)
if(TARGET CUDA::cudart AND TARGET CUDA::cublas AND TARGET CUDA::cufft)
  target_link_libraries(test_cuda_libraries PRIVATE CUDA::cudart CUDA::cublas CUDA::cufft)
  target_compile_definitions(test_cuda_libraries PRIVATE KILN_HAVE_CUDA_LIBRARIES)
endif()

# A sanitized library loads only into a sanitized program.
if(NOT KILN_SANITIZE)
  kiln_add_test(test_python sh ${CMAKE_CURRENT_SOURCE_DIR}/python.sh)
  set_tests_properties(test_python PROPERTIES
    ENVIRONMENT "KILN_LIBRARY=$<TARGET_FILE:kiln_shared>;KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endif()

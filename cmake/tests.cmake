# One program for each tests/test_*.c. A subfolder of tests/ with a CMakeLists.txt adds what needs more.

find_library(CMOCKA_LIBRARY cmocka)
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
if(NOT CMOCKA_LIBRARY OR NOT CMOCKA_INCLUDE_DIR)
  message(FATAL_ERROR "The tests need cmocka: install libcmocka-dev, or configure with -DKILN_TESTS=OFF")
endif()

# The device runner is an archive of its own, so a test of a lower folder links no device.
add_library(kiln_test_devices STATIC tests/support/devices.c)
target_include_directories(kiln_test_devices PUBLIC tests)
target_include_directories(kiln_test_devices SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(kiln_test_devices PUBLIC kiln_private ${CMOCKA_LIBRARY})

add_library(kiln_test_support OBJECT tests/support/support.c tests/support/npy.c)
target_compile_definitions(kiln_test_support PRIVATE SUPPORT_CACHE_DIR="${PROJECT_BINARY_DIR}/test-cache")
target_link_libraries(kiln_test_support PUBLIC kiln_test_devices)

# Where NVIDIA's headers are installed, tests compare kiln's own declarations with them.
find_path(CUDA_HEADER_DIR nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include)
if(EXISTS "${CUDA_HEADER_DIR}/cuda.h")
  target_include_directories(kiln_test_support SYSTEM INTERFACE ${CUDA_HEADER_DIR})
  target_compile_definitions(kiln_test_support INTERFACE KILN_HAVE_CUDA_HEADERS)
endif()

# Each tests/fakes/<name>.c becomes lib<name>.so beside the tests.
file(GLOB fakes CONFIGURE_DEPENDS tests/fakes/*.c)
foreach(fake IN LISTS fakes)
  cmake_path(GET fake STEM name)
  add_library(fakes_${name} MODULE ${fake})
  set_target_properties(fakes_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(fakes_${name} PRIVATE ${private_includes} tests)
  list(APPEND fake_libraries fakes_${name})
endforeach()

function(kiln_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endfunction()

kiln_add_programs(tests test_*.c "" tests)
foreach(test IN LISTS tests)
  target_link_libraries(${test} PRIVATE kiln_test_support)
  add_dependencies(${test} kiln_test_support ${fake_libraries})
  kiln_add_test(${test} ${test})
endforeach()
list(FILTER tests INCLUDE REGEX thread)
add_custom_target(thread_tests DEPENDS ${tests})
add_dependencies(test_command kiln_command)
kiln_add_subfolders(tests)

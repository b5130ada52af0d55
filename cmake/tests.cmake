# One program for each tests/test_*.c. A subfolder of tests/ with a CMakeLists.txt adds what needs more.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)

# The device runner is an archive of its own, so a test of a lower folder links no device.
add_library(kiln_test_devices STATIC tests/support/devices.c)
target_include_directories(kiln_test_devices PUBLIC tests)
target_include_directories(kiln_test_devices SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(kiln_test_devices PUBLIC kiln_private ${CMOCKA_LIBRARY})

add_library(kiln_test_support OBJECT tests/support/support.c)
target_compile_definitions(kiln_test_support PRIVATE SUPPORT_CACHE_DIR="${PROJECT_BINARY_DIR}/test-cache")
target_link_libraries(kiln_test_support PUBLIC kiln_test_devices)

function(kiln_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
endfunction()

kiln_add_programs(tests test_*.c "" tests)
foreach(test IN LISTS tests)
  target_link_libraries(${test} PRIVATE kiln_test_support)
  kiln_add_test(${test} ${test})
endforeach()
kiln_add_subfolders(tests)

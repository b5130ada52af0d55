# A sanitized library links only into a sanitized program.
if(NOT KILN_SANITIZE)
  kiln_add_test(test_install sh ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
endif()

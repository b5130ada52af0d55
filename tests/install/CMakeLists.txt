# kiln as an outside project gets it. A sanitized library links only into a sanitized program.
if(NOT KILN_SANITIZE)
  foreach(script install packages fetch header)
    kiln_add_test(test_${script} sh ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER})
  endforeach()
endif()

# The scripts compile it. This gives editors and linters its flags.
add_library(install_macros OBJECT EXCLUDE_FROM_ALL macros.c)
target_link_libraries(install_macros PRIVATE kiln::kiln)

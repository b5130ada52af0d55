# The code in the README and the manual. Whole programs run as they are, and device code is compiled. Each
# other block is included by a test here, which gives it what it refers to and checks what it made.
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} extract.awk)
file(REMOVE_RECURSE ${blocks})
file(MAKE_DIRECTORY ${blocks})
execute_process(COMMAND awk -v out=${blocks} -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${pages}
  COMMAND_ERROR_IS_FATAL ANY)

kiln_add_programs(tests/docs *.c docs_ page_tests)
foreach(test IN LISTS page_tests)
  target_include_directories(${test} SYSTEM PRIVATE ${blocks})
  target_link_libraries(${test} PRIVATE kiln_test_support)
  kiln_add_test(${test} ${test})
endforeach()
kiln_embed(docs_kernels blur.cu KERNELS "blur<float>")

file(GLOB programs ${blocks}/*.c)
list(FILTER programs EXCLUDE REGEX "/mpi[.][^/]*$") # tests/mpi/ starts those
foreach(file IN LISTS programs)
  cmake_path(GET file STEM LAST_ONLY name)
  add_executable(docs.${name} ${file})
  target_link_libraries(docs.${name} PRIVATE kiln_static m)
  kiln_add_test(docs.${name} docs.${name})
  set_tests_properties(docs.${name} PROPERTIES
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} ENVIRONMENT KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endforeach()

kiln_add_test(docs_every_block ${CMAKE_CURRENT_SOURCE_DIR}/every_block.sh $<TARGET_FILE:kiln_command> ${blocks})
set_tests_properties(docs_every_block PROPERTIES ENVIRONMENT KILN_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)

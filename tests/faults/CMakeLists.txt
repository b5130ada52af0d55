# Each program lies beside the fake driver.
function(kiln_add_fault_program name)
  add_executable(faults_${name} ${name}.c)
  target_link_libraries(faults_${name} PRIVATE kiln_test_support ${ARGN})
  add_dependencies(faults_${name} fakes_fake_cuda)
  set_target_properties(faults_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

add_library(faults_typical OBJECT typical.c)
target_link_libraries(faults_typical PRIVATE kiln_test_support)

add_library(faults_calls OBJECT calls.c)
target_link_libraries(faults_calls PRIVATE kiln_private)
file(STRINGS calls.c wrapped REGEX "^WRAP")
string(REGEX MATCHALL "WRAP\\([^,]*, [a-z0-9_]+" wrapped "${wrapped}")
list(TRANSFORM wrapped REPLACE ".*, " "LINKER:--wrap=")
target_link_options(faults_calls INTERFACE ${wrapped})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS calls.c)

foreach(name limits growth)
  kiln_add_fault_program(${name})
  kiln_add_test(faults_${name} faults_${name})
endforeach()

kiln_add_fault_program(sweep faults_typical faults_calls)
foreach(device cpu fake)
  kiln_add_test(faults_sweep_${device} faults_sweep ${device} 25)
endforeach()

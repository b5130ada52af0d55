# Each program is the test faults_<name>, and lies beside the fake driver.
function(kiln_add_fault_test name)
  add_executable(faults_${name} ${name}.c ${ARGN})
  target_link_libraries(faults_${name} PRIVATE kiln_test_support)
  add_dependencies(faults_${name} fakes_fake_cuda)
  set_target_properties(faults_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  kiln_add_test(faults_${name} faults_${name})
endfunction()

kiln_add_fault_test(limits)
kiln_add_fault_test(growth)

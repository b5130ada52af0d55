# Each program runs under mpirun, on each device. Where there is one GPU, the ranks share it.
if(NOT TARGET kiln_mpi_static OR NOT MPIEXEC_EXECUTABLE)
  message(STATUS "Leaving out the tests of kiln-mpi: install libopenmpi-dev and openmpi-bin")
  return()
endif()

function(kiln_add_mpi_test name ranks)
  kiln_add_test(${name} ${CMAKE_CURRENT_SOURCE_DIR}/mpirun.sh ${MPIEXEC_EXECUTABLE} ${ranks} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS mpi)
endfunction()

add_library(kiln_test_ranks OBJECT ranks.c)
target_link_libraries(kiln_test_ranks PUBLIC kiln_mpi_static kiln_test_devices)

kiln_add_programs(tests/mpi test_*.c mpi_ programs)
foreach(program IN LISTS programs)
  target_link_libraries(${program} PRIVATE kiln_test_ranks kiln_test_support)
endforeach()

foreach(ranks 1 2 3 4)
  foreach(subject arrays stencils failures)
    kiln_add_mpi_test(mpi_${subject}_${ranks} ${ranks} $<TARGET_FILE:mpi_test_${subject}>)
  endforeach()
endforeach()

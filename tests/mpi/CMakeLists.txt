# Each program runs under mpirun, on each device. Where there is one GPU, the ranks share it.
if(NOT TARGET kiln_mpi_static OR NOT MPIEXEC_EXECUTABLE)
  message(STATUS "Leaving out the tests of kiln-mpi: install libopenmpi-dev and openmpi-bin")
  return()
endif()

function(kiln_add_mpi_test name ranks)
  kiln_add_test(${name} ${CMAKE_CURRENT_SOURCE_DIR}/mpirun.sh ${MPIEXEC_EXECUTABLE} ${ranks} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS mpi TIMEOUT 300)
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
kiln_add_mpi_test(mpi_host 4 $<TARGET_FILE:mpi_test_host>)
kiln_add_mpi_test(mpi_random 4 $<TARGET_FILE:mpi_test_random>)

target_link_options(mpi_test_allocations PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
kiln_add_mpi_test(mpi_allocations 3 $<TARGET_FILE:mpi_test_allocations>)

set_target_properties(mpi_test_fake_gpus PROPERTIES
  OUTPUT_NAME mpi_test_fake_gpus RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(mpi_test_fake_gpus fakes_fake_cuda)
kiln_add_mpi_test(mpi_fake_gpus 4 $<TARGET_FILE:mpi_test_fake_gpus>)

foreach(subject arrays stencils)
  kiln_add_mpi_test(mpi_${subject}_staged 3 $<TARGET_FILE:mpi_test_${subject}>)
  set_tests_properties(mpi_${subject}_staged PROPERTIES ENVIRONMENT KILN_MPI_STAGED=1)
endforeach()

# The GPU's skeletons are slow to compile for the CPU, so this takes a few tests of each kind.
foreach(run stencils:one_exchange* stencils:no_function* stencils:a_long_loop* arrays:folds_and_scans_go* arrays:scatters*)
  string(REGEX MATCH "(.*):(.*)[*]" _ ${run})
  kiln_add_mpi_test(mpi_${CMAKE_MATCH_2}_gpu_skeletons 3 $<TARGET_FILE:mpi_test_${CMAKE_MATCH_1}>)
  set_tests_properties(mpi_${CMAKE_MATCH_2}_gpu_skeletons PROPERTIES
    ENVIRONMENT "KILN_DEVICE=cpu;KILN_SKELETONS=gpu;KILN_TEST=${CMAKE_MATCH_2}*")
endforeach()

# programs.sh builds this as C++, from the installed files.
add_executable(mpi_ending ending.c)
target_link_libraries(mpi_ending PRIVATE kiln_mpi_shared)

# A sanitized library links only into a sanitized program.
if(NOT KILN_SANITIZE)
  kiln_add_test(mpi_programs ${CMAKE_CURRENT_SOURCE_DIR}/programs.sh ${MPIEXEC_EXECUTABLE} ${PROJECT_BINARY_DIR}
    ${CMAKE_C_COMPILER} ${PROJECT_BINARY_DIR}/tests/docs.dir/blocks/mpi.a_program.c)
  set_tests_properties(mpi_programs PROPERTIES LABELS mpi)
endif()

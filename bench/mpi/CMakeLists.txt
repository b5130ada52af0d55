# `cmake --build build --target bench_mpi` prints the figures of docs/mpi.md.
if(NOT TARGET example_mpi_mandelbrot OR NOT MPIEXEC_EXECUTABLE)
  add_custom_target(bench_mpi ${CMAKE_COMMAND} -E echo "Leaving out kiln-mpi: it needs MPI and libpng")
  return()
endif()

kiln_add_programs(bench/mpi *.c bench_mpi_ programs)
foreach(program IN LISTS programs)
  target_link_libraries(${program} PRIVATE kiln_mpi_static m)
endforeach()
add_custom_target(bench_mpi ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${MPIEXEC_EXECUTABLE} ${PROJECT_BINARY_DIR}
  DEPENDS ${programs} example_mpi_mandelbrot USES_TERMINAL)

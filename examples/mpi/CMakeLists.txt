if(TARGET kiln_mpi_static AND TARGET examples_pictures)
  add_executable(example_mpi_mandelbrot mandelbrot.c)
  set_target_properties(example_mpi_mandelbrot PROPERTIES
    OUTPUT_NAME mandelbrot RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/mpi)
  target_link_libraries(example_mpi_mandelbrot PRIVATE examples_pictures kiln_mpi_static)
endif()

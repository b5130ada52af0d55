# kiln-mpi: a shared and a static library, their CMake targets and kiln-mpi.pc.

find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "Leaving out kiln-mpi: install libopenmpi-dev")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS src/mpi/*.c)
add_library(kiln_mpi_objects OBJECT ${mpi_sources})
set_target_properties(kiln_mpi_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(kiln_mpi_objects PRIVATE -fno-semantic-interposition)
target_include_directories(kiln_mpi_objects PRIVATE ${private_includes})
target_include_directories(kiln_mpi_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(kiln_mpi_objects PRIVATE MPI::MPI_C)

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(kiln_mpi_${kind} ${type} $<TARGET_OBJECTS:kiln_mpi_objects>)
  set_target_properties(kiln_mpi_${kind} PROPERTIES OUTPUT_NAME kiln-mpi EXPORT_NAME mpi_${kind})
  target_link_libraries(kiln_mpi_${kind} PUBLIC kiln_${kind} MPI::MPI_C)
endforeach()
set_target_properties(kiln_mpi_shared PROPERTIES
  EXPORT_NAME mpi VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN")
# MPI keeps a callback into the library.
target_link_options(kiln_mpi_shared PRIVATE LINKER:-z,nodelete)
add_library(kiln::mpi ALIAS kiln_mpi_shared)
add_library(kiln::mpi_static ALIAS kiln_mpi_static)

list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE mpi_includes)
list(JOIN mpi_includes " " mpi_includes)
list(JOIN MPI_C_LIBRARIES " " mpi_libraries)
configure_file(cmake/kiln-mpi.pc.in kiln-mpi.pc @ONLY)

install(TARGETS kiln_mpi_shared kiln_mpi_static EXPORT kiln_mpi COMPONENT mpi)
install(EXPORT kiln_mpi NAMESPACE kiln:: FILE kilnMpiTargets.cmake DESTINATION ${package_dir} COMPONENT mpi)
install(FILES ${PROJECT_BINARY_DIR}/kiln-mpi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT mpi)

# `make install` builds this, and not the tests and the examples.
add_dependencies(kiln_installed kiln_mpi_shared kiln_mpi_static)

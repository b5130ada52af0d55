# The installed package: the targets kiln::kiln, kiln::kiln_static and kiln::command, and kiln_embed().

include("${CMAKE_CURRENT_LIST_DIR}/kilnTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/kilnEmbed.cmake")

# find_package(kiln COMPONENTS mpi) adds kiln::mpi and kiln::mpi_static.
if("mpi" IN_LIST kiln_FIND_COMPONENTS)
  find_package(MPI QUIET COMPONENTS C)
  set(kiln_mpi_FOUND FALSE)
  if(MPI_C_FOUND AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/kilnMpiTargets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/kilnMpiTargets.cmake")
    set(kiln_mpi_FOUND TRUE)
  elseif(kiln_FIND_REQUIRED_mpi)
    set(kiln_FOUND FALSE)
    set(kiln_NOT_FOUND_MESSAGE "The component mpi needs a kiln that was built with MPI, that MPI, and the language C")
  endif()
endif()

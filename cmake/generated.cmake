# The two generated sources: the text of kernels/, and a hash of everything that kiln is built from.

# Runs cmake/<name>.cmake on the files under some folders, again whenever one changes, comes or goes.
function(kiln_generate_source name)
  list(TRANSFORM ARGN APPEND "/*" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})
  list(FILTER files EXCLUDE REGEX "/[.#]|~$") # editors' leavings
  list(FILTER files EXCLUDE REGEX "^src/mpi/")
  set(stem ${PROJECT_BINARY_DIR}/generated/${name})
  set(script ${PROJECT_SOURCE_DIR}/cmake/${name}.cmake)
  file(CONFIGURE OUTPUT ${stem}.list CONTENT "${files}")
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${stem}.c
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSTEM=${stem} -P ${script}
    DEPENDS ${files} ${stem}.list ${script} VERBATIM)
  set(generated_sources ${generated_sources} ${stem}.c PARENT_SCOPE)
endfunction()

kiln_generate_source(embed kernels)
kiln_generate_source(build_id include src kernels)

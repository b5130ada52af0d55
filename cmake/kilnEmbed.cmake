# kiln_embed(<target> <file> [NAME <name>] [INCLUDE_DIRS <dir>...] [DEFINES <macro>...] [KERNELS <instance>...]
#            [ARCHS <sm_NN>...])
#
# Lets the target include "<name>.h", which holds the file and its headers as the array <name>, for kiln_load.
# The default name for blur.cu is blur_cu. When cross-compiling, set KILN_COMMAND to a kiln that runs here.

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(kiln_embed target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME "INCLUDE_DIRS;DEFINES;KERNELS;ARCHS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_embed: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_NAME)
    cmake_path(GET file FILENAME arg_NAME)
    string(MAKE_C_IDENTIFIER "${arg_NAME}" arg_NAME)
  endif()
  if(NOT KILN_COMMAND)
    set(KILN_COMMAND kiln::command)
  endif()
  list(TRANSFORM arg_INCLUDE_DIRS PREPEND --include=)
  list(TRANSFORM arg_DEFINES PREPEND --define=)
  list(TRANSFORM arg_ARCHS PREPEND --arch=)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kiln_embed/${target}")
  set(header "${folder}/${arg_NAME}.h")
  file(MAKE_DIRECTORY "${folder}")
  cmake_path(ABSOLUTE_PATH file OUTPUT_VARIABLE source)
  # Paths go to the command as they were given, since messages show them at run time.
  add_custom_command(OUTPUT "${header}"
    COMMAND "${KILN_COMMAND}" embed --name ${arg_NAME} -o "${header}" --depfile "${header}.d"
      ${arg_INCLUDE_DIRS} ${arg_DEFINES} ${arg_ARCHS} -- "${file}" ${arg_KERNELS}
    DEPENDS "${source}" "${KILN_COMMAND}" DEPFILE "${header}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Embedding ${file}" VERBATIM)
  target_sources(${target} PRIVATE "${header}")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()

cmake_policy(POP)

cmake_minimum_required(VERSION 3.20)

file(STRINGS include/kiln.h version_line REGEX "^#define KILN_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(kiln VERSION ${version} LANGUAGES C DESCRIPTION "Compile and run GPU code from C at run time")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(KILN_TESTS "Build the tests" ${top_level})
option(KILN_PROGRAMS "Build the examples and benchmarks" ${top_level})
option(KILN_MPI "Build kiln-mpi, where MPI is found" ON)
option(KILN_WERROR "Treat warnings as errors" OFF)
set(KILN_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined or thread")
set(KILN_BENCH_ARCH native CACHE STRING "-march for the benchmarks' hand-written loops")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND top_level)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>")
if(KILN_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
if(KILN_SANITIZE)
  set(sanitize -fsanitize=${KILN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitize}>")
  add_link_options(-fsanitize=${KILN_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "kiln needs xxhash.h to build: install libxxhash-dev, or set XXHASH_INCLUDE_DIR")
endif()

# ---- The libraries ----

include(cmake/generated.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/mpi/[^/]*$")
set(private_includes ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/kernels)

# The compile server is a program that the library holds as bytes. It keeps only the code that it reaches.
set(server_main ${PROJECT_SOURCE_DIR}/src/backend/cuda/server/main.c)
set(server_bytes ${PROJECT_BINARY_DIR}/generated/server.c)
list(REMOVE_ITEM sources ${server_main})
set(server_sources ${sources})
list(FILTER server_sources INCLUDE REGEX
  "/src/(base/(descriptor|error|files|heap|library|locale|servers|text)|backend/cuda/(exchange|toolkit))[.]c$")
add_executable(kiln_server ${server_main} ${server_sources})
target_include_directories(kiln_server PRIVATE ${private_includes})
target_compile_options(kiln_server PRIVATE -ffunction-sections -fno-sanitize=all)
target_link_options(kiln_server PRIVATE -s -fno-sanitize=all LINKER:--gc-sections)
target_link_libraries(kiln_server PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_custom_command(OUTPUT ${server_bytes}
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:kiln_server> -DOUTPUT=${server_bytes}
    -P ${PROJECT_SOURCE_DIR}/cmake/server.cmake
  DEPENDS kiln_server cmake/server.cmake VERBATIM)

add_library(kiln_objects OBJECT ${sources} ${generated_sources} ${server_bytes})
set_target_properties(kiln_objects PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(kiln_objects PRIVATE -fno-semantic-interposition)
target_include_directories(kiln_objects PRIVATE ${private_includes})
target_include_directories(kiln_objects SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(kiln_objects PRIVATE OpenMP::OpenMP_C Threads::Threads)

add_library(kiln_shared SHARED $<TARGET_OBJECTS:kiln_objects>)
add_library(kiln_static STATIC $<TARGET_OBJECTS:kiln_objects>)
set(system_libraries ${OpenMP_C_LIB_NAMES} pthread ${CMAKE_DL_LIBS} m)
list(REMOVE_DUPLICATES system_libraries)
add_library(kiln::kiln ALIAS kiln_shared)
add_library(kiln::kiln_static ALIAS kiln_static)
foreach(library kiln_shared kiln_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME kiln)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${OpenMP_C_LIBRARIES};pthread;${CMAKE_DL_LIBS};m>"
    "$<INSTALL_INTERFACE:${system_libraries}>")
endforeach()
set_target_properties(kiln_shared PROPERTIES
  EXPORT_NAME kiln VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# Thread destructors and exit handlers point into the library, so it must outlive a dlclose.
target_link_options(kiln_shared PRIVATE LINKER:-z,nodelete)

# The command, the tests and the benchmarks link this: the static library with its private headers.
add_library(kiln_private INTERFACE)
target_include_directories(kiln_private INTERFACE ${private_includes})
target_link_libraries(kiln_private INTERFACE kiln_static m)

# ---- Programs ----

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(kiln_command ${command_sources})
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln EXPORT_NAME command)
target_link_libraries(kiln_command PRIVATE kiln_private)
add_executable(kiln::command ALIAS kiln_command)
include(cmake/kilnEmbed.cmake)

include(cmake/install.cmake)
if(KILN_MPI)
  include(cmake/mpi.cmake)
endif()

if(top_level)
  include(cmake/packages.cmake)
endif()

# Makes <folder>/<name> in the build tree from each match of <folder>/<pattern>, as the target <prefix><name>.
function(kiln_add_programs folder pattern prefix targets_variable)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/${pattern})
  set(targets "")
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    add_executable(${prefix}${name} ${file})
    set_target_properties(${prefix}${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    list(APPEND targets ${prefix}${name})
  endforeach()
  set(${targets_variable} ${targets} PARENT_SCOPE)
endfunction()

function(kiln_add_subfolders folder)
  file(GLOB lists CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH subfolder)
    # The suffix leaves the folder's own name free for its program.
    cmake_path(GET subfolder FILENAME name)
    add_subdirectory(${subfolder} ${PROJECT_BINARY_DIR}/${folder}/${name}.dir)
  endforeach()
endfunction()

if(KILN_PROGRAMS)
  add_subdirectory(examples)

  kiln_add_programs(bench *.c bench_ benchmarks)
  foreach(benchmark IN LISTS benchmarks)
    target_compile_options(${benchmark} PRIVATE -O3 -march=${KILN_BENCH_ARCH} -ffp-contract=fast)
    target_link_libraries(${benchmark} PRIVATE kiln_private OpenMP::OpenMP_C)
  endforeach()
  kiln_add_subfolders(bench)
endif()

if(KILN_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()

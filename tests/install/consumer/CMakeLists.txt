cmake_minimum_required(VERSION 3.20)
project(consumer C)
find_package(kiln 0.1 REQUIRED)

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE kiln::kiln)
add_executable(with_static main.c)
target_link_libraries(with_static PRIVATE kiln::kiln_static)

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE kiln::kiln)
kiln_embed(embedded kernels/answer.cu INCLUDE_DIRS kernels/include DEFINES "EXTRA=(1 + 1)" KERNELS answer<int>)

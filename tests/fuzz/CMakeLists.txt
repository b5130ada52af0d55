# Each target gets a short seeded run. run.sh makes the long ones, with libFuzzer.
add_library(fuzz_targets OBJECT targets.c texts.c files.c)
target_link_libraries(fuzz_targets PUBLIC kiln_test_support)
target_link_options(fuzz_targets INTERFACE LINKER:--wrap=kiln__file_exists)

add_executable(fuzz_seeded seeded.c)
add_executable(fuzz_guided EXCLUDE_FROM_ALL guided.c)
target_link_options(fuzz_guided PRIVATE -fsanitize=fuzzer)
foreach(program fuzz_seeded fuzz_guided)
  target_link_libraries(${program} PRIVATE fuzz_targets kiln_test_support)
  add_dependencies(${program} fakes_fake_cuda)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

foreach(target includes idioms heads npy entries bundles)
  kiln_add_test(fuzz_${target} fuzz_seeded ${target} 2000)
endforeach()

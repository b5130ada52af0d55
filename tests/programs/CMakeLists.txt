# The benchmark's whole programs check their own results, on the best device.
if(TARGET bench_programs)
  kiln_add_test(test_whole_programs $<TARGET_FILE:bench_programs> small)
endif()

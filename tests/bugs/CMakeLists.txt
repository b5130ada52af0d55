# Correct code raises no report under KILN_CHECK: the corpus, and a sample of both sets of skeletons.
kiln_add_test(test_corpus_checked $<TARGET_FILE:test_corpus>)
set_tests_properties(test_corpus_checked PROPERTIES ENVIRONMENT KILN_CHECK=1)
foreach(skeletons cpu gpu)
  kiln_add_test(test_${skeletons}_skeletons_checked $<TARGET_FILE:test_array_pipelines>)
  set_tests_properties(test_${skeletons}_skeletons_checked PROPERTIES
    ENVIRONMENT "KILN_CHECK=1;KILN_DEVICE=cpu;KILN_SKELETONS=${skeletons}")
endforeach()

warmbox_test(test-chaos ${CMAKE_CURRENT_SOURCE_DIR} harness)
target_compile_options(test-chaos PRIVATE ${WARMBOX_WARNINGS})
add_dependencies(test-chaos warmbox)

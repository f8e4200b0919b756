warmbox_test(test-operator ${CMAKE_CURRENT_SOURCE_DIR} harness m)
add_dependencies(test-operator warmbox)
target_compile_options(test-operator PRIVATE ${WARMBOX_WARNINGS})
target_compile_definitions(test-operator PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")

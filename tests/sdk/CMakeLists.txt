warmbox_test(test-sdk ${CMAKE_CURRENT_SOURCE_DIR} harness)
add_dependencies(test-sdk warmbox)
target_compile_options(test-sdk PRIVATE ${WARMBOX_WARNINGS})
target_compile_definitions(test-sdk PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")

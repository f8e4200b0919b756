warmbox_test(test-docker ${CMAKE_CURRENT_SOURCE_DIR} harness providers)
add_dependencies(test-docker warmbox)
target_compile_options(test-docker PRIVATE ${WARMBOX_WARNINGS})
target_compile_definitions(test-docker PRIVATE RUNSC="${PROJECT_SOURCE_DIR}/.cache/runsc/runsc")

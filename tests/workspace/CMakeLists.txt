warmbox_test(test-workspace ${CMAKE_CURRENT_SOURCE_DIR} harness)
add_dependencies(test-workspace warmbox)
target_compile_options(test-workspace PRIVATE ${WARMBOX_WARNINGS})
target_compile_definitions(test-workspace PRIVATE
                           NODE_MODULES_TAR="${PROJECT_SOURCE_DIR}/.cache/node/modules.tar")
warmbox_embed(test-workspace edit_program ${CMAKE_CURRENT_SOURCE_DIR}/edit.py)
warmbox_embed(test-workspace manifest_program ${CMAKE_CURRENT_SOURCE_DIR}/manifest.py)

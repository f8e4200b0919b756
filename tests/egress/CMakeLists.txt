warmbox_test(test-egress-e2e ${CMAKE_CURRENT_SOURCE_DIR} harness)
add_dependencies(test-egress-e2e warmbox)
target_compile_options(test-egress-e2e PRIVATE ${WARMBOX_WARNINGS})
target_compile_definitions(test-egress-e2e PRIVATE
                           CODING_AGENT_YAML="${PROJECT_SOURCE_DIR}/deploy/coding-agent.yaml")
warmbox_embed(test-egress-e2e mocks_program ${CMAKE_CURRENT_SOURCE_DIR}/mocks.py)
warmbox_embed(test-egress-e2e client_program ${CMAKE_CURRENT_SOURCE_DIR}/client.py)
target_sources(test-egress-e2e PRIVATE ../sdk/sdk.c)
target_compile_definitions(test-egress-e2e PRIVATE REPOSITORY="${PROJECT_SOURCE_DIR}")

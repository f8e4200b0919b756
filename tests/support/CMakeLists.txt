# Runs and drives the real daemon, for the end-to-end tests and the benchmark. A program that uses
# it must depend on the target `warmbox`.
add_library(support STATIC client.c daemon.c internet.c metric.c net.c process.c redis.c wait.c)
warmbox_embed(support download_program ${CMAKE_CURRENT_SOURCE_DIR}/download.py)
target_include_directories(support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(support PUBLIC WARMBOX_PROGRAM="$<TARGET_FILE:warmbox>")
target_compile_options(support PRIVATE ${WARMBOX_WARNINGS})
target_link_libraries(support PUBLIC base PkgConfig::curl PkgConfig::jansson)

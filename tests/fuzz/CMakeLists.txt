# The same targets serve libFuzzer and the test that replays their seeds.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fuzz STATIC ${sources})
target_include_directories(fuzz PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(fuzz PUBLIC ${WARMBOX_WARNINGS})
target_link_libraries(fuzz PUBLIC cli agent resolv)

add_executable(test-fuzz drivers/replay.c)
target_compile_definitions(test-fuzz PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
target_link_libraries(test-fuzz PRIVATE fuzz PkgConfig::criterion)
set_target_properties(test-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME test-fuzz COMMAND test-fuzz)

# Every build compiles this, though only one can link it.
add_library(fuzz-driver OBJECT drivers/libfuzzer.c)
target_link_libraries(fuzz-driver PUBLIC fuzz)
if(WARMBOX_FUZZ)
    try_compile(has_libfuzzer SOURCE_FROM_CONTENT probe.c "void LLVMFuzzerTestOneInput(void) {}"
                LINK_OPTIONS -fsanitize=fuzzer,address,undefined NO_CACHE OUTPUT_VARIABLE said)
    if(NOT has_libfuzzer)
        message(FATAL_ERROR "WARMBOX_FUZZ needs clang, its runtime and libstdc++:\n${said}")
    endif()
    add_executable(warmbox-fuzz)
    target_link_libraries(warmbox-fuzz PRIVATE fuzz-driver -fsanitize=fuzzer)
    set_target_properties(warmbox-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()

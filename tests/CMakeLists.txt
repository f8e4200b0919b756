pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

add_subdirectory(support)

# Makes the Criterion program `name` of every C file in a folder.
function(warmbox_test name folder)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    add_executable(${name} ${sources})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(${name} PRIVATE PkgConfig::criterion ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME ${name} COMMAND ${name})
endfunction()

# unit/NAME tests the library NAME.
file(GLOB units CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*/*.c)
list(TRANSFORM units REPLACE "/.*" "")
list(REMOVE_DUPLICATES units)
foreach(unit IN LISTS units)
    warmbox_test(test-${unit} unit/${unit} ${unit})
endforeach()

add_subdirectory(conformance)
add_subdirectory(e2e)
add_subdirectory(bench)

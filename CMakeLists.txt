cmake_minimum_required(VERSION 3.25)
project(warmbox VERSION 0.1.0 LANGUAGES C)

option(WARMBOX_SANITIZE "Build with ASan and UBSan" OFF)
option(WARMBOX_TESTS "Build the tests and the benchmark" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # assertions stay on
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE WARMBOX_VERSION="${PROJECT_VERSION}")
add_compile_options(-fstack-protector-strong -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(-Wl,-z,relro,-z,now)
if(WARMBOX_SANITIZE)
    add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug) # as Ubuntu's compiler does by itself
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
endif()

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# A folder sees the headers of what it uses and of nothing else, so this list is the architecture.
warmbox_library(src/base)
warmbox_library(src/wire    USES base)
warmbox_library(src/files   USES wire)
warmbox_library(src/volume  USES wire)
warmbox_library(src/agent   USES files volume wire)
warmbox_library(src/core    USES base)
warmbox_library(src/loop    USES base PkgConfig::uv PkgConfig::jansson Threads::Threads)
warmbox_library(src/config  USES base PkgConfig::yaml PkgConfig::jansson PkgConfig::crypto
                                 PkgConfig::curl)
warmbox_library(src/http    USES loop llhttp PkgConfig::curl)
warmbox_library(src/link    USES loop wire)
warmbox_library(src/archive USES loop wire PkgConfig::archive)
warmbox_library(src/store   USES loop core config PkgConfig::hiredis)
warmbox_library(src/checkpoint USES store wire PkgConfig::zstd PkgConfig::crypto)
warmbox_library(metrics     USES base)
warmbox_library(providers   USES loop config wire PkgConfig::seccomp)
warmbox_library(src/engine  USES core store checkpoint link config metrics)
warmbox_library(src/api     USES engine http archive PkgConfig::crypto)
warmbox_library(src/cli     USES api providers)

warmbox_program(warmbox-agent src/agent)
if(NOT WARMBOX_SANITIZE) # the sanitizers' runtimes cannot be linked statically
    target_link_options(warmbox-agent PRIVATE -static-pie -s)
endif()
warmbox_embed(providers wb_agent_image ${PROJECT_BINARY_DIR}/warmbox-agent warmbox-agent)
warmbox_embed(api openapi_document ${PROJECT_SOURCE_DIR}/src/api/v1/openapi.json)
file(GLOB scripts CONFIGURE_DEPENDS src/store/scripts/*.lua)
foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    warmbox_embed(store lua_${name} ${script})
endforeach()

warmbox_program(warmbox src/cli)
install(TARGETS warmbox)

if(WARMBOX_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

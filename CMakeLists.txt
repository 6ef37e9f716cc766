cmake_minimum_required(VERSION 3.22)
project(tpagent VERSION 0.1.0 DESCRIPTION "A GPU profiler that a cluster can leave on" LANGUAGES C)

option(TPAGENT_BUILD_AGENT "Build libtpagent.so, which needs the CUPTI and NVTX headers" ON)
option(TPAGENT_BUILD_TESTS "Build the tests, fake CUDA libraries and benchmarks" ON)
option(TPAGENT_WERROR "Treat warnings as errors" OFF)
set(TPAGENT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE TPAGENT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2)
if(TPAGENT_WERROR)
  add_compile_options(-Werror)
endif()
if(TPAGENT_SANITIZE)
  add_compile_options(-fsanitize=${TPAGENT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TPAGENT_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Writes the FILES, end to end, into OUTPUT as the NUL-terminated array SYMBOL, with its length in SYMBOL_size.
function(tpagent_embed files symbol output)
  set(script ${PROJECT_SOURCE_DIR}/proto/embed.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DSYMBOL=${symbol} -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
endfunction()

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(converters)
if(TPAGENT_BUILD_AGENT)
  add_subdirectory(agent)
endif()
if(TPAGENT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
add_subdirectory(deploy)

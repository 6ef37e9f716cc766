# Each NAME_fuzzer.c defines LLVMFuzzerTestOneInput. driver.c runs it with seeded mutations under any compiler;
# long_run.py builds it with clang's libFuzzer.
option(TPAGENT_LIBFUZZER "Link the fuzzers with libFuzzer" OFF)
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.c)
add_custom_target(fuzzers)

function(add_fuzzer name)
  add_executable(${name} ${ARGN} harness.c mutate.c)
  target_link_libraries(${name} PRIVATE tpagent_converters)
  if(TPAGENT_LIBFUZZER)
    target_sources(${name} PRIVATE libfuzzer_mutator.c)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name} PRIVATE driver.c)
  endif()
  add_dependencies(fuzzers ${name})
endfunction()

foreach(fuzzer ${fuzzers})
  get_filename_component(name ${fuzzer} NAME_WE)
  add_fuzzer(${name} ${fuzzer})
endforeach()

# The agent and the converter share some names, so the agent's side is a library that hides them.
set(parsers core/bytes.c core/files.c core/log.c core/utf8.c driver/images.c core/settings.c)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/agent/)
add_library(agent_parsers SHARED agent_parsers.c ${parsers})
set_target_properties(agent_parsers PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(agent_parsers PRIVATE tpagent_common)
add_fuzzer(agent_fuzzer)
target_link_libraries(agent_fuzzer PRIVATE agent_parsers)

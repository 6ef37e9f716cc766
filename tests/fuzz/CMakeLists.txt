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

set(parsers core/bytes.c core/files.c core/log.c core/settings.c driver/images.c)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/agent/)
add_fuzzer(agent_fuzzer agent_parsers.c ${parsers})

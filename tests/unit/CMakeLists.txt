# Each NAME_test.c is a cmocka program, and a test for ctest.
enable_testing()
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(test ${tests})
  get_filename_component(name ${test} NAME_WE)
  add_executable(${name} ${test})
  target_link_libraries(${name} PRIVATE tpagent_converters ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(agent_table_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/core/hash_table.c)
target_sources(awaited_launches_test PRIVATE
  ${PROJECT_SOURCE_DIR}/agent/core/hash_table.c ${PROJECT_SOURCE_DIR}/agent/writer/awaited_launches.c)
target_sources(policy_test PRIVATE
  ${PROJECT_SOURCE_DIR}/agent/control/budget.c ${PROJECT_SOURCE_DIR}/agent/control/policy.c
  ${PROJECT_SOURCE_DIR}/agent/control/schedule.c ${PROJECT_SOURCE_DIR}/agent/control/shift.c)
target_sources(timed_functions_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/core/timed_functions.c)
target_sources(open_records_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/core/bytes.c)
target_sources(operator_sampling_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/context/torch/sampling.c)
target_sources(windows_test PRIVATE
  ${PROJECT_SOURCE_DIR}/agent/control/schedule.c ${PROJECT_SOURCE_DIR}/agent/control/shift.c
  ${PROJECT_SOURCE_DIR}/agent/sources/cupti/detach_rule.c)
target_sources(step_count_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/core/pieces.c)
target_sources(slow_rule_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/writer/flight/slow_rule.c)
target_sources(stall_rule_test PRIVATE ${PROJECT_SOURCE_DIR}/agent/sources/host/stall_rule.c)

if(NOT TPAGENT_BUILD_AGENT)
  return()
endif()

add_library(bench_floor MODULE floor.c)
target_link_libraries(bench_floor PRIVATE tpagent_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(bench_floor PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpu OUTPUT_NAME floor)

add_executable(bench_launcher launcher.c)
target_link_libraries(bench_launcher PRIVATE tpagent_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(bench_launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpu OUTPUT_NAME launcher)

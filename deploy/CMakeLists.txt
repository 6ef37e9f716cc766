if(TPAGENT_BUILD_AGENT)
  add_executable(tpagent-example example/example.c)
  target_link_libraries(tpagent-example PRIVATE tpagent_cuda_headers ${CMAKE_DL_LIBS})
endif()

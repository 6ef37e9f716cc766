include(cuda_headers.cmake)

set(script ${PROJECT_BINARY_DIR}/generated/triton_facts.c)
# Each part comes after those whose names it needs as it loads.
set(parts careful values sources models modules pieces origins arguments inputs choices)
list(TRANSFORM parts REPLACE "(.+)" ${CMAKE_CURRENT_SOURCE_DIR}/context/triton/script/\\1.py)
tpagent_embed("${parts}" tp_triton_script ${script})
set(relay_script ${PROJECT_BINARY_DIR}/generated/relay.c)
tpagent_embed(${CMAKE_CURRENT_SOURCE_DIR}/context/python/relay.py tp_relay_script ${relay_script})
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(tpagent_agent SHARED ${sources} ${script} ${relay_script})
set_target_properties(tpagent_agent PROPERTIES
  OUTPUT_NAME tpagent
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  C_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The launch path crosses several small modules.
if(NOT TPAGENT_SANITIZE)
  set_target_properties(tpagent_agent PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
target_link_libraries(tpagent_agent PRIVATE tpagent_proto tpagent_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
# nodelete: NVTX closes an injection library at will, but our threads and callbacks outlive that.
target_link_options(tpagent_agent PRIVATE
  -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,nodelete,-z,now,-z,relro)

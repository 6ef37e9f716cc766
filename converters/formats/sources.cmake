# The parts of Perfetto's and pprof's schemas that the exports write.
foreach(name perfetto pprof)
  set(schema converters/formats/schemas/${name})
  set(stem ${PROJECT_BINARY_DIR}/generated/${schema}.pb-c)
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${PROJECT_BINARY_DIR}/generated ${schema}.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/${schema}.proto
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  target_sources(tpagent_converters PRIVATE ${stem}.c ${stem}.h)
endforeach()

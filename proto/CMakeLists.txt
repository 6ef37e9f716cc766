find_program(PROTOC_C protoc-c REQUIRED)
# Static, so that neither the agent nor the command needs these libraries where it runs.
find_library(PROTOBUF_C_ARCHIVE libprotobuf-c.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)

file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
file(GLOB sources CONFIGURE_DEPENDS *.c)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})
foreach(schema ${schemas})
  string(REPLACE ".proto" ".pb-c" stem ${generated_dir}/${schema})
  add_custom_command(
    OUTPUT ${stem}.c ${stem}.h
    COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${generated_dir} ${schema}
    DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  list(APPEND sources ${stem}.c)
endforeach()

add_library(tpagent_proto STATIC ${sources})
target_include_directories(tpagent_proto SYSTEM PUBLIC ${generated_dir})
target_link_libraries(tpagent_proto PUBLIC tpagent_common ${PROTOBUF_C_ARCHIVE} ${ZLIB_ARCHIVE})

# Static, so that the command runs on a node that has nothing but glibc.
find_library(JANSSON_ARCHIVE libjansson.a REQUIRED)
find_library(B2_ARCHIVE libb2.a REQUIRED)
find_library(DEFLATE_ARCHIVE libdeflate.a REQUIRED)
find_library(DW_ARCHIVE libdw.a REQUIRED)
find_library(ELF_ARCHIVE libelf.a REQUIRED)
# From elfutils 0.189, libelf's archive refers to zstd.
find_library(ZSTD_ARCHIVE libzstd.a)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)

# Each FOLDER/NAME.c defines tp_KIND_NAME. Generates tp_KINDs, which lists them, and tp_KIND_names.
# Further arguments name those that come first.
function(tpagent_register folder kind)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.c)
  list(TRANSFORM files REPLACE ".*/|\\.c$" "")
  list(PREPEND files ${ARGN})
  list(REMOVE_DUPLICATES files)
  foreach(name ${files})
    string(APPEND declarations "extern const struct tp_${kind} tp_${kind}_${name};\n")
    string(APPEND entries "&tp_${kind}_${name}, ")
    string(APPEND names "\"${name}\", ")
  endforeach()
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${kind}_list.c)
  file(CONFIGURE OUTPUT ${output} CONTENT "struct tp_${kind};\n${declarations}
const struct tp_${kind} *const tp_${kind}s[] = {${entries}0};
const char *const tp_${kind}_names[] = {${names}0};\n")
  set(sources ${sources} ${output} PARENT_SCOPE)
endfunction()
tpagent_register(commands command)
tpagent_register(formats format)
tpagent_register(report/views view kernel job step load idle op module phase kind line stack nvtx shape graph collective rank process)

add_library(tpagent_converters STATIC ${sources})
target_link_libraries(tpagent_converters PUBLIC tpagent_proto ${JANSSON_ARCHIVE} ${B2_ARCHIVE} ${DEFLATE_ARCHIVE}
                                                ${DW_ARCHIVE} ${ELF_ARCHIVE} ${ZLIB_ARCHIVE} Threads::Threads m ${CMAKE_DL_LIBS})
# Position-independent code is otherwise not inlined even within its own file.
target_compile_options(tpagent_converters PRIVATE -fno-semantic-interposition)
if(ZSTD_ARCHIVE)
  target_link_libraries(tpagent_converters PUBLIC ${ZSTD_ARCHIVE})
endif()

# A folder that embeds files adds them with target_sources(tpagent_converters PRIVATE ...).
file(GLOB extras CONFIGURE_DEPENDS */sources.cmake)
foreach(extra ${extras})
  include(${extra})
endforeach()

add_executable(tpagent main.c)
target_link_libraries(tpagent PRIVATE tpagent_converters)
set_target_properties(tpagent PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The command prints these from its option tables, so a cross build needs an emulator to make them.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/tpagent.1 ${PROJECT_BINARY_DIR}/tpagent.bash
    COMMAND tpagent --manual > ${PROJECT_BINARY_DIR}/tpagent.1
    COMMAND tpagent --completion > ${PROJECT_BINARY_DIR}/tpagent.bash
    DEPENDS tpagent
    VERBATIM)
  add_custom_target(tpagent_manual ALL DEPENDS ${PROJECT_BINARY_DIR}/tpagent.1 ${PROJECT_BINARY_DIR}/tpagent.bash)
endif()

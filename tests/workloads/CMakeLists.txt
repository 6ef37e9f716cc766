set(out ${PROJECT_BINARY_DIR}/gpu)
file(MAKE_DIRECTORY ${out})

# tests/support/recording.py decodes traces with this, also on a machine that has no protoc.
add_custom_command(
  OUTPUT ${out}/trace.desc
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --descriptor_set_out=${out}/trace.desc proto/trace.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/trace.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
add_custom_target(trace_descriptor ALL DEPENDS ${out}/trace.desc)

foreach(version 3 4 5 7 8 9)
  add_library(site_nccl_plugin${version} MODULE cuda/nccl_plugin.c)
  target_include_directories(site_nccl_plugin${version} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(site_nccl_plugin${version} PRIVATE VERSION=${version})
  set_target_properties(site_nccl_plugin${version} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${out} OUTPUT_NAME nccl-profiler-site${version})
endforeach()

# The CUDA C programs of the GPU tests. nvcc is called directly: the project's C flags are not meant for it.
set(TPAGENT_TEST_GPU_ARCH 90 CACHE STRING "Compute capability that the GPU tests are compiled for")
if(NOT TPAGENT_BUILD_AGENT OR NOT TPAGENT_NVCC OR TPAGENT_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
file(REAL_PATH ${TPAGENT_NVCC} nvcc)
get_filename_component(toolkit ${nvcc}/../.. ABSOLUTE)
find_library(TPAGENT_CUDA_STUB cuda HINTS ${toolkit} PATH_SUFFIXES lib64/stubs lib/stubs)
if(NOT TPAGENT_CUDA_STUB)
  message(STATUS "No libcuda to link against: the GPU tests' programs are not built")
  return()
endif()

set(source_dir ${CMAKE_CURRENT_SOURCE_DIR}/cuda)
set(compile ${CMAKE_C_COMPILER_LAUNCHER} ${TPAGENT_NVCC} -arch=sm_${TPAGENT_TEST_GPU_ARCH} -I${PROJECT_SOURCE_DIR})

set(flags_lines -lineinfo)
foreach(name main launches graphs nvtx exits growth newer lines cycles waiting contexts)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${compile} -std=c++17 -Xcompiler=-Wall ${flags_${name}} -c ${source_dir}/${name}.cu -o ${name}.o
    DEPENDS cuda/${name}.cu cuda/scenario.h
    VERBATIM)
  list(APPEND objects ${name}.o)
endforeach()
get_filename_component(stubs ${TPAGENT_CUDA_STUB} DIRECTORY)
add_custom_command(
  OUTPUT ${out}/scenarios
  COMMAND ${compile} ${objects} -L${stubs} -lcuda -ldl -lpthread
          -Xlinker=--strip-debug,--export-dynamic-symbol=ioctl -o ${out}/scenarios
  DEPENDS ${objects}
  VERBATIM)

add_custom_command(
  OUTPUT ${out}/millions
  COMMAND ${compile} -std=c++17 ${CMAKE_CURRENT_SOURCE_DIR}/shapes/millions.cu -o ${out}/millions
  DEPENDS shapes/millions.cu
  VERBATIM)

# Images that differ only in their kernel's name. -lineinfo embeds the PTX.
foreach(image first.cubin other.cubin first.fatbin)
  string(REPLACE "." ";" parts ${image})
  list(GET parts 0 name)
  list(GET parts 1 format)
  add_custom_command(
    OUTPUT ${out}/${image}
    COMMAND ${compile} -${format} -lineinfo -DKERNEL=${name}_kernel ${source_dir}/image.cu -o ${out}/${image}
    DEPENDS cuda/image.cu
    VERBATIM)
  list(APPEND images ${out}/${image})
endforeach()

add_library(gpu_nvtx_user MODULE cuda/nvtx_user.c)
target_link_libraries(gpu_nvtx_user PRIVATE tpagent_cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(gpu_nvtx_user PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${out} OUTPUT_NAME nvtx_user)

add_custom_target(gpu_workloads ALL DEPENDS ${out}/scenarios ${out}/millions ${images} gpu_nvtx_user)

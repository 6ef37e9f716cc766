# The fake driver and CUPTI, the program that drives them, and its plug-ins. README.md describes them.
if(NOT TARGET tpagent_cuda_headers)
  return()
endif()

add_compile_options(-Wno-unused-parameter -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})
link_libraries(tpagent_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(fakes)

function(fake_library target file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file})
  add_dependencies(fakes ${target})
endfunction()

fake_library(fake_cuda libcuda.so.1
  cuda/device.c cuda/graph.c cuda/hooks.c cuda/image.c cuda/launch.c cuda/memory.c cuda/module.c
  cuda/stream.c)
# Triton 3.2 links its launchers with -lcuda.
file(CREATE_LINK libcuda.so.1 ${CMAKE_CURRENT_BINARY_DIR}/libcuda.so SYMBOLIC)

function(fake_cupti major version folder)
  set(target fake_cupti${major})
  fake_library(${target} libcupti.so.${major} cupti/activity.c cupti/callbacks.c cupti/records.c cupti/sampling.c)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_compile_definitions(${target} PRIVATE FAKE_CUPTI_VERSION=${version})
  # PyTorch asks for the symbols under a version that is the library's name.
  target_link_options(${target} PRIVATE LINKER:--default-symver LINKER:-Bsymbolic-functions)
  target_link_libraries(${target} PRIVATE fake_cuda)
endfunction()
fake_cupti(13 130001 ${CMAKE_CURRENT_BINARY_DIR})
fake_cupti(12 24 ${CMAKE_CURRENT_BINARY_DIR}/cupti12)

add_executable(fake_program
  program/cuda_commands.c program/graph_commands.c program/nvtx_commands.c program/process_commands.c
  program/script.c)
target_link_libraries(fake_program PRIVATE fake_cuda)
add_dependencies(fakes fake_program)

fake_library(fake_nvtx_a libnvtx_a.so plugins/nvtx.c)
fake_library(fake_nvtx_b libnvtx_b.so plugins/nvtx.c)
# In a folder of its own, where the real PyTorch does not find it.
fake_library(fake_autograd libtorch_cpu.so plugins/autograd.c)
set_target_properties(fake_autograd PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/autograd)
# In a folder of its own, since most tests have no NVML.
fake_library(fake_nvml libnvidia-ml.so.1 plugins/nvml.c)
set_target_properties(fake_nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)
fake_library(fake_faults libfaults.so plugins/faults.c)
target_link_libraries(fake_faults PRIVATE fake_cuda)
fake_library(fake_torch_kernels libtorch_kernels.so plugins/torch_kernels.c)
target_link_libraries(fake_torch_kernels PRIVATE fake_cuda)
fake_library(fake_profiler libprofiler.so plugins/profiler.c)
fake_library(fake_profiler_relro libprofiler_relro.so plugins/profiler.c)
# Its imports are bound at load and then made read-only.
target_compile_options(fake_profiler_relro PRIVATE -fno-plt)
target_link_options(fake_profiler_relro PRIVATE LINKER:-z,now,-z,relro)
foreach(client fake_profiler fake_profiler_relro)
  target_link_libraries(${client} PRIVATE fake_cupti13 fake_cuda)
endforeach()

# The agent knows Proton by its file name.
fake_library(fake_proton libproton.so plugins/profiler.c)
target_compile_definitions(fake_proton PRIVATE OWN_CUPTI="$<TARGET_FILE:fake_cupti12>")
target_link_libraries(fake_proton PRIVATE fake_cuda)
# Named so that the agent takes it for a profiler, and `plugin` finds it.
fake_library(fake_xla libproton_xla.so plugins/xla.c)
target_link_libraries(fake_xla PRIVATE -Wl,--no-as-needed fake_cuda)

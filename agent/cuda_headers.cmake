# Defines tpagent_cuda_headers: the CUDA, CUPTI and NVTX headers. No CUDA library is linked.
set(TPAGENT_CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or the folder of NVIDIA's wheels that holds include/")

find_program(TPAGENT_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(TPAGENT_NVCC)
  file(REAL_PATH ${TPAGENT_NVCC} nvcc)
  get_filename_component(toolkit ${nvcc}/../.. ABSOLUTE)
endif()

add_library(tpagent_cuda_headers INTERFACE)
foreach(header cuda.h cupti.h nvtx3/nvToolsExt.h)
  string(MAKE_C_IDENTIFIER TPAGENT_FOLDER_OF_${header} folder)
  find_path(${folder} ${header}
    HINTS ${TPAGENT_CUDA_ROOT} ENV CUDA_HOME ${toolkit} /usr/local/cuda
    PATH_SUFFIXES include extras/CUPTI/include
    NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${folder})
    message(FATAL_ERROR "${header} was not found. Set TPAGENT_CUDA_ROOT, or build the converter alone with "
                        "-DTPAGENT_BUILD_AGENT=OFF.")
  endif()
  target_include_directories(tpagent_cuda_headers SYSTEM INTERFACE ${${folder}})
endforeach()

include(cuda_headers.cmake)

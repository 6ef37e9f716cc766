# pyproject.toml has CMake read this when pip builds a wheel.

# pip has put NVIDIA's header wheels on the prefix path.
find_path(TPAGENT_CUDA_ROOT include/cupti.h PATH_SUFFIXES nvidia/cu13 HINTS ${CMAKE_PREFIX_PATH} NO_DEFAULT_PATH)
# A wheel's data folder is unpacked at the root of the environment, so the tree keeps its usual shape.
set(TPAGENT_INSTALL_ROOT ${SKBUILD_DATA_DIR}/)

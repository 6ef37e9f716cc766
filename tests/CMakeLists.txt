# Each folder under tests/ builds its own programs.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# The converters assert that parts add up to their whole, and the tests run those assertions.
target_compile_options(tpagent_converters PRIVATE -UNDEBUG)

# This code also runs inside the profiled program: it never exits or prints, and ignores the locale.
find_library(IBERTY_ARCHIVE libiberty.a REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tpagent_common STATIC ${sources})
target_include_directories(tpagent_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tpagent_common PUBLIC ${IBERTY_ARCHIVE} Threads::Threads)

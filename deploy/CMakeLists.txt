if(TPAGENT_BUILD_AGENT)
  add_executable(tpagent-example example/example.c)
  target_link_libraries(tpagent-example PRIVATE tpagent_cuda_headers ${CMAKE_DL_LIBS})
endif()

# The folders are fixed, not GNUInstallDirs': each program finds the rest of the tree relative to itself.
set(bin ${TPAGENT_INSTALL_ROOT}bin)
set(share ${TPAGENT_INSTALL_ROOT}share)

install(TARGETS tpagent DESTINATION ${bin})
install(PROGRAMS slurm/tpagent-slurm nightly/tpagent-nightly clickhouse/tpagent-clickhouse DESTINATION ${bin})
if(TPAGENT_BUILD_AGENT)
  install(TARGETS tpagent_agent DESTINATION ${TPAGENT_INSTALL_ROOT}lib)
  install(TARGETS tpagent-example DESTINATION ${bin})
endif()
# The notices are not under share/doc, which slim container images leave out.
install(DIRECTORY clickhouse grafana kubernetes nightly notices prometheus slurm DESTINATION ${share}/tpagent
  USE_SOURCE_PERMISSIONS PATTERN tpagent-* EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto DESTINATION ${share}/tpagent FILES_MATCHING PATTERN *.proto)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${share}/doc/tpagent)

if(TARGET tpagent_manual)
  install(FILES ${PROJECT_BINARY_DIR}/tpagent.1 DESTINATION ${share}/man/man1)
  install(FILES ${PROJECT_BINARY_DIR}/tpagent.bash DESTINATION ${share}/bash-completion/completions RENAME tpagent)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The tpagent project")
set(CPACK_PACKAGE_FILE_NAME tpagent-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS python3)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/packaging/triggers)
if(NOT CMAKE_CROSSCOMPILING)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)

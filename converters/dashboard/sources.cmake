# page.c refers to each file as tp_embedded_NAME.
file(GLOB page_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*.js ${CMAKE_CURRENT_LIST_DIR}/page/*.css
     ${CMAKE_CURRENT_LIST_DIR}/page/*.html)
foreach(file ${page_files})
  get_filename_component(name ${file} NAME_WE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/page_${name}.c)
  tpagent_embed(${file} tp_embedded_${name} ${output})
  target_sources(tpagent_converters PRIVATE ${output})
endforeach()

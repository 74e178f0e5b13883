tamp_library(controller PUBLIC tamp_archive tamp_health tamp_http tamp_metrics tamp_sources)

# The console's files go into the binary as they are.
file(GLOB console CONFIGURE_DEPENDS console/*.html console/*.css console/*.js console/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${console})
set(entries "")
foreach(file ${console})
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"console(${text})console\"},\n")
endforeach()
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/console_files.inc)
file(WRITE ${embedded}.new "${entries}")
file(COPY_FILE ${embedded}.new ${embedded} ONLY_IF_DIFFERENT)
set_source_files_properties(rest/console_routes.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                              INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

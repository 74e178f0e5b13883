add_subdirectory(init)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
add_library(tamp_cli STATIC ${sources})
tamp_compile_together(tamp_cli)
target_include_directories(tamp_cli PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tamp_cli PUBLIC tamp_base tamp_http tamp_s3
                      PRIVATE tamp_controller tamp_minion tamp_merge_rollup tamp_file_ingest tamp_key_count
                              tamp_upsert_compaction tamp_minor_compaction tamp_stream_ingest tamp_stream tamp_columnar
                              tamp_stream_join tamp_distinct_values tamp_segment_edit tamp_init Boost::program_options)

target_link_libraries(tamp_cli PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(tamp_cli PUBLIC TAMP_VERSION="${PROJECT_VERSION}")

add_library(tamp_main OBJECT main.cc)
target_link_libraries(tamp_main PUBLIC tamp_cli)
# No symbol is named, as it only replaces malloc. The sanitizers bring their own.
if(NOT TAMP_SANITIZE)
  target_link_options(tamp_main INTERFACE "LINKER:--push-state,--no-as-needed,${TAMP_TCMALLOC},--pop-state")
endif()

add_executable(tamp)
target_link_libraries(tamp PRIVATE tamp_main)
set_target_properties(tamp PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The same program as it is installed. Linking it twice keeps the build tree's paths out of it, and keeps out of the
# other the empty RPATH entry, meaning the current folder, that CMake leaves where it plans to edit one.
add_executable(tamp_installed)
target_link_libraries(tamp_installed PRIVATE tamp_main)
set_target_properties(tamp_installed PROPERTIES OUTPUT_NAME tamp BUILD_WITH_INSTALL_RPATH ON
                                                INSTALL_RPATH "$ORIGIN/../lib/tamp")
# Unlike a RUNPATH, an RPATH also finds what the bundled libraries need.
target_link_options(tamp_installed PRIVATE LINKER:--disable-new-dtags)
add_dependencies(tamp tamp_installed)

tamp_export_plugin_interface(tamp tamp_installed)

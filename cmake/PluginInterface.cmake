# The headers that are installed for plugin libraries. All that they declare is a promise: see docs/plugins.md.
set(TAMP_PLUGIN_HEADERS
    common/base/checksum.h
    common/base/json_fwd.h
    common/base/log.h
    common/base/status.h
    common/base/text.h
    common/base/time.h
    common/columnar/arrow_status.h
    common/columnar/batch.h
    common/columnar/ordered_rewrite.h
    common/columnar/read_room.h
    common/columnar/row_filter.h
    common/columnar/segment_reader.h
    common/columnar/segment_writer.h
    common/deepstore/deep_store.h
    common/metrics/metrics.h
    common/model/cluster_config.h
    common/model/commit.h
    common/model/key_state.h
    common/model/partition_function.h
    common/model/row_ids.h
    common/model/schema.h
    common/model/segment.h
    common/model/stream_config.h
    common/model/stream_state.h
    common/model/table_config.h
    common/model/table_definition.h
    common/model/table_state.h
    common/model/time_format.h
    common/model/upsert_config.h
    common/plugin/executor.h
    common/plugin/generator.h
    common/plugin/library.h
    common/plugin/plugin.h
    common/plugin/retention_filter.h
    common/plugin/source_work.h
    common/plugin/stream_work.h
    common/plugin/task_keys.h
    common/stream/stream.h)

# tamp_export_plugin_interface(PROGRAM...) links into each program, and exports from it, what those headers declare.
function(tamp_export_plugin_interface)
  list(TRANSFORM TAMP_PLUGIN_HEADERS PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE headers)
  list(TRANSFORM TAMP_PLUGIN_HEADERS REPLACE "^common/([^/]+)/.*" "tamp_\\1" OUTPUT_VARIABLE libraries)
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ListExports.cmake)
  set(flags ${CMAKE_CURRENT_BINARY_DIR}/exports.flags)
  add_custom_command(OUTPUT ${flags} DEPENDS ${script} ${headers} ${libraries} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -Dnm=${CMAKE_NM} "-Dheaders=${headers}" "-Darchives=${archives}"
                             -Doutput=${flags} -P ${script})
  add_custom_target(tamp_exports DEPENDS ${flags})
  foreach(program ${ARGN})
    add_dependencies(${program} tamp_exports)
    target_link_libraries(${program} PRIVATE ${libraries})
    target_link_options(${program} PRIVATE "LINKER:@${flags}")
    set_property(TARGET ${program} APPEND PROPERTY LINK_DEPENDS ${flags})
  endforeach()
endfunction()

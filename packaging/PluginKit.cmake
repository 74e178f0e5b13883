# Installs what it takes to build a plugin library with nothing else but a compiler and CMake.
foreach(header ${TAMP_PLUGIN_HEADERS})
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${PROJECT_SOURCE_DIR}/${header} DESTINATION include/tamp/${folder})
endforeach()

# Those headers include these, and another system's would be of other versions.
find_path(TAMP_FMT_INCLUDE fmt/core.h HINTS ${fmt_DIR}/../../../include REQUIRED)
find_path(TAMP_JSON_INCLUDE nlohmann/json_fwd.hpp HINTS ${nlohmann_json_DIR}/../../../include REQUIRED)
install(DIRECTORY ${TAMP_FMT_INCLUDE}/fmt ${TAMP_JSON_INCLUDE}/nlohmann DESTINATION include/tamp/third_party)
if(TAMP_ARROW_INCLUDE)
  install(DIRECTORY ${TAMP_ARROW_INCLUDE}/arrow ${TAMP_ARROW_INCLUDE}/parquet DESTINATION include/tamp/third_party
          REGEX "/include/arrow/(acero|dataset|engine|flight|python|testing)$" EXCLUDE)
endif()

include(CMakePackageConfigHelpers)
list(TRANSFORM TAMP_ARROW_FILES REPLACE "^.*/" "" OUTPUT_VARIABLE arrow_file_names)
configure_package_config_file(TampConfig.cmake.in TampConfig.cmake INSTALL_DESTINATION lib/cmake/Tamp
                              NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(TampConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TampConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/TampConfigVersion.cmake
        DESTINATION lib/cmake/Tamp)

# The tests build these against a package. These targets are never built, and only show them to clang-tidy and editors.
foreach(source examples/plugin/blank_columns.cc tests/acceptance/unruly_plugin.cc)
  get_filename_component(name ${source} NAME_WE)
  add_library(tamp_lint_${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/${source})
  target_link_libraries(tamp_lint_${name} PRIVATE tamp_plugin tamp_columnar)
endforeach()

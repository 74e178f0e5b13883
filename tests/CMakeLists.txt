find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(support)
file(GLOB suites CONFIGURE_DEPENDS unit/*/CMakeLists.txt integration/*/CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

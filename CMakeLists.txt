cmake_minimum_required(VERSION 3.25)
project(Tamp VERSION 0.1.0 LANGUAGES CXX)

option(TAMP_BUILD_TESTS "Build the unit and integration tests" ON)
option(TAMP_UNITY_BUILD "Compile the files of a library several at a time, which halves a cold build" ON)
option(TAMP_GCC_FLAGS "Give g++ flags that Clang's tools would refuse" ON)
set(TAMP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(folder base model deepstore plugin metastore catalog metrics http columnar keys stream health
               delta archive s3 sources intake)
  add_subdirectory(common/${folder})
endforeach()
foreach(folder plugins/distinct_values plugins/file_ingest plugins/key_count plugins/merge_rollup
               plugins/minor_compaction plugins/segment_edit plugins/stream_ingest plugins/stream_join
               plugins/upsert_compaction controller minion cli packaging)
  add_subdirectory(${folder})
endforeach()

if(TAMP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/PluginInterface.cmake)

# Most of a file's compile time goes to templates that its neighbours use too.
function(tamp_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${TAMP_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE 8)
  if(TAMP_UNITY_BUILD)
    # g++ then takes each source file for a header.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# tamp_library(NAME [HOT] [PUBLIC deps...] [PRIVATE deps...]) makes tamp_NAME from every .cc file under this folder.
# HOT marks code that touches rows. Everything else is built at -O1, which compiles much faster.
function(tamp_library name)
  cmake_parse_arguments(arg "HOT" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  if(NOT sources)
    add_library(tamp_${name} INTERFACE)
    target_link_libraries(tamp_${name} INTERFACE ${arg_PUBLIC})
    return()
  endif()
  add_library(tamp_${name} STATIC ${sources})
  tamp_compile_together(tamp_${name})
  target_include_directories(tamp_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(tamp_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(arg_HOT)
    target_compile_options(tamp_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
    if(TAMP_GCC_FLAGS AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      # At -O2 it would use vector instructions only in loops whose length it knows.
      target_compile_options(tamp_${name} PRIVATE $<$<CONFIG:Release>:-fvect-cost-model=dynamic>)
    endif()
  endif()
endfunction()

# tamp_test(NAME deps...) makes the GoogleTest program NAME_test from every .cc file in this folder.
function(tamp_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} tamp_test_support GTest::gmock_main)
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

# Writes to ${output} the linker flags that keep and export each symbol of ${archives} that ${headers} declare.
# Exporting everything would let the program's copies of templates stand in for those of Arrow and other libraries.
cmake_minimum_required(VERSION 3.25)

# clang-format begins a line with a declaration only at namespace scope.
set(declared "")
foreach(header ${headers})
  file(READ ${header} code)
  string(REGEX REPLACE "//[^\n]*|\n(inline|constexpr|using) [^\n]*" "" code "${code}")
  string(REGEX MATCHALL "\n(class|struct) [^;{\n]+{" classes "${code}")
  list(TRANSFORM classes REPLACE "^\n[a-z]+ (\\[\\[[a-z]+\\]\\] )?([A-Za-z0-9_]+).*" "\\2")
  string(REGEX MATCHALL "\n[^ #\n][^;(\n]*\\(" functions "${code}")
  list(TRANSFORM functions REPLACE "^.*[^A-Za-z0-9_]([A-Za-z0-9_]+)\\($" "\\1")
  set(scope "")
  if(code MATCHES "\nnamespace tamp::([a-z0-9_]+) {")
    string(LENGTH ${CMAKE_MATCH_1} length)
    set(scope ${length}${CMAKE_MATCH_1})
  endif()
  foreach(name ${classes} ${functions})
    string(LENGTH ${name} length)
    list(APPEND declared ${scope}${length}${name})
  endforeach()
endforeach()
list(JOIN declared "|" declared)

execute_process(COMMAND ${nm} --defined-only --extern-only ${archives} OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
# A library compiles its own copy of what is inline, so weak functions are left out.
string(REGEX MATCHALL " (T _ZN[KRO]*|[VDR] _ZT[VIS]N)4tamp(${declared})[^\n]*" symbols "${table}")
list(REMOVE_DUPLICATES symbols)
list(TRANSFORM symbols REPLACE "^ . (.*)" "--undefined=\\1 --export-dynamic-symbol=\\1\n")
file(WRITE ${output} ${symbols})

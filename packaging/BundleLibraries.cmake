# Copies the libraries that ${program} needs into the tarball, with their licences.

# The C and C++ runtimes have to match the system, and OpenSSL should get the system's updates.
set(of_the_system "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+|ssl|crypto))\\.so")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES ${of_the_system})

set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(MAKE_DIRECTORY ${root}/lib/tamp ${root}/share/doc/tamp/licenses)
# These are compiled in.
set(packages libboost-dev libxxhash-dev nlohmann-json3-dev)
foreach(library ${libraries})
  get_filename_component(name ${library} NAME)
  if(EXISTS ${root}/lib/tamp/${name})
    continue()
  endif()
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${root}/lib/tamp/${name})
  get_filename_component(real_name ${real} NAME)
  execute_process(COMMAND dpkg-query --search "*/${real_name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^([^:]+):")
    list(APPEND packages ${CMAKE_MATCH_1})
  else()
    message(WARNING "No Debian package owns ${library}, so the tarball lacks its licence.")
  endif()
endforeach()
foreach(package ${packages})
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright ${root}/share/doc/tamp/licenses/${package})
  else()
    message(WARNING "This system has no copyright file for ${package}, so the tarball lacks its licence.")
  endif()
endforeach()

# Runs at install time. Copies into `directory` what `libraries` need, with `openblas`, unless it is
# the system's. Each copy has its soname for a name, since a wheel cannot hold links. Their
# licences go into `licences`.

cmake_policy(VERSION 3.25)

set(system "^(/usr)?/lib(64)?/")
set(left_out "^libmatmill")
# The C++ runtime is the system's if the compiler is: a process has room for only one.
if(compiler MATCHES "^(/usr)?/bin/|^/usr/lib/")
  list(APPEND left_out "^libstdc\\+\\+\\." "^libgcc_s\\.")
endif()
if(NOT openblas OR openblas MATCHES "${system}")
  set(openblas "")
endif()

# A library that is reached by two paths is reported as a conflict.
file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${libraries} ${openblas}
  RESOLVED_DEPENDENCIES_VAR needed CONFLICTING_DEPENDENCIES_PREFIX both
  PRE_EXCLUDE_REGEXES ${left_out} POST_EXCLUDE_REGEXES "${system}")
foreach(name IN LISTS both_FILENAMES)
  list(GET both_${name} 0 first)
  list(APPEND needed "${first}")
endforeach()

cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
foreach(library IN LISTS needed openblas)
  cmake_path(GET library FILENAME soname)
  file(REAL_PATH "${library}" library)
  file(INSTALL DESTINATION "${directory}" TYPE FILE RENAME "${soname}" FILES "${library}")
  install_licence("${licences}" "${library}")
endforeach()

pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# Each folder of unit/ is one Criterion program, linked to the library of the same name.
file(GLOB unit_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/[a-z]*)
foreach(library IN LISTS unit_folders)
  file(GLOB sources CONFIGURE_DEPENDS unit/${library}/*.c)
  add_executable(unit-${library} ${sources})
  target_link_libraries(unit-${library} PRIVATE ${library} PkgConfig::criterion m)
  target_compile_options(unit-${library} PRIVATE -Wall -Wextra $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
  set_target_properties(unit-${library} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  mpiwatch_sanitize(unit-${library})
endforeach()

# The system tests take their MPI programs from the plain build.
if(NOT MPIWATCH_SANITIZE)
  add_subdirectory(programs)
  add_subdirectory(bench)
endif()

add_executable(race race.c)
target_link_libraries(race PRIVATE Threads::Threads)
mpiwatch_warnings(race)
mpiwatch_sanitize(race)
add_custom_target(threaded DEPENDS race mpiwatch-aggregatord mpiwatch-agentd)

# Unlike the other sanitizers, this one's runtime can follow the hook if the program brings it.
if(MPIWATCH_THREADS)
  mpiwatch_sanitize(hook)
  target_compile_options(hook PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-tsan>) # it ignores fences
  target_compile_options(hook PRIVATE -O1 -g1) # the wrappers compile much faster
  set_target_properties(hook PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/hook)
  pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
  foreach(name IN ITEMS messages regions)
    add_executable(${name} ../programs/${name}.c)
    target_link_libraries(${name} PRIVATE PkgConfig::openmpi Threads::Threads)
    mpiwatch_sanitize(${name})
    add_dependencies(threaded ${name} hook)
  endforeach()
endif()

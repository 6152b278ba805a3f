# What tests/bench/run and tests/bench/project need, for each MPI, in tests/bench/MPI/.
pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich REQUIRED IMPORTED_TARGET mpich)

foreach(mpi IN ITEMS openmpi mpich)
  add_executable(${mpi}-callcost callcost.c)
  add_library(${mpi}-clockwrap MODULE clockwrap.c)
  add_executable(${mpi}-footprint footprint.c)
  add_executable(${mpi}-widecost widecost.c)
  add_executable(${mpi}-tunable tunable.c)
  add_executable(${mpi}-interruptions interruptions.c)
  add_library(${mpi}-stopwatch SHARED stopwatch.c)
  target_link_libraries(${mpi}-footprint PRIVATE ${mpi}-stopwatch)
  foreach(name IN ITEMS callcost clockwrap footprint interruptions stopwatch tunable widecost)
    target_link_libraries(${mpi}-${name} PRIVATE PkgConfig::${mpi} ${CMAKE_DL_LIBS})
    target_compile_options(${mpi}-${name} PRIVATE -Wall -Wextra
      $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow> $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
    set_target_properties(${mpi}-${name} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi}
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
  endforeach()
endforeach()

add_executable(crowd crowd.c)
target_link_libraries(crowd PRIVATE proto)
mpiwatch_warnings(crowd)
set_target_properties(crowd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The simulated agents of tests/bench/scale.
add_library(simulation STATIC load/actor.c load/cluster.c load/counters.c load/sender.c
  load/instant_tables.c load/instants.c load/tables.c)
target_link_libraries(simulation PUBLIC agent PkgConfig::jansson)
mpiwatch_warnings(simulation)
foreach(name IN ITEMS load results traced)
  add_executable(bench-${name} load/${name}.c)
  target_link_libraries(bench-${name} PRIVATE simulation)
  mpiwatch_warnings(bench-${name})
  set_target_properties(bench-${name} PROPERTIES OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

# The runs of `tests/bench/score scale`.
add_executable(bench-simulate simulated/history.c simulated/main.c simulated/program.c
  simulated/records.c simulated/sampler.c simulated/truth.c ../../client/hook/waits/run_clock.c)
target_link_libraries(bench-simulate PRIVATE simulation hook_core)
mpiwatch_warnings(bench-simulate)
set_target_properties(bench-simulate PROPERTIES OUTPUT_NAME simulate
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

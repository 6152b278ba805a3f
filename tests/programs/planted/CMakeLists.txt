# tests/bench/score runs it under Open MPI only.
add_executable(openmpi-planted causes.c collectives.c main.c messages.c one_sided.c)
target_link_libraries(openmpi-planted PRIVATE PkgConfig::openmpi)
target_compile_options(openmpi-planted PRIVATE -g -Wall -Wextra $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
set_target_properties(openmpi-planted PROPERTIES ENABLE_EXPORTS ON
  OUTPUT_NAME planted RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/../openmpi)

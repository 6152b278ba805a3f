foreach(mpi IN LISTS mpis)
  add_library(yielding-${mpi} SHARED yielding.c)
  target_link_libraries(yielding-${mpi} PUBLIC PkgConfig::${mpi} Threads::Threads)
  set_target_properties(yielding-${mpi} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_executable(${mpi}-fibers main.c)
  target_link_libraries(${mpi}-fibers PRIVATE yielding-${mpi})
  set_target_properties(${mpi}-fibers PROPERTIES
    OUTPUT_NAME fibers RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/../${mpi})
  foreach(target IN ITEMS yielding-${mpi} ${mpi}-fibers)
    target_compile_options(${target} PRIVATE -g -Wall -Wextra
      $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow> $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
  endforeach()
endforeach()

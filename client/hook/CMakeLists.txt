mpiwatch_sources(sources)
add_library(hook SHARED ${sources} ${MPIWATCH_PRELOAD_SOURCES}
  ${MPIWATCH_IDENTITY_SOURCES} ../../proto/function.c ${MPIWATCH_LIBC_SOURCES})
set_target_properties(hook PROPERTIES OUTPUT_NAME mpiwatch)

# The preprocessor cannot spell a name in lower case, as Fortran's symbols have it. And whatever an
# MPI may lack starts with a hidden version: see reveal_symbols.c.
set(table ${PROJECT_SOURCE_DIR}/proto/functions.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(STRINGS ${table} rows REGEX "^MPI_FUNCTION")
set(spellings "")
set(hidden_c "")
set(hidden_fortran "")
foreach(row IN LISTS rows)
  string(REGEX MATCH "^MPI_FUNCTION.([A-Za-z_]+), [A-Z_]+, ([^,]+), ([A-Z_]+)," ignored "${row}")
  set(name ${CMAKE_MATCH_1})
  set(traits ${CMAKE_MATCH_2})
  set(forms ${CMAKE_MATCH_3})
  string(TOLOWER mpi_${name} lower)
  string(APPEND spellings "#define LOWER_${name} ${lower}\n")
  list(APPEND hidden_fortran ${lower}_ ${lower}_f08_ ${lower}_f08ts_)
  if(forms MATCHES "LARGE")
    list(APPEND hidden_c MPI_${name}_c PMPI_${name}_c)
    list(APPEND hidden_fortran ${lower}_f08ts_large_)
  endif()
  if(forms MATCHES "MPIX")
    list(APPEND hidden_c MPIX_${name} PMPIX_${name})
  endif()
  if(traits MATCHES "MPI4")
    list(APPEND hidden_c MPI_${name} PMPI_${name})
  endif()
endforeach()
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/lower_case.h CONTENT "${spellings}")
foreach(header IN ITEMS hidden_c hidden_fortran)
  list(TRANSFORM ${header} REPLACE "(.+)" "__asm__(\".symver \\1, \\1@MPIWATCH_HIDDEN\")")
  list(JOIN ${header} ";\n" lines)
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${header}.h CONTENT "${lines};\n")
endforeach()
set(versions ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
target_link_options(hook PRIVATE LINKER:--version-script=${versions})
set_property(TARGET hook APPEND PROPERTY LINK_DEPENDS ${versions})
# Pairs of words are not worth a trip through vector registers.
target_compile_options(hook PRIVATE -fno-tree-slp-vectorize)
# Unoptimised, its own steps are long enough to make a spin pass for work, and the wrappers take
# minutes to compile.
target_compile_options(hook PRIVATE $<$<OR:$<CONFIG:Debug>,$<CONFIG:None>>:-O2>)
# The sanitizers leave it alone, so their tests take it from the plain build.
set_target_properties(hook PROPERTIES EXCLUDE_FROM_ALL ${MPIWATCH_SANITIZE})
# GCC takes the usual end of some wrappers for rare, and would move it to another page.
set_source_files_properties(wrappers/wrappers.c PROPERTIES
  COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>)
set_source_files_properties(wrappers/fortran_stubs.c PROPERTIES COMPILE_OPTIONS -Os)
set_property(SOURCE wrappers/wrappers.c APPEND PROPERTY COMPILE_OPTIONS -includehidden_c.h)
set_property(SOURCE wrappers/fortran_stubs.c APPEND PROPERTY COMPILE_OPTIONS -includehidden_fortran.h)
target_include_directories(hook PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

mpiwatch_preloaded(hook)
# reveal_symbols.c learns the number of our symbols from the older kind of hash table.
target_link_options(hook PRIVATE LINKER:--hash-style=both)

if(MPIWATCH_TESTS)
  # These need no MPI, so they have unit tests.
  file(GLOB core CONFIGURE_DEPENDS base/*.c stack/*.c segment/*.c)
  list(FILTER core EXCLUDE REGEX "/names.c$")
  mpiwatch_library(hook_core
    SOURCES ${core} counters/deltas.c counters/loaded_libraries.c counters/pmu.c
            mpi/network_settings.c paths/memo.c polls/gaps.c polls/polls.c ../preload/elf.c
            ../preload/loader_lock.c
    LINKS common)
endif()

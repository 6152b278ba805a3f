# Each C file here is an MPI program, built once for each MPI as tests/programs/MPI/NAME.
pkg_check_modules(openmpi REQUIRED IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich REQUIRED IMPORTED_TARGET mpich)
set(mpis openmpi mpich)

# The environments that `tests/run other-mpis` makes.
function(other_mpi mpi environment library header_environment)
  set(home ${MPIWATCH_OTHER_MPIS}/${environment})
  add_library(PkgConfig::${mpi} INTERFACE IMPORTED)
  target_include_directories(PkgConfig::${mpi} INTERFACE
    ${MPIWATCH_OTHER_MPIS}/${header_environment}/include)
  target_compile_definitions(PkgConfig::${mpi} INTERFACE ${ARGN})
  target_link_libraries(PkgConfig::${mpi} INTERFACE ${home}/lib/lib${library}.so
    -Wl,--allow-shlib-undefined,--disable-new-dtags)
  set(mpis ${mpis} ${mpi} PARENT_SCOPE)
endfunction()

if(MPIWATCH_OTHER_MPIS)
  set(mpis)
  other_mpi(openmpi-5 openmpi-5 mpi openmpi-5)
  other_mpi(mpich-4.3 mpich-4.3 mpi mpich-4.3)
  other_mpi(mpich-5 mpich-5 mpi mpich-5)
  other_mpi(mpich-5-abi mpich-5 mpi_abi mpich-5 MPI_ABI)
  other_mpi(mvapich mvapich mpi mvapich)
  # Intel's runtime comes with no header, and promises MPICH's interface.
  other_mpi(intel impi_rt mpi mpich-4.3)
  other_mpi(intel-abi impi_rt mpi_abi mpich-5 MPI_ABI)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(mpi IN LISTS mpis)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${mpi}-${name} ${source})
    target_link_libraries(${mpi}-${name} PRIVATE PkgConfig::${mpi} Threads::Threads m)
    # MPICH's MPI_STATUSES_IGNORE is (MPI_Status *)1, which GCC takes for an array of no size.
    target_compile_options(${mpi}-${name} PRIVATE -g -Wall -Wextra
      $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow> $<$<BOOL:${MPIWATCH_WERROR}>:-Werror>)
    set_target_properties(${mpi}-${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
  endforeach()
  target_link_options(${mpi}-loader PRIVATE LINKER:--export-dynamic)
endforeach()

add_subdirectory(fibers)
add_subdirectory(libraries)
add_subdirectory(planted)
add_subdirectory(random)

if(MPIWATCH_OTHER_MPIS)
  get_directory_property(programs BUILDSYSTEM_TARGETS)
  get_directory_property(libraries DIRECTORY libraries BUILDSYSTEM_TARGETS)
  get_directory_property(random DIRECTORY random BUILDSYSTEM_TARGETS)
  get_directory_property(fibers DIRECTORY fibers BUILDSYSTEM_TARGETS)
  add_custom_target(other-programs)
  add_dependencies(other-programs ${programs} ${libraries} ${random} ${fibers})
endif()

# The hook builds these too.
set(identity ancestors.c launch.c placement.c pmi_socket.c program_name.c scheduler.c)
set(sources ${identity} child.c collection.c job_link.c shared_folder.c static_mpi.c
  uncollected.c)
list(TRANSFORM identity PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(MPIWATCH_IDENTITY_SOURCES ${identity} PARENT_SCOPE)
set(MPIWATCH_LAUNCH_SOURCES ${sources} PARENT_SCOPE)

mpiwatch_library(launch SOURCES ${sources} LINKS common)

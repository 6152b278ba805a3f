mpiwatch_sources(sources)
add_library(openmp SHARED ${sources} ${MPIWATCH_PRELOAD_SOURCES})
set_target_properties(openmp PROPERTIES OUTPUT_NAME mpiwatch-openmp)
mpiwatch_preloaded(openmp)

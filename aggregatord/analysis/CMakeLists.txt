mpiwatch_sources(sources)
mpiwatch_library(analysis
  SOURCES ${sources}
  LINKS proto PkgConfig::jansson Threads::Threads m)

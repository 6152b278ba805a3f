mpiwatch_sources(sources main.c)
mpiwatch_library(agent
  SOURCES ${sources}
  LINKS proto service PkgConfig::libevent_openssl Threads::Threads m)

mpiwatch_program(mpiwatch-agentd SOURCES main.c LINKS agent)

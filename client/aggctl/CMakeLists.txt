add_subdirectory(page)

mpiwatch_sources(sources main.c)
mpiwatch_library(commands
  SOURCES ${sources}
  LINKS aggregator common launch PkgConfig::jansson PkgConfig::libcurl PkgConfig::munge
        PkgConfig::openssl PkgConfig::libdw PkgConfig::zlib m
        -l:libstdc++.so.6) # for its demangler; the plain name needs a C++ compiler's package

mpiwatch_program(aggctl SOURCES main.c LINKS commands)

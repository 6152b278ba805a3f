add_subdirectory(page)

if(NOT otf2_FOUND)
  message(WARNING "Without libotf2 3.0 or later, 'aggctl trace' writes only JSON")
  set(left_out trace/otf2/)
endif()

mpiwatch_sources(sources main.c ${left_out})
mpiwatch_library(commands
  SOURCES ${sources}
  LINKS aggregator common launch PkgConfig::jansson PkgConfig::libcurl PkgConfig::munge
        PkgConfig::openssl PkgConfig::libdw PkgConfig::zlib m
        -l:libstdc++.so.6) # for its demangler; the plain name needs a C++ compiler's package
if(otf2_FOUND)
  target_link_libraries(commands PUBLIC PkgConfig::otf2)
  target_compile_definitions(commands PUBLIC MPIWATCH_OTF2)
endif()

mpiwatch_program(aggctl SOURCES main.c LINKS commands)

# Each migration becomes one C string, in the order of the files' numbers.
file(GLOB migrations CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schema/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(strings "")
foreach(migration IN LISTS migrations)
  file(READ ${migration} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND strings "\"${escaped}\",\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/migrations.inc CONTENT "${strings}")

# The daemon's own. The rest is a library that aggctl uses too.
file(GLOB http CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} http/*.c)
list(REMOVE_ITEM http http/request_queue.c) # has unit tests
set(daemon main.c retention.c settings.c sockets.c ${http}
  ingest/ingest.c ingest/known_nodes.c ingest/link.c store/summariser.c store/trace_writer.c
  store/writer.c)

mpiwatch_sources(sources analysis/ ${daemon})
mpiwatch_library(aggregator
  SOURCES ${sources}
  LINKS analysis proto PkgConfig::jansson PkgConfig::libevent PkgConfig::libzstd PkgConfig::sqlite3
        Threads::Threads m)

mpiwatch_program(mpiwatch-aggregatord COMPONENT aggregator
  SOURCES ${daemon}
  LINKS aggregator service PkgConfig::libevent_openssl PkgConfig::libevent_pthreads
        PkgConfig::munge)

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

mpiwatch_library(aggregator
  SOURCES archive.c
          api/directory.c api/jobs.c api/parameters.c api/query.c api/remains.c api/request.c
          api/export.c api/exposition.c api/filter.c api/losses.c api/metrics.c api/project.c
          api/status.c api/token_routes.c api/tokens.c api/turns.c
          ingest/clock_offset.c ingest/fleet.c ingest/folder.c ingest/results_file.c
          store/budget.c store/catalog.c store/database.c store/document.c store/eviction.c
          store/digests.c store/file.c store/intake.c store/keeper.c store/load.c store/placement.c
          store/growth.c store/holdings.c store/meters.c store/partitions.c store/ranking.c
          store/schema.c store/silence.c store/space.c store/summary.c
          store/backfill.c store/backup.c store/thinning.c store/write_shim.c
  LINKS analysis proto PkgConfig::jansson PkgConfig::libevent PkgConfig::libzstd PkgConfig::sqlite3
        Threads::Threads m)

mpiwatch_program(mpiwatch-aggregatord COMPONENT aggregator
  SOURCES endpoints.c main.c muster.c retention.c settings.c
          api/gate.c api/lobby.c api/reply.c api/server.c
          ingest/ingest.c ingest/link.c store/summariser.c store/writer.c
  LINKS aggregator service PkgConfig::libevent_openssl PkgConfig::libevent_pthreads
        PkgConfig::munge)

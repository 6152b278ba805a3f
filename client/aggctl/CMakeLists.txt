add_subdirectory(page)

mpiwatch_library(commands
  SOURCES certificate.c certs.c choice.c columns.c csv.c field.c format.c import.c jobs.c keyring.c
          compare.c compare_csv.c compare_text.c
          columns_binned.c page.c page_file.c
          inquiry.c nearby.c project.c prose.c query.c
          run.c server.c source.c status.c summary.c table.c view.c
          checkup.c hostlist.c installation.c
          auto_prefix.c launch_line.c local_ranks.c lookout.c missing.c roll_call.c
          backup.c counters.c credentials.c export.c losses.c projection.c speedups.c token.c
          binary.c columns_calls.c demangle.c frames.c labels.c module.c screen.c sheet.c sites.c
          hotspots.c
          chart.c glance.c progress.c recent.c style.c terminal.c top.c top_live.c top_page.c
  LINKS aggregator common launch PkgConfig::jansson PkgConfig::libcurl PkgConfig::munge
        PkgConfig::openssl PkgConfig::libdw PkgConfig::zlib m
        -l:libstdc++.so.6) # for its demangler; the plain name needs a C++ compiler's package

mpiwatch_program(aggctl SOURCES main.c LINKS commands)

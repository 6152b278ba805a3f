mpiwatch_library(agent
  SOURCES account.c disposal.c holdings.c pen.c tenant.c
          budget.c cells.c columns.c counter.c counts.c depot.c dialer.c identity.c journal.c listener.c loop.c
          netdev.c openmp.c outline.c part.c policy.c ports.c private.c process.c rank.c rdma.c record.c
          key_costs.c labels.c numbering.c record_breakdowns.c record_keys.c record_tables.c regions.c results.c
          roster.c schedule.c settings.c shelf.c slices.c site.c slingshot.c snapshot.c spool.c sysfs.c
          tally.c timebase.c timeline.c traffic.c troubles.c uplink.c users.c
          arrivals.c record_arrivals.c record_counters.c topology.c
          code_map.c record_samples.c ring.c sampling.c spans.c spots.c
  LINKS proto service PkgConfig::libevent_openssl Threads::Threads m)

mpiwatch_program(mpiwatch-agentd SOURCES main.c LINKS agent)

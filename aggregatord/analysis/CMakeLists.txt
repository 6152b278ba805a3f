mpiwatch_library(analysis
  SOURCES caps.c carrier.c core_time.c costs.c digest.c fate.c figures.c findings.c functions.c gaps.c group.c
          interconnect.c interval.c notes.c peers.c pool.c port_notes.c ports.c programs.c regions.c
          report.c roster.c rows.c run.c sentence.c settings.c suspect.c timeline.c
          alignment.c attendees.c estimate.c lateness.c rows_waits.c waits.c
          fields.c rows_groups.c rows_peers.c rows_ranks.c rows_timeline.c sizes.c
          breakdowns.c hang.c hang_groups.c hang_words.c rows_breakdowns.c rows_hang.c
          compare.c compare_change.c compare_notes.c compare_rows.c compare_side.c compare_verdict.c
          counter_notes.c counters.c rows_counters.c
          openmp.c unseen.c
          hotspots.c rows_samples.c sampling.c unsampled.c
          assumptions.c changes.c forecast.c projection.c workload.c
          rows_heatmap.c rows_matrix.c rows_throughput.c
          evidence.c find_balance.c find_mpi.c find_openmp.c find_resources.c outliers.c slices.c verdict.c
  LINKS proto PkgConfig::jansson m)

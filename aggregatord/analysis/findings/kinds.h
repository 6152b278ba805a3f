/* kinds.h - the kinds of finding. Each returns whether it applies, and then has filled `finding`.
 */
#pragma once

#include "aggregatord/analysis/findings/evidence.h"

/* find_balance.c */
bool find_slow_node(struct evidence *evidence, struct finding *finding);
bool find_imbalance(struct evidence *evidence, struct finding *finding);
bool find_moving_straggler(struct evidence *evidence, struct finding *finding);
bool find_coupling(struct evidence *evidence, struct finding *finding);

/* find_mpi.c */
bool find_bandwidth(struct evidence *evidence, struct finding *finding);
bool find_latency(struct evidence *evidence, struct finding *finding);
bool find_mpi_io(struct evidence *evidence, struct finding *finding);
bool find_communication(struct evidence *evidence, struct finding *finding);

/* find_openmp.c */
bool find_openmp_serial(struct evidence *evidence, struct finding *finding);
bool find_openmp_imbalance(struct evidence *evidence, struct finding *finding);

/* find_resources.c */
bool find_shared_core(struct evidence *evidence, struct finding *finding);
bool find_blocked_io(struct evidence *evidence, struct finding *finding);
bool find_slow_startup(struct evidence *evidence, struct finding *finding);

/* The parts of a rank's compute time in which it waited for a core, and for files; 0 if unknown. */
double find_core_wait_s(const struct rank_figures *rank);
double find_file_wait_s(const struct rank_figures *rank);

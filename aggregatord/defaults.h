/* defaults.h - where the cluster's aggregator has its files, unless it is told otherwise. */
#pragma once

#define AGGREGATOR_DEFAULT_CONFIG "/etc/mpiwatch/aggregatord.conf"
#define AGGREGATOR_DEFAULT_DATABASE "/var/lib/mpiwatch-aggregator/runs.db"

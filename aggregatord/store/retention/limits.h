/* limits.h - how much the store may keep, and for how long. */
#pragma once

#include "common/error.h"
#include "common/units.h"

struct store_limits {
    uint64_t max_bytes; /* of all of the database's files together */
    uint64_t max_age_ns;
    uint64_t default_bytes; /* the highest that the default of max_bytes has been; else 0 */
};

#define LIMITS_SIZE_BY_DISK UINT64_MAX
#define LIMITS_DEFAULT                                       \
    ((struct store_limits){.max_bytes = LIMITS_SIZE_BY_DISK, \
                           .max_age_ns = NS_PER_S * 365 * 24 * 3600})

/* Fails, naming the option, on a value that is out of range. */
int limits_check(const struct store_limits *limits, struct error *err);

/* The most that each file may take. With the WAL's index they fit in max_bytes. */
struct shares {
    uint64_t database_bytes;
    uint64_t wal_bytes;
};

/* `index_bytes` is the size of the -shm file now, which never shrinks. */
struct shares limits_shares(const struct store_limits *limits, uint64_t index_bytes);

/* How much the database can hold before eviction starts. */
uint64_t limits_room_bytes(const struct store_limits *limits);

/* The least max_bytes with that much room, or at most 1% more. */
uint64_t limits_size_for(uint64_t used_bytes);

/* What traces take, which counts against max_bytes, and what was dropped since the start. */
struct trace_usage {
    uint64_t bytes;
    uint64_t dropped_blocks;
};

struct disk {
    uint64_t total_bytes;
    uint64_t room_bytes; /* free, or taken by the database's own files */
};

/* Gives max_bytes its default: half of the disk's room. Others may fill the disk for a while, so
 * that never falls, and it never cuts what was within the last limit. `last` has 0 where unknown.
 */
void limits_follow_disk(struct store_limits *limits, const struct store_limits *last,
                        const struct disk *disk, uint64_t used_bytes);

/* How much of the time for which the daemon was down counts towards its runs' ages. The wall clock
 * alone tells that time, so it is trusted only up to a point. */
double limits_downtime_s(const struct store_limits *limits, double apparent_s);

#include "aggregatord/store/retention/limits.h"

#include "common/saturating.h"

#include <math.h>
#include <stdbool.h>

enum {
    LEAST_BYTES = 4000000,
    USUAL_WAL_BYTES = 256 * 1024 * 1024,
    MOST_WAL_BYTES = 1024 * 1024 * 1024, /* a large cluster fills the usual in one long query */
    INDEX_BLOCK_BYTES = 32 * 1024,
    WAL_BYTES_PER_INDEX_BLOCK = 4000 * 4096, /* a block indexes at least 4,062 pages */
    TRUSTED_DOWNTIME_S = 120,
};

/* Within the pages that space.c lets a database have. */
#define MOST_DEFAULT_BYTES UINT64_C(8000000000000)

int limits_check(const struct store_limits *limits, struct error *err)
{
    if (limits->max_bytes < LEAST_BYTES)
        return error_set(err, "--max-size: %s is too small for a database; give at least 4M",
                         units_size((double)limits->max_bytes).text);
    if (limits->max_age_ns < NS_PER_S)
        return error_set(err, "--max-age: that would keep no run; give at least 1s");
    return 0;
}

struct shares limits_shares(const struct store_limits *limits, uint64_t index_bytes)
{
    const uint64_t quarter = limits->max_bytes / 4;
    const double ample =
        fmin(fmax((double)limits->max_bytes / 10, USUAL_WAL_BYTES), MOST_WAL_BYTES);
    const uint64_t wal_bytes = (uint64_t)fmin((double)quarter, ample);
    const uint64_t needed = (wal_bytes / WAL_BYTES_PER_INDEX_BLOCK + 1) * INDEX_BLOCK_BYTES;
    const uint64_t present = min_u64(index_bytes, quarter);
    return (struct shares){limits->max_bytes - wal_bytes - max_u64(needed, present), wal_bytes};
}

uint64_t limits_room_bytes(const struct store_limits *limits)
{
    const struct shares shares = limits_shares(limits, 0);
    return shares.database_bytes - shares.wal_bytes / 2;
}

uint64_t limits_size_for(uint64_t used_bytes)
{
    struct store_limits limits = {.max_bytes = max_u64(used_bytes, LEAST_BYTES)};
    while (limits_room_bytes(&limits) < used_bytes)
        limits.max_bytes += limits.max_bytes / 100;
    return limits.max_bytes;
}

void limits_follow_disk(struct store_limits *limits, const struct store_limits *last,
                        const struct disk *disk, uint64_t used_bytes)
{
    const uint64_t half = min_u64(disk->room_bytes / 2, MOST_DEFAULT_BYTES);
    const bool has_grown = half > last->default_bytes + last->default_bytes / 10;
    limits->default_bytes = has_grown ? half : last->default_bytes;
    /* The database may have been moved to a smaller disk. */
    const uint64_t fitting = min_u64(limits->default_bytes, disk->total_bytes / 10 * 9);
    const uint64_t needed = limits_size_for(used_bytes);
    limits->max_bytes =
        max_u64(fitting, last->max_bytes ? min_u64(needed, last->max_bytes) : needed);
}

double limits_downtime_s(const struct store_limits *limits, double apparent_s)
{
    const double tenth_s = (double)limits->max_age_ns / NS_PER_S / 10;
    return fmin(fmax(apparent_s, 0), fmax(tenth_s, TRUSTED_DOWNTIME_S));
}

#include "agentd/part/byte_cap.h"

#include "agentd/base/schedule.h"
#include "common/saturating.h"

/* A final detail is larger: counts gain digits, and it has MPI_Finalize and perhaps a notice. */
#define DETAIL_GROWTH 1.125
enum { DETAIL_SLACK_BYTES = 32 };

/* This share of the cap may be spent at any pace, so that an ample cap changes nothing. */
#define UNPACED_SHARE 0.25

/* The pace aims short of the whole, or the last records before the end would find no room. */
#define PACED_SHARE 0.95

static const uint64_t details_held_back[] = {
    [BYTE_CAP_ROUTINE] = 3, [BYTE_CAP_CLOSING] = 1, [BYTE_CAP_FINAL] = 0};

uint64_t byte_cap_of_run(const struct record_source *source)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        bytes = caps_tighter(bytes, source->ranks[i]->caps.max_bytes);
    return min_u64(bytes, SATURATING_MAX);
}

static uint64_t share_of(const struct record_source *source)
{
    return byte_cap_of_run(source) / source->ranks[0]->identity.ranks_expected;
}

/* What is left for the records of one rank, spent or not. */
static uint64_t records_share(const struct rank *rank, uint64_t share)
{
    return saturating_between(rank->trace.spent_bytes, share);
}

static uint64_t unspent(const struct record_source *source)
{
    const uint64_t share = share_of(source);
    uint64_t bytes = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        bytes += saturating_between(source->ranks[i]->spent_bytes,
                                    records_share(source->ranks[i], share));
    return bytes;
}

static uint64_t held_back(const struct byte_cap *cap, enum byte_cap_claim claim)
{
    return details_held_back[claim] *
           (saturating_scaled(cap->detail_bytes, DETAIL_GROWTH) + DETAIL_SLACK_BYTES);
}

uint64_t byte_cap_room(const struct byte_cap *cap, const struct record_source *source,
                       enum byte_cap_claim claim)
{
    if (!byte_cap_of_run(source))
        return BYTE_CAP_UNLIMITED;
    return saturating_between(held_back(cap, claim), unspent(source));
}

bool byte_cap_is_ahead(const struct byte_cap *cap, const struct record_source *source,
                       uint64_t age_ns)
{
    if (!byte_cap_of_run(source))
        return false;
    const uint32_t ranks = source->ranks[0]->identity.ranks_expected;
    const uint64_t share = share_of(source);
    uint64_t whole = 0;
    for (size_t i = 0; i < source->rank_count; i++)
        whole += records_share(source->ranks[i], share);
    const uint64_t end_ns =
        caps_tighter(schedule_affordable_ns(share, ranks), source->ranks[0]->caps.max_time_ns);
    const double progress = saturating_share(0, schedule_typical_bytes(age_ns, ranks),
                                             schedule_typical_bytes(end_ns, ranks));
    const uint64_t routine = saturating_between(held_back(cap, BYTE_CAP_ROUTINE), whole);
    return whole - unspent(source) >
           saturating_scaled(routine, UNPACED_SHARE + (PACED_SHARE - UNPACED_SHARE) * progress);
}

/* Each rank is charged in proportion to what it has left, so that none overspends and carries the
 * excess to a later part. */
void byte_cap_charge(const struct record_source *source, uint64_t bytes)
{
    const uint64_t share = share_of(source);
    uint64_t pool = unspent(source);
    for (size_t i = 0; pool > 0 && i < source->rank_count; i++) {
        const uint64_t left = saturating_between(source->ranks[i]->spent_bytes,
                                                 records_share(source->ranks[i], share));
        const uint64_t cost = (uint64_t)((unsigned __int128)min_u64(bytes, pool) * left / pool);
        rank_spend(source->ranks[i], cost);
        bytes -= cost;
        pool -= left;
    }
}

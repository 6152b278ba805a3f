#include "agentd/base/user_quota.h"

#include "common/clock.h"
#include "common/saturating.h"

#include <sys/resource.h>

#define HOUR_NS (3600 * NS_PER_S)
#define MIB (UINT64_C(1) << 20)

/* The CPU clock costs a system call, so while work is timed it is read only this often. */
#define METERING_GAP_NS NS_PER_MS

#define MOST_TABLE_BYTES (512 * MIB)

/* Tables are copied twice on their way into a record. */
enum { ADDRESS_SPACE_PER_TABLE_BYTE = 8 };

struct quota_limits user_quota_site_limits(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return (struct quota_limits){
        .rates = {[RESOURCE_CPU_NS] = {HOUR_NS / 4, NS_PER_S, 3 * NS_PER_S},
                  [RESOURCE_RUNS] = {20000, 0, 10000},
                  [RESOURCE_STORED_BYTES] = {256 * MIB, 512 * MIB, 256 * MIB},
                  [RESOURCE_EMPTY_CONNECTIONS] = {1000000, 0, 10000}},
        .table_bytes = min_u64(MOST_TABLE_BYTES, space.rlim_cur / ADDRESS_SPACE_PER_TABLE_BYTE)};
}

static double rate_per_ns(const struct user_quota *quota, enum resource resource)
{
    return (double)quota->limits->rates[resource].per_hour / (double)HOUR_NS;
}

void user_quota_drain(struct user_quota *quota, uint64_t now_ns)
{
    const double passed_ns = (double)saturating_between(quota->drained_ns, now_ns);
    for (enum resource resource = 0; resource < RESOURCES; resource++) {
        const double left = quota->used[resource] - passed_ns * rate_per_ns(quota, resource);
        quota->used[resource] = left > 0 ? left : 0;
    }
    quota->drained_ns = now_ns;
}

void user_quota_charge(struct user_quota *quota, enum resource resource, uint64_t amount)
{
    if (quota->limits->rates[resource].per_hour)
        quota->used[resource] += (double)amount;
}

void user_quota_start_timing(struct user_quota *quota)
{
    quota->metered_ns = clock_ns(CLOCK_MONOTONIC);
    quota->metered_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    user_quota_drain(quota, quota->metered_ns);
}

/* Nothing drains while work is timed, so a quota that is exceeded stays so until the timing stops.
 */
static void meter(struct user_quota *quota)
{
    const uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    user_quota_charge(quota, RESOURCE_CPU_NS, cpu_ns - quota->metered_cpu_ns);
    quota->metered_cpu_ns = cpu_ns;
    quota->metered_ns = clock_ns(CLOCK_MONOTONIC);
}

void user_quota_stop_timing(struct user_quota *quota)
{
    meter(quota);
    user_quota_drain(quota, quota->metered_ns);
}

static bool is_spent(const struct user_quota *quota, enum resource resource)
{
    const uint64_t bound = quota->limits->rates[resource].refused_above;
    return bound && quota->used[resource] >= (double)bound;
}

static bool holds_too_much(const struct user_quota *quota)
{
    return quota->limits->table_bytes && quota->table_bytes > quota->limits->table_bytes;
}

static void meter_if_due(struct user_quota *quota)
{
    if (clock_ns(CLOCK_MONOTONIC) >= quota->metered_ns + METERING_GAP_NS)
        meter(quota);
}

bool user_quota_must_wait(struct user_quota *quota)
{
    meter_if_due(quota);
    return user_quota_wait_ns(quota) > 0;
}

bool user_quota_is_exceeded(struct user_quota *quota)
{
    meter_if_due(quota);
    return is_spent(quota, RESOURCE_CPU_NS) || holds_too_much(quota);
}

struct error user_quota_cause(const struct user_quota *quota)
{
    struct error cause;
    if (holds_too_much(quota))
        error_describe(&cause, "the user's tables take over %s of memory, which is the limit",
                       units_size((double)quota->limits->table_bytes).text);
    else
        error_describe(&cause, "the user's ranks take more than a user's share of CPU time");
    return cause;
}

uint64_t user_quota_spare_bytes(const struct user_quota *quota)
{
    const uint64_t bound = quota->limits->table_bytes;
    return saturating_between(quota->table_bytes, (bound ? bound : MOST_TABLE_BYTES) / 2);
}

uint64_t user_quota_wait_ns(const struct user_quota *quota)
{
    uint64_t wait_ns = 0;
    for (enum resource resource = 0; resource < RESOURCES; resource++) {
        const uint64_t bound = quota->limits->rates[resource].waits_above;
        const double excess = quota->used[resource] - (double)bound;
        if (bound && excess > 0)
            wait_ns = max_u64(wait_ns, (uint64_t)(excess / rate_per_ns(quota, resource)));
    }
    return wait_ns;
}

int user_quota_admit_run(struct user_quota *quota, struct error *err)
{
    const struct quota_rate *rates = quota->limits->rates;
    if (is_spent(quota, RESOURCE_RUNS))
        return error_set(err, "the user starts over %s runs an hour here, which is the limit",
                         units_count(rates[RESOURCE_RUNS].per_hour).text);
    if (is_spent(quota, RESOURCE_STORED_BYTES))
        return error_set(err, "the user's runs make over %s an hour here, which is the limit",
                         units_size((double)rates[RESOURCE_STORED_BYTES].per_hour).text);
    user_quota_charge(quota, RESOURCE_RUNS, 1);
    return 0;
}

int user_quota_admit_empty_connection(struct user_quota *quota, struct error *err)
{
    user_quota_drain(quota, clock_ns(CLOCK_MONOTONIC));
    if (is_spent(quota, RESOURCE_EMPTY_CONNECTIONS))
        return error_set(err, "the user floods the socket with empty connections, which can keep "
                              "others' ranks out; end the process that does it");
    user_quota_charge(quota, RESOURCE_EMPTY_CONNECTIONS, 1);
    return 0;
}

bool user_quota_is_unused(const struct user_quota *quota)
{
    bool clear = quota->table_bytes == 0;
    for (enum resource resource = 0; resource < RESOURCES; resource++)
        clear &= quota->used[resource] == 0;
    return clear;
}

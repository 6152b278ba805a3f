#include "agentd/base/user_quota.h"

#include "common/clock.h"
#include "common/saturating.h"

#include <sys/resource.h>

#define HOUR_NS (3600 * NS_PER_S)
#define MIB (UINT64_C(1) << 20)

/* The CPU clock costs a system call, so inside a turn it is read only this often. */
#define METERING_GAP_NS NS_PER_MS

#define MOST_TABLE_BYTES (512 * MIB)

/* Tables are copied twice on their way into a record. */
enum { ADDRESS_SPACE_PER_TABLE_BYTE = 8 };

struct quota quota_of_site(void)
{
    struct rlimit space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space);
    return (struct quota){
        .allowances = {[RESOURCE_CPU_NS] = {HOUR_NS / 4, NS_PER_S, 3 * NS_PER_S},
                       [RESOURCE_RUNS] = {20000, 0, 10000},
                       [RESOURCE_STORED_BYTES] = {256 * MIB, 512 * MIB, 256 * MIB},
                       [RESOURCE_EMPTY_CONNECTIONS] = {1000000, 0, 10000}},
        .table_bytes = min_u64(MOST_TABLE_BYTES, space.rlim_cur / ADDRESS_SPACE_PER_TABLE_BYTE)};
}

static double rate_per_ns(const struct account *account, enum resource resource)
{
    return (double)account->quota->allowances[resource].per_hour / (double)HOUR_NS;
}

void account_drain(struct account *account, uint64_t now_ns)
{
    const double passed_ns = (double)saturating_between(account->drained_ns, now_ns);
    for (enum resource resource = 0; resource < RESOURCES; resource++) {
        const double left = account->used[resource] - passed_ns * rate_per_ns(account, resource);
        account->used[resource] = left > 0 ? left : 0;
    }
    account->drained_ns = now_ns;
}

void account_charge(struct account *account, enum resource resource, uint64_t amount)
{
    if (account->quota->allowances[resource].per_hour)
        account->used[resource] += (double)amount;
}

void account_begin_turn(struct account *account)
{
    account->metered_ns = clock_ns(CLOCK_MONOTONIC);
    account->metered_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    account_drain(account, account->metered_ns);
}

/* Nothing drains during a turn, so an account that is overdrawn stays so until its end. */
static void meter(struct account *account)
{
    const uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    account_charge(account, RESOURCE_CPU_NS, cpu_ns - account->metered_cpu_ns);
    account->metered_cpu_ns = cpu_ns;
    account->metered_ns = clock_ns(CLOCK_MONOTONIC);
}

void account_end_turn(struct account *account)
{
    meter(account);
    account_drain(account, account->metered_ns);
}

static bool is_spent(const struct account *account, enum resource resource)
{
    const uint64_t bound = account->quota->allowances[resource].refused_above;
    return bound && account->used[resource] >= (double)bound;
}

static bool holds_too_much(const struct account *account)
{
    return account->quota->table_bytes && account->table_bytes > account->quota->table_bytes;
}

static void meter_if_due(struct account *account)
{
    if (clock_ns(CLOCK_MONOTONIC) >= account->metered_ns + METERING_GAP_NS)
        meter(account);
}

bool account_is_behind(struct account *account)
{
    meter_if_due(account);
    return account_wait_ns(account) > 0;
}

bool account_is_overdrawn(struct account *account)
{
    meter_if_due(account);
    return is_spent(account, RESOURCE_CPU_NS) || holds_too_much(account);
}

struct error account_overdraft(const struct account *account)
{
    struct error cause;
    if (holds_too_much(account))
        error_describe(&cause, "the user's tables take over %s of memory, which is the limit",
                       units_size((double)account->quota->table_bytes).text);
    else
        error_describe(&cause, "the user's ranks take more than a user's share of CPU time");
    return cause;
}

uint64_t account_spare_bytes(const struct account *account)
{
    const uint64_t bound = account->quota->table_bytes;
    return saturating_between(account->table_bytes, (bound ? bound : MOST_TABLE_BYTES) / 2);
}

uint64_t account_wait_ns(const struct account *account)
{
    uint64_t wait_ns = 0;
    for (enum resource resource = 0; resource < RESOURCES; resource++) {
        const uint64_t bound = account->quota->allowances[resource].waits_above;
        const double excess = account->used[resource] - (double)bound;
        if (bound && excess > 0)
            wait_ns = max_u64(wait_ns, (uint64_t)(excess / rate_per_ns(account, resource)));
    }
    return wait_ns;
}

int account_admit_run(struct account *account, struct error *err)
{
    const struct allowance *allowances = account->quota->allowances;
    if (is_spent(account, RESOURCE_RUNS))
        return error_set(err, "the user starts over %s runs an hour here, which is the limit",
                         units_count(allowances[RESOURCE_RUNS].per_hour).text);
    if (is_spent(account, RESOURCE_STORED_BYTES))
        return error_set(err, "the user's runs make over %s an hour here, which is the limit",
                         units_size((double)allowances[RESOURCE_STORED_BYTES].per_hour).text);
    account_charge(account, RESOURCE_RUNS, 1);
    return 0;
}

int account_admit_empty_connection(struct account *account, struct error *err)
{
    account_drain(account, clock_ns(CLOCK_MONOTONIC));
    if (is_spent(account, RESOURCE_EMPTY_CONNECTIONS))
        return error_set(err, "the user floods the socket with empty connections, which can keep "
                              "others' ranks out; end the process that does it");
    account_charge(account, RESOURCE_EMPTY_CONNECTIONS, 1);
    return 0;
}

bool account_is_clear(const struct account *account)
{
    bool clear = account->table_bytes == 0;
    for (enum resource resource = 0; resource < RESOURCES; resource++)
        clear &= account->used[resource] == 0;
    return clear;
}

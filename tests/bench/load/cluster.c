/* cluster.c - a detail is made when its hold is over, with the figures of when it was due. An agent
 * makes it first, but one process could not make those of a thousand nodes at once. */
#include "tests/bench/load/cluster.h"

#include "agentd/base/event_loop.h"
#include "agentd/base/schedule.h"
#include "common/clock.h"
#include "common/saturating.h"
#include "tests/bench/load/noise.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define TURNAROUND_NS (8 * NS_PER_S)

struct share {
    uint64_t value;
    double of_nodes;
};

static const struct share sizes_in_nodes[] = {
    {256, 0.15}, {64, 0.25}, {16, 0.25}, {4, 0.2}, {1, 0.15}};
static const struct share durations_s[] = {{600, 0.1}, {3600, 0.25}, {14400, 0.35}, {86400, 0.3}};

/* The nodes that one run after another has. */
struct allocation {
    uint32_t number;
    uint32_t first_node;
    uint32_t ranks;
    uint64_t duration_ns;
};

struct node {
    struct cluster *cluster;
    char name[16];
    struct allocation allocation;
    uint64_t turn;
    struct actor actor;
    int64_t origin_ns; /* the actor's age 0, in simulated time */
    uint64_t wake_ns;  /* on the monotonic clock */
    uint64_t planned_ns;
    struct event *timer;
    struct sender *sender;
};

struct cluster {
    struct network *network;
    struct stage stage;
    uint64_t real_ns; /* when simulated time was `simulated_ns` */
    int64_t simulated_ns;
    uint64_t began_unix_ns;
    json_t *counts; /* of the parts that have ended */
    bool halted;
    struct error failure;
    uint32_t node_count;
    struct node nodes[];
};

static uint64_t real_time_of(const struct cluster *cluster, int64_t simulated_ns)
{
    const double ahead_ns =
        (double)(simulated_ns - cluster->simulated_ns) / cluster->network->speed;
    return cluster->real_ns + (uint64_t)(int64_t)ahead_ns;
}

static int64_t simulated_now(const struct cluster *cluster)
{
    const double passed_ns = (double)(clock_ns(CLOCK_MONOTONIC) - cluster->real_ns);
    return cluster->simulated_ns + (int64_t)(passed_ns * cluster->network->speed);
}

static int keep(void *context, const struct frame *frame, struct error *err)
{
    const struct node *node = context;
    const int64_t made_ns = node->origin_ns + (int64_t)node->actor.age_ns;
    return sender_keep(node->sender, frame, real_time_of(node->cluster, made_ns), err);
}

static void wake_at(struct node *node, uint64_t wake_ns)
{
    node->wake_ns = wake_ns;
    node->planned_ns = clock_ns(CLOCK_MONOTONIC);
    event_loop_set_timer(node->timer, saturating_between(node->planned_ns, wake_ns));
}

static void plan_step(struct node *node)
{
    const struct actor *actor = &node->actor;
    const uint32_t entropy = (uint32_t)noise_of(actor->bytes, actor->subject.first_rank);
    const uint64_t hold_ns =
        actor_owes_detail(actor) ? schedule_hold_ns(actor->subject.world_size, entropy) : 0;
    wake_at(node,
            real_time_of(node->cluster, node->origin_ns + (int64_t)(actor->due_ns + hold_ns)));
}

static void begin_run(struct node *node, int64_t origin_ns, uint64_t age_ns)
{
    const struct cluster *cluster = node->cluster;
    const struct allocation *allocation = &node->allocation;
    const uint32_t first_rank =
        ((uint32_t)(node - cluster->nodes) - allocation->first_node) * NODE_RANKS;
    const struct subject subject = {
        .job = allocation->number + node->turn++ * cluster->node_count,
        .world_size = allocation->ranks,
        .first_rank = first_rank,
        .ranks = (uint32_t)min_u64(NODE_RANKS, allocation->ranks - first_rank),
        .start_unix_ns = cluster->began_unix_ns + (uint64_t)origin_ns,
        .node = node->name};
    node->origin_ns = origin_ns;
    actor_init(&node->actor, &subject, age_ns, allocation->duration_ns, allocation->number == 1);
    plan_step(node);
}

static int enter(json_t *counts, const struct actor *actor)
{
    static const char *const keys[] = {"ranks", "calls", "sent_bytes", "collected_bytes"};
    const struct counted counted = tables_counted(&actor->subject, actor->age_ns);
    const uint64_t values[] = {actor->subject.ranks, counted.calls, counted.sent_bytes,
                               actor->bytes};
    char job[24];
    snprintf(job, sizeof job, "%" PRIu64, actor->subject.job);
    if (!json_object_get(counts, job) && json_object_set_new(counts, job, json_object()) != 0)
        return -1;
    json_t *entry = json_object_get(counts, job);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const json_int_t so_far = json_integer_value(json_object_get(entry, keys[i]));
        if (json_object_set_new(entry, keys[i], json_integer(so_far + (json_int_t)values[i])) != 0)
            return -1;
    }
    return 0;
}

static int step(struct node *node, struct error *err)
{
    if (actor_step(&node->actor, &node->cluster->stage, err) != 0)
        return -1;
    if (!node->actor.ended) {
        plan_step(node);
        return 0;
    }
    if (enter(node->cluster->counts, &node->actor) != 0)
        return error_set(err, "out of memory");
    begin_run(node, node->origin_ns + (int64_t)(node->actor.end_ns + TURNAROUND_NS), 0);
    return 0;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct node *node = context;
    struct readings *readings = &node->cluster->network->readings;
    readings->latest_record_ns = max_u64(
        readings->latest_record_ns,
        saturating_between(max_u64(node->wake_ns, node->planned_ns), clock_ns(CLOCK_MONOTONIC)));
    if (step(node, &node->cluster->failure) != 0)
        event_base_loopbreak(node->cluster->network->base);
}

static uint32_t nodes_for(uint32_t ranks)
{
    return (ranks + NODE_RANKS - 1) / NODE_RANKS;
}

/* The run is `age_ns` old when its first node comes up. */
static void allocate(struct cluster *cluster, const struct allocation *allocation, uint64_t age_ns,
                     uint64_t ramp_ns)
{
    const uint64_t node_gap_ns = ramp_ns / cluster->node_count;
    const int64_t origin_ns = (int64_t)(allocation->first_node * node_gap_ns) - (int64_t)age_ns;
    for (uint32_t i = 0; i < nodes_for(allocation->ranks); i++) {
        struct node *node = &cluster->nodes[allocation->first_node + i];
        const uint64_t missed_ns = i * node_gap_ns / SCHEDULE_TOTALS_NS * SCHEDULE_TOTALS_NS;
        node->allocation = *allocation;
        begin_run(node, origin_ns, age_ns + missed_ns);
    }
}

/* Steps of the golden ratio cover the shares evenly, with however few runs. */
static uint64_t duration_ns_of(uint32_t number)
{
    double place = (double)(uint32_t)(number * UINT32_C(0x9e3779b9)) / UINT32_MAX;
    size_t i = 0;
    while (i + 1 < sizeof durations_s / sizeof *durations_s && place > durations_s[i].of_nodes)
        place -= durations_s[i++].of_nodes;
    return durations_s[i].value * NS_PER_S;
}

static void allocate_all(struct cluster *cluster, const struct cluster_plan *plan)
{
    struct allocation next = {
        .number = 1, .ranks = plan->large_ranks, .duration_ns = SATURATING_MAX};
    allocate(cluster, &next, plan->large_age_ns, plan->ramp_ns);
    next.first_node = nodes_for(plan->large_ranks);
    const uint32_t others = plan->nodes - next.first_node;
    double bound = next.first_node + 0.5;
    for (size_t i = 0; i < sizeof sizes_in_nodes / sizeof *sizes_in_nodes; i++) {
        const uint32_t size = (uint32_t)sizes_in_nodes[i].value;
        bound += sizes_in_nodes[i].of_nodes * others;
        for (; next.first_node + size <= bound; next.first_node += size) {
            next.ranks = size * NODE_RANKS;
            next.duration_ns = duration_ns_of(++next.number);
            allocate(
                cluster, &next,
                saturating_scaled(next.duration_ns - plan->ramp_ns, noise_share(0, next.number)),
                plan->ramp_ns);
        }
    }
}

static int add_nodes(struct cluster *cluster, struct error *err)
{
    for (uint32_t i = 0; i < cluster->node_count; i++) {
        struct node *node = &cluster->nodes[i];
        node->cluster = cluster;
        node->actor.context = node;
        snprintf(node->name, sizeof node->name, "node%05" PRIu32, i);
        node->timer = evtimer_new(cluster->network->base, on_due, node);
        node->sender = sender_create(cluster->network, node->name, err);
        if (!node->timer || !node->sender)
            return -1;
        event_priority_set(node->timer, PRIORITY_RECORDS);
    }
    return 0;
}

struct cluster *cluster_create(const struct cluster_plan *plan, struct network *network,
                               struct tables *tables, struct error *err)
{
    struct cluster *cluster = calloc(1, sizeof *cluster + plan->nodes * sizeof *cluster->nodes);
    error_describe(err, "out of memory");
    if (!cluster)
        return NULL;
    *cluster = (struct cluster){.network = network,
                                .stage = {tables, network->codec, keep},
                                .real_ns = clock_ns(CLOCK_MONOTONIC),
                                .began_unix_ns = clock_ns(CLOCK_REALTIME),
                                .counts = json_object(),
                                .node_count = plan->nodes};
    if (!cluster->counts || add_nodes(cluster, err) != 0) {
        cluster_destroy(cluster);
        return NULL;
    }
    allocate_all(cluster, plan);
    return cluster;
}

void cluster_destroy(struct cluster *cluster)
{
    if (!cluster)
        return;
    for (uint32_t i = 0; i < cluster->node_count; i++) {
        event_loop_free_event(cluster->nodes[i].timer);
        sender_destroy(cluster->nodes[i].sender);
    }
    json_decref(cluster->counts);
    free(cluster);
}

void cluster_end_large_run(struct cluster *cluster)
{
    const int64_t now_ns = simulated_now(cluster);
    for (uint32_t i = 0; !cluster->halted && i < nodes_for(cluster->nodes->allocation.ranks); i++) {
        struct node *node = &cluster->nodes[i];
        if (now_ns <= node->origin_ns)
            continue;
        actor_end_at(&node->actor, (uint64_t)(now_ns - node->origin_ns));
        plan_step(node);
    }
}

void cluster_set_speed(struct cluster *cluster, double speed)
{
    cluster->simulated_ns = simulated_now(cluster);
    cluster->real_ns = clock_ns(CLOCK_MONOTONIC);
    cluster->network->speed = speed;
    for (uint32_t i = 0; !cluster->halted && i < cluster->node_count; i++)
        plan_step(&cluster->nodes[i]);
}

void cluster_halt(struct cluster *cluster)
{
    cluster->halted = true;
    for (uint32_t i = 0; i < cluster->node_count; i++)
        event_del(cluster->nodes[i].timer);
}

const char *cluster_failure(const struct cluster *cluster)
{
    return cluster->failure.text;
}

uint64_t cluster_lag_ns(const struct cluster *cluster)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t lag_ns = 0;
    for (const struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
         node++)
        lag_ns = max_u64(max_u64(lag_ns, sender_lag_ns(node->sender)),
                         cluster->halted ? 0 : saturating_between(node->wake_ns, now_ns));
    return lag_ns;
}

json_t *cluster_counts(const struct cluster *cluster)
{
    json_t *counts = json_deep_copy(cluster->counts);
    for (uint32_t i = 0; i < cluster->node_count; i++)
        if (cluster->nodes[i].actor.sequence > 0 && enter(counts, &cluster->nodes[i].actor) != 0) {
            json_decref(counts);
            return NULL;
        }
    return counts;
}

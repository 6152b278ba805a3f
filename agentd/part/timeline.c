#include "agentd/part/timeline.h"

#include "agentd/base/wire_table.h"
#include "common/array.h"
#include "common/saturating.h"

#include <stdlib.h>
#include <string.h>

enum {
    LIKELY_RECORD_BYTES = 80,
    LIKELY_POINT_BYTES = 12,
    LIKELY_CELL_BYTES = 12,
    LIKELY_SLICE_BYTES = 3
};

struct timeline_point {
    uint64_t age_us;
    struct slices *slices; /* before it; may be NULL */
    bool has_kind[PORT_KINDS];
    uint64_t tx_bytes[PORT_KINDS];
    size_t rank_count; /* ranks only ever join, so equal counts mean the same ranks */
    struct {
        uint32_t rank;
        struct rank_progress progress;
    } cells[];
};

static void destroy_point(struct timeline_point *point)
{
    slices_destroy(point->slices);
    free(point);
}

void timeline_clear(struct part_timeline *timeline)
{
    while (timeline->count > 0)
        timeline_retract(timeline);
    free(timeline->points);
    slices_destroy(timeline->slices);
    *timeline = (struct part_timeline){0};
}

static void add_ports(struct part_timeline *timeline, struct timeline_point *point,
                      const struct part_traffic *traffic, double share)
{
    for (size_t i = 0; i < traffic->count; i++) {
        const struct port_traffic *port = &traffic->ports[i];
        point->has_kind[port->kind] |= port->covered_ns > 0;
        point->tx_bytes[port->kind] =
            saturating_sum(point->tx_bytes[port->kind], port->moved.tx_bytes);
    }
    for (size_t kind = 0; kind < PORT_KINDS; kind++) {
        point->tx_bytes[kind] =
            saturating_towards(timeline->last_tx_bytes[kind], point->tx_bytes[kind], share);
        timeline->last_tx_bytes[kind] = point->tx_bytes[kind];
    }
}

void timeline_add(struct part_timeline *timeline, uint64_t origin_ns, uint64_t age_ns,
                  struct rank *const *ranks, size_t rank_count, const struct part_traffic *traffic)
{
    if (!ARRAY_RESERVE(timeline->points, timeline->count, 1))
        return;
    struct timeline_point *point = calloc(1, sizeof *point + rank_count * sizeof *point->cells);
    if (!point)
        return;
    point->age_us = max_u64(age_ns / NS_PER_US, timeline->last_age_us + 1);
    point->rank_count = rank_count;
    for (size_t i = 0; i < rank_count; i++) {
        point->cells[i].rank = ranks[i]->identity.claimed.world_rank;
        point->cells[i].progress = rank_point_at(ranks[i], origin_ns + age_ns);
    }
    const uint64_t last_ns =
        max_u64(origin_ns + timeline->last_age_us * NS_PER_US, traffic->began_ns);
    add_ports(timeline, point, traffic,
              saturating_share(last_ns, origin_ns + age_ns, traffic->latest_ns));
    timeline->last_age_us = point->age_us;
    if (slices_cells(timeline->slices) > 0)
        point->slices = timeline->slices;
    else
        slices_destroy(timeline->slices);
    timeline->slices = NULL;
    timeline->points[timeline->count++] = point;
}

void timeline_add_slice(struct part_timeline *timeline, uint64_t origin_ns, uint64_t from_ns,
                        uint64_t to_ns, struct rank *const *ranks, size_t rank_count)
{
    timeline->slices =
        slices_extend(timeline->slices, origin_ns, from_ns, to_ns, ranks, rank_count);
}

void timeline_retract(struct part_timeline *timeline)
{
    if (timeline->count > 0)
        destroy_point(timeline->points[--timeline->count]);
}

static uint64_t likely_bytes(const struct part_timeline *timeline)
{
    uint64_t likely = LIKELY_RECORD_BYTES;
    for (size_t p = 0; p < timeline->count; p++) {
        const struct timeline_point *point = timeline->points[p];
        likely += LIKELY_POINT_BYTES + point->rank_count * LIKELY_CELL_BYTES +
                  slices_cells(point->slices) * LIKELY_SLICE_BYTES;
    }
    return likely;
}

void timeline_thin(struct part_timeline *timeline, uint64_t bytes)
{
    while (timeline->count > 1 && likely_bytes(timeline) > bytes) {
        size_t kept = 0;
        for (size_t p = 0; p < timeline->count; p++)
            if (p % 2 == 1 || p == timeline->count - 1)
                timeline->points[kept++] = timeline->points[p];
            else
                destroy_point(timeline->points[p]);
        timeline->count = kept;
    }
    /* If the last point does not fit with its slices, it is kept without them. */
    if (timeline->count == 1 && likely_bytes(timeline) > bytes) {
        slices_destroy(timeline->points[0]->slices);
        timeline->points[0]->slices = NULL;
    }
}

/* The rows are those of the last point. */
static int shape(Wire__Timeline *table, const struct timeline_point *last, size_t points)
{
    if (wire_table_allocate(&table->base, points * max_u64(last->rank_count, PORT_KINDS)) != 0)
        return -1;
    table->n_age_us = points;
    table->n_rank = last->rank_count;
    for (size_t r = 0; r < last->rank_count; r++)
        table->rank[r] = last->cells[r].rank;
    table->n_window_us = table->n_mpi_us = table->n_sent_bytes = points * last->rank_count;
    table->n_port_kind = 0;
    for (uint32_t kind = 0; kind < PORT_KINDS; kind++)
        if (last->has_kind[kind])
            table->port_kind[table->n_port_kind++] = kind;
    table->n_tx_bytes = points * table->n_port_kind;
    return 0;
}

static void fill_point(Wire__Timeline *table, size_t p, const struct timeline_point *point)
{
    const size_t points = table->n_age_us;
    table->age_us[p] = point->age_us;
    for (size_t r = 0; r < table->n_rank; r++) {
        const struct rank_progress *progress = &point->cells[r].progress;
        table->window_us[r * points + p] = progress->window_ns / NS_PER_US;
        table->mpi_us[r * points + p] = progress->mpi_ns / NS_PER_US;
        table->sent_bytes[r * points + p] = progress->sent_bytes;
    }
    for (size_t k = 0; k < table->n_port_kind; k++)
        table->tx_bytes[k * points + p] = point->tx_bytes[table->port_kind[k]];
}

bool timeline_take(struct part_timeline *timeline, Wire__Timeline *table, struct slices **slices)
{
    if (timeline->count == 0)
        return false;
    struct timeline_point *last = timeline->points[0];
    size_t points = 1;
    while (!last->slices && points < timeline->count &&
           timeline->points[points]->rank_count == last->rank_count)
        last = timeline->points[points++];
    wire__timeline__init(table);
    if (shape(table, last, points) != 0)
        return false;
    *slices = last->slices;
    last->slices = NULL;
    for (size_t p = 0; p < points; p++) {
        fill_point(table, p, timeline->points[p]);
        destroy_point(timeline->points[p]);
    }
    timeline->count -= points;
    memmove(timeline->points, timeline->points + points, timeline->count * sizeof(void *));
    return true;
}

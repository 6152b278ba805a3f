#include "tests/bench/load/instant_tables.h"

#include "agentd/base/wire_table.h"
#include "common/units.h"
#include "proto/segment.h"
#include "tests/bench/load/noise.h"

bool instant_tables_allocate(struct instant_tables *tables, size_t most_ranks)
{
    wire__instant_ranks__init(&tables->ranks);
    wire__instants__init(&tables->rows);
    wire__instant_peers__init(&tables->peers);
    wire__instant_groups__init(&tables->groups);
    return wire_table_allocate(&tables->ranks.base, most_ranks) == 0 &&
           wire_table_allocate(&tables->rows.base, most_ranks * INSTANTS_MOST) == 0 &&
           wire_table_allocate(&tables->peers.base, most_ranks * INSTANT_ENTRIES_MOST) == 0 &&
           wire_table_allocate(&tables->groups.base, most_ranks * INSTANT_ENTRIES_MOST) == 0;
}

void instant_tables_free(struct instant_tables *tables)
{
    if (!tables->ranks.base.descriptor)
        return;
    wire_table_free(&tables->ranks.base);
    wire_table_free(&tables->rows.base);
    wire_table_free(&tables->peers.base);
    wire_table_free(&tables->groups.base);
}

static void add_row(struct instant_tables *tables, const struct segment_instant *row)
{
    Wire__Instants *table = &tables->rows;
    const size_t at = tables->row_count++;
    const union segment_site site = {.word = row->site_word};
    const uint64_t age_us = row->at_ticks / NS_PER_US;
    table->member[at] = (uint32_t)tables->rank_count;
    table->id_step[at] = (int64_t)(row->id - tables->id);
    table->age_step_us[at] = (int64_t)(age_us - tables->age_us);
    table->flags[at] = row->flags;
    table->function[at] = site.function;
    table->module[at] = site.function ? (uint32_t)noise_of(0, 0) : 0;
    table->offset[at] = site.offset;
    table->communicator[at] = row->communicator ? noise_of(1, row->communicator - 1U) : 0;
    table->before[at] = row->before;
    table->after[at] = row->after;
    table->to_collective[at] = row->to_collective;
    table->bytes[at] = row->bytes;
    table->messages[at] = row->messages;
    table->peers[at] = row->peers;
    table->groups[at] = row->groups;
    tables->id = row->id;
    tables->age_us = age_us;
}

static void add_peer(struct instant_tables *tables, const struct segment_instant_peer *peer)
{
    const size_t at = tables->peer_count++;
    tables->peers.rank[at] = peer->rank;
    tables->peers.sent[at] = peer->sent;
    tables->peers.received[at] = peer->received;
    tables->peers.flags[at] = peer->flags;
}

static void add_group(struct instant_tables *tables, const struct segment_instant_group *group)
{
    const size_t at = tables->group_count++;
    tables->groups.id[at] = group->id;
    tables->groups.members[at] = group->members;
    tables->groups.collectives[at] = group->collectives;
    tables->groups.need[at] = group->need;
    tables->groups.root[at] = group->root;
    tables->groups.is_open[at] = group->is_open;
}

void instant_tables_add(struct instant_tables *tables, const struct segment_instants *own)
{
    const union segment_instant_entry *entry = own->entries;
    for (const struct segment_instant *row = own->rows; row < own->rows + own->head.rows_used;
         row++) {
        add_row(tables, row);
        for (uint32_t i = 0; i < row->peers; i++)
            add_peer(tables, &entry++->peer);
        for (uint32_t i = 0; i < row->groups; i++)
            add_group(tables, &entry++->group);
    }
    tables->ranks.threshold[tables->rank_count++] = own->head.threshold;
}

void instant_tables_finish(struct instant_tables *tables, Wire__Detail *detail)
{
    wire_table_set_rows(&(detail->instant_ranks = &tables->ranks)->base, tables->rank_count);
    wire_table_set_rows(&(detail->instants = &tables->rows)->base, tables->row_count);
    wire_table_set_rows(&(detail->instant_peers = &tables->peers)->base, tables->peer_count);
    wire_table_set_rows(&(detail->instant_groups = &tables->groups)->base, tables->group_count);
    tables->rank_count = tables->row_count = tables->peer_count = tables->group_count = 0;
    tables->id = tables->age_us = 0;
}

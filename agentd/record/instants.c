/* instants.c - a detail's tables of what the ranks were doing at the sampled instants. */
#include "agentd/record/instants.h"

#include "agentd/segment/read.h"
#include "common/saturating.h"
#include "proto/function.h"

#include <stdlib.h>
#include <string.h>

enum { ATTEMPTS = 3 };

/* The used parts of struct segment_instants. The entries follow the rows. */
struct instants_copy {
    struct segment_instants_head head;
    struct segment_instant rows[];
};

static const union segment_instant_entry *entries_of(const struct instants_copy *copy)
{
    return (const union segment_instant_entry *)&copy->rows[copy->head.rows_used];
}

/* Keeps the rows that have their entries. The hook adds entries first, so the last may have no row.
 */
static void drop_incomplete(struct instants_copy *copy, uint32_t *rows, uint32_t *entries)
{
    uint32_t wanted = 0;
    *rows = *entries = 0;
    for (uint32_t i = 0; i < copy->head.rows_used; i++) {
        struct segment_instant *row = &copy->rows[i];
        if (row->flags & INSTANT_AS_NEXT)
            row->peers = row->groups = 0;
        if (row->peers > INSTANT_PEERS_MOST || row->groups > INSTANT_GROUPS_MOST)
            return;
        wanted += (uint32_t)row->peers + row->groups;
        if (wanted <= copy->head.entries_used && !(row->flags & INSTANT_AS_NEXT)) {
            *rows = i + 1;
            *entries = wanted;
        }
    }
}

static struct table_copy try_to_read(const struct rank *rank)
{
    const struct instant_room room = instant_room_of(rank->identity.ranks_expected);
    struct segment_instants_head head, after;
    if (!SEGMENT_READ(rank->segment_fd, instants.head, &head, 1) || head.generation % 2)
        return (struct table_copy){0};
    head.rows_used = (uint32_t)min_u64(head.rows_used, room.instants);
    head.entries_used = (uint32_t)min_u64(head.entries_used, room.entries);
    const size_t row_bytes = head.rows_used * sizeof(struct segment_instant);
    const size_t entry_bytes = head.entries_used * sizeof(union segment_instant_entry);
    const size_t bytes = sizeof(struct instants_copy) + row_bytes + entry_bytes;
    struct instants_copy *copy = malloc(bytes);
    if (!copy ||
        !segment_read(rank->segment_fd, offsetof(struct segment, instants.rows), copy->rows,
                      row_bytes) ||
        !segment_read(rank->segment_fd, offsetof(struct segment, instants.entries),
                      &copy->rows[head.rows_used], entry_bytes) ||
        !SEGMENT_READ(rank->segment_fd, instants.head, &after, 1) ||
        after.generation != head.generation) {
        free(copy);
        return (struct table_copy){0};
    }
    copy->head = head;
    drop_incomplete(copy, &head.rows_used, &head.entries_used);
    memmove(&copy->rows[head.rows_used], entries_of(copy),
            head.entries_used * sizeof(union segment_instant_entry));
    copy->head = head;
    return (struct table_copy){copy, bytes};
}

/* There is no copy if the table will not hold still. */
static struct table_copy read_instants(struct rank *rank)
{
    struct table_copy copy = {0};
    for (int attempt = 0; attempt < ATTEMPTS && !copy.data; attempt++)
        copy = try_to_read(rank);
    return copy;
}

/* The tables being filled, and how far. Differences wrap, as they do when a reader adds them up. */
struct filling {
    Wire__Detail *detail;
    size_t rows, peers, groups;
    uint64_t id;
    uint64_t age_us;
    uint64_t origin_ns;
};

/* From the rank's set of regions to the detail's. */
static uint64_t regions_of(const Wire__Detail *detail, const struct rank_regions *own, uint32_t set)
{
    uint64_t regions = 0;
    for (size_t row = 0; row < own->count && set >> row; row++)
        for (size_t i = 0; set >> row & 1 && i < detail->n_regions && i < INSTANT_REGIONS; i++)
            regions |= (uint64_t)(detail->regions[i]->number == own->rows[row].number) << i;
    return regions;
}

static void add_row(struct filling *filling, const struct rank *rank, uint32_t member,
                    const struct segment_instant *row)
{
    Wire__Instants *table = filling->detail->instants;
    const size_t at = filling->rows++;
    const bool is_stopped = rank_stopped_ticks(rank, row->at_ticks, row->at_ticks + 1) > 0;
    const union segment_site site = {.word = is_stopped ? 0 : row->site_word};
    const struct module_name *module = segment_names_module(&rank->names, site.module);
    const struct segment_communicator *communicator =
        segment_names_communicator(&rank->names, row->communicator);
    const uint64_t age_us =
        saturating_between(filling->origin_ns, rank_instant_ns(rank, row->at_ticks)) / NS_PER_US;
    table->member[at] = member;
    table->id_step[at] = (int64_t)(row->id - filling->id);
    table->age_step_us[at] = (int64_t)(age_us - filling->age_us);
    table->flags[at] = is_stopped ? (row->flags & INSTANT_AS_NEXT) | INSTANT_STOPPED
                                  : row->flags % INSTANT_STOPPED;
    table->function[at] = site.function < FUNCTION_ID_LIMIT ? site.function : FUNCTION_NONE;
    table->module[at] = module ? module->short_digest : 0;
    table->offset[at] = module ? site.offset : 0;
    table->communicator[at] = communicator ? communicator->id : 0;
    table->before[at] = row->before;
    table->after[at] = is_stopped ? 0 : row->after;
    table->to_collective[at] = row->to_collective;
    table->bytes[at] = row->bytes;
    table->messages[at] = row->messages;
    table->peers[at] = row->peers;
    table->groups[at] = row->groups;
    table->regions[at] = regions_of(filling->detail, &rank->calls.regions, row->regions);
    filling->id = row->id;
    filling->age_us = age_us;
}

static void add_peer(struct filling *filling, const struct segment_instant_peer *peer)
{
    Wire__InstantPeers *table = filling->detail->instant_peers;
    const size_t at = filling->peers++;
    table->rank[at] = peer->rank;
    table->sent[at] = peer->sent;
    table->received[at] = peer->received;
    table->flags[at] = peer->flags;
}

static void add_group(struct filling *filling, const struct segment_instant_group *group)
{
    Wire__InstantGroups *table = filling->detail->instant_groups;
    const size_t at = filling->groups++;
    table->id[at] = group->id;
    table->members[at] = group->members;
    table->collectives[at] = group->collectives;
    table->need[at] = group->need % COLLECTIVE_NEED_LIMIT;
    table->root[at] = group->root;
    table->is_open[at] = group->is_open != 0;
}

static void add_member(struct filling *filling, const struct record_draft *draft, uint32_t member)
{
    const struct instants_copy *copy = tables_copy_of(draft, member);
    Wire__InstantRanks *ranks = filling->detail->instant_ranks;
    ranks->threshold[member] = copy ? copy->head.threshold % INSTANT_RARITY_LIMIT : 0;
    ranks->has_stopped[member] = !copy || copy->head.has_stopped;
    if (!copy)
        return;
    const union segment_instant_entry *entry = entries_of(copy);
    for (const struct segment_instant *row = copy->rows; row < copy->rows + copy->head.rows_used;
         row++) {
        add_row(filling, draft->source->ranks[member], member, row);
        for (uint32_t i = 0; i < row->peers; i++)
            add_peer(filling, &entry++->peer);
        for (uint32_t i = 0; i < row->groups; i++)
            add_group(filling, &entry++->group);
    }
}

static void fill_instants(struct record_draft *draft)
{
    const size_t members = draft->source->rank_count;
    size_t rows = 0, entries = 0;
    for (size_t member = 0; member < members; member++) {
        const struct instants_copy *copy = tables_copy_of(draft, member);
        rows += copy ? copy->head.rows_used : 0;
        entries += copy ? copy->head.entries_used : 0;
    }
    Wire__Detail *detail = draft->detail;
    struct wire_pool *pool = &draft->pool;
    detail->instant_ranks = wire_pool_table(pool, &wire__instant_ranks__descriptor, members);
    detail->instants = wire_pool_table(pool, &wire__instants__descriptor, rows);
    detail->instant_peers = wire_pool_table(pool, &wire__instant_peers__descriptor, entries);
    detail->instant_groups = wire_pool_table(pool, &wire__instant_groups__descriptor, entries);
    if (pool->lacks_memory)
        return;
    struct filling filling = {detail, .origin_ns = draft->source->origin_ns};
    for (uint32_t member = 0; member < members; member++)
        add_member(&filling, draft, member);
    wire_table_set_rows(&detail->instant_peers->base, filling.peers);
    wire_table_set_rows(&detail->instant_groups->base, filling.groups);
}

const struct detail_table instants_table = {.read = read_instants, .fill = fill_instants};

const struct segment_instant *instants_of(const struct record_draft *draft, size_t member,
                                          size_t *count)
{
    const struct instants_copy *copy = tables_copy_for(&instants_table, draft, member);
    *count = copy ? copy->head.rows_used : 0;
    return copy ? copy->rows : NULL;
}

#include "client/hook/waits/instants.h"

#include "client/hook/paths/paths.h"
#include "client/hook/segment/instant_rows.h"
#include "client/hook/waits/needs.h"
#include "client/hook/waits/run_clock.h"
#include "client/preload/loaded.h"

enum {
    CAP_BYTES_PER_INSTANT = 256, /* of a rank's share of --max-bytes */
    FEWEST_INSTANTS = 8,         /* that a rank with many peers still has room for */
};

struct instants_state instants = {.due_ticks = TICKS_NEVER};

static struct {
    struct instant_rows rows;
    struct run_clock clock;
    uint64_t next_id;
    uint32_t world_size;
    uint32_t regions; /* of the last sampled call */
    bool is_counted;
    /* When the first of the open rows was added. */
    uint64_t opened_ticks;
    uint64_t opened_mpi_ticks;
} sample;

static bool is_sampling(void)
{
    return sample.is_counted && sample.rows.table &&
           !LOAD_RELAXED(sample.rows.table->head.has_stopped);
}

static void schedule_from(uint64_t ns)
{
    instants.due_ticks = TICKS_NEVER;
    if (!is_sampling())
        return;
    sample.next_id = instant_next(ns, sample.rows.table->head.threshold);
    instants.due_ticks = run_clock_ticks(&sample.clock, instant_time_ns(sample.next_id));
}

void instants_open(struct segment *segment, bool is_on_one_node)
{
    const struct segment_identity *identity = &segment->identity;
    const uint32_t ranks = identity->ranks_chosen ? identity->ranks_chosen : identity->world_size;
    struct instant_room room = instant_room_of(ranks);
    const uint64_t affordable = identity->caps.max_bytes / ranks / CAP_BYTES_PER_INSTANT;
    if (identity->caps.max_bytes && affordable < room.instants)
        room = (struct instant_room){(uint32_t)affordable,
                                     (uint32_t)affordable * room.entries / room.instants};
    if (room.instants < FEWEST_INSTANTS || !progress.peers ||
        !rows_populate(&segment->instants.head, sizeof segment->instants.head))
        return;
    sample.rows = (struct instant_rows){.table = &segment->instants, .room = room};
    sample.world_size = identity->world_size;
    run_clock_follow(&sample.clock, identity->init_end_ticks);
    instants.has_anchors = !is_on_one_node;
    if (instants.has_anchors)
        run_clock_anchor(&sample.clock, 0, identity->init_end_ticks);
}

void instants_stop(void)
{
    if (sample.rows.table)
        STORE_RELAXED(sample.rows.table->head.has_stopped, true);
}

/* At least 1, so that 0 can mean unknown. */
static uint32_t span_between(uint64_t from_ticks, uint64_t until_ticks)
{
    const uint64_t ns = timebase_ns(saturating_between(from_ticks, until_ticks));
    return (uint32_t)min_u64(ns / INSTANT_UNIT_NS + 1, UINT32_MAX);
}

static uint16_t path_of(const struct site *site)
{
    const uint64_t now_ticks = timebase_now();
    return paths_find(sites_caller(site->key), PATH_FOR_INSTANT, loaded_counts().unloads, now_ticks)
        .row;
}

/* Adds an open row for each instant of a stretch in which the thread did one thing: at the site of
 * the present call, or with NULL outside MPI. */
static void add_rows(uint64_t from_ticks, uint64_t until_ticks, const struct site *site,
                     uint8_t flags)
{
    const uint16_t path = site && instants.due_ticks < until_ticks ? path_of(site) : 0;
    while (instants.due_ticks < until_ticks) {
        const uint64_t at = instants.due_ticks;
        const struct segment_instant row = {.id = sample.next_id,
                                            .at_ticks = at,
                                            .site_word = site ? site->place.word : 0,
                                            .path = path,
                                            .before = flags ? span_between(from_ticks, at) : 0,
                                            .after = span_between(at, until_ticks),
                                            .flags = flags};
        if (!is_sampling() || !instant_rows_add(&sample.rows, row))
            instants_stop();
        schedule_from(instant_time_ns(row.id) + 1);
    }
}

/* The open rows in MPI are of a call, or of polls, that ended at this moment. */
static void close_rows(uint64_t end_ticks, uint16_t communicator)
{
    const struct listed_needs needs = needs_list(sample.rows.room.entries / FEWEST_INSTANTS);
    struct segment_instant *rows = instant_rows_open(&sample.rows);
    for (struct segment_instant *row = rows; row < rows + sample.rows.open; row++) {
        if (!(row->flags & INSTANT_IN_MPI)) {
            row->site_word = row->path = 0;
            continue;
        }
        row->after = span_between(row->at_ticks, end_ticks);
        row->communicator = communicator;
        row->regions = sample.regions;
        row->bytes = (uint32_t)min_u64(needs.bytes, UINT32_MAX);
        row->messages = (uint16_t)min_u64(needs.messages, UINT16_MAX);
        const union segment_site site = {.word = row->site_word};
        const bool is_file = function_class(site.function) == CLASS_FILE;
        row->flags |= needs.flags | (is_file ? INSTANT_IN_FILE : 0);
    }
    if (!instant_rows_close(&sample.rows, needs.entries, needs.peers, needs.groups))
        instants_stop();
    sample.rows.open = 0;
    instants.has_open_rows = false;
    instants.noted_group = 0;
    if (instant_rarity(sample.next_id) < sample.rows.table->head.threshold)
        schedule_from(instant_time_ns(sample.next_id));
}

/* A short streak of polls is known to be a spin only when it is over. */
static void judge_open_polls(const struct recorder *recorder, uint64_t end_ticks)
{
    const uint64_t mpi_ticks = recorder->activity->totals.ticks - sample.opened_mpi_ticks;
    if (!instants.has_open_rows || 3 * mpi_ticks < 2 * (end_ticks - sample.opened_ticks))
        return;
    struct segment_instant *rows = instant_rows_open(&sample.rows);
    for (struct segment_instant *row = rows; row < rows + sample.rows.open; row++)
        row->flags |= row->site_word ? INSTANT_IN_MPI : 0;
}

/* What any open polls looked for, they did not find. */
static void close_outside(uint64_t ticks)
{
    add_rows(0, ticks, NULL, 0);
    if (sample.rows.open) {
        needs_add_unknown();
        close_rows(ticks, 0);
    }
}

void instants_follow(bool counted, uint64_t edge_ticks)
{
    if (counted == sample.is_counted)
        return;
    close_outside(edge_ticks);
    sample.is_counted = counted;
    run_clock_follow(&sample.clock, edge_ticks);
    schedule_from(run_clock_ns(&sample.clock, edge_ticks));
}

/* Whether an instant was in one of the untimed polls is drawn by their share of the time. */
static bool is_between_polls_in_mpi(const struct polls *polls)
{
    return polls->streak.spinning ||
           (polls_untimed(polls) && polls->recent_ticks &&
            hash_mix_word(sample.next_id, 1) % polls->recent_ticks < polls->recent_inside_ticks);
}

bool instants_begin_call(const struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks)
{
    const union segment_site site = recorder->site->place;
    const bool is_poll = function_has(site.function, TRAIT_POLL);
    const bool may_end_polls =
        recorder->polls.unbroken && (is_poll || function_class(site.function) == CLASS_COMPLETION);
    if (instants.has_open_rows && may_end_polls && end_ticks <= instants.due_ticks)
        return true;
    run_clock_follow(&sample.clock, end_ticks);
    if (instants.due_ticks != TICKS_NEVER)
        instants.due_ticks = run_clock_ticks(&sample.clock, instant_time_ns(sample.next_id));
    if (!instants.has_open_rows) {
        sample.opened_ticks = min_u64(instants.due_ticks, start_ticks);
        sample.opened_mpi_ticks = recorder->activity->totals.ticks;
    }
    if (may_end_polls && is_poll)
        add_rows(recorder->polls.streak.began_ticks, start_ticks, recorder->site,
                 is_between_polls_in_mpi(&recorder->polls) ? INSTANT_IN_MPI : 0);
    else if (may_end_polls && instants.has_open_rows)
        add_rows(0, start_ticks, NULL, 0);
    else
        close_outside(start_ticks);
    instants.has_open_rows = sample.rows.open;
    return instants.has_open_rows || instants.due_ticks < end_ticks;
}

void instants_end_call(const struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       uint16_t communicator, bool poll_failed)
{
    sample.regions = recorder->rows.regions;
    add_rows(start_ticks, end_ticks, recorder->site, INSTANT_IN_MPI);
    if (poll_failed) {
        instants.has_open_rows = sample.rows.open;
        return;
    }
    judge_open_polls(recorder, end_ticks);
    close_rows(end_ticks, communicator);
}

void instants_note_collective(uint16_t group, uint64_t start_ticks)
{
    progress_use_group(group);
    instants.noted_group = group;
    if (!sample.rows.table || groups[group].members == 1)
        return;
    struct segment_instant *first = sample.rows.table->rows;
    for (struct segment_instant *row = instant_rows_open(&sample.rows);
         row-- > first && !row->to_collective;)
        SEGMENT_SET(row->to_collective, span_between(row->at_ticks, start_ticks));
}

void instants_note_synchronisation(struct recorder *recorder, uint16_t slot, uint64_t end_ticks)
{
    struct group *group = &groups[slot];
    if (group->members != sample.world_size || !group->id ||
        !run_clock_is_anchor(++group->synchronisations))
        return;
    run_clock_follow(&sample.clock, end_ticks);
    run_clock_anchor(&sample.clock, hash_mix_word(group->id, group->synchronisations), end_ticks);
    schedule_from(run_clock_ns(&sample.clock, end_ticks));
    if (instants.due_ticks < LOAD_RELAXED(recorder->due_ticks))
        recorder_set_due(recorder, instants.due_ticks);
}

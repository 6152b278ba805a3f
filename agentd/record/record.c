#include "agentd/record/record.h"

#include "agentd/record/tables.h"
#include "common/saturating.h"
#include "common/text.h"
#include "proto/limits.h"
#include "proto/trace_event.h"

#include <stdio.h>
#include <string.h>

static void fill_calls_in_progress(Wire__Totals *totals, const struct record_source *source)
{
    bool any = false;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank *rank = source->ranks[i];
        const union segment_party party = rank->in_party;
        const struct module_name *module = segment_names_module(&rank->names, rank->in_site.module);
        const struct segment_communicator *communicator =
            segment_names_communicator(&rank->names, party.communicator);
        const bool awaits = party.awaited && party.awaited < wire__awaited__descriptor.n_values;
        any |= rank->totals.in_call != 0;
        totals->in_module[i] = module ? module->short_digest : 0;
        totals->in_offset[i] = module ? rank->in_site.offset : 0;
        totals->in_communicator[i] = communicator ? communicator->id : 0;
        totals->awaited[i] = awaits ? party.awaited : SEGMENT_AWAITS_UNKNOWN;
        totals->awaited_rank[i] =
            awaits && party.peer < rank->identity.claimed.world_size ? (int32_t)party.peer : -1;
    }
    if (!any)
        totals->n_in_module = totals->n_in_offset = totals->n_in_communicator = totals->n_awaited =
            totals->n_awaited_rank = 0;
}

static Wire__Totals *totals_of(struct wire_pool *pool, const struct record_source *source)
{
    Wire__Totals *totals = wire_pool_table(pool, &wire__totals__descriptor, source->rank_count);
    if (!totals)
        return NULL;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank *rank = source->ranks[i];
        totals->rank[i] = rank->identity.claimed.world_rank;
        totals->state[i] = rank->state;
        totals->since_init_ns[i] = rank->since_init_ns;
        totals->window_ns[i] = rank->totals.window_ns;
        totals->mpi_ns[i] = rank->totals.mpi_ns;
        totals->calls[i] = rank->totals.calls;
        totals->other_thread_calls[i] = rank->totals.other_thread_calls;
        totals->sent_bytes[i] = rank->totals.sent_bytes;
        totals->received_bytes[i] = rank->totals.received_bytes;
        totals->cpu_ns[i] = rank->cpu_ns;
        totals->peak_rss_bytes[i] = rank->peak_rss_bytes;
        totals->in_call[i] = rank->totals.in_call;
        totals->in_call_ns[i] = rank->totals.in_call_ns;
        totals->cap[i] = rank->cap;
        totals->skipped_ns[i] = rank->skipped_ns;
        totals->overhead_ns[i] = rank->overhead_ns;
        totals->missed_requests[i] = rank->missed_requests;
        totals->paused_ns[i] = rank->paused_ns;
        totals->pause[i] = rank->pause;
    }
    fill_calls_in_progress(totals, source);
    return totals;
}

/* NULL unless some rank has used OpenMP. */
static Wire__Openmp *openmp_of(struct wire_pool *pool, const struct record_source *source)
{
    bool any = false;
    for (size_t i = 0; i < source->rank_count; i++)
        any |= source->ranks[i]->openmp.threads || source->ranks[i]->openmp.gap;
    Wire__Openmp *table =
        any ? wire_pool_table(pool, &wire__openmp__descriptor, source->rank_count) : NULL;
    for (size_t i = 0; table && i < source->rank_count; i++) {
        const struct openmp_times *times = &source->ranks[i]->openmp;
        table->threads[i] = times->threads;
        table->gap[i] = times->gap;
        table->serial_ns[i] = times->serial_ns;
        table->parallel_ns[i] = times->parallel_ns;
        table->idle_ns[i] = times->idle_ns;
    }
    return table;
}

/* NULL unless it could bear on a figure, or on a hang. */
static Wire__Stalls *stalls_of(struct wire_pool *pool, const struct record_source *source)
{
    bool any = false;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank *rank = source->ranks[i];
        any |= rank->suspended_ns || rank->cpu_use == WIRE__CPU_USE__CPU_STOPPED ||
               (!rank->totals.in_call && rank->totals.in_call_ns >= NS_PER_S);
    }
    Wire__Stalls *table =
        any ? wire_pool_table(pool, &wire__stalls__descriptor, source->rank_count) : NULL;
    for (size_t i = 0; table && i < source->rank_count; i++) {
        table->suspended_ns[i] = source->ranks[i]->suspended_ns;
        table->cpu_use[i] = source->ranks[i]->cpu_use;
        table->cpu_use_ns[i] = source->ranks[i]->cpu_use_ns;
    }
    return table;
}

static Wire__Ports *ports_of(struct wire_pool *pool, const struct part_traffic *traffic)
{
    Wire__Ports *ports = wire_pool_table(pool, &wire__ports__descriptor, traffic->count);
    for (size_t i = 0; ports && i < traffic->count; i++) {
        struct port_traffic *port = &traffic->ports[i];
        ports->name[i] = port->name;
        ports->kind[i] = port->kind;
        ports->link_bits_per_s[i] = port->link_bits_per_s;
        ports->covered_ns[i] = port->covered_ns;
        ports->tx_bytes[i] = port->moved.tx_bytes;
        ports->rx_bytes[i] = port->moved.rx_bytes;
        ports->peak_tx_bytes_per_s[i] = port->peak_tx_bytes_per_s;
        ports->errors[i] = port->errors;
        ports->xmit_wait[i] = port->xmit_wait;
    }
    return ports;
}

/* The launch, with room for its lists. */
struct launch_draft {
    Wire__Launch launch;
    struct wire_pool *pool;
    char *ignored_settings[LIMIT_IGNORED_SETTINGS];
    char *network_settings[LIMIT_NETWORK_SETTINGS];
    char *notices[LIMIT_NOTICES];
};

struct text_list {
    char **texts;
    size_t *count;
    size_t limit;
};

#define LAUNCH_LIST(draft, name)                                  \
    ((struct text_list){(draft)->name, &(draft)->launch.n_##name, \
                        sizeof(draft)->name / sizeof(char *)})

static void add_once(struct launch_draft *draft, struct text_list list, const char *line)
{
    char converted[LIMIT_TEXT_BYTES];
    text_to_utf8(line, converted, sizeof converted);
    for (size_t i = 0; i < *list.count; i++)
        if (strcmp(list.texts[i], converted) == 0)
            return;
    if (*list.count < list.limit)
        list.texts[(*list.count)++] = wire_pool_text(draft->pool, line);
}

static void add_lines(struct launch_draft *draft, struct text_list list, const char *text)
{
    char lines[LIMIT_TEXT_BYTES], *rest;
    snprintf(lines, sizeof lines, "%s", text);
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        add_once(draft, list, line);
}

static void add_ceiling(struct launch_draft *draft, const char *option, struct quantity ceiling)
{
    struct error notice;
    error_describe(&notice, "The run's %s is above this site's ceiling, so %s applies.", option,
                   ceiling.text);
    add_once(draft, LAUNCH_LIST(draft, notices), notice.text);
}

static void add_caps(struct launch_draft *draft, const struct rank *rank)
{
    Wire__Launch *launch = &draft->launch;
    const struct caps *caps = &rank->caps, *asked = &rank->identity.claimed.asked;
    launch->max_time_ns =
        caps_tighter(launch->max_time_ns, min_u64(caps->max_time_ns, SATURATING_MAX));
    launch->max_bytes = caps_tighter(launch->max_bytes, min_u64(caps->max_bytes, SATURATING_MAX));
    launch->start_after_ns =
        max_u64(launch->start_after_ns, min_u64(caps->start_after_ns, SATURATING_MAX));
    if (caps->max_time_ns && caps->max_time_ns < asked->max_time_ns)
        add_ceiling(draft, "--max-time", units_duration((double)caps->max_time_ns / NS_PER_S));
    if (caps->max_bytes && caps->max_bytes < asked->max_bytes)
        add_ceiling(draft, "--max-bytes", units_size((double)caps->max_bytes));
}

static void add_region_limits(struct launch_draft *draft, const struct rank_regions *regions)
{
    struct error notice;
    error_describe(&notice,
                   "Some ranks entered more than %d regions, and have only their first %d. "
                   "The whole run's figures are complete.",
                   SEGMENT_REGIONS, SEGMENT_REGIONS);
    if (regions->refused)
        add_once(draft, LAUNCH_LIST(draft, notices), notice.text);
    if (regions->lacking_calls)
        add_once(draft, LAUNCH_LIST(draft, notices),
                 "Some ranks had no room for the calls of all their regions, and are left out of "
                 "those regions. The whole run's figures are complete.");
    if (regions->lacking_peers)
        add_once(draft, LAUNCH_LIST(draft, notices),
                 "Some ranks had no room for the peers of all their regions, so a region's peers "
                 "may lack messages. Its totals are complete.");
}

static void add_trace_losses(struct launch_draft *draft, const struct rank *rank)
{
    const uint64_t cap = rank->caps.max_bytes;
    struct error notice;
    if (cap && (rank->identity.claimed.asked.max_bytes || cap / 2 < TRACE_DEFAULT_BYTES))
        error_describe(&notice,
                       "The trace of some ranks ends early, at its budget: half of the run's "
                       "--max-bytes of %s. The counts and totals are complete.",
                       units_size((double)cap).text);
    else
        error_describe(&notice,
                       "The trace of some ranks ends early, at its default budget of %s for the "
                       "run; give --max-bytes for more. The counts and totals are complete.",
                       units_size(TRACE_DEFAULT_BYTES).text);
    if (rank->trace_losses & TRACE_LOSS_BUDGET)
        add_once(draft, LAUNCH_LIST(draft, notices), notice.text);
    if (rank->trace_losses & TRACE_LOSS_RING)
        add_once(
            draft, LAUNCH_LIST(draft, notices),
            "Some ranks could not be traced: memory ran out, 'ulimit -f' or 'ulimit -v' is too "
            "low, or the program closed the hook's descriptor.");
    if (rank->trace_losses & TRACE_LOSS_THREADS)
        add_once(draft, LAUNCH_LIST(draft, notices),
                 "Some ranks have more than 63 threads in MPI, and the trace lacks the rest.");
    if (rank->trace_losses & TRACE_LOSS_BLOCKS)
        add_once(draft, LAUNCH_LIST(draft, notices), "Some of the trace could not be stored.");
}

/* The programs of an MPMD run each have their own options, so any rank may be the one to know. */
static void add_rank_to_launch(struct launch_draft *draft, const struct rank *rank)
{
    const struct segment_identity *claimed = &rank->identity.claimed;
    Wire__Launch *launch = &draft->launch;
    launch->guessed |= claimed->launch_guessed != 0;
    launch->bypassed |= rank->is_bypassed;
    if (!launch->invocation)
        launch->invocation = claimed->invocation;
    if (!*launch->label && *claimed->label)
        launch->label = wire_pool_text(draft->pool, claimed->label);
    add_lines(draft, LAUNCH_LIST(draft, ignored_settings), claimed->ignored_settings);
    add_lines(draft, LAUNCH_LIST(draft, network_settings), claimed->network_settings);
    add_caps(draft, rank);
    add_region_limits(draft, &rank->calls.regions);
    if (rank->trace_losses)
        add_trace_losses(draft, rank);
}

static Wire__Launch *launch_of(struct record_draft *record)
{
    const struct record_source *source = record->source;
    const struct identity *first = &source->ranks[0]->identity;
    struct launch_draft *draft = wire_pool_allocate(&record->pool, sizeof *draft);
    if (!draft)
        return NULL;
    draft->pool = &record->pool;
    Wire__Launch *launch = &draft->launch;
    wire__launch__init(launch);
    launch->uid = first->uid;
    launch->user = wire_pool_text(draft->pool, source->user);
    launch->job = wire_pool_text(draft->pool, first->claimed.job);
#define COPY_TEXT(name) launch->name = wire_pool_text(draft->pool, first->claimed.batch.name);
    BATCH_TEXTS(COPY_TEXT)
    launch->restart = first->claimed.restart;
    launch->launch = first->claimed.launch;
    launch->world_size = first->claimed.world_size;
    launch->ranks_chosen = first->claimed.ranks_chosen;
    launch->rank_list = wire_pool_text(draft->pool, first->claimed.rank_list);
    launch->node = wire_pool_text(draft->pool, source->node);
    launch->start_unix_ns = source->start_unix_ns;
    launch->library = wire_pool_text(draft->pool, first->claimed.library);
    launch->node_shared = source->node_shared;
    launch->network_settings = draft->network_settings;
    launch->notices = draft->notices;
    if (source->notice)
        add_once(draft, LAUNCH_LIST(draft, notices), source->notice);
    if (record->notice)
        add_once(draft, LAUNCH_LIST(draft, notices), record->notice);
    launch->ignored_settings = draft->ignored_settings;
    for (size_t i = 0; i < source->rank_count; i++)
        add_rank_to_launch(draft, source->ranks[i]);
    return launch;
}

/* Counts the programs in `n_name`. */
static uint32_t program_of(struct record_draft *draft, size_t member)
{
    struct rank *const *ranks = draft->source->ranks;
    const struct identity *identity = &ranks[member]->identity;
    for (size_t other = member; other-- > 0;)
        if (identity_same_program(identity, &ranks[other]->identity))
            return draft->detail->members->program[other];
    Wire__Programs *programs = draft->detail->programs;
    const size_t row = programs->n_name++;
    programs->name[row] = wire_pool_text(&draft->pool, identity->claimed.name);
    programs->executable[row] = wire_pool_text(&draft->pool, identity->claimed.executable);
    programs->appnum[row] = identity->claimed.appnum;
    return (uint32_t)row;
}

static void fill_members(struct record_draft *draft)
{
    const struct record_source *source = draft->source;
    Wire__Programs *programs = draft->detail->programs =
        wire_pool_table(&draft->pool, &wire__programs__descriptor, source->rank_count);
    Wire__Members *members = draft->detail->members =
        wire_pool_table(&draft->pool, &wire__members__descriptor, source->rank_count);
    if (!programs || !members)
        return;
    programs->n_name = 0;
    for (size_t i = 0; i < source->rank_count; i++) {
        members->instance[i] = source->ranks[i]->identity.claimed.instance;
        members->program[i] = program_of(draft, i);
        members->startup_ns[i] = source->ranks[i]->startup_ns;
    }
    wire_table_set_rows(&programs->base, programs->n_name);
}

int record_encode(struct codec *codec, const struct frame_header *header,
                  const struct record_source *source, struct frame *frame, size_t *longest_rows,
                  struct error *err)
{
    Wire__Record record = WIRE__RECORD__INIT;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    struct record_draft draft = {.source = source, .detail = &detail};
    record.age_ns = source->age_ns;
    record.timelines_before = source->timelines_before;
    record.totals = totals_of(&draft.pool, source);
    record.ports = ports_of(&draft.pool, source->traffic);
    record.openmp = openmp_of(&draft.pool, source);
    record.stalls = stalls_of(&draft.pool, source);
    if (header->kind == FRAME_DETAIL) {
        record.detail = &detail;
        tables_fill(&draft);
        detail.launch = launch_of(&draft);
        fill_members(&draft);
    }
    *longest_rows = draft.longest_rows;
    const int result = draft.pool.lacks_memory
                           ? error_set(err, "out of memory")
                           : codec_encode(codec, header, &record.base, frame, err);
    wire_pool_clear(&draft.pool);
    return result;
}

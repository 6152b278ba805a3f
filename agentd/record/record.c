#include "agentd/record/record.h"

#include "agentd/base/wire_table.h"
#include "agentd/record/tables.h"
#include "common/saturating.h"
#include "common/text.h"
#include "proto/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A record and all that it points at. */
struct draft {
    Wire__Record record;
    Wire__Totals totals;
    Wire__Ports ports;
    Wire__Detail detail;
    Wire__Launch launch;
    Wire__Programs programs;
    Wire__Members members;
    char *ignored_settings[LIMIT_IGNORED_SETTINGS];
    char *network_settings[LIMIT_NETWORK_SETTINGS];
    char *notices[LIMIT_NOTICES];
    struct text *texts;
    struct tables_outcome tables;
    bool lacks_memory;
};

struct text {
    struct text *next;
    char bytes[];
};

static char *utf8_of(struct draft *draft, const char *raw)
{
    char converted[LIMIT_TEXT_BYTES];
    const size_t size = strlen(text_to_utf8(raw, converted, sizeof converted)) + 1;
    struct text *text = malloc(sizeof *text + size);
    if (!text) {
        draft->lacks_memory = true;
        return "";
    }
    text->next = draft->texts;
    draft->texts = text;
    return memcpy(text->bytes, converted, size);
}

static bool allocate(struct draft *draft, ProtobufCMessage *table, size_t rows)
{
    draft->lacks_memory |= columns_allocate(table, rows) != 0;
    return !draft->lacks_memory;
}

static void fill_calls_in_progress(Wire__Totals *totals, const struct record_source *source)
{
    bool any = false;
    for (size_t i = 0; i < source->rank_count; i++) {
        const struct rank *rank = source->ranks[i];
        const union segment_party party = rank->in_party;
        const struct module_name *module = segment_names_module(&rank->names, rank->in_site.module);
        const struct segment_communicator *communicator =
            segment_names_communicator(&rank->names, party.communicator);
        const bool awaits = party.awaited && party.awaited <= SEGMENT_AWAITS_SEVERAL;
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

static void fill_totals(struct draft *draft, const struct record_source *source)
{
    Wire__Totals *totals = &draft->totals;
    if (!allocate(draft, &totals->base, source->rank_count))
        return;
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
}

static void fill_ports(struct draft *draft, const struct part_traffic *traffic)
{
    Wire__Ports *ports = &draft->ports;
    if (!allocate(draft, &ports->base, traffic->count))
        return;
    for (size_t i = 0; i < traffic->count; i++) {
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
}

struct text_list {
    char **texts;
    size_t *count;
    size_t limit;
};

#define LAUNCH_LIST(draft, name)                                  \
    ((struct text_list){(draft)->name, &(draft)->launch.n_##name, \
                        sizeof(draft)->name / sizeof(char *)})

static void add_once(struct draft *draft, struct text_list list, const char *line)
{
    char converted[LIMIT_TEXT_BYTES];
    text_to_utf8(line, converted, sizeof converted);
    for (size_t i = 0; i < *list.count; i++)
        if (strcmp(list.texts[i], converted) == 0)
            return;
    if (*list.count < list.limit)
        list.texts[(*list.count)++] = utf8_of(draft, line);
}

static void add_lines(struct draft *draft, struct text_list list, const char *text)
{
    char lines[LIMIT_TEXT_BYTES], *rest;
    snprintf(lines, sizeof lines, "%s", text);
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        add_once(draft, list, line);
}

static void add_ceiling(struct draft *draft, const char *option, struct quantity ceiling)
{
    struct error notice;
    error_describe(&notice, "The run's %s is above this site's ceiling, so %s applies.", option,
                   ceiling.text);
    add_once(draft, LAUNCH_LIST(draft, notices), notice.text);
}

static void add_caps(struct draft *draft, const struct rank *rank)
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

static void add_region_limits(struct draft *draft, const struct rank_regions *regions)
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

/* The programs of an MPMD run each have their own options, so any rank may be the one to know. */
static void add_rank_to_launch(struct draft *draft, const struct rank *rank)
{
    const struct segment_identity *claimed = &rank->identity.claimed;
    Wire__Launch *launch = &draft->launch;
    launch->guessed |= claimed->launch_guessed != 0;
    launch->bypassed |= rank->counters.bypassed != 0;
    if (!launch->invocation)
        launch->invocation = claimed->invocation;
    if (!*launch->label && *claimed->label)
        launch->label = utf8_of(draft, claimed->label);
    add_lines(draft, LAUNCH_LIST(draft, ignored_settings), claimed->ignored_settings);
    add_lines(draft, LAUNCH_LIST(draft, network_settings), claimed->network_settings);
    add_caps(draft, rank);
    add_region_limits(draft, &rank->regions);
}

static void fill_launch(struct draft *draft, const struct record_source *source)
{
    const struct identity *first = &source->ranks[0]->identity;
    Wire__Launch *launch = &draft->launch;
    launch->uid = first->uid;
    launch->user = utf8_of(draft, source->user);
    launch->job = utf8_of(draft, first->claimed.job);
#define COPY_TEXT(name) launch->name = utf8_of(draft, first->claimed.batch.name);
    BATCH_TEXTS(COPY_TEXT)
    launch->restart = first->claimed.restart;
    launch->launch = first->claimed.launch;
    launch->world_size = first->claimed.world_size;
    launch->ranks_chosen = first->claimed.ranks_chosen;
    launch->rank_list = utf8_of(draft, first->claimed.rank_list);
    launch->node = utf8_of(draft, source->node);
    launch->start_unix_ns = source->start_unix_ns;
    launch->library = utf8_of(draft, first->claimed.library);
    launch->node_shared = source->node_shared;
    launch->network_settings = draft->network_settings;
    launch->notices = draft->notices;
    if (source->notice)
        add_once(draft, LAUNCH_LIST(draft, notices), source->notice);
    if (draft->tables.notice)
        add_once(draft, LAUNCH_LIST(draft, notices), draft->tables.notice);
    launch->ignored_settings = draft->ignored_settings;
    for (size_t i = 0; i < source->rank_count; i++)
        add_rank_to_launch(draft, source->ranks[i]);
}

static uint32_t program_of(struct draft *draft, const struct record_source *source, size_t member)
{
    const struct identity *identity = &source->ranks[member]->identity;
    for (size_t other = member; other-- > 0;)
        if (identity_same_program(identity, &source->ranks[other]->identity))
            return draft->members.program[other];
    Wire__Programs *programs = &draft->programs;
    const size_t row = programs->n_name;
    programs->name[row] = utf8_of(draft, identity->claimed.name);
    programs->executable[row] = utf8_of(draft, identity->claimed.executable);
    programs->appnum[row] = identity->claimed.appnum;
    programs->n_name = programs->n_executable = programs->n_appnum = row + 1;
    return (uint32_t)row;
}

static void fill_members(struct draft *draft, const struct record_source *source)
{
    Wire__Programs *programs = &draft->programs;
    Wire__Members *members = &draft->members;
    if (!allocate(draft, &programs->base, source->rank_count) ||
        !allocate(draft, &members->base, source->rank_count))
        return;
    programs->n_name = 0;
    for (size_t i = 0; i < source->rank_count; i++) {
        members->instance[i] = source->ranks[i]->identity.claimed.instance;
        members->program[i] = program_of(draft, source, i);
        members->startup_ns[i] = source->ranks[i]->startup_ns;
    }
}

static void fill_detail(struct draft *draft, const struct record_source *source)
{
    draft->record.detail = &draft->detail;
    draft->detail.launch = &draft->launch;
    draft->detail.programs = &draft->programs;
    draft->detail.members = &draft->members;
    draft->lacks_memory |= record_tables_fill(&draft->detail, source, &draft->tables) != 0;
    fill_launch(draft, source);
    fill_members(draft, source);
}

static void discard(struct draft *draft)
{
    ProtobufCMessage *const tables[] = {&draft->totals.base, &draft->ports.base,
                                        &draft->programs.base, &draft->members.base};
    for (size_t i = 0; i < sizeof tables / sizeof(void *); i++)
        columns_free(tables[i]);
    columns_destroy(draft->record.openmp);
    record_tables_free(&draft->detail);
    while (draft->texts) {
        struct text *next = draft->texts->next;
        free(draft->texts);
        draft->texts = next;
    }
}

int record_encode(struct codec *codec, const struct frame_header *header,
                  const struct record_source *source, struct frame *frame, size_t *longest_rows,
                  struct error *err)
{
    struct draft draft = {.record = WIRE__RECORD__INIT,
                          .totals = WIRE__TOTALS__INIT,
                          .ports = WIRE__PORTS__INIT,
                          .detail = WIRE__DETAIL__INIT,
                          .launch = WIRE__LAUNCH__INIT,
                          .programs = WIRE__PROGRAMS__INIT,
                          .members = WIRE__MEMBERS__INIT};
    draft.record.age_ns = source->age_ns;
    draft.record.timelines_before = source->timelines_before;
    draft.record.totals = &draft.totals;
    draft.record.ports = &draft.ports;
    fill_totals(&draft, source);
    fill_ports(&draft, source->traffic);
    draft.lacks_memory |= openmp_fill(&draft.record, source->ranks, source->rank_count) != 0;
    if (header->kind == FRAME_DETAIL)
        fill_detail(&draft, source);
    *longest_rows = draft.tables.longest_rows;
    const int result = draft.lacks_memory
                           ? error_set(err, "out of memory")
                           : codec_encode(codec, header, &draft.record.base, frame, err);
    discard(&draft);
    return result;
}

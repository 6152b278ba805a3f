/* check.c - lengths, texts and enums are checked from the descriptors, which cover new ones too.
 * The enums that are checked count up from 0 without a gap. */
#include "proto/check.h"

#include "common/text.h"
#include "proto/function.h"
#include "proto/instant.h"
#include "proto/limits.h"

#include <string.h>

static const void *field_at(const ProtobufCMessage *message, size_t offset)
{
    return (const uint8_t *)message + offset;
}

static size_t value_count(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED
               ? *(const size_t *)field_at(message, field->quantifier_offset)
               : 1;
}

static int check_texts(const ProtobufCMessage *message, struct error *err)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (uint32_t f = 0; f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        if (field->type != PROTOBUF_C_TYPE_STRING)
            continue;
        const char *const *texts = field_at(message, field->offset);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            texts = *(const char *const *const *)field_at(message, field->offset);
        for (size_t i = 0; i < value_count(message, field); i++)
            if (strlen(texts[i]) >= LIMIT_TEXT_BYTES || !text_is_utf8(texts[i]))
                return error_set(err, "%s.%s is not UTF-8 of under %d bytes", type->short_name,
                                 field->name, LIMIT_TEXT_BYTES);
    }
    return 0;
}

/* The columns from a field on that may be empty. */
struct optional {
    const char *first;
    bool together; /* all are empty or none is */
};

/* `table` is a message of which every field is a column. */
static int check_columns(const void *table, size_t most_rows, struct optional optional,
                         struct error *err)
{
    const ProtobufCMessage *message = table;
    if (!message)
        return error_set(err, "a table is missing");
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const size_t rows = value_count(message, &type->fields[0]);
    if (rows > most_rows)
        return error_set(err, "%s has %zu rows; the limit is %zu", type->short_name, rows,
                         most_rows);
    size_t wanted = rows;
    bool is_optional = false;
    for (uint32_t f = 1; f < type->n_fields; f++) {
        const ProtobufCFieldDescriptor *field = &type->fields[f];
        const bool is_first = optional.first && strcmp(field->name, optional.first) == 0;
        is_optional |= is_first;
        if (optional.together ? is_first : is_optional)
            wanted = value_count(message, field) ? rows : 0;
        if (value_count(message, field) != wanted)
            return error_set(err, "%s.%s does not have %zu rows", type->short_name, field->name,
                             wanted);
    }
    return check_texts(message, err);
}

static int check_table(const void *table, size_t most_rows, struct error *err)
{
    return check_columns(table, most_rows, (struct optional){0}, err);
}

/* A table that may be absent, and otherwise has a row for each rank. */
static int check_rank_table(const void *table, size_t ranks, const char *first_optional,
                            struct error *err)
{
    const ProtobufCMessage *message = table;
    if (message && value_count(message, &message->descriptor->fields[0]) != ranks)
        return error_set(err, "%s does not have %zu rows", message->descriptor->short_name, ranks);
    return message ? check_columns(table, ranks, (struct optional){first_optional, false}, err) : 0;
}

static int check_below(const char *what, const uint32_t *values, size_t count, size_t limit,
                       struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] >= limit)
            return error_set(err, "%s %u is not below %zu", what, values[i], limit);
    return 0;
}

/* Each is a row of something, or -1. */
static int check_rows(const char *what, const int32_t *values, size_t count, size_t limit,
                      struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] < -1 || values[i] >= (int64_t)limit)
            return error_set(err, "%s %d is neither -1 nor below %zu", what, values[i], limit);
    return 0;
}

static int check_ranks(const uint32_t *ranks, size_t count, struct error *err)
{
    if (count == 0 || count > LIMIT_PART_RANKS)
        return error_set(err, "a record has %zu ranks, not 1 to %d", count, LIMIT_PART_RANKS);
    for (size_t i = 1; i < count; i++)
        if (ranks[i] <= ranks[i - 1])
            return error_set(err, "the ranks do not ascend");
    return check_below("rank", ranks, count, LIMIT_WORLD_SIZE, err);
}

static int check_totals(const Wire__Totals *totals, bool final, struct error *err)
{
    if (check_columns(totals, LIMIT_PART_RANKS, (struct optional){"in_module", true}, err) != 0 ||
        check_below("awaited", totals->awaited, totals->n_awaited,
                    wire__awaited__descriptor.n_values, err) != 0 ||
        check_rows("awaited rank", totals->awaited_rank, totals->n_awaited, LIMIT_WORLD_SIZE,
                   err) != 0 ||
        check_ranks(totals->rank, totals->n_rank, err) != 0 ||
        check_below("state", totals->state, totals->n_rank, wire__rank_state__descriptor.n_values,
                    err) != 0 ||
        check_below("cap", totals->cap, totals->n_rank, wire__cap__descriptor.n_values, err) != 0 ||
        check_below("pause", totals->pause, totals->n_rank, wire__pause__descriptor.n_values,
                    err) != 0 ||
        check_below("function", totals->in_call, totals->n_rank, FUNCTION_ID_LIMIT, err) != 0)
        return -1;
    for (size_t i = 0; i < totals->n_rank; i++) {
        if (totals->mpi_ns[i] > totals->window_ns[i])
            return error_set(err, "rank %u has more MPI time than window", totals->rank[i]);
        if (final && totals->state[i] == WIRE__RANK_STATE__RANK_RUNNING)
            return error_set(err, "rank %u is running in a final record", totals->rank[i]);
    }
    return 0;
}

static int check_openmp(const Wire__Openmp *openmp, const Wire__Totals *totals, struct error *err)
{
    if (!openmp)
        return 0;
    if (check_table(openmp, totals->n_rank, err) != 0 ||
        check_rank_table(openmp, totals->n_rank, NULL, err) != 0)
        return -1;
    for (size_t i = 0; i < totals->n_rank; i++)
        if (openmp->idle_ns[i] > openmp->parallel_ns[i] ||
            openmp->parallel_ns[i] > totals->window_ns[i] ||
            openmp->serial_ns[i] > totals->window_ns[i] - openmp->parallel_ns[i])
            return error_set(err, "rank %u has more OpenMP time than window", totals->rank[i]);
    return check_below("gap", openmp->gap, openmp->n_gap, wire__openmp_gap__descriptor.n_values,
                       err);
}

static int check_stalls(const Wire__Stalls *stalls, const Wire__Totals *totals, struct error *err)
{
    if (!stalls)
        return 0;
    if (check_table(stalls, totals->n_rank, err) != 0 ||
        check_rank_table(stalls, totals->n_rank, NULL, err) != 0)
        return -1;
    return check_below("use of the CPU", stalls->cpu_use, stalls->n_cpu_use,
                       wire__cpu_use__descriptor.n_values, err);
}

static int check_launch(const Wire__Launch *launch, struct error *err)
{
    if (!launch || !*launch->job || !*launch->node)
        return error_set(err, "the job or the node is missing");
    if (launch->world_size > LIMIT_WORLD_SIZE)
        return error_set(err, "a run has %u ranks; the limit is %d", launch->world_size,
                         LIMIT_WORLD_SIZE);
    if (launch->ranks_chosen > launch->world_size)
        return error_set(err, "%u of %u ranks are chosen", launch->ranks_chosen,
                         launch->world_size);
    if (launch->n_ignored_settings > LIMIT_IGNORED_SETTINGS)
        return error_set(err, "there are over %d ignored settings", LIMIT_IGNORED_SETTINGS);
    if (launch->n_network_settings > LIMIT_NETWORK_SETTINGS)
        return error_set(err, "there are over %d network settings", LIMIT_NETWORK_SETTINGS);
    if (launch->n_notices > LIMIT_NOTICES)
        return error_set(err, "there are over %d notices", LIMIT_NOTICES);
    return check_texts(&launch->base, err);
}

static int check_members(const Wire__Detail *detail, size_t ranks, struct error *err)
{
    const Wire__Members *members = detail->members;
    if (check_table(detail->programs, ranks, err) != 0 || check_table(members, ranks, err) != 0)
        return -1;
    if (members->n_instance != ranks)
        return error_set(err, "Members does not have %zu rows", ranks);
    return check_below("program", members->program, ranks, detail->programs->n_name, err);
}

static int check_counters(const Wire__Counters *counters, size_t ranks, struct error *err)
{
    if (check_rank_table(counters, ranks, "others_rss_bytes", err) != 0)
        return -1;
    return counters ? check_below("hardware", counters->hardware, ranks,
                                  wire__hardware__descriptor.n_values, err)
                    : 0;
}

static int check_functions(const Wire__Functions *functions, size_t ranks, struct error *err)
{
    if (check_table(functions, SIZE_MAX, err) != 0 ||
        check_below("member", functions->member, functions->n_member, ranks, err) != 0)
        return -1;
    return check_below("function", functions->function, functions->n_member, FUNCTION_ID_LIMIT,
                       err);
}

static int check_peers(const Wire__Peers *peers, size_t ranks, uint32_t world_size,
                       struct error *err)
{
    if (check_table(peers, SIZE_MAX, err) != 0)
        return -1;
    for (size_t i = 0; i < peers->n_peer; i++)
        if (peers->peer[i] < -1 || peers->peer[i] >= (int64_t)world_size)
            return error_set(err, "peer %d is outside the run", peers->peer[i]);
    return check_below("member", peers->member, peers->n_member, ranks, err);
}

static int check_keys(const Wire__Detail *detail, struct error *err)
{
    const Wire__Sites *sites = detail->sites;
    const Wire__Sizes *sizes = detail->sizes;
    if (!detail->breakdowns && !detail->modules && !sites && !sizes && !detail->communicators)
        return 0;
    if (!detail->modules || !sites || !sizes)
        return error_set(err, "a table of keys is missing");
    if (check_table(detail->modules, LIMIT_MODULES, err) != 0 ||
        check_table(sites, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
        check_table(sizes, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
        check_table(detail->communicators, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
        check_below("function", sites->function, sites->n_function, FUNCTION_ID_LIMIT, err) != 0 ||
        check_rows("module", sites->module, sites->n_module, detail->modules->n_path, err) != 0 ||
        check_below("function", sizes->function, sizes->n_function, FUNCTION_ID_LIMIT, err) != 0)
        return -1;
    return check_below("size class", sizes->size_class, sizes->n_size_class, LIMIT_SIZE_CLASS + 1,
                       err);
}

static int check_breakdown(const Wire__Breakdown *table, size_t keys, size_t ranks,
                           struct error *err)
{
    if (check_table(table, SIZE_MAX, err) != 0 ||
        check_below("key", table->key, table->n_key, keys, err) != 0)
        return -1;
    for (size_t i = 1; i < table->n_key; i++)
        if (table->key[i] < table->key[i - 1] ||
            (table->key[i] == table->key[i - 1] && table->member[i] <= table->member[i - 1]))
            return error_set(err, "a breakdown's rows do not ascend");
    return check_below("member", table->member, table->n_key, ranks, err);
}

/* After check_keys. */
static int check_breakdowns(const Wire__Breakdowns *tables, const Wire__Detail *detail,
                            size_t ranks, struct error *err)
{
    if (!tables)
        return 0;
    if (!detail->breakdowns)
        return error_set(err, "a region has breakdowns, and the whole run none");
    if (check_breakdown(tables->by_site, detail->sites->n_function, ranks, err) != 0 ||
        check_breakdown(tables->by_size, detail->sizes->n_function, ranks, err) != 0)
        return -1;
    return check_breakdown(tables->by_communicator, detail->communicators->n_id, ranks, err);
}

static int check_region(const Wire__Region *region, size_t ranks, uint32_t world_size,
                        struct error *err)
{
    const Wire__RegionTotals *totals = region->totals;
    if (check_table(totals, ranks, err) != 0 ||
        check_ranks(totals->member, totals->n_member, err) != 0 ||
        check_below("member", totals->member, totals->n_member, ranks, err) != 0 ||
        check_functions(region->functions, ranks, err) != 0)
        return -1;
    for (size_t i = 0; i < totals->n_member; i++)
        if (totals->mpi_ns[i] > totals->window_ns[i])
            return error_set(err, "region %u has more MPI time than window", region->number);
    return check_peers(region->peers, ranks, world_size, err);
}

static int check_regions(const Wire__Detail *detail, size_t ranks, struct error *err)
{
    if (detail->n_regions > LIMIT_REGIONS)
        return error_set(err, "there are over %d regions", LIMIT_REGIONS);
    for (size_t i = 0; i < detail->n_regions; i++) {
        if (detail->regions[i]->number <= (i ? detail->regions[i - 1]->number : 0))
            return error_set(err, "the regions do not ascend");
        if (check_region(detail->regions[i], ranks, detail->launch->world_size, err) != 0 ||
            check_breakdowns(detail->regions[i]->breakdowns, detail, ranks, err) != 0)
            return -1;
    }
    return 0;
}

static int check_instant_rows(const Wire__Detail *detail, struct error *err)
{
    const Wire__Instants *table = detail->instants;
    uint64_t peers = 0, groups = 0;
    for (size_t i = 0; i < table->n_member; i++) {
        const bool is_last = i + 1 == table->n_member || table->member[i + 1] != table->member[i];
        if (i > 0 && table->member[i] < table->member[i - 1])
            return error_set(err, "the instants' rows do not ascend");
        if (i >= INSTANTS_MOST && table->member[i] == table->member[i - INSTANTS_MOST])
            return error_set(err, "a rank has over %d instants", INSTANTS_MOST);
        if (table->flags[i] & INSTANT_AS_NEXT && (is_last || table->peers[i] || table->groups[i]))
            return error_set(err, "an instant cannot share the next one's peers");
        peers += table->peers[i];
        groups += table->groups[i];
    }
    return peers == detail->instant_peers->n_rank && groups == detail->instant_groups->n_id
               ? 0
               : error_set(err, "the instants do not match their peers and groups");
}

static int check_instants(const Wire__Detail *detail, size_t ranks, struct error *err)
{
    const Wire__Instants *table = detail->instants;
    if (!detail->instant_ranks)
        return 0;
    if (check_rank_table(detail->instant_ranks, ranks, NULL, err) != 0 ||
        check_table(table, SIZE_MAX, err) != 0 ||
        check_table(detail->instant_peers, ranks * INSTANT_ENTRIES_MOST, err) != 0 ||
        check_table(detail->instant_groups, ranks * INSTANT_ENTRIES_MOST, err) != 0)
        return -1;
    const size_t rows = table->n_member;
    if (check_below("threshold", detail->instant_ranks->threshold, ranks, INSTANT_RARITY_LIMIT,
                    err) != 0 ||
        check_below("member", table->member, rows, ranks, err) != 0 ||
        check_below("function", table->function, rows, FUNCTION_ID_LIMIT, err) != 0 ||
        check_below("peers", table->peers, rows, INSTANT_PEERS_MOST + 1, err) != 0 ||
        check_below("groups", table->groups, rows, INSTANT_GROUPS_MOST + 1, err) != 0)
        return -1;
    return check_instant_rows(detail, err);
}

static int check_sampling(const Wire__Detail *detail, size_t ranks, struct error *err)
{
    const Wire__Sampling *sampling = detail->sampling;
    const Wire__Samples *samples = detail->breakdowns ? detail->breakdowns->samples : NULL;
    if (!sampling)
        return samples ? error_set(err, "there are samples, and no sampling") : 0;
    if (check_rank_table(sampling, ranks, NULL, err) != 0 ||
        check_below("sampling state", sampling->state, ranks,
                    wire__sampling_state__descriptor.n_values, err) != 0)
        return -1;
    if (!samples)
        return 0;
    const Wire__Modules *modules = detail->breakdowns->sampled_modules;
    if (check_table(modules, LIMIT_MODULES, err) != 0 ||
        check_table(samples, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
        check_below("member", samples->member, samples->n_member, ranks, err) != 0)
        return -1;
    return check_rows("module", samples->module, samples->n_module, modules->n_path, err);
}

static int check_frames(const Wire__Frames *frames, const Wire__Modules *modules, struct error *err)
{
    if (check_table(modules, LIMIT_MODULES, err) != 0 ||
        check_table(frames, LIMIT_BREAKDOWN_KEYS, err) != 0)
        return -1;
    for (size_t i = 0; i < frames->n_caller; i++)
        if (frames->caller[i] > i)
            return error_set(err, "a frame comes before its caller");
    return check_rows("module", frames->module, frames->n_module, modules->n_path, err);
}

static int check_members_ascend(const uint32_t *members, size_t count, size_t ranks,
                                struct error *err)
{
    for (size_t i = 1; i < count; i++)
        if (members[i] < members[i - 1])
            return error_set(err, "the members do not ascend");
    return check_below("member", members, count, ranks, err);
}

static int check_paths(const Wire__Detail *detail, size_t ranks, struct error *err)
{
    const Wire__Paths *paths = detail->breakdowns ? detail->breakdowns->paths : NULL;
    if (!paths)
        return 0;
    if (check_frames(paths->frames, paths->modules, err) != 0)
        return -1;
    const size_t limit = paths->frames->n_caller + 1;
    const Wire__Stacks *stacks = paths->stacks;
    if (stacks && (check_table(stacks, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
                   check_members_ascend(stacks->member, stacks->n_member, ranks, err) != 0 ||
                   check_below("path", stacks->path, stacks->n_path, limit, err) != 0))
        return -1;
    if (!detail->instant_ranks || paths->n_of_instant != detail->instants->n_member)
        return error_set(err, "the paths do not match the instants");
    return check_below("path", paths->of_instant, paths->n_of_instant, limit, err);
}

static int check_standstill(const Wire__Standstill *standstill, size_t ranks, struct error *err)
{
    if (!standstill)
        return 0;
    const Wire__ShownCalls *calls = standstill->calls;
    const Wire__LastSends *sends = standstill->sends;
    if (check_frames(standstill->frames, standstill->modules, err) != 0 ||
        check_table(calls, ranks, err) != 0 || check_table(sends, LIMIT_BREAKDOWN_KEYS, err) != 0 ||
        check_members_ascend(calls->member, calls->n_member, ranks, err) != 0 ||
        check_members_ascend(sends->member, sends->n_member, ranks, err) != 0)
        return -1;
    return check_below("path", calls->path, calls->n_path, standstill->frames->n_caller + 1, err);
}

static int check_detail(const Wire__Detail *detail, const Wire__Totals *totals, struct error *err)
{
    const size_t ranks = totals->n_rank;
    if (check_launch(detail->launch, err) != 0 ||
        check_below("rank", totals->rank, ranks, detail->launch->world_size, err) != 0 ||
        check_members(detail, ranks, err) != 0 || check_instants(detail, ranks, err) != 0 ||
        check_counters(detail->counters, ranks, err) != 0 ||
        check_functions(detail->functions, ranks, err) != 0 || check_keys(detail, err) != 0 ||
        check_breakdowns(detail->breakdowns, detail, ranks, err) != 0 ||
        check_sampling(detail, ranks, err) != 0 || check_paths(detail, ranks, err) != 0 ||
        check_standstill(detail->standstill, ranks, err) != 0 ||
        check_regions(detail, ranks, err) != 0)
        return -1;
    return check_peers(detail->peers, ranks, detail->launch->world_size, err);
}

static int check_timeline(const Wire__Timeline *timeline, struct error *err)
{
    const size_t points = timeline->n_age_us;
    const size_t cells = points * timeline->n_rank;
    if (points == 0 || timeline->n_window_us != cells || timeline->n_mpi_us != cells ||
        timeline->n_sent_bytes != cells || timeline->n_port_kind > LIMIT_PORTS ||
        timeline->n_tx_bytes != points * timeline->n_port_kind)
        return error_set(err, "the timeline's columns do not match its points");
    for (size_t i = 1; i < points; i++)
        if (timeline->age_us[i] <= timeline->age_us[i - 1])
            return error_set(err, "the timeline's ages do not ascend");
    for (size_t i = 0; i < cells; i++)
        if (timeline->mpi_us[i] > timeline->window_us[i])
            return error_set(err, "a timeline point has more MPI time than window");
    return check_ranks(timeline->rank, timeline->n_rank, err);
}

static int check_slices(const Wire__Slices *slices, struct error *err)
{
    if (slices->length_us == 0 || slices->n_rank == 0 ||
        slices->n_busiest_ms % slices->n_rank != 0 ||
        slices->n_busiest_ms / slices->n_rank > LIMIT_SLICES)
        return error_set(err, "the timeline's slices do not match their rows");
    return check_ranks(slices->rank, slices->n_rank, err);
}

int check_record(const struct frame_header *header, const Wire__Record *record, struct error *err)
{
    const bool timeline = header->kind == FRAME_TIMELINE;
    const bool detail = header->kind == FRAME_DETAIL;
    if ((record->timeline != NULL) != timeline || (record->detail != NULL) != detail ||
        (timeline && (record->totals || record->ports)) || (header->final && !detail) ||
        (record->slices && !timeline))
        return error_set(err, "a record's sections do not match its kind");
    if (record->slices && check_slices(record->slices, err) != 0)
        return -1;
    if (timeline)
        return check_timeline(record->timeline, err);
    if (check_totals(record->totals, header->final, err) != 0 ||
        check_openmp(record->openmp, record->totals, err) != 0 ||
        check_stalls(record->stalls, record->totals, err) != 0 ||
        check_table(record->ports, LIMIT_PORTS, err) != 0)
        return -1;
    return detail ? check_detail(record->detail, record->totals, err) : 0;
}

int check_hello(const Wire__Hello *hello, struct error *err)
{
    if (!*hello->node)
        return error_set(err, "the agent did not name its node");
    return check_texts(&hello->base, err);
}

#include "tests/unit/analysis/scene.h"

#include "common/text.h"
#include "proto/check.h"
#include "proto/codec.h"

#include <math.h>

/* Points a message's column at zeroed rows that last as long as the enclosing block. */
#define COLUMN(message, field, rows, most) \
    ((message).n_##field = (rows), (message).field = (__typeof__(*(message).field)[most]){0})

static uint64_t ns(double seconds)
{
    return (uint64_t)round(seconds * 1e9);
}

static double window_of(const struct scene_rank *rank)
{
    return rank->compute_s + rank->mpi_s;
}

static double life_of(const struct scene_rank *rank)
{
    return rank->skipped_s + window_of(rank) + rank->after_s + rank->suspended_s;
}

static double age_of(const struct scene_part *part)
{
    double age_s = 0;
    for (size_t r = 0; r < part->rank_count; r++)
        age_s = fmax(age_s, part->ranks[r].late_s + life_of(&part->ranks[r]));
    return age_s;
}

static uint64_t share_of(uint64_t whole, double share)
{
    return share == 1 ? whole : (uint64_t)round((double)whole * share);
}

static void keep_frame(struct run *run, const struct frame_header *header,
                       const Wire__Record *record)
{
    struct error err;
    struct frame frame;
    struct codec *codec = codec_create(&err);
    cr_assert(codec && codec_encode(codec, header, &record->base, &frame, &err) == 0 &&
                  run_keep_frame(run, &frame, &err) == 0,
              "%s", err.text);
    codec_destroy(codec);
}

static void add_record(struct run *run, const struct scene_part *part, enum frame_kind kind,
                       const Wire__Record *record)
{
    const struct frame_header header = {
        .kind = kind,
        .part = part->id ? part->id : text_hash(part->ranks[0].rank, part->node),
        .sequence = kind == FRAME_DETAIL ? 1 : 2,
    };
    struct error err;
    cr_assert_eq(check_record(&header, record, &err), 0, "%s", err.text);
    uint8_t *bytes = malloc(wire__record__get_packed_size(record));
    cr_assert_not_null(bytes);
    ProtobufCAllocator allocator = run_allocator(run, kind);
    const Wire__Record *copy =
        wire__record__unpack(&allocator, wire__record__pack(record, bytes), bytes);
    free(bytes);
    cr_assert_eq(run_adopt(run, &header, copy, part->silent, &err), 0, "%s", err.text);
    if (record->detail && record->detail->breakdowns)
        keep_frame(run, &header, record);
}

static void add_with_detail(struct run *run, const struct scene_part *part, Wire__Record record)
{
    const size_t count = part->rank_count;
    Wire__Launch launch = WIRE__LAUNCH__INIT;
    launch.job = "1234";
    launch.user = "ada";
    launch.node = (char *)part->node;
    launch.world_size = part->world_size ? part->world_size : (uint32_t)count;
    launch.guessed = part->guessed;
    launch.n_ignored_settings = part->ignored_setting != NULL;
    launch.ignored_settings = (char *[]){(char *)part->ignored_setting};

    launch.library = (char *)(part->library ? part->library : "");
    launch.network_settings = (char **)part->settings;
    while (launch.n_network_settings < SCENE_SETTINGS && part->settings[launch.n_network_settings])
        launch.n_network_settings++;
    launch.max_time_ns = ns(part->max_time_s);
    launch.start_after_ns = ns(part->start_after_s);
    launch.node_shared = part->shared;

    Wire__Programs programs = WIRE__PROGRAMS__INIT;
    COLUMN(programs, name, count, SCENE_RANKS);
    COLUMN(programs, executable, count, SCENE_RANKS);
    COLUMN(programs, appnum, count, SCENE_RANKS);
    Wire__Members members = WIRE__MEMBERS__INIT;
    COLUMN(members, instance, count, SCENE_RANKS);
    COLUMN(members, program, count, SCENE_RANKS);
    COLUMN(members, startup_ns, count, SCENE_RANKS);
    Wire__Functions functions = WIRE__FUNCTIONS__INIT;
    COLUMN(functions, member, 2 * count, 2 * SCENE_RANKS);
    COLUMN(functions, function, 2 * count, 2 * SCENE_RANKS);
    COLUMN(functions, calls, 2 * count, 2 * SCENE_RANKS);
    COLUMN(functions, time_ns, 2 * count, 2 * SCENE_RANKS);
    COLUMN(functions, sent_bytes, 2 * count, 2 * SCENE_RANKS);
    COLUMN(functions, received_bytes, 2 * count, 2 * SCENE_RANKS);
    Wire__Peers peers = WIRE__PEERS__INIT;
    COLUMN(peers, member, 0, SCENE_RANKS);
    COLUMN(peers, peer, 0, SCENE_RANKS);
    COLUMN(peers, messages, 0, SCENE_RANKS);
    COLUMN(peers, bytes, 0, SCENE_RANKS);

    size_t peer = 0;
    for (uint32_t r = 0; r < count; r++) {
        const struct scene_rank *rank = &part->ranks[r];
        programs.name[r] = (char *)(rank->name ? rank->name : "");
        programs.executable[r] = (char *)(rank->executable ? rank->executable : "./app");
        programs.appnum[r] = rank->appnum;
        members.program[r] = r;
        members.startup_ns[r] = ns(rank->startup_s);
        functions.member[r] = functions.member[count + r] = r;
        functions.function[r] = rank->function ? rank->function : FUNCTION_Barrier;
        functions.calls[r] = record.totals->calls[r];
        functions.time_ns[r] =
            record.totals->mpi_ns[r] - ns(rank->waitall_s) + ns(rank->other_thread_s);
        functions.sent_bytes[r] = record.totals->sent_bytes[r];
        functions.received_bytes[r] = record.totals->received_bytes[r];
        functions.function[count + r] = rank->waitall_s > 0 ? FUNCTION_Waitall : FUNCTION_Init;
        functions.calls[count + r] = 1;
        functions.time_ns[count + r] = ns(rank->waitall_s > 0 ? rank->waitall_s : rank->startup_s);
        if (!rank->has_peer)
            continue;
        peers.member[peer] = r;
        peers.peer[peer] = rank->peer;
        peers.messages[peer] = record.totals->calls[r];
        peers.bytes[peer++] = record.totals->sent_bytes[r];
    }
    peers.n_member = peers.n_peer = peers.n_messages = peers.n_bytes = peer;

    Wire__Detail detail = WIRE__DETAIL__INIT;
    launch.start_unix_ns = ns(part->start_unix_s);
    detail.launch = &launch;
    detail.programs = &programs;
    detail.members = &members;
    Wire__Functions no_functions = WIRE__FUNCTIONS__INIT;
    detail.functions = part->lacks_functions ? &no_functions : &functions;
    detail.peers = &peers;
    if (!part->unsampled)
        scene_instants_add(&detail, part, part->detail_share > 0 ? part->detail_share : 1);
    if (part->amend)
        part->amend(&detail);
    record.detail = &detail;
    add_record(run, part, FRAME_DETAIL, &record);
    scene_instants_free(&detail);
}

static size_t port_count(const struct scene_part *part)
{
    size_t count = 0;
    while (count < SCENE_PORTS && part->ports[count].name)
        count++;
    return count;
}

static void add_with_ports(struct run *run, const struct scene_part *part, enum frame_kind kind,
                           Wire__Record record)
{
    const size_t count = port_count(part);
    Wire__Ports ports = WIRE__PORTS__INIT;
    COLUMN(ports, name, count, SCENE_PORTS);
    COLUMN(ports, kind, count, SCENE_PORTS);
    COLUMN(ports, link_bits_per_s, count, SCENE_PORTS);
    COLUMN(ports, covered_ns, count, SCENE_PORTS);
    COLUMN(ports, tx_bytes, count, SCENE_PORTS);
    COLUMN(ports, rx_bytes, count, SCENE_PORTS);
    COLUMN(ports, peak_tx_bytes_per_s, count, SCENE_PORTS);
    COLUMN(ports, errors, count, SCENE_PORTS);
    COLUMN(ports, xmit_wait, count, SCENE_PORTS);
    for (size_t p = 0; p < count; p++) {
        ports.name[p] = (char *)part->ports[p].name;
        ports.kind[p] = part->ports[p].kind;
        ports.link_bits_per_s[p] = part->ports[p].link_bits_per_s;
        ports.covered_ns[p] = ns(part->ports[p].covered_s);
        ports.tx_bytes[p] = part->ports[p].tx_bytes;
        ports.rx_bytes[p] = part->ports[p].rx_bytes;
        ports.peak_tx_bytes_per_s[p] = part->ports[p].peak_tx_bytes_per_s;
        ports.errors[p] = part->ports[p].errors;
        ports.xmit_wait[p] = part->ports[p].xmit_wait;
    }
    record.ports = &ports;
    if (kind == FRAME_DETAIL)
        add_with_detail(run, part, record);
    else
        add_record(run, part, kind, &record);
}

static void add_totals(struct run *run, const struct scene_part *part, enum frame_kind kind,
                       double share)
{
    const size_t count = part->rank_count;
    Wire__Totals totals = WIRE__TOTALS__INIT;
    COLUMN(totals, rank, count, SCENE_RANKS);
    COLUMN(totals, state, count, SCENE_RANKS);
    COLUMN(totals, since_init_ns, count, SCENE_RANKS);
    COLUMN(totals, window_ns, count, SCENE_RANKS);
    COLUMN(totals, mpi_ns, count, SCENE_RANKS);
    COLUMN(totals, calls, count, SCENE_RANKS);
    COLUMN(totals, other_thread_calls, count, SCENE_RANKS);
    COLUMN(totals, sent_bytes, count, SCENE_RANKS);
    COLUMN(totals, received_bytes, count, SCENE_RANKS);
    COLUMN(totals, cpu_ns, count, SCENE_RANKS);
    COLUMN(totals, peak_rss_bytes, count, SCENE_RANKS);
    COLUMN(totals, in_call, count, SCENE_RANKS);
    COLUMN(totals, in_call_ns, count, SCENE_RANKS);
    COLUMN(totals, cap, count, SCENE_RANKS);
    COLUMN(totals, skipped_ns, count, SCENE_RANKS);
    COLUMN(totals, paused_ns, count, SCENE_RANKS);
    COLUMN(totals, pause, count, SCENE_RANKS);
    COLUMN(totals, overhead_ns, count, SCENE_RANKS);
    COLUMN(totals, missed_requests, count, SCENE_RANKS);
    COLUMN(totals, in_module, count, SCENE_RANKS);
    COLUMN(totals, in_offset, count, SCENE_RANKS);
    COLUMN(totals, in_communicator, count, SCENE_RANKS);
    COLUMN(totals, awaited, count, SCENE_RANKS);
    COLUMN(totals, awaited_rank, count, SCENE_RANKS);
    for (size_t r = 0; r < count; r++) {
        const struct scene_rank *rank = &part->ranks[r];
        totals.rank[r] = rank->rank;
        totals.state[r] = rank->running   ? WIRE__RANK_STATE__RANK_RUNNING
                          : rank->aborted ? WIRE__RANK_STATE__RANK_ABORTED
                                          : WIRE__RANK_STATE__RANK_FINISHED;
        totals.since_init_ns[r] = ns(share * life_of(rank));
        totals.window_ns[r] = ns(share * window_of(rank));
        totals.skipped_ns[r] = ns(rank->skipped_s);
        totals.cap[r] = rank->cap;
        totals.mpi_ns[r] = ns(share * rank->mpi_s);
        totals.calls[r] =
            rank->is_unseen ? 0 : share_of(rank->calls ? rank->calls : SCENE_CALLS, share);
        totals.other_thread_calls[r] = rank->other_thread_calls;
        totals.sent_bytes[r] = share_of(rank->sent_bytes, share);
        totals.received_bytes[r] = share_of(rank->received_bytes, share);
        totals.cpu_ns[r] = ns(share * rank->cpu_s);
        totals.in_call[r] = rank->in_call;
        totals.in_call_ns[r] = ns(rank->in_call_s);
        totals.in_communicator[r] = rank->communicator;
        totals.awaited[r] = rank->awaited;
        totals.awaited_rank[r] = rank->awaited ? rank->peer : -1;
    }
    Wire__Record record = WIRE__RECORD__INIT;
    record.age_ns = ns(share * age_of(part));
    record.totals = &totals;
    Wire__Stalls stalls = WIRE__STALLS__INIT;
    COLUMN(stalls, suspended_ns, count, SCENE_RANKS);
    COLUMN(stalls, cpu_use, count, SCENE_RANKS);
    COLUMN(stalls, cpu_use_ns, count, SCENE_RANKS);
    for (size_t r = 0; r < count; r++) {
        stalls.suspended_ns[r] = ns(share * part->ranks[r].suspended_s);
        stalls.cpu_use[r] = part->ranks[r].cpu_use;
        stalls.cpu_use_ns[r] = ns(part->ranks[r].cpu_use_s);
        if (stalls.suspended_ns[r] || stalls.cpu_use[r])
            record.stalls = &stalls;
    }
    add_with_ports(run, part, kind, record);
}

static double mpi_until(const struct scene_part *part, const struct scene_rank *rank, size_t step,
                        double window_share)
{
    if (!rank->busy_shares)
        return window_share * rank->mpi_s;
    double mpi_s = 0;
    for (size_t s = 0; s < step; s++)
        mpi_s += (1 - rank->busy_shares[s]) * age_of(part) / (double)part->steps;
    return mpi_s;
}

static double paced(const struct scene_part *part, const double *pace, size_t step, double evenly)
{
    double so_far = 0, all = 0;
    for (size_t s = 0; pace && s < part->steps; s++) {
        so_far += s < step ? pace[s] : 0;
        all += pace[s];
    }
    return all > 0 ? so_far / all : evenly;
}

/* Ports count while the first rank's window is open, or from the part's first step to its end. */
static double port_share(const struct scene_part *part, size_t step, double age_s)
{
    const struct scene_rank *rank = part->ranks;
    if (life_of(rank) > window_of(rank))
        return fmax(0, fmin((age_s - rank->skipped_s) / window_of(rank), 1));
    return (double)(step - part->first_step) / (double)(part->steps - part->first_step);
}

static void add_with_slices(struct run *run, const struct scene_part *part, size_t step,
                            Wire__Record record)
{
    const size_t count = part->steps_a_point, first = step - count;
    const double length_s = age_of(part) / (double)part->steps;
    Wire__Slices slices = WIRE__SLICES__INIT;
    COLUMN(slices, rank, 1, 1);
    COLUMN(slices, busiest_ms, count, SCENE_STEPS);
    slices.rank[0] = part->ranks[0].rank;
    slices.from_age_us = ns((double)first * length_s) / 1000;
    slices.length_us = ns(length_s) / 1000;
    for (size_t s = 0; s < count; s++)
        for (size_t r = 0; r < part->rank_count; r++)
            slices.busiest_ms[s] =
                (uint32_t)fmax(slices.busiest_ms[s],
                               round(1e3 * length_s * part->ranks[r].busy_shares[first + s]));
    record.slices = &slices;
    add_record(run, part, FRAME_TIMELINE, &record);
}

/* A record a point, which is how a reader meets the most seams. */
static void add_point(struct run *run, const struct scene_part *part, size_t step)
{
    const size_t count = part->rank_count;
    const double age_s = age_of(part) * (double)step / (double)part->steps;
    Wire__Timeline timeline = WIRE__TIMELINE__INIT;
    COLUMN(timeline, age_us, 1, 1);
    COLUMN(timeline, rank, count, SCENE_RANKS);
    COLUMN(timeline, window_us, count, SCENE_RANKS);
    COLUMN(timeline, mpi_us, count, SCENE_RANKS);
    COLUMN(timeline, sent_bytes, count, SCENE_RANKS);
    COLUMN(timeline, port_kind, port_count(part), SCENE_PORTS);
    COLUMN(timeline, tx_bytes, port_count(part), SCENE_PORTS);
    timeline.age_us[0] = ns(age_s) / 1000;
    for (size_t r = 0; r < count; r++) {
        const struct scene_rank *rank = &part->ranks[r];
        const double share =
            fmax(0, fmin((age_s - rank->late_s - rank->skipped_s) / window_of(rank), 1));
        const double window_s = share * window_of(rank);
        timeline.rank[r] = rank->rank;
        timeline.window_us[r] = ns(window_s) / 1000;
        timeline.mpi_us[r] = ns(fmin(mpi_until(part, rank, step, share), window_s)) / 1000;
        timeline.sent_bytes[r] = share_of(rank->sent_bytes, paced(part, part->pace, step, share));
    }
    for (size_t p = 0; p < port_count(part); p++) {
        timeline.port_kind[p] = part->ports[p].kind;
        timeline.tx_bytes[p] =
            share_of(part->ports[p].tx_bytes,
                     paced(part, part->ports[p].pace, step, port_share(part, step, age_s)));
    }
    Wire__Record record = WIRE__RECORD__INIT;
    record.timeline = &timeline;
    if (part->steps_a_point && step > 0)
        add_with_slices(run, part, step, record);
    else
        add_record(run, part, FRAME_TIMELINE, &record);
}

void scene_add(struct run *run, const struct scene_part *part)
{
    add_totals(run, part, FRAME_DETAIL, part->detail_share > 0 ? part->detail_share : 1);
    if (part->detail_share > 0)
        add_totals(run, part, FRAME_TOTALS, 1);
    for (size_t step = part->first_step; part->steps && step <= part->steps; step++)
        if (!part->steps_a_point || step % part->steps_a_point == 0)
            add_point(run, part, step);
}

struct run *scene_run(const struct scene_part *parts, size_t count)
{
    struct error err;
    struct run *run = run_create(&err);
    cr_assert_not_null(run);
    for (size_t p = 0; p < count; p++)
        scene_add(run, &parts[p]);
    return run;
}

json_t *scene_report(const struct scene_part *parts, size_t count, struct report_request request)
{
    struct run *run = scene_run(parts, count);
    struct error err;
    json_t *document;
    cr_assert_eq(report_build(run, &request, &document, &err), REPORT_DONE, "%s", err.text);
    run_destroy(run);
    return document;
}

json_t *at(json_t *document, const char *path)
{
    json_t *value = document;
    for (const char *key = path; *key; key += *key == '.') {
        const size_t length = strcspn(key, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_getn(value, key, length);
        key += length;
    }
    cr_assert_not_null(value, "there is no %s", path);
    return value;
}

double number_at(json_t *document, const char *path)
{
    cr_assert(json_is_number(at(document, path)), "%s is no number", path);
    return json_number_value(at(document, path));
}

const char *text_at(json_t *document, const char *path)
{
    cr_assert(json_is_string(at(document, path)), "%s is no text", path);
    return json_string_value(at(document, path));
}

bool has_note(json_t *document, const char *words)
{
    json_t *notes = at(document, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        if (strstr(json_string_value(json_array_get(notes, i)), words))
            return true;
    return false;
}

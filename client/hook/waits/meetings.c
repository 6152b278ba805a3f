#include "client/hook/waits/meetings.h"

#include "client/hook/mpi/communicators.h"

enum {
    MOST_POSITIONS = 64,
    FIRST_THRESHOLDS_PER_MS = 10,
    CAP_BYTES_PER_ROW = 2048, /* of a rank's share of --max-bytes */
};

struct arrivals_writer meetings_sample;

void meetings_open(struct segment *segment)
{
    const struct segment_identity *identity = &segment->identity;
    const uint32_t ranks = identity->ranks_chosen ? identity->ranks_chosen : identity->world_size;
    const uint64_t affordable = identity->caps.max_bytes / ranks / CAP_BYTES_PER_ROW;
    const uint32_t allowed = arrivals_allowed(ranks);
    channels_open(segment);
    arrivals_open(&meetings_sample, &segment->arrivals,
                  identity->caps.max_bytes && affordable < allowed ? (uint32_t)affordable : allowed,
                  timebase.ticks_per_ms / FIRST_THRESHOLDS_PER_MS);
}

static uint64_t span_of(const struct channel_position *position, struct call_span call)
{
    return saturating_between(position->since_ticks, call.end_ticks);
}

/* `lead` is the position by which the call stays in the sample. */
static struct segment_arrival row_of(const struct channel_position *position,
                                     const struct channel_position *lead, struct call_span call,
                                     uint32_t flags)
{
    return (struct segment_arrival){.posted_ticks = position->posted_ticks,
                                    .start_ticks = call.start_ticks,
                                    .end_ticks = call.end_ticks,
                                    .span_ticks = span_of(lead, call),
                                    .phase = lead->phase,
                                    .meeting = channels_meeting(position),
                                    .party = channels_party(position->channel),
                                    .function = (uint16_t)call.function,
                                    .flags = (uint16_t)flags};
}

static bool is_followed(const struct channel_position *position)
{
    return position->channel && channels_is_valid(position->channel);
}

static bool outlasts(const struct channel_position *a, const struct channel_position *b,
                     struct call_span call)
{
    return (unsigned __int128)span_of(a, call) * b->phase >
           (unsigned __int128)span_of(b, call) * a->phase;
}

static uint32_t flags_of(const struct channel_position *position, struct call_span call)
{
    const uint32_t away = position->away ? ARRIVAL_AWAY : 0;
    if (channels[position->channel].kind == CHANNEL_SEND)
        return ARRIVAL_GIVES | away;
    return call.function == FUNCTION_NONE ? 0 : ARRIVAL_TAKES | away;
}

void meetings_keep(const struct recorder *recorder, struct call_span call,
                   const struct channel_position *positions, size_t count)
{
    const struct channel_position *lead = NULL;
    size_t followed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_followed(&positions[i]))
            continue;
        followed++;
        lead = !lead || outlasts(&positions[i], lead, call) ? &positions[i] : lead;
    }
    if (!lead || recorder->outside)
        return;
    const bool fits = followed <= meetings_sample.capacity / 2;
    const uint32_t partial = fits && followed == count ? 0 : ARRIVAL_PARTIAL;
    struct segment_arrival rows[MOST_POSITIONS];
    size_t used = 0;
    for (const struct channel_position *position = positions; position < positions + count;
         position++) {
        if (fits ? !is_followed(position) : position != lead)
            continue;
        rows[used] = row_of(position, lead, call,
                            flags_of(position, call) | partial | (used ? ARRIVAL_SAME_CALL : 0));
        if (recorder->last_wait.peer == rows[used].party) {
            rows[used].held_from_ticks = recorder->last_wait.start_ticks;
            rows[used].held_until_ticks = recorder->last_wait.end_ticks;
        }
        used++;
    }
    if (used)
        arrivals_add(&meetings_sample, rows, used);
}

void meetings_keep_collective(const struct recorder *recorder, struct call_span call,
                              struct channel_position position, mpi_word comm, uint32_t flags)
{
    if (recorder->outside || !is_followed(&position))
        return;
    /* Data crosses an intercommunicator, so a member needs nothing of its own group. */
    if (communicators_get(comm, position.posted_ticks).remote_size)
        flags = 0;
    const struct segment_arrival row =
        row_of(&position, &position, call, flags | ARRIVAL_COLLECTIVE);
    arrivals_add(&meetings_sample, &row, 1);
}

/* MPI gives one handle to all the sends that it completes at once, so this is common. The other
 * end may still need to know when the message was posted. */
void meetings_displace(const struct recorder *recorder, const struct request_meeting *meeting)
{
    const uint64_t posted = meeting->position.posted_ticks;
    if (meeting->state == MEETING_WILDCARD)
        channels_invalidate_communicator(meeting->communicator);
    else if (meetings_want(&meeting->position, posted))
        meetings_keep(recorder, (struct call_span){FUNCTION_NONE, posted, posted},
                      &meeting->position, 1);
}

/* Gives a completed wildcard receive its position, from the source and tag in its status. */
static void resolve_wildcard(struct recorder *recorder, struct request_meeting *meeting,
                             const void *status, uint64_t since_ticks)
{
    const struct abi_status *layout = &library.abi.status;
    const mpi_word comm = channels_communicator(meeting->communicator);
    const int source = (int)abi_status_field(status, layout->source_at);
    meeting->state = MEETING_UNMATCHED;
    if (!comm || !channels_communicator_is_valid(meeting->communicator) || source < 0 ||
        abi_status_field(status, layout->cancelled_at) & layout->cancelled_mask)
        return;
    const struct cached_peer *peer =
        peer_cache_find(recorder, PEER_RECEIVE, comm, source, since_ticks);
    if (!peer->channel)
        return;
    const int tag = (int)abi_status_field(status, layout->tag_at);
    meeting->position = channels_advance(peer->channel, tag, meeting->position.posted_ticks);
    meeting->peer = peer->party.peer;
    meeting->state = MEETING_OPEN;
}

/* Of the messages with one channel and tag in one call, the last to be posted is the last to
 * arrive. */
static void add_position(struct channel_position *positions, size_t *count,
                         struct channel_position position)
{
    for (struct channel_position *known = positions; known < positions + *count; known++) {
        if (known->channel != position.channel || known->tag != position.tag)
            continue;
        const uint64_t since = min_u64(known->since_ticks, position.since_ticks);
        if (position.posted_ticks >= known->posted_ticks)
            *known = position;
        known->since_ticks = since;
        return;
    }
    if (*count < MOST_POSITIONS)
        positions[(*count)++] = position;
    else
        positions[MOST_POSITIONS - 1] = (struct channel_position){0};
}

/* The thread's MPI time includes the failed polls that the call's span begins with. */
static bool was_away(const struct recorder *recorder, const struct request_meeting *meeting,
                     struct call_span call)
{
    const uint64_t polled = recorder->polls.read_ticks;
    const uint64_t until = max_u64(polled, call.start_ticks);
    const uint64_t posted = meeting->position.posted_ticks;
    const uint64_t inside = recorder->activity->totals.ticks - meeting->mpi_ticks;
    return call.start_ticks > posted && until - posted > inside + (call.start_ticks - posted) / 2;
}

HOT mpi_word request_at(const struct recorder *recorder, const int *indices, size_t position)
{
    return recorder->handles[indices ? (size_t)indices[position] % RECORDER_REQUESTS : position];
}

static COLD void keep_completed(struct recorder *recorder, struct call_span call,
                                const int *indices, int completed)
{
    struct channel_position positions[MOST_POSITIONS];
    size_t count = 0;
    for (size_t i = 0; !recorder->outside && i < (size_t)completed; i++) {
        const mpi_word request = request_at(recorder, indices, i);
        struct request_meeting *meeting =
            request_meetings_slot(recorder->request_meetings, request);
        if (request == library.request_null)
            continue;
        if (meeting->request != request || meeting->state == MEETING_UNMATCHED) {
            add_position(positions, &count, (struct channel_position){0});
        } else if (meeting->ended_ticks == call.end_ticks) {
            meeting->position.away = was_away(recorder, meeting, call);
            add_position(positions, &count, meeting->position);
        }
    }
    meetings_keep(recorder, call, positions, count);
}

/* It also counts those that meetings_complete_all has closed with the same end. */
void meetings_complete(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       const void *statuses, int completed, const int *indices)
{
    const struct call_span call = {recorder->site->place.function, start_ticks, end_ticks};
    struct closed_peers closing = {0, UINT32_MAX};
    bool wanted = false;
    for (size_t i = 0; i < (size_t)completed; i++) {
        struct request_meeting *meeting =
            request_meetings_find(recorder->request_meetings, request_at(recorder, indices, i));
        if (!meeting)
            continue;
        if (meeting->state == MEETING_WILDCARD)
            resolve_wildcard(recorder, meeting,
                             (const char *)statuses + i * library.abi.status.size, end_ticks);
        if (meeting->state == MEETING_OPEN || meeting->ended_ticks == end_ticks)
            wanted |= meetings_close(&closing, meeting, end_ticks);
    }
    if (wanted)
        keep_completed(recorder, call, indices, completed);
    meetings_leave(recorder, call, meetings_sole_peer(closing));
}

void meetings_start(struct recorder *recorder, mpi_word request, uint16_t communicator,
                    uint64_t ticks)
{
    struct request_meeting *meeting = request_meetings_slot(recorder->request_meetings, request);
    if (meeting->request != request) {
        channels_invalidate_communicator(communicator);
        return;
    }
    meeting->state = meeting->started;
    meeting->position.posted_ticks = ticks;
    meeting->mpi_ticks = recorder->activity->totals.ticks;
    if (meeting->state == MEETING_OPEN)
        meeting->position =
            channels_advance(meeting->position.channel, meeting->position.tag, ticks);
}

void meetings_rename(struct recorder *recorder, mpi_word before, mpi_word after)
{
    struct request_meeting meeting = *request_meetings_slot(recorder->request_meetings, before);
    if (meeting.request != before)
        return;
    meeting.request = after;
    *meetings_claim(recorder, after) = meeting;
}

void meetings_cancel(struct recorder *recorder, mpi_word request)
{
    const struct request_meeting *meeting =
        request_meetings_slot(recorder->request_meetings, request);
    if (meeting->request != request)
        channels_invalidate_all();
    else if (meeting->state == MEETING_OPEN)
        channels[meeting->position.channel].invalid = true;
}

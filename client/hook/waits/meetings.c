#include "client/hook/waits/meetings.h"

#include "client/hook/mpi/communicators.h"

enum {
    MOST_TURNS = 64,
    FIRST_THRESHOLDS_PER_MS = 10,
    BUDGET_BYTES_PER_ROW = 2048, /* of a rank's share of --max-bytes */
};

struct arrivals meetings_sample;

void meetings_open(struct segment *segment)
{
    const struct segment_identity *identity = &segment->identity;
    const uint32_t ranks = identity->ranks_chosen ? identity->ranks_chosen : identity->world_size;
    const uint64_t affordable = identity->caps.max_bytes / ranks / BUDGET_BYTES_PER_ROW;
    const uint32_t allowed = arrivals_allowed(ranks);
    channels_open(segment);
    arrivals_open(&meetings_sample, &segment->arrivals,
                  identity->caps.max_bytes && affordable < allowed ? (uint32_t)affordable : allowed,
                  timebase.ticks_per_ms / FIRST_THRESHOLDS_PER_MS);
}

static uint64_t span_of(const struct turn *turn, struct stay stay)
{
    return saturating_between(turn->since_ticks, stay.end_ticks);
}

/* `lead` is the turn by which the call stays in the sample. */
static struct segment_arrival row_of(const struct turn *turn, const struct turn *lead,
                                     struct stay stay, uint32_t flags)
{
    return (struct segment_arrival){.posted_ticks = turn->posted_ticks,
                                    .start_ticks = stay.start_ticks,
                                    .end_ticks = stay.end_ticks,
                                    .span_ticks = span_of(lead, stay),
                                    .phase = lead->phase,
                                    .meeting = channels_meeting(turn),
                                    .party = channels_party(turn->channel),
                                    .function = (uint16_t)stay.function,
                                    .flags = (uint16_t)flags};
}

static bool is_followed(const struct turn *turn)
{
    return turn->channel && channels_is_sound(turn->channel);
}

static bool outlasts(const struct turn *a, const struct turn *b, struct stay stay)
{
    return (unsigned __int128)span_of(a, stay) * b->phase >
           (unsigned __int128)span_of(b, stay) * a->phase;
}

static uint32_t flags_of(const struct turn *turn, struct stay stay)
{
    const uint32_t away = turn->away ? ARRIVAL_AWAY : 0;
    if (channels[turn->channel].kind == CHANNEL_SEND)
        return ARRIVAL_GIVES | away;
    return stay.function == FUNCTION_NONE ? 0 : ARRIVAL_TAKES | away;
}

void meetings_keep(const struct recorder *recorder, struct stay stay, const struct turn *turns,
                   size_t count)
{
    const struct turn *lead = NULL;
    size_t followed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_followed(&turns[i]))
            continue;
        followed++;
        lead = !lead || outlasts(&turns[i], lead, stay) ? &turns[i] : lead;
    }
    if (!lead || recorder->outside)
        return;
    const bool fits = followed <= meetings_sample.capacity / 2;
    const uint32_t partial = fits && followed == count ? 0 : ARRIVAL_PARTIAL;
    struct segment_arrival rows[MOST_TURNS];
    size_t used = 0;
    for (const struct turn *turn = turns; turn < turns + count; turn++) {
        if (fits ? !is_followed(turn) : turn != lead)
            continue;
        rows[used] = row_of(turn, lead, stay,
                            flags_of(turn, stay) | partial | (used ? ARRIVAL_SAME_CALL : 0));
        if (recorder->last_stay.peer == rows[used].party) {
            rows[used].held_from_ticks = recorder->last_stay.start_ticks;
            rows[used].held_until_ticks = recorder->last_stay.end_ticks;
        }
        used++;
    }
    if (used)
        arrivals_add(&meetings_sample, rows, used);
}

void meetings_keep_collective(const struct recorder *recorder, struct stay stay, struct turn turn,
                              mpi_word comm, uint32_t flags)
{
    if (recorder->outside || !is_followed(&turn))
        return;
    /* Data crosses an intercommunicator, so a member needs nothing of its own group. */
    if (communicators_get(comm, turn.posted_ticks).remote_size)
        flags = 0;
    const struct segment_arrival row = row_of(&turn, &turn, stay, flags | ARRIVAL_COLLECTIVE);
    arrivals_add(&meetings_sample, &row, 1);
}

/* MPI gives one handle to all the sends that it completes at once, so this is common. The other
 * end may still need to know when the message was posted. */
void meetings_displace(const struct recorder *recorder, const struct posting *posting)
{
    const uint64_t posted = posting->turn.posted_ticks;
    if (posting->state == POSTING_WILD)
        channels_spoil_communicator(posting->communicator);
    else if (meetings_want(&posting->turn, posted))
        meetings_keep(recorder, (struct stay){FUNCTION_NONE, posted, posted}, &posting->turn, 1);
}

/* Gives a wild receive its turn, if it has one. */
static void tame(struct recorder *recorder, struct posting *posting, const void *status,
                 uint64_t since_ticks)
{
    const struct family_status *layout = &library.family.status;
    const mpi_word comm = channels_communicator(posting->communicator);
    const int source = (int)family_status_field(status, layout->source_at);
    posting->state = POSTING_FOREIGN;
    if (!comm || !channels_follow(posting->communicator) || source < 0 ||
        family_status_field(status, layout->cancelled_at) & layout->cancelled_mask)
        return;
    const struct route *route = routes_find(recorder, ROUTE_RECEIVE, comm, source, since_ticks);
    if (!route->channel)
        return;
    const int tag = (int)family_status_field(status, layout->tag_at);
    posting->turn = channels_take_turn(route->channel, tag, posting->turn.posted_ticks);
    posting->peer = route->party.peer;
    posting->state = POSTING_OPEN;
}

/* Of a lane's messages in one call, the last to be posted is the last to arrive. */
static void add_turn(struct turn *turns, size_t *count, struct turn turn)
{
    for (struct turn *known = turns; known < turns + *count; known++) {
        if (known->channel != turn.channel || known->tag != turn.tag)
            continue;
        const uint64_t since = min_u64(known->since_ticks, turn.since_ticks);
        if (turn.posted_ticks >= known->posted_ticks)
            *known = turn;
        known->since_ticks = since;
        return;
    }
    if (*count < MOST_TURNS)
        turns[(*count)++] = turn;
    else
        turns[MOST_TURNS - 1] = (struct turn){0};
}

/* The total has the failed polls that the stay begins with. */
static bool was_away(const struct recorder *recorder, const struct posting *posting,
                     struct stay stay)
{
    const uint64_t polled = recorder->polls.read_ticks;
    const uint64_t until = max_u64(polled, stay.start_ticks);
    const uint64_t posted = posting->turn.posted_ticks;
    const uint64_t inside = recorder->activity->totals.ticks - posting->mpi_ticks;
    return stay.start_ticks > posted && until - posted > inside + (stay.start_ticks - posted) / 2;
}

HOT mpi_word request_at(const struct recorder *recorder, const int *indices, size_t position)
{
    return recorder->handles[indices ? (size_t)indices[position] % RECORDER_REQUESTS : position];
}

static COLD void keep_completed(struct recorder *recorder, struct stay stay, const int *indices,
                                int completed)
{
    struct turn turns[MOST_TURNS];
    size_t count = 0;
    for (size_t i = 0; !recorder->outside && i < (size_t)completed; i++) {
        const mpi_word request = request_at(recorder, indices, i);
        struct posting *posting = postings_slot(recorder->postings, request);
        if (request == library.request_null)
            continue;
        if (posting->request != request || posting->state == POSTING_FOREIGN) {
            add_turn(turns, &count, (struct turn){0});
        } else if (posting->ended_ticks == stay.end_ticks) {
            posting->turn.away = was_away(recorder, posting, stay);
            add_turn(turns, &count, posting->turn);
        }
    }
    meetings_keep(recorder, stay, turns, count);
}

/* It also counts those that meetings_complete_all has closed with the same end. */
void meetings_complete(struct recorder *recorder, uint64_t start_ticks, uint64_t end_ticks,
                       const void *statuses, int completed, const int *indices)
{
    const struct stay stay = {recorder->site->place.function, start_ticks, end_ticks};
    struct closing closing = {0, UINT32_MAX};
    bool wanted = false;
    for (size_t i = 0; i < (size_t)completed; i++) {
        struct posting *posting =
            postings_find(recorder->postings, request_at(recorder, indices, i));
        if (!posting)
            continue;
        if (posting->state == POSTING_WILD)
            tame(recorder, posting, (const char *)statuses + i * library.family.status.size,
                 end_ticks);
        if (posting->state == POSTING_OPEN || posting->ended_ticks == end_ticks)
            wanted |= meetings_close(&closing, posting, end_ticks);
    }
    if (wanted)
        keep_completed(recorder, stay, indices, completed);
    meetings_leave(recorder, stay, meetings_sole_peer(closing));
}

void meetings_start(struct recorder *recorder, mpi_word request, uint16_t communicator,
                    uint64_t ticks)
{
    struct posting *posting = postings_slot(recorder->postings, request);
    if (posting->request != request) {
        channels_spoil_communicator(communicator);
        return;
    }
    posting->state = posting->started;
    posting->turn.posted_ticks = ticks;
    posting->mpi_ticks = recorder->activity->totals.ticks;
    if (posting->state == POSTING_OPEN)
        posting->turn = channels_take_turn(posting->turn.channel, posting->turn.tag, ticks);
}

void meetings_rename(struct recorder *recorder, mpi_word before, mpi_word after)
{
    struct posting posting = *postings_slot(recorder->postings, before);
    if (posting.request != before)
        return;
    posting.request = after;
    *meetings_claim(recorder, after) = posting;
}

void meetings_cancel(struct recorder *recorder, mpi_word request)
{
    const struct posting *posting = postings_slot(recorder->postings, request);
    if (posting->request != request)
        channels_spoil_all();
    else if (posting->state == POSTING_OPEN)
        channels[posting->turn.channel].spoilt = true;
}

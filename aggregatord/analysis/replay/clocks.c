/* clocks.c - the run is cut into stretches. In each, the quickest message either way between two
 * clocks bounds their offset. The bounds are far apart when one side is always late, and the truth
 * is then near the bound whose receiver was blocked, since its message did not lie waiting. Pairs
 * are joined, the surest first, into a tree. */
#include "aggregatord/analysis/replay/clocks.h"

#include "aggregatord/analysis/model/part.h"

enum { STRETCHES = 32, PAIRS_OF_A_CLOCK = 8 };

#define LEAST_STRETCH_NS 1e8
#define MOST_DRIFT 5e-4 /* as fast as NTP slews a clock */
#define USUAL_DRIFT 1e-4
#define LATENCY_NS 2e3 /* a call no longer than this shows no wait */
#define MOST_OFFSET_NS 0x1p59

struct part_clock {
    int64_t init_ns;
    uint64_t origin_unix_ns;
    int64_t first_ns, last_ns;
    int64_t first_call_ns;
    uint32_t island; /* leads to one clock of all that pairs join it to */
    uint32_t pair_count;
    bool is_fitted;
    double offsets_ns[STRETCHES + 1];
};

/* The samples of one direction in one stretch. */
struct clock_bound {
    double delay_ns; /* the least, and when */
    double at_ns;
    double blocked_ns; /* summed */
    uint32_t count;    /* of calls */
    bool is_sure;
};

struct clock_pair {
    uint32_t clocks[2];
    struct clock_bound bounds[2][STRETCHES]; /* from the first clock to the second, and back */
    double ahead_ns[STRETCHES + 1];          /* of the second clock */
    double error_ns;
};

struct clock_fit {
    struct replay *replay;
    struct lookup_table by_part;
    struct part_clock **clocks;
    uint32_t count;
    struct lookup_table by_clocks;
    struct clock_pair **pairs;
    size_t pair_count;
    int64_t zero_ns;  /* the run's start, after MPI_Init */
    int64_t first_ns; /* of the first stretch, after MPI_Init */
    double stretch_ns;
};

struct clock_fit *clocks_create(struct replay *replay)
{
    struct clock_fit *clocks = replay_check(replay, calloc(1, sizeof *clocks));
    if (clocks)
        clocks->replay = replay;
    return clocks;
}

void clocks_destroy(struct clock_fit *clocks)
{
    if (!clocks)
        return;
    lookup_clear(&clocks->by_part, free);
    lookup_clear(&clocks->by_clocks, free);
    free(clocks->clocks);
    free(clocks->pairs);
    free(clocks);
}

uint32_t clocks_add(struct clock_fit *clocks, uint64_t part, const struct trace_block *block)
{
    struct part_clock *clock = lookup_find(&clocks->by_part, LOOKUP_KEY(part));
    if (clock)
        return clock->island;
    if (!replay_holds(clocks->replay,
                      ARRAY_RESERVE(clocks->clocks, clocks->count, 1) &&
                          (clock = lookup_make(&clocks->by_part, LOOKUP_KEY(part), sizeof *clock))))
        return 0;
    *clock = (struct part_clock){
        (int64_t)block->init_ns, block->origin_unix_ns, NEVER_NS, INT64_MIN, NEVER_NS,
        .island = clocks->count};
    clocks->clocks[clocks->count] = clock;
    return clocks->count++;
}

void clocks_note_time(struct clock_fit *clocks, uint32_t index, int64_t start_ns, int64_t end_ns,
                      bool is_gap)
{
    struct part_clock *clock = clocks->clocks[index];
    clock->first_ns = earlier_ns(clock->first_ns, start_ns);
    clock->last_ns = later_ns(clock->last_ns, end_ns);
    clock->first_call_ns = earlier_ns(clock->first_call_ns, is_gap ? NEVER_NS : end_ns);
}

int64_t clocks_place(const struct clock_fit *clocks, uint32_t index, int64_t ns)
{
    const struct part_clock *clock = clocks->clocks[index];
    const int64_t age_ns = ns - clock->init_ns;
    if (!clock->is_fitted)
        return age_ns - clocks->zero_ns;
    const double at = (double)(age_ns - clocks->first_ns) / clocks->stretch_ns;
    const size_t k = at <= 0 ? 0 : at >= STRETCHES ? STRETCHES - 1 : (size_t)at;
    const double share = at <= 0 ? 0 : at >= STRETCHES ? 1 : at - (double)k;
    const double *offsets_ns = clock->offsets_ns + k;
    return age_ns - clocks->zero_ns +
           (int64_t)(offsets_ns[0] + share * (offsets_ns[1] - offsets_ns[0]));
}

uint32_t clocks_settle(struct clock_fit *clocks)
{
    int64_t first_ns = NEVER_NS, first_call_ns = NEVER_NS, last_ns = INT64_MIN;
    clocks->zero_ns = 0;
    for (uint32_t c = 0; c < clocks->count; c++) {
        const struct part_clock *clock = clocks->clocks[c];
        first_ns = earlier_ns(first_ns, clocks_place(clocks, c, clock->first_ns));
        last_ns = later_ns(last_ns, clocks_place(clocks, c, clock->last_ns));
        if (clock->first_call_ns != NEVER_NS)
            first_call_ns = earlier_ns(first_call_ns, clock->first_call_ns - clock->init_ns);
    }
    if (clocks->count == 0)
        return 0;
    if (clocks->stretch_ns == 0) {
        clocks->first_ns = earlier_ns(first_call_ns, last_ns);
        clocks->stretch_ns =
            fmax((double)(last_ns - clocks->first_ns) / STRETCHES, LEAST_STRETCH_NS);
    }
    clocks->zero_ns = first_ns;
    const struct part_clock *first = clocks->clocks[0];
    struct replayed_totals *totals = &clocks->replay->totals;
    totals->span_ns = (uint64_t)later_ns(last_ns - first_ns, 0);
    totals->origin_unix_ns = first->origin_unix_ns + (uint64_t)(first->init_ns + first_ns);
    return clocks->count;
}

static struct part_clock *island_of(const struct clock_fit *clocks, uint32_t index)
{
    struct part_clock *clock = clocks->clocks[index];
    while (clocks->clocks[clock->island] != clock) {
        clock->island = clocks->clocks[clock->island]->island;
        clock = clocks->clocks[clock->island];
    }
    return clock;
}

/* NULL if both clocks have enough pairs, and are joined already. */
static struct clock_pair *pair_of(struct clock_fit *clocks, uint32_t low, uint32_t high)
{
    struct clock_pair *pair = lookup_find(&clocks->by_clocks, LOOKUP_KEY(low, high));
    struct part_clock *a = clocks->clocks[low], *b = clocks->clocks[high];
    if (pair || (a->pair_count >= PAIRS_OF_A_CLOCK && b->pair_count >= PAIRS_OF_A_CLOCK &&
                 island_of(clocks, low) == island_of(clocks, high)))
        return pair;
    if (!replay_holds(
            clocks->replay,
            ARRAY_RESERVE(clocks->pairs, clocks->pair_count, 1) &&
                (pair = lookup_make(&clocks->by_clocks, LOOKUP_KEY(low, high), sizeof *pair))))
        return NULL;
    a->pair_count++;
    b->pair_count++;
    island_of(clocks, high)->island = island_of(clocks, low)->island;
    pair->clocks[0] = low;
    pair->clocks[1] = high;
    return clocks->pairs[clocks->pair_count++] = pair;
}

/* NULL if the sample is within one clock, or its pair is not kept. */
static struct clock_bound *tighten(struct clock_fit *clocks, const struct clock_sample *sample)
{
    const uint32_t from = sample->from->rank->clock, to = sample->to->rank->clock;
    struct clock_pair *pair = from == to  ? NULL
                              : from > to ? pair_of(clocks, to, from)
                                          : pair_of(clocks, from, to);
    if (!pair)
        return NULL;
    const double at_ns = (double)(sample->sent_ns + clocks->zero_ns - clocks->first_ns);
    const double delay_ns = (double)(sample->received_ns - sample->sent_ns);
    struct clock_bound *bound =
        &pair->bounds[from > to][(size_t)fmin(fmax(at_ns / clocks->stretch_ns, 0), STRETCHES - 1)];
    if (bound->count == 0 || delay_ns < bound->delay_ns) {
        bound->delay_ns = delay_ns;
        bound->at_ns = at_ns;
    }
    bound->is_sure |= sample->is_sure;
    return bound;
}

/* While a call waited for its last sender alone, the others did not block it. The time after that
 * is latency, which they have too. */
static void credit(const struct call_senders *senders, const struct call_sender *sender,
                   double sign)
{
    const int64_t latency_ns = senders->received_ns - senders->last_sent_ns;
    const int64_t until_sent_ns = sender->blocked_ns - (senders->last_sent_ns - sender->sent_ns);
    sender->bound->blocked_ns +=
        sign * (double)later_ns(until_sent_ns, earlier_ns(sender->blocked_ns, latency_ns));
}

static void move_last(struct call_senders *senders, int64_t sent_ns)
{
    for (uint32_t i = 0; i < senders->count; i++)
        credit(senders, &senders->list[i], -1);
    senders->last_sent_ns = sent_ns;
    for (uint32_t i = 0; i < senders->count; i++)
        credit(senders, &senders->list[i], 1);
}

/* One that finds the list full keeps the credit that it has by the senders so far. */
static void add_sender(struct call_senders *senders, struct call_sender sender)
{
    uint32_t i = 0;
    while (i < senders->count && senders->list[i].bound != sender.bound)
        i++;
    if (i == senders->count)
        sender.bound->count += sender.bound->count < UINT32_MAX;
    else if (sender.sent_ns > senders->list[i].sent_ns)
        credit(senders, &senders->list[i], -1);
    else
        return;
    credit(senders, &sender, 1);
    if (i < CALL_SENDERS) {
        senders->list[i] = sender;
        senders->count += i == senders->count;
    }
}

void clocks_sample(struct clock_fit *clocks, const struct clock_sample *sample)
{
    /* A sender whose clock is far ahead must not take the credit of one that really came last. */
    const int64_t sent_ns = earlier_ns(sample->sent_ns, sample->received_ns);
    struct call_senders *senders = &sample->to->senders;
    if (senders->received_ns != sample->received_ns)
        *senders = (struct call_senders){sample->received_ns, sent_ns, .count = 0};
    else if (sent_ns > senders->last_sent_ns)
        move_last(senders, sent_ns);
    struct clock_bound *bound = tighten(clocks, sample);
    if (bound)
        add_sender(senders, (struct call_sender){bound, sent_ns, sample->blocked_ns});
}

/* The least delay that any stretch's samples allow at this time; infinite without one. */
static double delay_at(const struct clock_bound *bounds, double at_ns)
{
    double delay_ns = INFINITY;
    for (const struct clock_bound *bound = bounds; bound < bounds + STRETCHES; bound++)
        if (bound->count)
            delay_ns = fmin(delay_ns, bound->delay_ns + MOST_DRIFT * fabs(at_ns - bound->at_ns));
    return delay_ns;
}

/* How far the second clock is ahead at one time. */
struct knot {
    double at_ns;
    double ahead_ns;
    double least_ns, most_ns;
    double error_ns;
};

static struct knot knot_of(const struct clock_pair *pair, size_t stretch)
{
    const struct clock_bound *both[2] = {&pair->bounds[0][stretch], &pair->bounds[1][stretch]};
    double at_ns[2], delay_ns[2], weight[2];
    for (size_t way = 0; way < 2; way++) {
        at_ns[way] = both[both[way]->count ? way : 1 - way]->at_ns;
        delay_ns[way] = delay_at(pair->bounds[way], at_ns[way]);
    }
    /* With messages one way only, MPI_Init's hint is the middle of the bounds if it can be. */
    for (size_t way = 0; way < 2; way++)
        if (isinf(delay_ns[way]))
            delay_ns[way] = fabs(delay_ns[1 - way]);
    const double width_ns = fmax(delay_ns[0] + delay_ns[1], 0);
    for (size_t way = 0; way < 2; way++)
        weight[way] =
            LATENCY_NS + fmin(both[way]->blocked_ns / fmax(both[way]->count, 1), width_ns);
    const double share = weight[0] / (weight[0] + weight[1]);
    const bool is_sure = both[share < 0.5]->is_sure;
    return (struct knot){.at_ns = share * at_ns[0] + (1 - share) * at_ns[1],
                         .ahead_ns = share * delay_ns[0] - (1 - share) * delay_ns[1],
                         .least_ns = -delay_ns[1],
                         .most_ns = delay_ns[0],
                         .error_ns = width_ns * (is_sure ? fmin(share, 1 - share) : 0.5)};
}

/* Beyond the knots it keeps their drift, if that stands out from their errors. */
static double ahead_at(const struct knot *knots, size_t count, double at_ns)
{
    const size_t next = BISECT(k, 0, count, knots[k].at_ns <= at_ns);
    const bool is_between = next > 0 && next < count;
    const struct knot *a = &knots[is_between ? next - 1 : 0];
    const struct knot *b = &knots[is_between ? next : count - 1];
    const double rise_ns = b->ahead_ns - a->ahead_ns;
    double drift = b->at_ns > a->at_ns ? rise_ns / (b->at_ns - a->at_ns) : 0;
    if (!is_between)
        drift = fabs(rise_ns) > a->error_ns + b->error_ns && fabs(drift) < MOST_DRIFT ? drift : 0;
    const struct knot *from = next == count ? b : a;
    return from->ahead_ns + drift * (at_ns - from->at_ns);
}

static bool is_outdone(const struct knot *knot, const struct knot *knots, size_t count)
{
    for (const struct knot *other = knots; other < knots + count; other++)
        if (other->error_ns + USUAL_DRIFT * fabs(other->at_ns - knot->at_ns) < knot->error_ns / 2)
            return true;
    return false;
}

static int by_time(const void *left, const void *right)
{
    return ORDER(((const struct knot *)left)->at_ns, ((const struct knot *)right)->at_ns);
}

/* A knot that is far less sure than its neighbours follows them, as far as its bounds allow. */
static void fit_pair(const struct clock_fit *clocks, struct clock_pair *pair)
{
    struct knot knots[STRETCHES], sure[STRETCHES];
    size_t count = 0, sure_count = 0;
    for (size_t s = 0; s < STRETCHES; s++)
        if (pair->bounds[0][s].count || pair->bounds[1][s].count)
            knots[count++] = knot_of(pair, s);
    qsort(knots, count, sizeof *knots, by_time);
    for (size_t k = 0; k < count; k++)
        if (!is_outdone(&knots[k], knots, count)) {
            sure[sure_count++] = knots[k];
            pair->error_ns += knots[k].error_ns;
        }
    if (sure_count == 0)
        return;
    pair->error_ns /= (double)sure_count;
    for (struct knot *knot = knots; knot < knots + count; knot++)
        if (knot->least_ns <= knot->most_ns)
            knot->ahead_ns =
                fmax(fmin(ahead_at(sure, sure_count, knot->at_ns), knot->most_ns), knot->least_ns);
    for (size_t s = 0; s <= STRETCHES; s++)
        pair->ahead_ns[s] = ahead_at(knots, count, (double)s * clocks->stretch_ns);
}

static int surest_first(const void *left, const void *right)
{
    const struct clock_pair *a = *(struct clock_pair *const *)left;
    const struct clock_pair *b = *(struct clock_pair *const *)right;
    if (a->error_ns != b->error_ns)
        return ORDER(a->error_ns, b->error_ns);
    return a->clocks[0] != b->clocks[0] ? ORDER(a->clocks[0], b->clocks[0])
                                        : ORDER(a->clocks[1], b->clocks[1]);
}

/* A clock's offsets are to the clock that its `island` names, until all are joined. Returns the
 * last of that chain, and adds up the offsets on the way to it. */
static uint32_t follow(const struct clock_fit *clocks, uint32_t index, double sign, double *sums_ns)
{
    for (; clocks->clocks[index]->island != index; index = clocks->clocks[index]->island)
        for (size_t s = 0; s <= STRETCHES; s++)
            sums_ns[s] += sign * clocks->clocks[index]->offsets_ns[s];
    return index;
}

/* The smaller island is hung under the larger, which keeps the chains short. */
static bool join(struct clock_fit *clocks, const struct clock_pair *pair)
{
    double between_ns[STRETCHES + 1];
    for (size_t s = 0; s <= STRETCHES; s++)
        between_ns[s] = -pair->ahead_ns[s];
    struct part_clock *a = clocks->clocks[follow(clocks, pair->clocks[0], 1, between_ns)];
    struct part_clock *b = clocks->clocks[follow(clocks, pair->clocks[1], -1, between_ns)];
    if (a == b)
        return false;
    const bool keeps_first = a->pair_count >= b->pair_count;
    struct part_clock *kept = keeps_first ? a : b, *hung = keeps_first ? b : a;
    for (size_t s = 0; s <= STRETCHES; s++)
        hung->offsets_ns[s] = keeps_first ? between_ns[s] : -between_ns[s];
    hung->island = kept->island;
    kept->pair_count += hung->pair_count + 1;
    return true;
}

/* Offsets to the island's last clock stay valid for those further down the chain. */
static void finish_clock(struct clock_fit *clocks, uint32_t index)
{
    struct part_clock *clock = clocks->clocks[index];
    double sums_ns[STRETCHES + 1] = {0};
    clock->island = follow(clocks, index, 1, sums_ns);
    for (size_t s = 0; s <= STRETCHES; s++)
        clock->offsets_ns[s] = fmax(fmin(sums_ns[s], MOST_OFFSET_NS), -MOST_OFFSET_NS);
    clock->is_fitted = clock->island != index;
}

void clocks_fit(struct clock_fit *clocks)
{
    for (size_t p = 0; p < clocks->pair_count; p++)
        fit_pair(clocks, clocks->pairs[p]);
    if (clocks->pair_count)
        qsort(clocks->pairs, clocks->pair_count, sizeof(struct clock_pair *), surest_first);
    for (uint32_t c = 0; c < clocks->count; c++) {
        clocks->clocks[c]->island = c;
        clocks->clocks[c]->pair_count = 0;
    }
    double error_ns = 0, joined = 0;
    for (size_t p = 0; p < clocks->pair_count; p++)
        if (join(clocks, clocks->pairs[p])) {
            error_ns += clocks->pairs[p]->error_ns;
            joined++;
        }
    for (uint32_t c = 0; c < clocks->count; c++)
        finish_clock(clocks, c);
    clocks->replay->totals.clock_error_s = joined > 0 ? error_ns / joined / (double)NS_PER_S : 0;
}

/* mpi.c - even the busiest rank of the moment is in MPI. The other ranks' calls are swollen by
 * waiting, so the evidence is the slowest rank's. */
#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/figures/regions.h"
#include "aggregatord/analysis/figures/sizes.h"
#include "aggregatord/analysis/findings/kinds.h"
#include "proto/function.h"

#define LARGE_MESSAGE_BYTES 65536.0
#define SLIGHT_SHARE 0.005

/* Some of a rank's calls. */
struct exchange {
    double time_s;
    double messages;
    double bytes;
};

static void exchange_add(struct exchange *sum, struct exchange more)
{
    sum->time_s += more.time_s;
    sum->messages += more.messages;
    sum->bytes += more.bytes;
}

struct exchanges {
    struct exchange small, large;
    bool large_is_rough;    /* its bytes may be more */
    bool large_took_longer; /* and so may its time */
    double mpi_s;           /* of the same table, which may be older than the totals */
};

static bool is_large(struct exchange exchange)
{
    return ratio(exchange.bytes, exchange.messages) >= LARGE_MESSAGE_BYTES;
}

static void sort_by_size(struct exchanges *exchanges, struct exchange exchange)
{
    if (is_large(exchange))
        exchange_add(&exchanges->large, exchange);
    else if (ratio(exchange.bytes, exchange.messages) < SMALL_MESSAGE_BYTES &&
             exchange.time_s / exchange.messages <= LONGEST_LATENCY_S)
        exchange_add(&exchanges->small, exchange);
}

/* Whether one call has both the bytes and the time; a request's time is in a later wait. */
static bool is_blocking(uint32_t function)
{
    const enum function_class class = function_class(function);
    return (class == CLASS_COLLECTIVE || class == CLASS_POINT_TO_POINT) &&
           !function_has(function, TRAIT_NONBLOCKING | TRAIT_PERSISTENT);
}

static bool moves_messages(uint32_t function)
{
    const enum function_class class = function_class(function);
    return class == CLASS_POINT_TO_POINT || class == CLASS_COMPLETION ||
           class == CLASS_COLLECTIVE || class == CLASS_ONE_SIDED;
}

/* In a mean, many small messages hide a few large ones, and a few large ones many small. The sums
 * by size tell them apart, but lack the time of waits. */
static void look_behind_means(struct exchanges *exchanges, struct message_sizes sizes, double bytes,
                              double transfer_s)
{
    if (sizes.small_s > exchanges->small.time_s &&
        sizes.small_s <= LONGEST_LATENCY_S * (double)sizes.small_calls)
        exchanges->small = (struct exchange){sizes.small_s, (double)sizes.small_calls, NAN};
    struct exchange *large = &exchanges->large;
    large->time_s = fmin(large->time_s, exchanges->mpi_s - sizes.small_s);
    const struct exchange rest = {sizes.large_s, (double)sizes.large_calls,
                                  bytes - sizes.small_most_bytes};
    /* The time that is known to be transfer may all be the small ones'. */
    const double sure_s = fmin(rest.time_s, transfer_s - sizes.small_s);
    if (!is_large(rest) || !(sure_s > large->time_s || rest.messages < large->messages))
        return;
    *large = (struct exchange){fmax(sure_s, large->time_s), rest.messages, rest.bytes};
    exchanges->large_is_rough = sizes.small_most_bytes > SLIGHT_SHARE * bytes;
}

/* A wait has no size. But a small message costs no more than sending LARGE_MESSAGE_BYTES does,
 * which bounds the large ones' share of the waits from below. */
static void look_into_waits(struct exchanges *exchanges, struct message_sizes sizes,
                            struct exchange posted, double large_blocking_calls,
                            const struct rank_figures *rank)
{
    const struct exchange large = {
        .messages = fmin((double)sizes.large_calls - large_blocking_calls, posted.messages),
        .bytes = posted.bytes - sizes.small_most_bytes};
    if (!is_large(large) || large.bytes < posted.bytes / 2)
        return;
    const double share =
        large.bytes / (posted.bytes + (double)sizes.small_calls * LARGE_MESSAGE_BYTES);
    const double sure_s = share * rank->completing_s;
    if (sure_s > exchanges->large.time_s) {
        exchanges->large = (struct exchange){sure_s, large.messages, large.bytes};
        exchanges->large_is_rough = sizes.small_most_bytes > SLIGHT_SHARE * posted.bytes;
        exchanges->large_took_longer = true;
    }
    exchanges->small.time_s =
        fmin(exchanges->small.time_s, exchanges->mpi_s - fmax(sure_s, rank->long_completing_s));
}

/* A persistent request's messages count when they are started. */
static bool is_message(uint32_t function)
{
    return function_class(function) == CLASS_POINT_TO_POINT &&
           !function_has(function, TRAIT_PERSISTENT);
}

/* With one, the bytes that MPI_Start sends and receives may be of the same transfer. This looks at
 * the whole run, since a region may lack the call that made the request. */
static bool has_persistent_collective(const struct part_rank *member)
{
    const Wire__Functions *table = part_rank_detail(member)->functions;
    for (size_t i = 0; i < table->n_member; i++) {
        const uint32_t function = table->function[i];
        if (table->member[i] == member->detail_row && function != FUNCTION_Barrier_init &&
            function_class(function) == CLASS_COLLECTIVE &&
            function_has(function, TRAIT_PERSISTENT))
            return true;
    }
    return false;
}

static struct exchanges exchanges_of(const struct figures *figures, const struct rank_figures *rank)
{
    const Wire__Functions *table = placed_functions(rank->member->placed, figures);
    struct exchanges exchanges = {0};
    struct exchange all = {0}, blocking = {0}, posted = {0};
    double startalls = 0, barriers = 0, large_blocking_calls = 0;
    for (size_t i = 0; i < table->n_member; i++) {
        const uint32_t function = table->function[i];
        if (table->member[i] != rank->member->detail_row ||
            function_class(function) == CLASS_LIFECYCLE)
            continue;
        const double sent = (double)table->sent_bytes[i],
                     received = (double)table->received_bytes[i];
        const bool starts = function == FUNCTION_Start || function == FUNCTION_Startall;
        const double bytes = starts && !has_persistent_collective(rank->member)
                                 ? sent + received
                                 : fmax(sent, received);
        const bool carries = bytes > 0 || function == FUNCTION_Barrier || is_message(function);
        const struct exchange row = {seconds_of(table->time_ns[i]),
                                     carries ? (double)table->calls[i] : 0, bytes};
        exchanges.mpi_s += row.time_s;
        if (!moves_messages(function))
            continue;
        exchange_add(&all, row);
        startalls += function == FUNCTION_Startall ? row.messages : 0;
        barriers += function == FUNCTION_Barrier ? row.messages : 0;
        if (is_blocking(function) && sizes_are_all_large(rank, function))
            large_blocking_calls += row.messages;
        if (is_blocking(function) && function_class(function) == CLASS_COLLECTIVE)
            sort_by_size(&exchanges, row);
        else
            exchange_add(is_blocking(function) ? &blocking : &posted, row);
    }
    const struct message_sizes sizes = sizes_of_rank(figures, rank);
    /* Only the sums by size count each request of an MPI_Startall. */
    if (startalls > 0)
        posted.messages += fmax(
            (double)sizes.small_calls + (double)sizes.large_calls - (all.messages - barriers), 0);
    /* A probe's time, or a wait's, may belong to a message that a blocking call has. */
    struct exchange pooled = blocking;
    exchange_add(&pooled, posted);
    const bool apart = is_large(posted) && !is_large(blocking);
    sort_by_size(&exchanges, apart ? posted : pooled);
    if (apart)
        sort_by_size(&exchanges, blocking);
    look_behind_means(&exchanges, sizes, all.bytes, rank->split.transfer_s);
    look_into_waits(&exchanges, sizes, posted, large_blocking_calls, rank);
    return exchanges;
}

static void say_exchange(struct finding *finding, const struct evidence *evidence,
                         struct exchange exchange, bool took_longer)
{
    evidence_say_busiest(&finding->claim, evidence);
    sentence_add(&finding->claim, " spends %s%s on %s transfers of ",
                 took_longer ? "at least " : "", units_duration(exchange.time_s).text,
                 units_count((uint64_t)fmin(exchange.messages, 0x1p63)).text);
}

static double bandwidth_s(const struct rank_figures *rank, const struct exchanges *exchanges)
{
    const double time_s = rank->mpi_s * fraction(exchanges->large.time_s, exchanges->mpi_s);
    return time_s > 0 && rank->split.transfer_s > 0 ? fmin(time_s, rank->split.transfer_s) : 0;
}

bool find_bandwidth(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct exchanges exchanges = exchanges_of(evidence->figures, rank);
    const struct charge charge = {{[LOSS_COMMUNICATION] = bandwidth_s(rank, &exchanges)}};
    if (!evidence_charge(evidence, finding, charge, "limited bandwidth"))
        return false;
    say_exchange(finding, evidence, exchanges.large, exchanges.large_took_longer);
    sentence_add(&finding->claim, "%s%s on average", exchanges.large_is_rough ? "at least " : "",
                 units_size(exchanges.large.bytes / exchanges.large.messages).text);
    sentence_add(&finding->advice,
                 "Send less, overlap it with compute, or put the ranks that exchange most on one "
                 "node (--view peers); --view interconnects shows how full the links are.");
    return true;
}

bool find_latency(struct evidence *evidence, struct finding *finding)
{
    const struct rank_figures *rank = evidence->figures->group.slowest;
    const struct exchanges exchanges = exchanges_of(evidence->figures, rank);
    const double small_s = rank->mpi_s * fraction(exchanges.small.time_s, exchanges.mpi_s);
    /* What is left no longer has the large messages' time in it. */
    const double share = fraction(small_s, rank->mpi_s - bandwidth_s(rank, &exchanges));
    const struct charge charge = {
        {[LOSS_COMMUNICATION] =
             small_s > 0 ? fmin(evidence->unexplained_s[LOSS_COMMUNICATION] * share, small_s) : 0}};
    if (!evidence_charge(evidence, finding, charge, "the latency of small messages"))
        return false;
    say_exchange(finding, evidence, exchanges.small, false);
    sentence_add(&finding->claim, "under %d KiB, %s each", SMALL_MESSAGE_BYTES / 1024,
                 units_duration(exchanges.small.time_s / exchanges.small.messages).text);
    sentence_add(&finding->advice,
                 "Pack them into fewer, larger ones, drop needless barriers, or use fewer ranks; "
                 "--view sites shows where they are sent.");
    return true;
}

/* The others may wait for a rank that writes, so this one need not be the slowest. */
bool find_mpi_io(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const struct rank_figures *most = figures->group.slowest;
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (figures->ranks[r].program == figures->group.slowest->program &&
            figures->ranks[r].mpi_io_s > most->mpi_io_s)
            most = &figures->ranks[r];
    const struct charge charge = {{[LOSS_COMMUNICATION] = most->mpi_io_s}};
    if (!evidence_charge(evidence, finding, charge, "MPI file I/O"))
        return false;
    finding_blame_rank(finding, evidence->figures, most);
    evidence_say_rank(&finding->claim, evidence, most);
    sentence_add(&finding->claim, " is in MPI_File calls for %s, and moves %s in them",
                 units_duration(most->mpi_io_s).text, units_size(most->mpi_io_bytes).text);
    sentence_add(&finding->advice, "Try fewer, larger, collective reads and writes, and check the "
                                   "file's striping (--view functions).");
    return true;
}

struct remedy {
    const char *cause;
    const char *advice;
    bool may_be_straggler;
};

static struct remedy remedy_for(uint32_t function)
{
    if (function_has(function, TRAIT_POLL))
        return (struct remedy){"polling",
                               "If it has other work, test less often; if it has none, it is "
                               "waiting for its messages (--view sites).",
                               false};
    if (function == FUNCTION_Barrier)
        return (struct remedy){"synchronisation",
                               "A barrier moves no data: look for a straggler that changes from "
                               "step to step, and drop the barriers that nothing needs.",
                               false};
    switch (function_class(function)) {
    case CLASS_COLLECTIVE:
        return (struct remedy){"communication",
                               "Try fewer or nonblocking collectives, or fewer ranks.", true};
    case CLASS_MANAGEMENT:
        return (struct remedy){"setting up MPI objects", "Create them once, and reuse them.",
                               false};
    default:
        return (struct remedy){"communication",
                               "Send less or in fewer messages (--view sizes), overlap it with "
                               "compute, or use fewer ranks.",
                               true};
    }
}

bool find_communication(struct evidence *evidence, struct finding *finding)
{
    const struct figures *figures = evidence->figures;
    const struct rank_figures *rank = figures->group.slowest;
    const struct function_figures longest = functions_longest(figures, rank);
    const struct remedy remedy = remedy_for(longest.id);
    const bool rest =
        evidence_is_remnant(evidence, LOSS_COMMUNICATION, evidence->costs.communication_s);
    const char *cause = figures_are_partial(figures)
                            ? "communication or waiting for the other ranks"
                        : rest ? "other time in MPI"
                               : remedy.cause;
    if (!evidence_charge_rest(evidence, finding, LOSS_COMMUNICATION, cause))
        return false;
    evidence_say_busiest(&finding->claim, evidence);
    sentence_add(&finding->claim, " is in MPI for %s", units_duration(rank->mpi_s).text);
    if (longest.id)
        sentence_add(&finding->claim, ", %.0f%% of it in %s", longest.mpi_time_pct, longest.name);
    sentence_add(&finding->advice, "%s",
                 rest ? "See --view functions for the other calls." : remedy.advice);
    if (!rest && remedy.may_be_straggler && !(rank->split.transfer_s > rank->mpi_s / 2))
        sentence_add(&finding->advice,
                     " A straggler that changes from step to step looks the same.");
    return true;
}

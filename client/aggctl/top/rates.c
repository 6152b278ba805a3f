/* rates.c - nodes report at their own times, so each rank's share is between two of its own
 * reports, by its own clock. */
#include "client/aggctl/top/rates.h"

#include "client/aggctl/text/field.h"
#include "common/saturating.h"
#include "common/units.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_PAUSE_NS (600 * NS_PER_S)

enum { HISTORY_REFRESHES = 60, BACKOFF_FACTOR = 9 };

struct reading {
    double wall_s, mpi_s, paused_s;
};

struct rank_readings {
    uint64_t rank;
    struct reading older, newer; /* the window opens at the older one */
    struct reading last;
    enum { PAUSE_UNKNOWN, PAUSE_OFF, PAUSE_ON } pause;
};

struct sums {
    double wall_s, mpi_s, recent_s, recent_mpi_s;
    size_t recent_ranks;
};

static double number(const json_t *row, const char *key)
{
    return json_number_value(field_get(row, key));
}

static json_t *percent(double part, double whole)
{
    return whole > 0 ? json_real(fmin(fmax(100 * part / whole, 0), 100)) : json_null();
}

static bool has_state(const json_t *row, const char *state)
{
    return strcmp(field_text(row, "state"), state) == 0;
}

/* Totals that have decreased are those of another process. */
static struct rank_readings advance(const struct rank_readings *known, const json_t *row)
{
    const struct reading now = {number(row, "wall_s"), number(row, "mpi_s"),
                                number(row, "paused_s")};
    if (!known || now.wall_s < known->last.wall_s)
        return (struct rank_readings){field_count(row, "rank"), now, now, now,
                                      now.paused_s > 0 ? PAUSE_UNKNOWN : PAUSE_OFF};
    struct rank_readings readings = *known;
    if (now.wall_s > readings.last.wall_s)
        readings.pause = now.paused_s > readings.last.paused_s ? PAUSE_UNKNOWN : PAUSE_OFF;
    else if (now.paused_s > readings.last.paused_s)
        readings.pause = PAUSE_ON;
    if (now.wall_s - readings.newer.wall_s >= RATES_WINDOW_S) {
        readings.older = readings.newer;
        readings.newer = now;
    }
    readings.last = now;
    return readings;
}

static bool is_watched(const json_t *row)
{
    return has_state(row, "running") && !field_get(row, "cap") && field_get(row, "wall_s");
}

static const char *doing_of(const json_t *row, const struct rank_readings *readings)
{
    if (!has_state(row, "running"))
        return field_text(row, "state");
    if (readings->pause == PAUSE_ON && !field_get(row, "cap"))
        return "paused";
    if (!is_watched(row))
        return "not collected";
    if (field_get(row, "in_call"))
        return field_text(row, "in_call");
    return readings->pause == PAUSE_OFF ? "outside MPI" : "outside MPI or paused";
}

/* Of a list such as "0-15,35,...". */
static bool is_listed(const char *list, uint64_t rank)
{
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ',')) {
        const uint64_t first = strtoull(list, &end, 10);
        const uint64_t last = *end == '-' ? strtoull(end + 1, &end, 10) : first;
        if (rank >= first && rank <= last)
            return true;
    }
    return false;
}

static int describe(json_t *row, const struct rank_readings *readings, const char *odd_ranks,
                    struct sums *sums)
{
    const bool is_live = is_watched(row) && readings->pause != PAUSE_ON;
    const double span_s = is_live ? readings->last.wall_s - readings->older.wall_s : 0;
    const double mpi_s = is_live ? readings->last.mpi_s - readings->older.mpi_s : 0;
    sums->wall_s += readings->last.wall_s;
    sums->mpi_s += readings->last.mpi_s;
    sums->recent_s += span_s;
    sums->recent_mpi_s += mpi_s;
    sums->recent_ranks += span_s > 0;
    return json_object_update_new(row,
                                  json_pack("{ss sb so so so}", "doing", doing_of(row, readings),
                                            "odd", is_listed(odd_ranks, readings->rank), "recent_s",
                                            span_s > 0 ? json_real(span_s) : json_null(),
                                            "recent_mpi_pct", percent(mpi_s, span_s),
                                            "recent_compute_pct", percent(span_s - mpi_s, span_s)));
}

static int count_doing(json_t *counts, const json_t *row)
{
    json_t *doing = field_get(row, "doing");
    size_t at = 0;
    while (at < json_array_size(counts) &&
           !json_equal(field_get(json_array_get(counts, at), "doing"), doing))
        at++;
    if (at == json_array_size(counts))
        return json_array_append_new(counts, json_pack("{sO si}", "doing", doing, "ranks", 1));
    json_t *entry = json_array_get(counts, at);
    const uint64_t ranks = field_count(entry, "ranks") + 1;
    json_integer_set(field_get(entry, "ranks"), (json_int_t)ranks);
    size_t place = at;
    while (place > 0 && field_count(json_array_get(counts, place - 1), "ranks") < ranks)
        place--;
    if (place == at)
        return 0;
    return json_array_insert(counts, place, entry) == 0 ? json_array_remove(counts, at + 1) : -1;
}

static int follow_run(struct rates *rates, const json_t *report)
{
    json_t *run =
        json_pack("[sI]", field_text(report, "job"), (json_int_t)field_count(report, "run"));
    if (!json_equal(run, rates->run)) {
        rates_release(rates);
        rates->run = json_incref(run);
        rates->history = json_array();
    }
    json_decref(run);
    return rates->run && rates->history ? 0 : -1;
}

static int sum_up(struct rates *rates, json_t *report, const struct sums *sums)
{
    json_t *span_s =
        sums->recent_ranks ? json_real(sums->recent_s / (double)sums->recent_ranks) : json_null();
    if (json_object_update_new(report, json_pack("{so so so}", "mpi_pct",
                                                 percent(sums->mpi_s, sums->wall_s), "recent_s",
                                                 span_s, "recent_mpi_pct",
                                                 percent(sums->recent_mpi_s, sums->recent_s))) != 0)
        return -1;
    if (!sums->recent_ranks)
        return 0;
    if (json_array_size(rates->history) == HISTORY_REFRESHES)
        json_array_remove(rates->history, 0);
    return json_array_append_new(
        rates->history, json_pack("{sO}", "recent_mpi_pct", field_get(report, "recent_mpi_pct")));
}

int rates_update(struct rates *rates, json_t *report)
{
    const json_t *rows = field_get(report, "ranks");
    const size_t count = json_array_size(rows);
    if (follow_run(rates, report) != 0 || json_object_set_new(report, "doing", json_array()) != 0)
        return -1;
    struct rank_readings *readings = calloc(count + 1, sizeof *readings);
    if (!readings)
        return -1;
    struct sums sums = {0};
    int result = 0;
    for (size_t i = 0, old = 0; i < count; i++) {
        json_t *row = json_array_get(rows, i);
        const uint64_t rank = field_count(row, "rank");
        while (old < rates->count && rates->ranks[old].rank < rank)
            old++;
        const bool is_known = old < rates->count && rates->ranks[old].rank == rank;
        readings[i] = advance(is_known ? &rates->ranks[old] : NULL, row);
        if (describe(row, &readings[i], field_text(report, "hang.odd_ranks"), &sums) != 0 ||
            count_doing(field_get(report, "doing"), row) != 0)
            result = -1;
    }
    free(rates->ranks);
    rates->ranks = readings;
    rates->count = count;
    return result == 0 ? sum_up(rates, report, &sums) : -1;
}

void rates_release(struct rates *rates)
{
    json_decref(rates->run);
    json_decref(rates->history);
    free(rates->ranks);
    rates->run = rates->history = NULL;
    rates->ranks = NULL;
    rates->count = 0;
}

struct sort_key {
    json_t *row;
    enum { ODD, FAILED, LIVE, IDLE } urgency;
    double share;
    size_t index;
};

/* The rank that spends least time in MPI is the one that the others wait for. */
static struct sort_key entry_of(json_t *row, size_t index, enum rank_order order)
{
    struct sort_key entry = {.row = row, .urgency = LIVE, .index = index};
    if (order == ORDER_RANK)
        return entry;
    const bool has_failed = has_state(row, "aborted") || has_state(row, "lost");
    const bool is_odd = json_is_true(field_get(row, "odd"));
    if (order == ORDER_TROUBLE && (is_odd || has_failed))
        entry.urgency = is_odd ? ODD : FAILED;
    else if (!is_watched(row))
        entry.urgency = IDLE;
    entry.share = number(row, field_get(row, "recent_mpi_pct") ? "recent_mpi_pct" : "mpi_pct");
    entry.share *= order == ORDER_MPI ? -1 : 1;
    return entry;
}

static int by_urgency(const void *left, const void *right)
{
    const struct sort_key *a = left, *b = right;
    if (a->urgency != b->urgency)
        return a->urgency < b->urgency ? -1 : 1;
    if (a->share != b->share)
        return a->share < b->share ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

json_t *rates_sorted(const json_t *ranks, enum rank_order order)
{
    const size_t count = json_array_size(ranks);
    struct sort_key *entries = calloc(count + 1, sizeof *entries);
    if (!entries)
        return NULL;
    for (size_t i = 0; i < count; i++)
        entries[i] = entry_of(json_array_get(ranks, i), i, order);
    qsort(entries, count, sizeof *entries, by_urgency);
    json_t *sorted = json_array();
    for (size_t i = 0; sorted && i < count; i++)
        if (json_array_append(sorted, entries[i].row) != 0) {
            json_decref(sorted);
            sorted = NULL;
        }
    free(entries);
    return sorted;
}

/* One viewer takes a tenth of the aggregator's time at most, and less when it is busy. */
uint64_t rates_pause_ns(uint64_t interval_ns, uint64_t took_ns)
{
    return max_u64(interval_ns, took_ns < LONGEST_PAUSE_NS / BACKOFF_FACTOR
                                    ? BACKOFF_FACTOR * took_ns
                                    : LONGEST_PAUSE_NS);
}

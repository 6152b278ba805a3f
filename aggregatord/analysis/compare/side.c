#include "aggregatord/analysis/compare/side.h"

#include <math.h>
#include <string.h>

#define LEAST_STRETCH 1.000001 /* less is rounding */

double member_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *member_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const json_t *row_named(const json_t *rows, const char *key, const char *name)
{
    for (size_t i = 0; name && i < json_array_size(rows); i++) {
        const char *text = member_text(json_array_get(rows, i), key);
        if (text && strcmp(text, name) == 0)
            return json_array_get(rows, i);
    }
    return NULL;
}

/* Collectives are counted in the function table, which lags behind a running job's totals. */
static double growth_since_table(const struct side *side)
{
    const json_t *functions = json_object_get(side->report, "functions");
    double tabled = 0;
    for (size_t i = 0; i < json_array_size(functions); i++)
        tabled += member_number(json_array_get(functions, i), "calls");
    return side_is(side, "running") && tabled > 0 ? fmax(side->calls / tabled, 1) : 1;
}

/* Some ranks' windows end before the wall time: at a cap on bytes, or at an older report. The
 * report's throughput allows for that, and so tells how far the totals fall short. */
static void stretch_to_wall(struct side *side, double sent_bytes_per_s)
{
    const double stretch = sent_bytes_per_s * side->wall_s / side->sent_bytes;
    if (!isfinite(stretch) || stretch < LEAST_STRETCH)
        return;
    side->compute_s *= stretch;
    side->mpi_s *= stretch;
    side->calls *= stretch;
    side->collective_calls *= stretch;
    side->sent_bytes *= stretch;
}

struct side side_of(const json_t *report, size_t index)
{
    const json_t *coverage = json_object_get(report, "coverage");
    const json_t *summary = json_object_get(report, "summary");
    struct side side = {
        .report = report,
        .letter = {(char)('A' + index)},
        .state = member_text(report, "state"),
        .cap = member_text(coverage, "cap"),
        .interconnect = member_text(summary, "interconnect"),
        .ranks = member_number(coverage, "world_size"),
        .ranks_seen = member_number(coverage, "ranks_seen"),
        .nodes = member_number(coverage, "nodes"),
        .threads = member_number(summary, "openmp_threads"),
        .window_start_s = fmax(member_number(coverage, "window_start_s"), 0),
        .paused_s = fmax(member_number(coverage, "paused_s"), 0),
        .wall_s = member_number(summary, "wall_s"),
        .compute_s = member_number(summary, "compute_s"),
        .mpi_s = member_number(summary, "mpi_s"),
        .load_balance = member_number(summary, "load_balance"),
        .load_balance_over_time = member_number(summary, "load_balance_over_time"),
        .communication_efficiency = member_number(summary, "communication_efficiency"),
        .core_wait_s = member_number(summary, "slowest_core_wait_s"),
        .cpu_s = member_number(summary, "slowest_cpu_s"),
        .calls = member_number(summary, "calls"),
        .collective_calls = member_number(summary, "collective_calls"),
        .sent_bytes = member_number(summary, "sent_bytes"),
    };
    side.collective_calls *= growth_since_table(&side);
    stretch_to_wall(&side, member_number(summary, "sent_bytes_per_s"));
    return side;
}

bool side_is(const struct side *side, const char *state)
{
    return side->state && strcmp(side->state, state) == 0;
}

bool side_is_whole(const struct side *side)
{
    return side_is(side, "finished") && !side->cap && side->window_start_s == 0 &&
           side->paused_s == 0;
}

static bool programs_match(const struct side *a, const struct side *b, bool in_shares)
{
    const json_t *ours = json_object_get(a->report, "programs");
    const json_t *theirs = json_object_get(b->report, "programs");
    const size_t count = json_array_size(ours);
    if (count == 0 || json_array_size(theirs) == 0)
        return true;
    for (size_t i = 0; i < count; i++) {
        const json_t *program = json_array_get(ours, i);
        const json_t *twin = row_named(theirs, "program", member_text(program, "program"));
        if (!twin || (in_shares && member_number(program, "ranks") * b->ranks_seen !=
                                       member_number(twin, "ranks") * a->ranks_seen))
            return false;
    }
    return count == json_array_size(theirs);
}

bool sides_share_program_names(const struct side *a, const struct side *b)
{
    return programs_match(a, b, false);
}

bool sides_share_programs(const struct side *a, const struct side *b)
{
    return programs_match(a, b, true);
}

/* By its share, since the table may be older than the totals and may count other threads. */
double side_function_s(const struct side *side, const json_t *function)
{
    if (side->mpi_s == 0 && member_number(function, "time_s") == 0)
        return 0;
    return side->mpi_s * member_number(function, "mpi_time_pct") / 100;
}

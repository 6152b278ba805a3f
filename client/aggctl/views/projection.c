#include "client/aggctl/views/projection.h"

#include "client/aggctl/text/csv.h"
#include "client/aggctl/views/summary.h"

#include <math.h>

#define NOTABLE_RANGE 0.02 /* of the projected time */
#define SAME_SHARE 0.005

// clang-format off
#define SIDE_KEYS(prefix)                                                   \
    {.key = prefix "compute_s"}, {.key = prefix "imbalance_s"},             \
    {.key = prefix "quick_wait_s"}, {.key = prefix "communication_s"},      \
    {.key = prefix "slowest_rank"}, {.key = prefix "slowest_compute_s"}

static const struct column record[] = {
    {.key = "job"}, {.key = "run"}, {.key = "state"}, {.key = "wall_s"},
    {.key = "projected_wall_s"}, {.key = "least_wall_s"}, {.key = "most_wall_s"},
    {.key = "speedup"}, SIDE_KEYS(""), SIDE_KEYS("projected_"), {.key = "changed_ranks"},
    {.key = "phases"}, {.key = "interval_s"}, {0},
};
// clang-format on

static const struct part {
    const char *name, *key, *projected_key;
} parts[] = {
    {"Mean compute", "compute_s", "projected_compute_s"},
    {"Imbalance", "imbalance_s", "projected_imbalance_s"},
    {"Quick waits", "quick_wait_s", "projected_quick_wait_s"},
    {"Communication", "communication_s", "projected_communication_s"},
    {"Wall time", "wall_s", "projected_wall_s"},
};

static double number_of(const json_t *answer, const char *key)
{
    return json_number_value(field_get(answer, key));
}

static void print_result(FILE *out, const json_t *answer)
{
    const double wall_s = number_of(answer, "wall_s");
    const double projected_s = number_of(answer, "projected_wall_s");
    struct prose line = {""};
    prose_append(&line, "It would take %s instead of %s",
                 field_show(answer, "projected_wall_s", UNIT_SECONDS).text,
                 field_show(answer, "wall_s", UNIT_SECONDS).text);
    if (fabs(projected_s - wall_s) < SAME_SHARE * wall_s)
        prose_append(&line, ": no gain");
    else if (projected_s > wall_s)
        prose_append(&line, ": %.2f times as long", projected_s / wall_s);
    else if (field_get(answer, "speedup"))
        prose_append(&line, ": %.0f%% less, or %.2f times as fast",
                     100 * (wall_s - projected_s) / wall_s, number_of(answer, "speedup"));
    prose_append(&line, ".");
    if (number_of(answer, "most_wall_s") - number_of(answer, "least_wall_s") >
        NOTABLE_RANGE * projected_s)
        prose_append(&line, " The waits could also be read so as to give from %s to %s.",
                     field_show(answer, "least_wall_s", UNIT_SECONDS).text,
                     field_show(answer, "most_wall_s", UNIT_SECONDS).text);
    prose_print(out, "", line.text);
}

/* The other ranks may take far longer, so this is no speed-up of the run. */
static void print_result_alone(FILE *out, const json_t *answer)
{
    fprintf(out, "The chosen ranks alone would take %s; the whole run took %s.\n",
            field_show(answer, "projected_wall_s", UNIT_SECONDS).text,
            field_show(answer, "wall_s", UNIT_SECONDS).text);
}

static void print_row(FILE *out, const char *name, const char *measured, const char *projected)
{
    fprintf(out, "  %-14s %10s %10s\n", name, measured, projected);
}

static void print_parts(FILE *out, const json_t *answer)
{
    print_row(out, "", "Measured", "Projected");
    for (const struct part *part = parts; part < parts + sizeof parts / sizeof *parts; part++)
        print_row(out, part->name, field_show(answer, part->key, UNIT_SECONDS).text,
                  field_show(answer, part->projected_key, UNIT_SECONDS).text);
    const bool has_slowest = number_of(answer, "projected_slowest_compute_s") >
                             (1 + SAME_SHARE) * number_of(answer, "projected_compute_s");
    print_row(out, "Slowest rank", field_show(answer, "slowest_rank", UNIT_NUMBER).text,
              has_slowest ? field_show(answer, "projected_slowest_rank", UNIT_NUMBER).text : "-");
}

static void print_text(FILE *out, const json_t *answer, bool ignores_mpi)
{
    summary_print_heading(out, answer);
    fputc('\n', out);
    if (ignores_mpi &&
        field_count(answer, "changed_ranks") < field_count(answer, "coverage.ranks_seen"))
        print_result_alone(out, answer);
    else
        print_result(out, answer);
    fputc('\n', out);
    print_parts(out, answer);
    fputs("\nAssumptions:\n", out);
    prose_print_each(out, "- ", field_get(answer, "assumptions"));
}

int projection_print(FILE *out, const json_t *answer, bool ignores_mpi, enum format format,
                     struct error *err)
{
    if (!field_get(answer, "projected_wall_s"))
        return error_set(err, "the aggregator's answer is not a projection");
    if (format == FORMAT_JSON)
        return format_print_json(out, answer, err);
    if (format == FORMAT_TEXT) {
        print_text(out, answer, ignores_mpi);
        return 0;
    }
    csv_log_sentences(field_get(answer, "notes"));
    csv_log_sentences(field_get(answer, "assumptions"));
    csv_print_header(out, record);
    csv_print_row(out, record, answer);
    return 0;
}

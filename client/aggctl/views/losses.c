#include "client/aggctl/views/losses.h"

#include "client/aggctl/text/csv.h"
#include "common/units.h"

#include <math.h>
#include <string.h>

enum { HOUR_S = 3600 };

/* Below this, some of a row's time is worth a mention as not measured. */
#define WHOLE_PCT 99.5

// clang-format off
#define FIGURE_COLUMNS                                                       \
    {"lost_h", "Lost", UNIT_FIGURE, SHOW_ALWAYS},                            \
    {"mpi_lost_h", "To MPI", UNIT_FIGURE, SHOW_ALWAYS},                      \
    {"imbalance_lost_h", "To imbalance", UNIT_FIGURE, SHOW_ALWAYS},          \
    {"lost_pct", "Share", UNIT_PERCENT, SHOW_ALWAYS},                        \
    {"core_h", "Used", UNIT_FIGURE, SHOW_ALWAYS},                            \
    {"partly_pct", "Measured", UNIT_PERCENT, SHOW_IF_KNOWN},                 \
    {"runs", "Runs", UNIT_COUNT, SHOW_ALWAYS}
#define FIGURE_KEYS                                                          \
    {.key = "runs"}, {.key = "core_s"}, {.key = "measured_core_s"},          \
    {.key = "measured_pct"}, {.key = "lost_core_s"}, {.key = "lost_pct"},    \
    {.key = "mpi_lost_core_s"}, {.key = "imbalance_lost_core_s"}

static const struct layout {
    const char *by;
    struct column text[12], csv[15];
} layouts[] = {
    {"job",
     {{"job", "Job", UNIT_ID, SHOW_ALWAYS}, {"user", "User", UNIT_TEXT, SHOW_ALWAYS},
      {"application", "Application", UNIT_TEXT, SHOW_ALWAYS}, FIGURE_COLUMNS},
     {{.key = "job"}, {.key = "uid"}, {.key = "user"}, {.key = "job_name"}, {.key = "account"},
      {.key = "application"}, FIGURE_KEYS}},
    {"user",
     {{"user", "User", UNIT_ID, SHOW_ALWAYS}, FIGURE_COLUMNS},
     {{.key = "user"}, {.key = "uid"}, FIGURE_KEYS}},
    {"account",
     {{"account", "Account", UNIT_ID, SHOW_ALWAYS}, FIGURE_COLUMNS},
     {{.key = "account"}, FIGURE_KEYS}},
    {"application",
     {{"application", "Application", UNIT_TEXT, SHOW_ALWAYS}, FIGURE_COLUMNS},
     {{.key = "application"}, FIGURE_KEYS}},
};
// clang-format on

/* Three digits, or all that are whole. */
static json_t *hours_of(const json_t *seconds)
{
    if (!seconds)
        return json_null();
    const double hours = json_number_value(seconds) / HOUR_S;
    if (hours >= 99.95)
        return json_string(units_count((uint64_t)fmin(round(hours), 0x1p63)).text);
    if (hours < 0.000005)
        return json_string("0");
    return json_sprintf("%.*f", (int)fmin(2 - floor(log10(hours)), 5), hours);
}

static bool is_partly_measured(const json_t *row)
{
    const json_t *share = field_get(row, "measured_pct");
    return share && json_number_value(share) < WHOLE_PCT;
}

static int add_texts(json_t *row, bool shows_measured)
{
    return json_object_update_new(
        row, json_pack("{so so so so sO?}", "lost_h", hours_of(field_get(row, "lost_core_s")),
                       "mpi_lost_h", hours_of(field_get(row, "mpi_lost_core_s")),
                       "imbalance_lost_h", hours_of(field_get(row, "imbalance_lost_core_s")),
                       "core_h", hours_of(field_get(row, "core_s")), "partly_pct",
                       shows_measured ? field_get(row, "measured_pct") : NULL));
}

static void print_sums(FILE *out, const json_t *all)
{
    const uint64_t runs = field_count(all, "runs");
    fprintf(out, "Core-hours of %s ended run%s: %s used", units_count(runs).text,
            runs == 1 ? "" : "s", field_text(all, "core_h"));
    if (field_get(all, "lost_h"))
        fprintf(out, ", %s lost to MPI and %s to imbalance", field_text(all, "mpi_lost_h"),
                field_text(all, "imbalance_lost_h"));
    fputs(".\n\n", out);
}

static int print_text(FILE *out, json_t *answer, const struct column *columns)
{
    json_t *all = field_get(answer, "all"), *rows = field_get(answer, "rows");
    if (json_array_size(rows) == 0) {
        fputs("No run that has ended matches.\n", out);
        return 0;
    }
    bool partly = is_partly_measured(all);
    for (size_t i = 0; i < json_array_size(rows); i++)
        partly |= is_partly_measured(json_array_get(rows, i));
    int result = add_texts(all, partly);
    for (size_t i = 0; i < json_array_size(rows); i++)
        result |= add_texts(json_array_get(rows, i), partly);
    if (result != 0)
        return -1;
    print_sums(out, all);
    table_print(out, &(struct table){.columns = columns, .rows = rows});
    if (json_is_true(field_get(answer, "more")))
        fputs("and more: raise --limit\n", out);
    if (partly)
        fprintf(out,
                "\nIn all, %s of the time was measured: some runs were capped, paused or partly "
                "collected.\nLosses and shares are of the measured time alone, so such runs have "
                "lost more than is shown.\n",
                field_show(all, "measured_pct", UNIT_PERCENT).text);
    return 0;
}

int losses_print(FILE *out, json_t *answer, enum format format, struct error *err)
{
    if (format == FORMAT_JSON)
        return format_print_json(out, answer, err);
    const struct layout *layout = layouts;
    while (strcmp(layout->by, field_text(answer, "by")) != 0)
        if (++layout == layouts + sizeof layouts / sizeof *layouts)
            return error_set(err, "the aggregator's answer is not a ranking");
    if (format == FORMAT_CSV)
        csv_print(out, layout->csv, field_get(answer, "rows"));
    else if (print_text(out, answer, layout->text) != 0)
        return error_set(err, "out of memory");
    return 0;
}

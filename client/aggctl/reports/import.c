/* import.c - aggctl import: a results folder as a SQLite database. */
#include "aggregatord/offline.h"
#include "client/aggctl/command.h"
#include "client/aggctl/source/progress.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/prose.h"
#include "common/log.h"
#include "common/text.h"

#include <inttypes.h>
#include <limits.h>

static const struct column count_columns[] = {
    {.key = "files"},   {.key = "runs"},       {.key = "records"},
    {.key = "damaged"}, {.key = "added_runs"}, {0},
};

static void print_text(const struct folder_counts *counts, const char *database)
{
    char word[PATH_MAX];
    if (counts->added_runs)
        printf("Imported %" PRIu64 " run%s from %" PRIu64 " file%s.", counts->added_runs,
               plural(counts->added_runs), counts->files, plural(counts->files));
    else
        printf("%s: the folder's %" PRIu64 " run%s had been imported before.",
               counts->changed ? "Added newer records" : "Nothing new", counts->runs,
               plural(counts->runs));
    printf("\nTo list them: aggctl jobs --from %s\n",
           text_to_shell_word(database, word, sizeof word));
}

static int print_data(const struct folder_counts *counts, enum format format, struct error *err)
{
    json_t *row =
        json_pack("{sI sI sI sI sI}", "files", (json_int_t)counts->files, "runs",
                  (json_int_t)counts->runs, "records", (json_int_t)counts->records, "damaged",
                  (json_int_t)counts->damaged, "added_runs", (json_int_t)counts->added_runs);
    return format_print_row(stdout, count_columns, row, format, err);
}

enum exit_status command_import(int argc, char **argv, struct error *err)
{
    const char *database = NULL;
    const char *format_name = NULL;
    const struct option_spec options[] = {
        {"db", OPTION_TEXT, &database, "FILE", "the database; made if it does not exist", 0},
        format_option(&format_name),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl import",
        .operands = "DIR --db FILE",
        .about = "Adds a results folder to a SQLite database. A repeat changes nothing.",
        .example = "aggctl import mpiwatch-1234 --db runs.db",
        .options = options,
    };
    enum exit_status status;
    enum format format;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (first != argc - 1 || !database) {
        error_describe(err, "give one results folder and --db FILE, as in '%s'", spec.example);
        return EXIT_USAGE;
    }
    if (format_parse(format_name, &format, err) != 0)
        return EXIT_USAGE;
    struct folder_counts counts;
    struct progress_line progress;
    const int result =
        offline_import(argv[first], database, progress_begin(&progress), &counts, err);
    progress_end(&progress);
    if (result != 0)
        return EXIT_FAILED;
    if (counts.damaged)
        log_line("passed over %" PRIu64 " damaged piece%s in %s", counts.damaged,
                 plural(counts.damaged), argv[first]);
    if (format != FORMAT_TEXT)
        return print_data(&counts, format, err) == 0 ? EXIT_DONE : EXIT_FAILED;
    print_text(&counts, database);
    return EXIT_DONE;
}

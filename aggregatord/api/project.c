#include "aggregatord/api/project.h"

static int read_flag(struct parameters *parameters, const char *name, bool *flag, struct error *err)
{
    static const char *const words[] = {"0", "1", "false", "true", NULL};
    size_t position = 0;
    const int result = parameters_choice(parameters, name, words, &position, err);
    *flag = position % 2 == 1;
    return result;
}

int project_read(struct what_if *what_if, struct parameters *parameters, struct error *err)
{
    struct what_if_request request = {.speedup = parameters_text(parameters, "speedup"),
                                      .parts = parameters_text(parameters, "parts"),
                                      .ranks = parameters_text(parameters, "ranks")};
    if (read_flag(parameters, "balanced", &request.balanced, err) != 0 ||
        read_flag(parameters, "ignore_mpi", &request.ignores_mpi, err) != 0)
        return -1;
    return what_if_parse(what_if, &request, err);
}

enum report_status project_entry(const struct reader *reader, struct catalog_entry *entry,
                                 const struct what_if *what_if, json_t **document,
                                 struct error *err)
{
    *document = NULL;
    const enum thinned thinned = thinning_of(reader->database, entry->id);
    if (thinned >= THINNED_TO_SUMMARY) {
        error_describe(err, "cannot project this run: its per-rank tables were deleted to keep the "
                            "store within its size");
        return REPORT_NO_MATCH;
    }
    error_describe(err, "out of memory");
    struct run *run = load_run(reader, entry->id, thinned == THINNED_NOT ? LOAD_TIMELINE : 0);
    if (!run)
        return REPORT_FAILED;
    catalog_refresh(reader, entry, run);
    database_renew_reading(reader->database);
    const enum report_status status = projection_build(run, what_if, document, err);
    run_destroy(run);
    return status;
}

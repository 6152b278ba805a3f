/* results.c - writes the results folder of simulated runs, at once, for tests/bench/scale. */
#include "common/clock.h"
#include "common/log.h"
#include "common/options.h"
#include "common/saturating.h"
#include "common/units.h"
#include "tests/bench/load/actor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RANK_HOURS 1e5

struct settings {
    uint64_t runs, ranks, duration_ns, padding_pct, slow_rank;
};

static int keep(void *file, const struct frame *frame, struct error *err)
{
    return fwrite(frame->bytes, frame->size, 1, file) == 1
               ? 0
               : error_set(err, "cannot write: %s", strerror(errno));
}

static int write_part(const struct stage *stage, const struct subject *subject,
                      uint64_t duration_ns, struct error *err)
{
    char path[64];
    snprintf(path, sizeof path, "%" PRIu64 "-%s" FRAME_FILE_SUFFIX, subject->job, subject->node);
    return actor_write_file(path, stage, subject, duration_ns, err);
}

static int write_runs(const struct stage *stage, const struct settings *settings, struct error *err)
{
    char node[24];
    struct subject subject = {.world_size = (uint32_t)settings->ranks,
                              .start_unix_ns = clock_ns(CLOCK_REALTIME) - settings->duration_ns,
                              .node = node,
                              .slow_rank = settings->slow_rank};
    for (subject.job = 1; subject.job <= settings->runs; subject.job++)
        for (uint32_t first = 0; first < subject.world_size; first += NODE_RANKS) {
            snprintf(node, sizeof node, "node%05" PRIu32, first / NODE_RANKS);
            subject.first_rank = first;
            subject.ranks = (uint32_t)min_u64(NODE_RANKS, subject.world_size - first);
            if (write_part(stage, &subject, settings->duration_ns, err) != 0)
                return -1;
        }
    return 0;
}

int main(int argc, char **argv)
{
    struct settings settings = {.runs = 1, .ranks = 400, .duration_ns = 60 * NS_PER_S};
    const struct option_spec options[] = {
        {"runs", OPTION_COUNT, &settings.runs, "N", "whose jobs count from 1", 0},
        {"ranks", OPTION_COUNT, &settings.ranks, "N", "of each run, 64 on a node", 0},
        {"duration", OPTION_DURATION, &settings.duration_ns, "DURATION", "of each run", 0},
        {"padding", OPTION_COUNT, &settings.padding_pct, "PERCENT", "more bytes in records", 0},
        {"slow-rank", OPTION_COUNT, &settings.slow_rank, "N", "above 0; it hardly waits", 0},
        {0}};
    const struct command_spec command = {
        .name = "results",
        .about = "Fills the current folder with the results of simulated runs.",
        .example = "results --ranks 400 --duration 4h",
        .options = options};
    enum exit_status status;
    if (options_parse(&command, argc, argv, &status) < 0)
        return (int)status;
    const double hours = (double)max_u64(settings.duration_ns / NS_PER_S, 600) / 3600;
    if (settings.duration_ns < NS_PER_S ||
        (double)settings.runs * (double)settings.ranks * hours > MOST_RANK_HOURS) {
        log_line("give a --duration of 1s or more, and at most %.0f rank-hours", MOST_RANK_HOURS);
        return EXIT_FAILURE;
    }
    struct error err;
    struct stage stage = {.codec = codec_create(&err), .keep = keep};
    stage.tables = stage.codec ? tables_create(settings.padding_pct, &err) : NULL;
    const int result = stage.tables ? write_runs(&stage, &settings, &err) : -1;
    if (result != 0)
        log_line("%s", err.text);
    tables_destroy(stage.tables);
    codec_destroy(stage.codec);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* finished_run.c - between two slices a late record may arrive, or the daemon may die. The run's
 * ticket, its row in due_summaries, covers both: each slice checks that it is still there, and only
 * the last one removes it. */
#include "aggregatord/store/runs/finished_run.h"

#include "aggregatord/analysis/figures/core_time.h"
#include "aggregatord/store/runs/partitions.h"
#include "aggregatord/store/runs/silence.h"
#include "aggregatord/store/runs/stored_replay.h"
#include "aggregatord/store/runs/thinning.h"
#include "aggregatord/store/runs/user_usage.h"

#include <stdlib.h>

struct finished_run {
    int64_t ticket;
    int64_t run_id;
    struct run *run;
    struct figures *figures;
    struct core_time core_time;
    struct stored_report documents[STORED_DOCUMENTS]; /* the replay has no body without a trace */
    struct trace_reader *trace;
    bool omits_ranks;
    struct write_position {
        size_t table;
        bool cleared;
        size_t row;
        bool done;
    } position;
};

void finished_run_invalidate(struct database *database, int64_t run_id)
{
    const struct value *run = VALUES(INTEGER(run_id));
    if (database_integer(database, "SELECT closed FROM runs WHERE id = ?1", run, true))
        return;
    database_run(database, "UPDATE runs SET state = 'running' WHERE id = ?1 AND state <> 'running'",
                 run);
    database_run(database, "DELETE FROM due_summaries WHERE run_id = ?1", run);
    database_run(database,
                 "INSERT INTO due_summaries (run_id) SELECT ?1 WHERE NOT EXISTS (SELECT 1"
                 " FROM parts INDEXED BY live_parts WHERE run_id = ?1 AND status = 'live')",
                 run);
}

struct finished_run *finished_run_load_next(const struct reader *reader, int64_t *ticket)
{
    sqlite3_stmt *due = database_query(
        reader->database,
        "SELECT ticket, run_id FROM due_summaries WHERE ticket > ?1 ORDER BY ticket LIMIT 1",
        VALUES(INTEGER(*ticket)));
    if (!database_next(reader->database, due))
        return NULL;
    *ticket = sqlite3_column_int64(due, 0);
    struct finished_run *summary = calloc(1, sizeof *summary);
    if (!summary) {
        database_fail(reader->database, "out of memory");
        return NULL;
    }
    summary->ticket = *ticket;
    summary->run_id = sqlite3_column_int64(due, 1);
    summary->run = load_run(reader, summary->run_id, LOAD_TIMELINE | LOAD_BREAKDOWNS);
    if (summary->run) {
        summary->trace = stored_replay_open(reader->database, summary->run_id, summary->run);
        return summary;
    }
    finished_run_destroy(summary);
    return NULL;
}

/* A queued summary holds no timeline. */
int finished_run_work_out(struct finished_run *summary, struct error *err)
{
    stored_replay_work_out(summary->trace, summary->run);
    summary->trace = NULL;
    const struct replayed *replayed = run_trace(summary->run)->replayed;
    summary->figures = figures_create(summary->run, NULL, err);
    if (!summary->figures ||
        (replayed && stored_replay_pack(&summary->documents[STORED_REPLAY], replayed, err) != 0))
        return -1;
    summary->core_time = core_time_of(summary->figures);
    for (enum document_view view = 0; view < STORED_REPORT_KINDS; view++)
        if (stored_report_pack(&summary->documents[view], summary->figures, view, err) != 0)
            return -1;
    run_drop_timelines(summary->run);
    run_drop_frames(summary->run);
    return 0;
}

struct finished_run *finished_run_create_next(const struct reader *reader, int64_t *ticket)
{
    struct error err = {"out of memory"};
    struct finished_run *summary = finished_run_load_next(reader, ticket);
    if (!summary || finished_run_work_out(summary, &err) == 0)
        return summary;
    database_fail(reader->database, err.text);
    finished_run_destroy(summary);
    return NULL;
}

void finished_run_destroy(struct finished_run *summary)
{
    if (!summary)
        return;
    for (size_t i = 0; i < STORED_DOCUMENTS; i++)
        free(summary->documents[i].body);
    trace_reader_destroy(summary->trace);
    figures_destroy(summary->figures);
    run_destroy(summary->run);
    free(summary);
}

uint64_t finished_run_trace_bytes(const struct finished_run *summary)
{
    return summary->trace ? trace_reader_source(summary->trace)->bytes : 0;
}

size_t finished_run_rows(const struct finished_run *summary)
{
    const struct figures *figures = summary->figures;
    return 1 + figures->node_count + figures->group.ranks + figures->function_count;
}

/* Each of these four returns false, and writes nothing, past its last row. */

static bool write_node(struct database *database, const struct finished_run *summary, size_t row)
{
    if (row == summary->figures->node_count)
        return false;
    const struct node_figures *node = &summary->figures->nodes[row];
    const struct group_figures *group = &node->group;
    database_run(database,
                 "INSERT INTO nodes (run_id, node, ranks, mpi_s, compute_s, mpi_pct, load_balance,"
                 " sent_bytes, sent_bytes_per_s) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(INTEGER(summary->run_id), TEXT(node->name), INTEGER(group->ranks),
                        REAL(group->mpi_s), REAL(group->compute_s), REAL(group->mpi_pct),
                        REAL(group->load_balance), INTEGER(group->sent_bytes),
                        REAL(group->sent_bytes_per_s)));
    return true;
}

static bool write_rank(struct database *database, const struct finished_run *summary, size_t row)
{
    const struct figures *figures = summary->figures;
    if (row == figures->group.ranks || summary->omits_ranks)
        return false;
    const struct rank_figures *rank = &figures->ranks[row];
    database_run(
        database,
        "INSERT INTO ranks (run_id, rank, node, program, state, wall_s, mpi_s, compute_s,"
        " cpu_s, calls, sent_bytes, received_bytes, peak_rss_bytes)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
        VALUES(INTEGER(summary->run_id), INTEGER(rank->rank), TEXT(figures->nodes[rank->node].name),
               TEXT(figures->programs[rank->program].name), TEXT(run_state_name(rank->state)),
               REAL(rank->wall_s), REAL(rank->mpi_s), REAL(rank->compute_s), REAL(rank->cpu_s),
               INTEGER(rank->calls), INTEGER(rank->sent_bytes), INTEGER(rank->received_bytes),
               INTEGER(rank->peak_rss_bytes)));
    return true;
}

static bool write_function(struct database *database, const struct finished_run *summary,
                           size_t row)
{
    if (row == summary->figures->function_count)
        return false;
    const struct function_figures *function = &summary->figures->functions[row];
    database_run(database,
                 "INSERT INTO functions (run_id, name, calls, time_s, sent_bytes, received_bytes)"
                 " VALUES (?, ?, ?, ?, ?, ?)",
                 VALUES(INTEGER(summary->run_id), TEXT(function->name), INTEGER(function->calls),
                        REAL(function->time_s), INTEGER(function->sent_bytes),
                        INTEGER(function->received_bytes)));
    return true;
}

static bool write_document(struct database *database, const struct finished_run *summary,
                           size_t row)
{
    if (row == STORED_DOCUMENTS || !summary->documents[row].body)
        return false;
    stored_report_write(database, summary->run_id, (enum document_view)row,
                        &summary->documents[row]);
    return true;
}

static void write_run(struct database *database, const struct finished_run *summary)
{
    const struct figures *figures = summary->figures;
    const struct group_figures *group = &figures->group;
    const struct core_time *time = &summary->core_time;
    const bool again =
        database_integer(database, "SELECT revision NOT NULL FROM runs WHERE id = ?1",
                         VALUES(INTEGER(summary->run_id)), false);
    database_run(database, "UPDATE store SET revision = max(revision + 1, ?1)",
                 VALUES(INTEGER(silence_now_unix_s() * 1e6)));
    database_run(
        database,
        "UPDATE runs SET (state, label, library, programs, ranks_seen, nodes, elapsed_s, wall_s,"
        " rank_seconds, mpi_s, compute_s, mpi_pct, load_balance, communication_efficiency,"
        " parallel_efficiency, slowest_rank, sent_bytes, collected_bytes, ranks_expected,"
        " core_s, measured_core_s, mpi_lost_core_s, imbalance_lost_core_s, revision, settled_s)"
        " = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,"
        " (SELECT revision FROM store), (SELECT clock_s FROM store)) WHERE id = ?",
        VALUES(TEXT(run_state_name(figures->state)), TEXT(figures->label), TEXT(figures->library),
               TEXT(figures->program_names), INTEGER(figures->ranks_seen),
               INTEGER(figures->node_count), REAL(figures->elapsed_s), REAL(group->wall_s),
               REAL(figures->rank_seconds), REAL(group->mpi_s), REAL(group->compute_s),
               REAL(group->mpi_pct), REAL(group->load_balance),
               REAL(group->communication_efficiency), REAL(group->parallel_efficiency),
               INTEGER_IF(group->slowest, group->slowest ? group->slowest->rank : 0),
               INTEGER(group->sent_bytes), INTEGER(load_collected_bytes(database, summary->run_id)),
               INTEGER(figures->ranks_expected), REAL(time->core_s), REAL(time->measured_s),
               REAL(time->mpi_lost_s), REAL(time->imbalance_lost_s), INTEGER(summary->run_id)));
    user_usage_add_rows(database, summary->run_id, again);
    partitions_credit(database, summary->run_id);
    database_run(database, "DELETE FROM due_summaries WHERE ticket = ?1",
                 VALUES(INTEGER(summary->ticket)));
    if (summary->omits_ranks)
        thinning_apply(database, summary->run_id, THINNED_TO_SUMMARY);
}

static const struct table {
    const char *clear_some;
    bool (*write_row)(struct database *database, const struct finished_run *summary, size_t row);
} tables[] = {
    {DELETE_SOME("nodes", "node"), write_node},
    {DELETE_SOME("ranks", "rank"), write_rank},
    {DELETE_SOME("functions", "name"), write_function},
    {DELETE_SOME("documents", "view"), write_document},
};

/* Returns how many rows it changed, `most` at most. */
static size_t advance(struct finished_run *summary, struct database *database, size_t most)
{
    struct write_position *position = &summary->position;
    if (position->table == sizeof tables / sizeof *tables) {
        write_run(database, summary);
        position->done = true;
        return 1;
    }
    const struct table *table = &tables[position->table];
    if (!position->cleared) {
        const size_t deleted = database_run(database, table->clear_some,
                                            VALUES(INTEGER(summary->run_id), INTEGER(most)));
        position->cleared = deleted < most;
        return deleted;
    }
    if (table->write_row(database, summary, position->row++))
        return 1;
    *position = (struct write_position){.table = position->table + 1};
    return 0;
}

bool finished_run_write_slice(struct finished_run *summary, struct database *database,
                              size_t *rows_left)
{
    if (!database_integer(database, "SELECT 1 FROM due_summaries WHERE ticket = ?1",
                          VALUES(INTEGER(summary->ticket)), false))
        return true;
    while (*rows_left > 0 && !summary->position.done)
        *rows_left -= advance(summary, database, *rows_left);
    return summary->position.done;
}

void finished_run_omit_ranks(struct finished_run *summary)
{
    summary->omits_ranks = true;
}

void finished_run_rewind(struct finished_run *summary)
{
    summary->position = (struct write_position){0};
}

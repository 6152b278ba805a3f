/* writer.c - each round is one transaction: a slice of eviction, the records that are waiting, a
 * sweep for silent parts and a slice of summary rows. A round that fails puts its records back and
 * is tried again, so nothing is acknowledged, and the links stop reading once the queue is full.
 *
 * A part must not be marked silent for time in which we could not have heard it: before we started,
 * while commits failed, while this process was stopped, or across a step of the wall clock. Each of
 * these shows as a gap between two commits. Nor is there a sweep while records are still queued. */
#include "aggregatord/store/writer.h"

#include "aggregatord/store/retention/write_quota.h"
#include "aggregatord/store/runs/intake.h"
#include "aggregatord/store/runs/silence.h"
#include "common/array.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/log_throttle.h"
#include "common/text.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SUMMARIES = 256,
    MOST_SUMMARY_ROWS = 100000,
    GATHER_MS = 25,       /* between commits, so that a busy cluster's records share their syncs */
    BUSY_GATHER_MS = 150, /* and, after a round of BUSY_SENDERS, also their pages */
    BUSY_SENDERS = 32,
    IDLE_MS = 1000,
    RETRY_MS = 1000,
    SWEEP_S = 1,
    LONGEST_GAP_S = 5,
};

struct writer {
    void (*committed)(void *context);
    void *context;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t round_ended;
    bool stopping;
    struct store_limits limits;
    uint64_t commits;
    struct error failure; /* of the last round; empty if that was written */
    struct deliveries waiting;
    struct deliveries done;
    struct finished_run *summaries[MOST_SUMMARIES]; /* others only append */
    size_t summary_count;
    size_t summary_rows;
    int64_t *invalid_runs; /* others only append */
    size_t invalid_count;
    size_t invalid_taken; /* by the round under way */

    /* Only the writer's thread uses these. */
    struct database *database;
    struct write_quota *quota;
    struct codec *codec;
    struct deliveries round;
    double listened_unix_s;
    double swept_unix_s;
    struct log_throttle failures;
    bool failure_logged;
};

/* Waits, with the lock held, for work or for `deadline_ns`. False once that has passed. */
static bool wait_until(struct writer *writer, uint64_t deadline_ns)
{
    const struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S),
                                      (long)(deadline_ns % NS_PER_S)};
    return !writer->stopping &&
           pthread_cond_timedwait(&writer->work_arrived, &writer->lock, &deadline) == 0;
}

static void await_work(struct writer *writer, uint64_t pause_ms)
{
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    while (pause_ms > 0 && wait_until(writer, now_ns + pause_ms * NS_PER_MS))
        continue;
    while (STAILQ_EMPTY(&writer->waiting) && writer->summary_count == 0 &&
           writer->invalid_count == 0 && wait_until(writer, now_ns + IDLE_MS * NS_PER_MS))
        continue;
}

struct round {
    struct store_limits limits;
    struct round_quota allowed;
    size_t summaries; /* that may be worked on */
    size_t senders;
    bool caught_up;
    size_t summaries_done;
};

static void take_records(struct writer *writer, struct round *round)
{
    pthread_mutex_lock(&writer->lock);
    size_t bytes = 0;
    const void *sender = NULL;
    for (size_t count = 0; count < round->allowed.records && bytes < round->allowed.bytes &&
                           !STAILQ_EMPTY(&writer->waiting);
         count++) {
        struct delivery *delivery = STAILQ_FIRST(&writer->waiting);
        STAILQ_REMOVE_HEAD(&writer->waiting, next);
        STAILQ_INSERT_TAIL(&writer->round, delivery, next);
        bytes += delivery->size;
        round->senders += delivery->sender != sender;
        sender = delivery->sender;
    }
    round->caught_up = STAILQ_EMPTY(&writer->waiting);
    pthread_mutex_unlock(&writer->lock);
}

/* A record that cannot fit is refused, or it would block for ever the later records that free
 * room. */
static int admit(struct writer *writer, const struct delivery *delivery,
                 const struct round_quota *allowed, double now_unix_s, struct error *refusal)
{
    if (delivery->size > allowed->largest_record_bytes)
        return error_set(refusal, "a record of %s is too large for the aggregator's --max-size",
                         units_size((double)delivery->size).text);
    struct frame frame;
    if (frame_parse(delivery->frame, delivery->size, &frame, refusal) != FRAME_WHOLE)
        return -1;
    if (allowed->fullness == SPACE_NONE)
        return error_set(refusal, INTAKE_FULL);
    const struct intake_context intake = {now_unix_s, delivery->clock_offset_s,
                                          allowed->fullness == SPACE_SHORT};
    return intake_record(writer->database, writer->codec, &frame, &intake, refusal);
}

static void store_records(struct writer *writer, const struct round_quota *allowed,
                          double now_unix_s)
{
    for (struct delivery *delivery = STAILQ_FIRST(&writer->round); delivery;
         delivery = STAILQ_NEXT(delivery, next)) {
        struct error refusal;
        delivery->refused = admit(writer, delivery, allowed, now_unix_s, &refusal) != 0;
        if (delivery->refused)
            text_to_utf8(refusal.text, delivery->reason, sizeof delivery->reason);
    }
}

/* A small run gets its rows even when room is short: eviction, which knows each user's usage,
 * decides whether it keeps them. */
static void store_summaries(struct writer *writer, struct round *round)
{
    for (size_t rows = round->allowed.summary_rows;
         rows > 0 && round->summaries_done < round->summaries; round->summaries_done++) {
        struct finished_run *summary = writer->summaries[round->summaries_done];
        if (round->allowed.fullness == SPACE_NONE ||
            (round->allowed.fullness == SPACE_SHORT &&
             finished_run_rows(summary) > round->allowed.summary_rows))
            finished_run_omit_ranks(summary);
        if (!finished_run_write_slice(summary, writer->database, &rows))
            return;
    }
}

static void invalidate_runs(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->invalid_taken < writer->invalid_count) {
        const int64_t run_id = writer->invalid_runs[writer->invalid_taken++];
        pthread_mutex_unlock(&writer->lock);
        finished_run_invalidate(writer->database, run_id);
        pthread_mutex_lock(&writer->lock);
    }
    pthread_mutex_unlock(&writer->lock);
}

static enum round_outcome write_round(struct writer *writer, struct round *round, struct error *err)
{
    if (write_quota_begin(writer->quota, &round->limits, &round->allowed, err) != 0)
        return ROUND_FAILED;
    take_records(writer, round);
    const double now_unix_s = silence_now_unix_s();
    if (fabs(now_unix_s - writer->listened_unix_s) > LONGEST_GAP_S)
        silence_restart(writer->database, now_unix_s);
    store_records(writer, &round->allowed, now_unix_s);
    if (round->caught_up && fabs(now_unix_s - writer->swept_unix_s) >= SWEEP_S) {
        silence_sweep(writer->database, now_unix_s);
        writer->swept_unix_s = now_unix_s;
    }
    invalidate_runs(writer);
    store_summaries(writer, round);
    const enum round_outcome outcome = write_quota_commit(writer->quota, err);
    if (outcome == ROUND_WRITTEN && round->allowed.records > 0)
        writer->listened_unix_s = now_unix_s;
    return outcome;
}

/* With the lock held. */
static void hand_back(struct writer *writer, size_t summaries_done)
{
    for (size_t i = 0; i < summaries_done; i++) {
        writer->summary_rows -= finished_run_rows(writer->summaries[i]);
        finished_run_destroy(writer->summaries[i]);
    }
    writer->summary_count -= summaries_done;
    memmove(writer->summaries, writer->summaries + summaries_done,
            writer->summary_count * sizeof(struct finished_run *));
    writer->invalid_count -= writer->invalid_taken;
    for (size_t i = 0; i < writer->invalid_count; i++)
        writer->invalid_runs[i] = writer->invalid_runs[writer->invalid_taken + i];
    writer->invalid_taken = 0;
    writer->commits++;
    pthread_cond_broadcast(&writer->round_ended);
    if (STAILQ_EMPTY(&writer->round))
        return;
    STAILQ_CONCAT(&writer->done, &writer->round);
    writer->committed(writer->context);
}

/* With the lock held. */
static void put_back(struct writer *writer, size_t summaries)
{
    STAILQ_CONCAT(&writer->round, &writer->waiting);
    STAILQ_CONCAT(&writer->waiting, &writer->round);
    writer->invalid_taken = 0;
    for (size_t i = 0; i < summaries; i++)
        finished_run_rewind(writer->summaries[i]);
}

static void log_outcome(struct writer *writer, enum round_outcome outcome, const struct error *err)
{
    if (outcome == ROUND_WRITTEN && writer->failure_logged)
        log_line("storing again");
    if (outcome == ROUND_WRITTEN)
        writer->failure_logged = false;
    else if (outcome == ROUND_FAILED && !writer->failure_logged)
        writer->failure_logged = log_throttled(
            &writer->failures, "cannot store: %s; agents keep their records while we try again",
            err->text);
}

/* With the lock held. */
static void end_round(struct writer *writer, const struct round *round, enum round_outcome outcome,
                      const struct error *err)
{
    if (outcome != ROUND_WRITTEN) {
        put_back(writer, round->summaries);
        if (outcome == ROUND_FAILED) {
            text_to_utf8(err->text, writer->failure.text, sizeof writer->failure.text);
            await_work(writer, RETRY_MS);
        }
        return;
    }
    *writer->failure.text = '\0';
    hand_back(writer, round->summaries_done);
    const bool behind = (!round->caught_up && round->allowed.records > 0) ||
                        round->summaries_done < round->summaries;
    const uint64_t gather_ms = round->senders < BUSY_SENDERS ? GATHER_MS : BUSY_GATHER_MS;
    if (!round->allowed.evicting)
        await_work(writer, behind ? 0 : gather_ms);
}

static void *write_rounds(void *context)
{
    struct writer *writer = context;
    pthread_mutex_lock(&writer->lock);
    while (!writer->stopping) {
        struct round round = {.limits = writer->limits, .summaries = writer->summary_count};
        pthread_mutex_unlock(&writer->lock);
        struct error err;
        const enum round_outcome outcome = write_round(writer, &round, &err);
        log_outcome(writer, outcome, &err);
        pthread_mutex_lock(&writer->lock);
        end_round(writer, &round, outcome, &err);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct writer *writer_create(struct owned_file *file, const struct store_limits *limits,
                             void (*committed)(void *context), void *context, struct error *err)
{
    struct writer *writer = malloc(sizeof *writer);
    if (!writer) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *writer = (struct writer){.committed = committed,
                              .context = context,
                              .limits = *limits,
                              .database = owned_file_writer(file)};
    STAILQ_INIT(&writer->waiting);
    STAILQ_INIT(&writer->done);
    STAILQ_INIT(&writer->round);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->work_arrived, &monotonic);
    pthread_cond_init(&writer->round_ended, NULL);
    pthread_condattr_destroy(&monotonic);

    writer->quota = write_quota_create(file, limits, err);
    writer->codec = writer->quota ? codec_create(err) : NULL;
    const int code =
        writer->codec ? pthread_create(&writer->thread, NULL, write_rounds, writer) : 0;
    if (code != 0)
        error_describe(err, "cannot start a thread: %s", strerror(code));
    writer->started = writer->codec && code == 0;
    if (writer->started)
        return writer;
    writer_destroy(writer);
    return NULL;
}

void writer_stop(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    pthread_cond_signal(&writer->work_arrived);
    pthread_cond_broadcast(&writer->round_ended);
    pthread_mutex_unlock(&writer->lock);
    if (writer->started)
        pthread_join(writer->thread, NULL);
    writer->started = false;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    writer_stop(writer);
    STAILQ_CONCAT(&writer->done, &writer->round);
    STAILQ_CONCAT(&writer->done, &writer->waiting);
    for (struct delivery *delivery = STAILQ_FIRST(&writer->done), *next; delivery;
         delivery = next) {
        next = STAILQ_NEXT(delivery, next);
        free(delivery);
    }
    for (size_t i = 0; i < writer->summary_count; i++)
        finished_run_destroy(writer->summaries[i]);
    free(writer->invalid_runs);
    codec_destroy(writer->codec);
    write_quota_destroy(writer->quota);
    pthread_cond_destroy(&writer->round_ended);
    pthread_cond_destroy(&writer->work_arrived);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

void writer_set_limits(struct writer *writer, const struct store_limits *limits)
{
    pthread_mutex_lock(&writer->lock);
    writer->limits = *limits;
    pthread_mutex_unlock(&writer->lock);
}

struct store_limits writer_limits(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    const struct store_limits limits = writer->limits;
    pthread_mutex_unlock(&writer->lock);
    return limits;
}

void writer_submit(struct writer *writer, struct delivery *delivery)
{
    pthread_mutex_lock(&writer->lock);
    if (STAILQ_EMPTY(&writer->waiting))
        pthread_cond_signal(&writer->work_arrived);
    STAILQ_INSERT_TAIL(&writer->waiting, delivery, next);
    pthread_mutex_unlock(&writer->lock);
}

void writer_collect(struct writer *writer, struct deliveries *done)
{
    pthread_mutex_lock(&writer->lock);
    STAILQ_CONCAT(done, &writer->done);
    pthread_mutex_unlock(&writer->lock);
}

void writer_invalidate(struct writer *writer, int64_t run_id)
{
    pthread_mutex_lock(&writer->lock);
    size_t at = writer->invalid_taken;
    while (at < writer->invalid_count && writer->invalid_runs[at] != run_id)
        at++;
    if (at == writer->invalid_count && ARRAY_RESERVE(writer->invalid_runs, at, 1))
        writer->invalid_runs[writer->invalid_count++] = run_id;
    pthread_cond_signal(&writer->work_arrived);
    pthread_mutex_unlock(&writer->lock);
}

struct error writer_failure(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    const struct error failure = writer->failure;
    pthread_mutex_unlock(&writer->lock);
    return failure;
}

bool writer_submit_summary(struct writer *writer, struct finished_run *summary)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->stopping &&
           (writer->summary_count == MOST_SUMMARIES || writer->summary_rows > MOST_SUMMARY_ROWS))
        pthread_cond_wait(&writer->round_ended, &writer->lock);
    const bool taken = !writer->stopping;
    if (taken) {
        writer->summaries[writer->summary_count++] = summary;
        writer->summary_rows += finished_run_rows(summary);
        pthread_cond_signal(&writer->work_arrived);
    }
    pthread_mutex_unlock(&writer->lock);
    if (!taken)
        finished_run_destroy(summary);
    return taken;
}

bool writer_await_commit(struct writer *writer, uint64_t *seen)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->stopping && writer->commits == *seen)
        pthread_cond_wait(&writer->round_ended, &writer->lock);
    *seen = writer->commits;
    const bool running = !writer->stopping;
    pthread_mutex_unlock(&writer->lock);
    return running;
}

/* trace_writer.c - a block may overtake the commit of its part's first detail, so one of an unknown
 * part is held for a while. One may also come after its run was summed up, which is then due again.
 *
 * Traces have what the database's file leaves of its share, less a margin for that to grow until
 * the next round. So no record is ever evicted for a trace. */
#include "aggregatord/store/trace_writer.h"

#include "aggregatord/store/runs/silence.h"
#include "aggregatord/store/traces/trace_folder.h"
#include "common/clock.h"
#include "common/log_throttle.h"
#include "common/saturating.h"
#include "proto/limits.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define SWEEP_NS NS_PER_S
#define READER_WAIT_NS NS_PER_S

enum { QUEUE_BYTES = 128 * 1024 * 1024, PART_BUCKETS = 1024, HOLD_S = LIMIT_SILENCE_S };

struct queued_block {
    STAILQ_ENTRY(queued_block) next;
    struct frame frame;
    const char *node;
    size_t cost_bytes;
    double arrived_unix_s;
    struct trace_owner owner;
    uint8_t bytes[]; /* the frame's, then the node's */
};

STAILQ_HEAD(queued_blocks, queued_block);

struct trace_writer {
    const struct owned_file *file;
    struct writer *writer;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool stopping;
    uint64_t rounds_asked, rounds_done;
    struct queued_blocks waiting;
    size_t queued_bytes; /* with those that are held, or being written */
    size_t bytes_by_part[PART_BUCKETS];
    double reader_gave_up_unix_s;
    struct trace_usage usage;

    /* Only the trace writer's thread uses these. */
    struct database *database;
    struct trace_folder *folder;
    struct queued_blocks taken;
    uint64_t sweep_due_ns;
    struct log_throttle failures;
};

static size_t *bucket_of(struct trace_writer *traces, const struct frame *frame)
{
    return &traces->bytes_by_part[frame->header.part % PART_BUCKETS];
}

/* With the lock held. */
static uint64_t ask_for_round(struct trace_writer *traces)
{
    pthread_cond_broadcast(&traces->changed);
    return ++traces->rounds_asked;
}

/* With the lock held. False once the deadline has passed. */
static bool wait_until(struct trace_writer *traces, uint64_t deadline_ns)
{
    const struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S),
                                      (long)(deadline_ns % NS_PER_S)};
    return pthread_cond_timedwait(&traces->changed, &traces->lock, &deadline) == 0;
}

/* One part's queued blocks may take no more than is still free, so that there is always room for
 * another part. */
void trace_writer_submit(struct trace_writer *traces, const char *node, const struct frame *frame)
{
    const size_t node_bytes = strlen(node) + 1;
    const size_t cost_bytes = sizeof(struct queued_block) + frame->size + node_bytes;
    struct queued_block *block = malloc(cost_bytes);
    if (block) {
        *block = (struct queued_block){
            .frame = *frame, .cost_bytes = cost_bytes, .arrived_unix_s = silence_now_unix_s()};
        block->frame.bytes = memcpy(block->bytes, frame->bytes, frame->size);
        block->node = memcpy(block->bytes + frame->size, node, node_bytes);
    }
    pthread_mutex_lock(&traces->lock);
    size_t *part_bytes = bucket_of(traces, frame);
    if (block && traces->queued_bytes + *part_bytes + 2 * cost_bytes <= QUEUE_BYTES) {
        traces->queued_bytes += cost_bytes;
        *part_bytes += cost_bytes;
        STAILQ_INSERT_TAIL(&traces->waiting, block, next);
        ask_for_round(traces);
    } else {
        traces->usage.dropped_blocks++;
        free(block);
    }
    pthread_mutex_unlock(&traces->lock);
}

void trace_writer_wake(struct trace_writer *traces)
{
    pthread_mutex_lock(&traces->lock);
    if (traces->queued_bytes > 0 || traces->usage.bytes > 0)
        ask_for_round(traces);
    pthread_mutex_unlock(&traces->lock);
}

static void await_blocks(void *context)
{
    struct trace_writer *traces = context;
    const uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + READER_WAIT_NS;
    pthread_mutex_lock(&traces->lock);
    const uint64_t round = traces->queued_bytes > 0 ? ask_for_round(traces) : 0;
    while (traces->rounds_done < round && wait_until(traces, deadline_ns))
        continue;
    if (traces->rounds_done < round)
        traces->reader_gave_up_unix_s = silence_now_unix_s();
    pthread_mutex_unlock(&traces->lock);
}

void trace_writer_register_reader(struct trace_writer *traces, struct database *reader)
{
    struct database_traces own = *database_traces(reader);
    own.await_blocks = await_blocks;
    own.context = traces;
    database_set_traces(reader, &own);
}

struct trace_usage trace_writer_usage(struct trace_writer *traces)
{
    pthread_mutex_lock(&traces->lock);
    const struct trace_usage usage = traces->usage;
    pthread_mutex_unlock(&traces->lock);
    return usage;
}

/* In a transaction. Traces also give way on a disk that others have filled. */
static uint64_t measure_room(const struct trace_writer *traces)
{
    const struct store_limits limits = writer_limits(traces->writer);
    const struct shares shares = limits_shares(&limits, owned_file_bytes(traces->file, FILE_INDEX));
    const uint64_t margin_bytes = shares.wal_bytes / 4;
    const int64_t page_bytes = database_integer(traces->database, "PRAGMA page_size", NULL, 0) *
                               database_integer(traces->database, "PRAGMA page_count", NULL, 0);
    const uint64_t file_bytes =
        max_u64((uint64_t)page_bytes, owned_file_bytes(traces->file, FILE_DATABASE));
    uint64_t room_bytes = saturating_between(file_bytes, shares.database_bytes);
    struct statvfs disk;
    if (statvfs(database_name(traces->database), &disk) == 0)
        room_bytes = min_u64(room_bytes, (uint64_t)disk.f_bavail * disk.f_frsize +
                                             trace_folder_bytes(traces->folder));
    return saturating_between(margin_bytes, room_bytes);
}

static int look_up(struct trace_writer *traces, uint64_t *room_bytes, struct error *err)
{
    database_begin_reading(traces->database);
    const struct queued_block *last = NULL;
    for (struct queued_block *block = STAILQ_FIRST(&traces->taken); block;
         last = block, block = STAILQ_NEXT(block, next)) {
        const uint64_t part = block->frame.header.part;
        block->owner =
            last && last->frame.header.part == part && strcmp(last->node, block->node) == 0
                ? last->owner
                : trace_folder_owner(traces->database, part, block->node);
    }
    *room_bytes = measure_room(traces);
    return database_commit(traces->database, err);
}

/* Whoever sums up a run waits for the blocks that came before its last record. */
static void release(struct trace_writer *traces, struct queued_block *block, bool stored)
{
    pthread_mutex_lock(&traces->lock);
    traces->queued_bytes -= block->cost_bytes;
    *bucket_of(traces, &block->frame) -= block->cost_bytes;
    traces->usage.dropped_blocks += !stored;
    const bool is_late =
        block->arrived_unix_s <= traces->reader_gave_up_unix_s ||
        (!block->owner.is_live && block->arrived_unix_s >= block->owner.heard_unix_s);
    pthread_mutex_unlock(&traces->lock);
    if (stored && is_late)
        writer_invalidate(traces->writer, block->owner.run_id);
    free(block);
}

static void store_taken(struct trace_writer *traces, uint64_t room_bytes)
{
    struct queued_blocks blocks = STAILQ_HEAD_INITIALIZER(blocks);
    STAILQ_CONCAT(&blocks, &traces->taken);
    const double now_unix_s = silence_now_unix_s();
    for (struct queued_block *block = STAILQ_FIRST(&blocks), *next; block; block = next) {
        next = STAILQ_NEXT(block, next);
        const double held_s = now_unix_s - block->arrived_unix_s;
        if (!block->owner.run_id && held_s > -HOLD_S && held_s < HOLD_S) {
            STAILQ_INSERT_TAIL(&traces->taken, block, next);
            continue;
        }
        struct error err = {"this node has not reported its part, or the run has expired"};
        const bool stored =
            block->owner.run_id && trace_folder_append(traces->folder, &block->owner, &block->frame,
                                                       room_bytes, &err) == 0;
        if (!stored)
            log_throttled(&traces->failures, "dropped a block of a trace from %s: %s", block->node,
                          err.text);
        release(traces, block, stored);
    }
}

static void write_round(struct trace_writer *traces)
{
    if (clock_ns(CLOCK_MONOTONIC) >= traces->sweep_due_ns) {
        traces->sweep_due_ns = clock_ns(CLOCK_MONOTONIC) + SWEEP_NS;
        trace_folder_sweep(traces->folder);
    }
    uint64_t room_bytes;
    struct error err;
    if (STAILQ_EMPTY(&traces->taken) && trace_folder_bytes(traces->folder) == 0)
        return;
    if (look_up(traces, &room_bytes, &err) != 0) {
        log_throttled(&traces->failures, "cannot store traces: %s", err.text);
        return;
    }
    trace_folder_trim(traces->folder, room_bytes);
    store_taken(traces, room_bytes);
}

static void *write_rounds(void *context)
{
    struct trace_writer *traces = context;
    pthread_mutex_lock(&traces->lock);
    for (bool is_last = false; !is_last;) {
        while (traces->rounds_done == traces->rounds_asked &&
               wait_until(traces, traces->sweep_due_ns))
            continue;
        const uint64_t round = traces->rounds_asked;
        is_last = traces->stopping;
        STAILQ_CONCAT(&traces->taken, &traces->waiting);
        pthread_mutex_unlock(&traces->lock);
        write_round(traces);
        pthread_mutex_lock(&traces->lock);
        traces->usage.bytes = trace_folder_bytes(traces->folder);
        traces->rounds_done = round;
        pthread_cond_broadcast(&traces->changed);
    }
    pthread_mutex_unlock(&traces->lock);
    return NULL;
}

static int start(struct trace_writer *traces, struct error *err)
{
    traces->database = owned_file_open_reader(traces->file, err);
    traces->folder = traces->database ? trace_folder_create(traces->database, err) : NULL;
    if (!traces->folder)
        return -1;
    traces->usage.bytes = trace_folder_bytes(traces->folder);
    const int code = pthread_create(&traces->thread, NULL, write_rounds, traces);
    traces->started = code == 0;
    return code == 0 ? 0 : error_set(err, "cannot start a thread: %s", strerror(code));
}

struct trace_writer *trace_writer_create(const struct owned_file *file, struct writer *writer,
                                         struct error *err)
{
    struct trace_writer *traces = malloc(sizeof *traces);
    if (!traces) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *traces = (struct trace_writer){.file = file, .writer = writer};
    STAILQ_INIT(&traces->waiting);
    STAILQ_INIT(&traces->taken);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_mutex_init(&traces->lock, NULL);
    pthread_cond_init(&traces->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (start(traces, err) == 0)
        return traces;
    trace_writer_destroy(traces);
    return NULL;
}

void trace_writer_destroy(struct trace_writer *traces)
{
    if (!traces)
        return;
    pthread_mutex_lock(&traces->lock);
    traces->stopping = true;
    ask_for_round(traces);
    pthread_mutex_unlock(&traces->lock);
    if (traces->started)
        pthread_join(traces->thread, NULL);
    for (struct queued_block *block = STAILQ_FIRST(&traces->taken), *next; block; block = next) {
        next = STAILQ_NEXT(block, next);
        free(block);
    }
    trace_folder_destroy(traces->folder);
    database_destroy(traces->database);
    pthread_cond_destroy(&traces->changed);
    pthread_mutex_destroy(&traces->lock);
    free(traces);
}

#include "aggregatord/store/summariser.h"

#include "common/array.h"
#include "common/log_throttle.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A trace of this size takes a second or two to replay. */
enum { LONG_TRACE_BYTES = 8 * 1024 * 1024 };

/* The runs with long traces have a summariser of their own, so that no other waits for them. */
struct summariser {
    struct summariser *of_long_traces; /* NULL in that one itself */
    pthread_mutex_t lock;              /* guards the next three */
    pthread_cond_t has_news;
    int64_t *handed; /* the tickets that it was handed, of which it takes the last */
    size_t handed_count;
    bool is_ending;
    struct reader reader;
    struct writer *writer;
    pthread_t thread;
    bool started;
    int64_t ticket;
    struct log_throttle failures;
};

static bool hand_over(struct summariser *other, int64_t ticket)
{
    pthread_mutex_lock(&other->lock);
    const bool has_room = ARRAY_RESERVE(other->handed, other->handed_count, 1);
    if (has_room) {
        memmove(other->handed + 1, other->handed, other->handed_count++ * sizeof *other->handed);
        other->handed[0] = ticket;
    }
    pthread_cond_signal(&other->has_news);
    pthread_mutex_unlock(&other->lock);
    return has_room;
}

/* False when there is no more to do for now. A run that fails stays due until the next start. */
static bool summarise_next(struct summariser *summariser)
{
    const int64_t before = summariser->ticket;
    struct error err = {"out of memory"};
    database_begin_reading(summariser->reader.database);
    struct finished_run *summary = finished_run_load_next(&summariser->reader, &summariser->ticket);
    const bool is_loaded = database_commit(summariser->reader.database, &err) == 0;
    if (is_loaded && summary &&
        (summariser->of_long_traces ? finished_run_trace_bytes(summary) > LONG_TRACE_BYTES &&
                                          hand_over(summariser->of_long_traces, summariser->ticket)
                                    : summariser->ticket != before + 1)) {
        finished_run_destroy(summary);
        return true;
    }
    if (is_loaded && (!summary || finished_run_work_out(summary, &err) == 0))
        return summary && writer_submit_summary(summariser->writer, summary);
    log_throttled(&summariser->failures, "cannot sum up a run: %s", err.text);
    finished_run_destroy(summary);
    return summariser->ticket != before;
}

static void *summarise(void *context)
{
    struct summariser *summariser = context;
    for (uint64_t commits = 0; writer_await_commit(summariser->writer, &commits);)
        while (summarise_next(summariser))
            continue;
    return NULL;
}

static void *summarise_handed(void *context)
{
    struct summariser *summariser = context;
    pthread_mutex_lock(&summariser->lock);
    while (!summariser->is_ending) {
        if (summariser->handed_count == 0) {
            pthread_cond_wait(&summariser->has_news, &summariser->lock);
            continue;
        }
        summariser->ticket = summariser->handed[--summariser->handed_count] - 1;
        pthread_mutex_unlock(&summariser->lock);
        summarise_next(summariser);
        pthread_mutex_lock(&summariser->lock);
    }
    pthread_mutex_unlock(&summariser->lock);
    return NULL;
}

static int start(struct summariser *summariser, const struct owned_file *file,
                 struct trace_writer *traces, struct error *err)
{
    summariser->reader.database = owned_file_open_reader(file, err);
    summariser->reader.codec = summariser->reader.database ? codec_create(err) : NULL;
    if (!summariser->reader.codec)
        return -1;
    trace_writer_register_reader(traces, summariser->reader.database);
    const int code =
        pthread_create(&summariser->thread, NULL,
                       summariser->of_long_traces ? summarise : summarise_handed, summariser);
    summariser->started = code == 0;
    return code == 0 ? 0 : error_set(err, "cannot start a thread: %s", strerror(code));
}

/* It takes `of_long_traces`, even if it fails. */
static struct summariser *create(const struct owned_file *file, struct writer *writer,
                                 struct trace_writer *traces, struct summariser *of_long_traces,
                                 struct error *err)
{
    struct summariser *summariser = calloc(1, sizeof *summariser);
    if (!summariser) {
        error_describe(err, "out of memory");
        summariser_destroy(of_long_traces);
        return NULL;
    }
    *summariser = (struct summariser){of_long_traces, PTHREAD_MUTEX_INITIALIZER,
                                      PTHREAD_COND_INITIALIZER, .writer = writer};
    if (start(summariser, file, traces, err) == 0)
        return summariser;
    summariser_destroy(summariser);
    return NULL;
}

struct summariser *summariser_create(const struct owned_file *file, struct writer *writer,
                                     struct trace_writer *traces, struct error *err)
{
    struct summariser *of_long_traces = create(file, writer, traces, NULL, err);
    return of_long_traces ? create(file, writer, traces, of_long_traces, err) : NULL;
}

void summariser_destroy(struct summariser *summariser)
{
    if (!summariser)
        return;
    pthread_mutex_lock(&summariser->lock);
    summariser->is_ending = true;
    pthread_cond_signal(&summariser->has_news);
    pthread_mutex_unlock(&summariser->lock);
    if (summariser->started)
        pthread_join(summariser->thread, NULL);
    summariser_destroy(summariser->of_long_traces);
    free(summariser->handed);
    codec_destroy(summariser->reader.codec);
    database_destroy(summariser->reader.database);
    free(summariser);
}

#include "aggregatord/store/summariser.h"

#include "common/log_throttle.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct summariser {
    struct reader reader;
    struct writer *writer;
    pthread_t thread;
    bool started;
    int64_t ticket;
    struct log_throttle failures;
};

/* False when there is no more to do for now. A run that fails stays due until the next start. */
static bool summarise_next(struct summariser *summariser)
{
    const int64_t before = summariser->ticket;
    struct error err = {"out of memory"};
    database_begin_reading(summariser->reader.database);
    struct finished_run *summary = finished_run_load_next(&summariser->reader, &summariser->ticket);
    if (database_commit(summariser->reader.database, &err) == 0 &&
        (!summary || finished_run_work_out(summary, &err) == 0))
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

static int start(struct summariser *summariser, const struct owned_file *file,
                 struct trace_writer *traces, struct error *err)
{
    summariser->reader.database = owned_file_open_reader(file, err);
    summariser->reader.codec = summariser->reader.database ? codec_create(err) : NULL;
    if (!summariser->reader.codec)
        return -1;
    trace_writer_register_reader(traces, summariser->reader.database);
    const int code = pthread_create(&summariser->thread, NULL, summarise, summariser);
    summariser->started = code == 0;
    return code == 0 ? 0 : error_set(err, "cannot start a thread: %s", strerror(code));
}

struct summariser *summariser_create(const struct owned_file *file, struct writer *writer,
                                     struct trace_writer *traces, struct error *err)
{
    struct summariser *summariser = calloc(1, sizeof *summariser);
    if (!summariser) {
        error_describe(err, "out of memory");
        return NULL;
    }
    summariser->writer = writer;
    if (start(summariser, file, traces, err) == 0)
        return summariser;
    summariser_destroy(summariser);
    return NULL;
}

void summariser_destroy(struct summariser *summariser)
{
    if (!summariser)
        return;
    if (summariser->started)
        pthread_join(summariser->thread, NULL);
    codec_destroy(summariser->reader.codec);
    database_destroy(summariser->reader.database);
    free(summariser);
}

/* chosen_trace.c - files on disk are read where they are. An aggregator's are copied one after
 * another into a single file that has no name. */
#include "client/aggctl/source/chosen_trace.h"

#include "aggregatord/offline.h"
#include "aggregatord/store/traces/trace_scan.h"
#include "client/aggctl/source/folder_order.h"
#include "client/aggctl/text/field.h"
#include "common/bisect.h"
#include "common/clock.h"
#include "common/sentence.h"
#include "proto/limits.h"
#include "proto/trace_file.h"
#include "proto/trace_order.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After a window's end, the time that its blocks have to arrive. */
#define WINDOW_GRACE_NS (5 * NS_PER_S)
#define WINDOW_POLL_NS (50 * NS_PER_MS)

enum { RANGES_NAMED = 16 };

static struct answer ask_about(struct source *source, const char *method, const json_t *report,
                               const char *duration, struct error *err)
{
    char run[32];
    snprintf(run, sizeof run, "%" PRIu64, field_count(report, "run"));
    const struct parameter parameters[] = {
        {"job", field_text(report, "job")}, {"run", run}, {"for", duration}, {0}};
    return source_request(source, method, "/v1/trace", parameters, err);
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static int refuse_download(struct error *err)
{
    return error_set(err,
                     "cannot keep a copy of the trace in %s: %s; set TMPDIR to a folder with room",
                     temporary_folder(), strerror(errno));
}

static int create_reader(struct chosen_trace *trace, const struct source *source, bool is_excerpt,
                         struct error *err)
{
    const uint64_t world_size = field_count(trace->about, "world_size");
    if (world_size > LIMIT_WORLD_SIZE)
        return error_set(err, "the aggregator names a run of %" PRIu64 " ranks", world_size);
    if (!source->offline) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/mpiwatch-trace-XXXXXX", temporary_folder());
        trace->download_fd = mkostemp(path, O_CLOEXEC);
        if (trace->download_fd < 0)
            return refuse_download(err);
        unlink(path);
    }
    const struct trace_reader_settings settings = {
        (uint32_t)world_size, source->offline ? offline_trace_folder(source->offline) : NULL,
        trace->download_fd, is_excerpt};
    trace->reader = trace_reader_create(&settings, err);
    return trace->reader ? 0 : -1;
}

/* A part, and how much of its file has been copied. */
struct fetched_part {
    const json_t *row;
    struct trace_part part; /* its stretch is of the copy, if there is one */
    uint64_t offset;        /* of the next byte to copy */
};

static struct fetched_part begin_part(const struct chosen_trace *trace, const json_t *row,
                                      uint64_t offset)
{
    const uint64_t from =
        trace->download_fd < 0 ? offset : (uint64_t)lseek(trace->download_fd, 0, SEEK_END);
    return (struct fetched_part){row,
                                 {.id = strtoull(field_text(row, "id"), NULL, 16),
                                  .node = field_text(row, "node"),
                                  .is_growing = json_is_true(field_get(row, "running")),
                                  .from = from,
                                  .to = trace->download_fd < 0 ? UINT64_MAX : from},
                                 offset};
}

static int append(int fd, const char *bytes, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        const ssize_t written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return refuse_download(err);
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

/* Sets *size to 0 at the end of the file. */
static int download_piece(struct chosen_trace *trace, struct source *source,
                          struct fetched_part *fetched, size_t *size, struct error *err)
{
    char offset[32];
    snprintf(offset, sizeof offset, "%" PRIu64, fetched->offset);
    const struct parameter parameters[] = {
        {"part", field_text(fetched->row, "id")}, {"offset", offset}, {0}};
    json_t *piece = source_ask(source, "/v1/trace/file", parameters, err).document;
    *size = json_string_length(piece);
    const int result =
        piece ? append(trace->download_fd, json_string_value(piece), *size, err) : -1;
    json_decref(piece);
    fetched->offset += *size;
    fetched->part.to += *size;
    return result;
}

static int add_part(struct chosen_trace *trace, const struct fetched_part *fetched,
                    struct error *err)
{
    const json_t *listed = field_get(fetched->row, "ranks");
    struct trace_part part = fetched->part;
    part.rank_count = json_array_size(listed);
    uint32_t *ranks = calloc(part.rank_count + 1, sizeof *ranks);
    if (!ranks)
        return error_set(err, "out of memory");
    for (size_t i = 0; i < part.rank_count; i++)
        ranks[i] = (uint32_t)json_integer_value(json_array_get(listed, i));
    part.ranks = ranks;
    const int result = trace_reader_add(trace->reader, &part, err);
    free(ranks);
    return result;
}

static int add_whole_part(struct chosen_trace *trace, struct source *source, const json_t *row,
                          struct error *err)
{
    struct fetched_part fetched = begin_part(trace, row, 0);
    for (size_t size = 1;
         !source->offline && size > 0 && fetched.offset < field_count(row, "bytes");)
        if (download_piece(trace, source, &fetched, &size, err) != 0)
            return -1;
    return add_part(trace, &fetched, err);
}

static bool is_running(const json_t *about)
{
    const json_t *parts = field_get(about, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_is_true(field_get(json_array_get(parts, i), "running")))
            return true;
    return false;
}

static void describe_absence(const struct chosen_trace *trace, const struct source *source,
                             uint64_t damaged, struct error *err)
{
    const char *job = field_text(trace->about, "job");
    if (damaged)
        error_describe(err, "the trace of job %.200s is damaged, and none of it can be read", job);
    else if (is_running(trace->about))
        error_describe(err, "job %.200s has no trace; take one while it runs, with --for 2s", job);
    else
        error_describe(err, "job %.200s has no trace%s; run it with --trace", job,
                       source->offline ? "" : ", or it was deleted to make room");
}

int chosen_trace_open(struct chosen_trace *trace, struct source *source, const json_t *report,
                      struct error *err)
{
    *trace = (struct chosen_trace){.download_fd = -1};
    trace->about = ask_about(source, "GET", report, NULL, err).document;
    if (!trace->about)
        return -1;
    /* On disk a file that may not be read has no size, and the reader names the cause. */
    if (field_get(trace->about, "thinned") == json_true() ||
        (!source->offline && field_count(trace->about, "bytes") == 0)) {
        describe_absence(trace, source, 0, err);
        return 0;
    }
    if (create_reader(trace, source, false, err) != 0)
        return -1;
    const json_t *parts = field_get(trace->about, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (add_whole_part(trace, source, json_array_get(parts, i), err) != 0)
            return -1;
    const struct trace_source *found = trace_reader_finish(trace->reader, err);
    if (!found)
        return -1;
    if (found->stream_count > 0)
        trace->source = found;
    else
        describe_absence(trace, source, found->damaged, err);
    return 0;
}

static void sleep_until(uint64_t until_ns)
{
    const struct timespec until = {(time_t)(until_ns / NS_PER_S), (long)(until_ns % NS_PER_S)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static int note_mark(void *end, const struct frame *frame, uint64_t offset, struct error *err)
{
    (void)err;
    if (trace_is_window_mark(frame))
        *(uint64_t *)end = offset + frame->size;
    return 0;
}

/* These two set *end to just after the part's last mark, if it has one yet. */

static int look_on_disk(const char *folder, const struct fetched_part *fetched, uint64_t *end,
                        struct error *err)
{
    /* Opening the folder makes NFS ask its server, instead of using a cached negative lookup. */
    const int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd >= 0)
        close(folder_fd);
    uint64_t size;
    const int fd = trace_scan_open(folder, fetched->part.id, &size, err);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    const int result =
        trace_scan(fd, fetched->part.from, size, note_mark, end, &(struct results_scan){0}, err);
    close(fd);
    return result;
}

/* The download stops at a small piece, not at EOF: a job under --trace keeps adding to its
 * files. */
static int look_at_site(struct chosen_trace *trace, struct source *source,
                        struct fetched_part *fetched, uint64_t *end, struct error *err)
{
    for (size_t size = SIZE_MAX; size > TRACE_LARGEST_FRAME_BYTES;)
        if (download_piece(trace, source, fetched, &size, err) != 0)
            return -1;
    return trace_scan(trace->download_fd, fetched->part.from, fetched->part.to, note_mark, end,
                      &(struct results_scan){0}, err);
}

static int add_window_of_part(struct chosen_trace *trace, struct source *source, const json_t *row,
                              uint64_t deadline_ns, struct error *err)
{
    struct fetched_part fetched = begin_part(trace, row, field_count(row, "bytes"));
    for (uint64_t end = 0;; sleep_until(clock_ns(CLOCK_MONOTONIC) + WINDOW_POLL_NS)) {
        if ((source->offline
                 ? look_on_disk(offline_trace_folder(source->offline), &fetched, &end, err)
                 : look_at_site(trace, source, &fetched, &end, err)) != 0)
            return -1;
        if (end)
            fetched.part.to = end;
        if (end || clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return add_part(trace, &fetched, err);
    }
}

static int await_window(struct chosen_trace *trace, struct source *source, uint64_t end_ns,
                        struct error *err)
{
    sleep_until(end_ns);
    const json_t *parts = field_get(trace->about, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *row = json_array_get(parts, i);
        if (json_is_true(field_get(row, "running")) &&
            add_window_of_part(trace, source, row, end_ns + WINDOW_GRACE_NS, err) != 0)
            return -1;
    }
    return 0;
}

static int order_in_folder(struct chosen_trace *trace, struct source *source, uint64_t duration_ns,
                           struct error *err)
{
    if (!offline_is_folder(source->offline))
        return error_set(err, "a database file cannot reach a running job; name the aggregator, "
                              "with --server, or the job's results folder");
    struct folder_order order = {0};
    if (folder_order_leave(&order, offline_trace_folder(source->offline), trace->about, duration_ns,
                           err) != 0)
        return -1;
    const int result = await_window(
        trace, source, clock_ns(CLOCK_MONOTONIC) + TRACE_ORDER_LEAD_NS + duration_ns, err);
    folder_order_withdraw(&order);
    return result;
}

static int replace_about(struct chosen_trace *trace, json_t *about)
{
    if (!about)
        return -1;
    json_decref(trace->about);
    trace->about = about;
    return 0;
}

static int order_at_site(struct chosen_trace *trace, struct source *source, uint64_t duration_ns,
                         struct error *err)
{
    char duration[32];
    snprintf(duration, sizeof duration, "%" PRIu64 "ms", duration_ns / NS_PER_MS);
    if (replace_about(trace, ask_about(source, "POST", trace->about, duration, err).document) != 0)
        return -1;
    return await_window(trace, source, clock_ns(CLOCK_MONOTONIC) + duration_ns, err);
}

/* An order makes each part write a detail, which names what is new since its last. */
static void refresh_names(struct chosen_trace *trace, const struct source *source)
{
    struct error ignored;
    struct source fresh = *source;
    if (source->offline &&
        !(fresh.offline = offline_create(offline_trace_folder(source->offline), NULL, &ignored)))
        return;
    replace_about(trace, ask_about(&fresh, "GET", trace->about, NULL, &ignored).document);
    source_close(&fresh);
}

static void name_ranks(struct sentence *note, const bool *is_named, uint32_t world_size)
{
    for (uint32_t rank = 0, ranges = 0; rank < world_size && ranges <= RANGES_NAMED; rank++) {
        if (!is_named[rank])
            continue;
        const uint32_t first = rank;
        while (rank + 1 < world_size && is_named[rank + 1])
            rank++;
        if (++ranges > RANGES_NAMED)
            sentence_add(note, ",...");
        else
            sentence_add(note, first == rank ? "%s%u" : "%s%u-%u", ranges > 1 ? "," : "", first,
                         rank);
    }
}

static int note_silent_ranks(struct chosen_trace *trace, struct error *err)
{
    const struct trace_source *found = trace->source;
    bool *is_silent = calloc(found->world_size + 1, sizeof *is_silent);
    if (!is_silent)
        return error_set(err, "out of memory");
    size_t count = 0;
    for (uint32_t rank = 0; rank < found->world_size; rank++) {
        const size_t at = BISECT(i, 0, found->stream_count, found->streams[i].rank < rank);
        is_silent[rank] = at == found->stream_count || found->streams[at].rank != rank;
        count += is_silent[rank];
    }
    struct sentence note = {""};
    sentence_add(&note, "Rank%s ", plural(count));
    name_ranks(&note, is_silent, found->world_size);
    sentence_add(&note, " did not answer, so the window has %zu of %u ranks.",
                 found->world_size - count, found->world_size);
    free(is_silent);
    trace->notes = count > 0 ? json_pack("[s]", note.text) : json_array();
    return trace->notes ? 0 : error_set(err, "out of memory");
}

/* The number of the job's oldest other run that is running; 0 for none. */
static uint64_t other_running_run(struct source *source, const json_t *report)
{
    const char *job = field_text(report, "job");
    const struct parameter running[] = {{"job", job}, {"state", "running"}, {"limit", "0"}, {0}};
    json_t *list = source_ask(source, "/v1/jobs", running, &(struct error){""}).document;
    const json_t *runs = field_get(list, "jobs");
    uint64_t found = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *run = json_array_get(runs, i);
        if (strcmp(field_text(run, "job"), job) == 0 &&
            field_count(run, "run") != field_count(report, "run"))
            found = field_count(run, "run");
    }
    json_decref(list);
    return found;
}

static int refuse_ended(const struct chosen_trace *trace, struct source *source,
                        const json_t *report, struct error *err)
{
    const char *job = field_text(report, "job");
    const uint64_t running = other_running_run(source, report);
    if (running)
        return error_set(
            err,
            "run %" PRIu64
            " of job %.200s has ended; for the one that is running, add --run %" PRIu64,
            field_count(report, "run"), job, running);
    return error_set(err, "job %.200s has ended, so it is too late for a window; %s", job,
                     field_count(trace->about, "bytes") ? "leave out --for to get its trace"
                                                        : "run it again with --trace");
}

static int take_window(struct chosen_trace *trace, struct source *source, const json_t *report,
                       uint64_t duration_ns, struct error *err)
{
    trace->about = ask_about(source, "GET", report, NULL, err).document;
    if (!trace->about)
        return -1;
    if (!is_running(trace->about))
        return refuse_ended(trace, source, report, err);
    if (create_reader(trace, source, true, err) != 0 ||
        (source->offline ? order_in_folder : order_at_site)(trace, source, duration_ns, err) != 0)
        return -1;
    const struct trace_source *found = trace_reader_finish(trace->reader, err);
    if (!found)
        return -1;
    refresh_names(trace, source);
    if (found->stream_count == 0)
        return error_set(
            err, "no rank of job %.200s answered: %s", field_text(report, "job"),
            is_running(trace->about)
                ? "it may be past its caps or its budget for traces, or its agents cut off"
                : "it has ended");
    trace->source = found;
    return note_silent_ranks(trace, err);
}

enum exit_status chosen_trace_take_window(struct chosen_trace *trace, struct source *source,
                                          const json_t *report, uint64_t duration_ns,
                                          struct error *err)
{
    *trace = (struct chosen_trace){.download_fd = -1};
    if (trace_order_check_duration(duration_ns, err) != 0)
        return EXIT_USAGE;
    return take_window(trace, source, report, duration_ns, err) == 0 ? EXIT_DONE : EXIT_FAILED;
}

void chosen_trace_close(struct chosen_trace *trace)
{
    trace_reader_destroy(trace->reader);
    if (trace->about && trace->download_fd >= 0)
        close(trace->download_fd);
    json_decref(trace->about);
    json_decref(trace->notes);
    *trace = (struct chosen_trace){.download_fd = -1};
}

const json_t *chosen_trace_module(const struct chosen_trace *trace, uint32_t id)
{
    char key[sizeof "01234567"];
    snprintf(key, sizeof key, "%08x", id);
    return json_object_get(json_object_get(trace->about, "modules"), key);
}

const json_t *chosen_trace_communicator(const struct chosen_trace *trace, uint64_t id)
{
    char key[sizeof "0123456789abcdef"];
    snprintf(key, sizeof key, "%016" PRIx64, id);
    return json_object_get(json_object_get(trace->about, "communicators"), key);
}

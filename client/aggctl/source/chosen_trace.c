/* chosen_trace.c - files on disk are read where they are. An aggregator's are copied one after
 * another into a single file that has no name. */
#include "client/aggctl/source/chosen_trace.h"

#include "aggregatord/offline.h"
#include "client/aggctl/text/field.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

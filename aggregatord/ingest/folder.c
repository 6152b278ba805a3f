/* folder.c - first indexes the frames by their headers. Then it opens only what the store would
 * keep: of each part the newest sound detail, the newest sound totals after it, and the timeline.
 * Parts go in by their starts, which numbers the runs. What cannot be read is counted, not fatal.
 */
#include "aggregatord/ingest/folder.h"

#include "aggregatord/ingest/run_index.h"
#include "aggregatord/store/runs/catalog.h"
#include "aggregatord/store/runs/intake.h"
#include "aggregatord/store/runs/placement.h"
#include "aggregatord/store/runs/silence.h"
#include "common/array.h"
#include "common/saturating.h"
#include "proto/idle_totals.h"
#include "proto/results_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
    size_t number; /* in the folder's listing */
    double written_unix_s;
    uint64_t idle_totals_unix_ns; /* on the node's clock; 0 for none */
};

struct location {
    struct frame_header header;
    struct file file;
    uint64_t offset;
    size_t size;
};

struct part {
    const struct location *first, *end; /* in order of sequence */
    const struct location *detail;      /* NULL if it has no sound one */
    uint64_t start_unix_ns, launch, invocation;
    char *job;
    int64_t run_id;
    bool took_number; /* the job's next, for its run */
};

struct folder {
    struct codec *codec;
    const struct folder_observer *observer;
    struct run_index *known; /* or NULL */
    int fd;
    double now_unix_s;
    struct dirent **files;
    uint64_t *stamps; /* of each file as it was read; 0 unless it was sound */
    size_t file_count;
    struct location *locations;
    size_t location_count;
    struct part *parts;
    size_t part_count;

    struct file indexed; /* the file that is being indexed */
    uint64_t indexed_bytes;
    size_t open_file;
    int open_fd;
    uint8_t *buffer; /* holds the largest frame */
    size_t buffer_size;

    struct folder_counts counts;
    struct error first_damage;
};

enum stage { STAGE_INDEX, STAGE_DETAILS, STAGE_FEED, STAGE_COUNT };

static void tell_progress(const struct folder *folder, enum stage stage, double done, size_t total)
{
    if (folder->observer)
        folder->observer->tell(folder->observer->context, folder->file_count,
                               ((double)stage + done / (double)total) / (double)STAGE_COUNT);
}

static void count_damage(struct folder *folder, size_t file, uint64_t count, const char *cause)
{
    if (folder->counts.damaged == 0)
        error_describe(&folder->first_damage, "%s: %s", folder->files[file]->d_name, cause);
    folder->counts.damaged += count;
    folder->stamps[file] = 0;
}

static int open_file(struct folder *folder, size_t file, struct error *err)
{
    if (folder->open_fd >= 0 && folder->open_file == file)
        return 0;
    if (folder->open_fd >= 0)
        close(folder->open_fd);
    folder->open_file = file;
    folder->open_fd =
        openat(folder->fd, folder->files[file]->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return folder->open_fd >= 0 ? 0 : error_set(err, "%s", strerror(errno));
}

static int index_frame(void *context, const struct frame *frame, uint64_t offset, struct error *err)
{
    struct folder *folder = context;
    const struct file *file = &folder->indexed;
    tell_progress(folder, STAGE_INDEX,
                  (double)file->number + (double)offset / (double)folder->indexed_bytes,
                  folder->file_count);
    if (!frame_is_record(frame->header.kind)) {
        count_damage(folder, file->number, 1, "a frame is not a record");
        return 0;
    }
    if (!ARRAY_RESERVE(folder->locations, folder->location_count, 1))
        return error_set(err, "out of memory");
    folder->locations[folder->location_count++] =
        (struct location){frame->header, *file, offset, frame->size};
    folder->buffer_size = max_u64(folder->buffer_size, frame->size);
    return 0;
}

static int index_file(struct folder *folder, size_t file, struct error *err)
{
    struct stat status;
    if (open_file(folder, file, err) != 0)
        return -1;
    if (fstat(folder->open_fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_set(err, "not a regular file");
    const uint64_t idle_totals_unix_ns = idle_totals_stamped_unix_ns(status.st_mtim);
    /* Silence is judged by the file server's clock alone, so that a node's may be wrong. */
    const double written_unix_s = (double)(idle_totals_unix_ns ? status.st_ctime : status.st_mtime);
    folder->indexed = (struct file){file, written_unix_s, idle_totals_unix_ns};
    folder->indexed_bytes = (uint64_t)status.st_size;
    folder->counts.bytes += folder->indexed_bytes;
    folder->counts.files++;
    folder->stamps[file] = run_index_stamp(folder->files[file]->d_name, &status);
    struct results_scan scan;
    if (results_file_scan(folder->open_fd, (uint64_t)status.st_size, index_frame, folder, &scan,
                          err) != 0)
        return -1;
    if (scan.damaged)
        count_damage(folder, file, scan.damaged, scan.cause.text);
    if (scan.cut)
        folder->stamps[file] = 0;
    /* In a file that is still being written, the rest of the frame is on its way. */
    if (scan.cut && written_unix_s < silence_deadline(folder->now_unix_s))
        count_damage(folder, file, 1, "its last record is cut short");
    return 0;
}

static int is_results_file(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, FRAME_FILE_SUFFIX) == 0;
}

/* Stamps the files, and leaves in the run index only what still holds. */
static int check_known(struct folder *folder, struct error *err)
{
    uint64_t *sorted = calloc(folder->file_count + 1, sizeof *sorted);
    if (!sorted)
        return error_set(err, "out of memory");
    for (size_t file = 0; file < folder->file_count; file++) {
        const char *name = folder->files[file]->d_name;
        struct stat status;
        if (fstatat(folder->fd, name, &status, 0) == 0)
            sorted[file] = folder->stamps[file] = run_index_stamp(name, &status);
    }
    run_index_keep_files(folder->known, sorted, folder->file_count);
    free(sorted);
    return 0;
}

static bool is_known(const struct folder *folder, size_t file)
{
    return folder->known && run_index_has_file(folder->known, folder->stamps[file]);
}

static int index_files(struct folder *folder, const char *path, struct error *err)
{
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int count = folder->fd < 0
                          ? -1
                          : scandirat(folder->fd, ".", &folder->files, is_results_file, alphasort);
    if (count < 0)
        return error_set(err, "cannot read the results folder %s: %s", path, strerror(errno));
    folder->file_count = (size_t)count;
    folder->stamps = calloc(folder->file_count + 1, sizeof *folder->stamps);
    if (!folder->stamps)
        return error_set(err, "out of memory");
    if (folder->known && check_known(folder, err) != 0)
        return -1;
    for (size_t file = 0; file < folder->file_count; file++)
        if (!is_known(folder, file) && index_file(folder, file, err) != 0)
            count_damage(folder, file, 1, err->text);
    folder->counts.records = folder->location_count;
    return 0;
}

static int read_frame(struct folder *folder, const struct location *location, struct frame *frame,
                      struct error *err)
{
    size_t size = location->size;
    if (open_file(folder, location->file.number, err) != 0 ||
        results_file_read(folder->open_fd, folder->buffer, &size, location->offset, err) != 0)
        return -1;
    if (frame_parse(folder->buffer, size, frame, err) != FRAME_WHOLE ||
        frame->header.kind != location->header.kind)
        return error_set(err, "it changed while it was being read");
    return 0;
}

static void find_detail(struct folder *folder, struct part *part)
{
    for (const struct location *at = part->end; !part->detail && at > part->first;) {
        struct frame frame;
        struct error err;
        if ((--at)->header.kind != FRAME_DETAIL)
            continue;
        const Wire__Record *record = read_frame(folder, at, &frame, &err) == 0
                                         ? codec_decode_record(folder->codec, &frame, &err)
                                         : NULL;
        if (record) {
            part->detail = at;
            const Wire__Launch *launch = record->detail->launch;
            part->start_unix_ns = launch->start_unix_ns;
            part->launch = launch->launch;
            part->invocation = launch->invocation;
            part->job = strdup(launch->job);
        } else {
            count_damage(folder, at->file.number, 1, err.text);
        }
    }
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_part_and_sequence(const void *left, const void *right)
{
    const struct frame_header *a = &((const struct location *)left)->header;
    const struct frame_header *b = &((const struct location *)right)->header;
    return a->part != b->part ? compare(a->part, b->part) : compare(a->sequence, b->sequence);
}

static int by_start(const void *left, const void *right)
{
    const struct part *a = left;
    const struct part *b = right;
    return a->start_unix_ns != b->start_unix_ns ? compare(a->start_unix_ns, b->start_unix_ns)
                                                : by_part_and_sequence(a->first, b->first);
}

static int by_run(const void *left, const void *right)
{
    return compare((uint64_t)((const struct part *)left)->run_id,
                   (uint64_t)((const struct part *)right)->run_id);
}

static int refuse_empty(const struct folder *folder, const char *path, struct error *err)
{
    if (folder->counts.damaged)
        return error_set(err, "%s holds no results that can be read: %s", path,
                         folder->first_damage.text);
    return error_set(err,
                     "%s holds no results; name the folder that 'aggctl run' or 'mpiwatch' wrote "
                     "its " FRAME_FILE_SUFFIX " files to",
                     path);
}

static int find_parts(struct folder *folder, const char *path, struct error *err)
{
    bool has_run = folder->known && !run_index_is_empty(folder->known);
    if (folder->location_count == 0)
        return has_run ? 0 : refuse_empty(folder, path, err);
    qsort(folder->locations, folder->location_count, sizeof *folder->locations,
          by_part_and_sequence);
    folder->buffer = malloc(folder->buffer_size);
    folder->parts = calloc(folder->location_count, sizeof *folder->parts);
    if (!folder->buffer || !folder->parts)
        return error_set(err, "out of memory");
    const struct location *end = folder->locations + folder->location_count;
    for (const struct location *at = folder->locations; at < end;) {
        struct part *part = &folder->parts[folder->part_count++];
        part->first = at;
        while (at < end && at->header.part == part->first->header.part)
            at++;
        part->end = at;
        find_detail(folder, part);
        if (part->detail && !part->job)
            return error_set(err, "out of memory");
        tell_progress(folder, STAGE_DETAILS, (double)(at - folder->locations),
                      folder->location_count);
        has_run |= part->detail != NULL;
    }
    qsort(folder->parts, folder->part_count, sizeof *folder->parts, by_start);
    return has_run ? 0 : refuse_empty(folder, path, err);
}

/* A part that has been read may belong with known ones. Their files must then be read too. */
static int forget_launches(const struct folder *folder, bool *has_forgotten, struct error *err)
{
    uint64_t *launches = calloc(folder->part_count + 1, sizeof *launches);
    if (!launches)
        return error_set(err, "out of memory");
    size_t count = 0;
    for (size_t i = 0; i < folder->part_count; i++)
        if (folder->parts[i].detail)
            launches[count++] = folder->parts[i].launch;
    *has_forgotten = run_index_forget(folder->known, launches, count);
    free(launches);
    return 0;
}

struct folder *folder_create(const char *path, struct codec *codec,
                             const struct folder_observer *observer, struct run_index *known,
                             struct error *err)
{
    for (bool is_read = true; is_read;) {
        struct folder *folder = malloc(sizeof *folder);
        if (!folder) {
            error_describe(err, "out of memory");
            return NULL;
        }
        *folder = (struct folder){.codec = codec,
                                  .observer = observer,
                                  .known = known,
                                  .fd = -1,
                                  .open_fd = -1,
                                  .now_unix_s = silence_now_unix_s()};
        bool lacks_files = false;
        is_read = index_files(folder, path, err) == 0 && find_parts(folder, path, err) == 0 &&
                  (!known || forget_launches(folder, &lacks_files, err) == 0);
        if (is_read && !lacks_files)
            return folder;
        folder_destroy(folder);
    }
    return NULL;
}

void folder_destroy(struct folder *folder)
{
    if (!folder)
        return;
    if (folder->open_fd >= 0)
        close(folder->open_fd);
    if (folder->fd >= 0)
        close(folder->fd);
    for (size_t file = 0; file < folder->file_count; file++)
        free(folder->files[file]);
    for (size_t i = 0; i < folder->part_count; i++)
        free(folder->parts[i].job);
    free(folder->files);
    free(folder->stamps);
    free(folder->locations);
    free(folder->parts);
    free(folder->buffer);
    free(folder);
}

static bool feed_record(struct folder *folder, struct database *database,
                        const struct location *location)
{
    const struct intake_context intake = {.heard_unix_s = location->file.written_unix_s};
    struct frame frame;
    struct error err;
    if (read_frame(folder, location, &frame, &err) == 0 &&
        intake_record(database, folder->codec, &frame, &intake, &err) == 0)
        return true;
    count_damage(folder, location->file.number, 1, err.text);
    return false;
}

/* Moves an idle record on to a later age. False if it is not idle, or is that old already. */
static bool advance_idle(Wire__Record *idle, uint64_t age_ns)
{
    if (!is_idle_totals(idle) || age_ns <= idle->age_ns)
        return false;
    const uint64_t passed_ns = age_ns - idle->age_ns;
    Wire__Totals *totals = idle->totals;
    idle->age_ns = age_ns;
    for (size_t i = 0; i < totals->n_rank; i++) {
        if (totals->state[i] != WIRE__RANK_STATE__RANK_RUNNING)
            continue;
        totals->since_init_ns[i] += passed_ns;
        if (totals->pause[i] != WIRE__PAUSE__PAUSE_NONE)
            totals->paused_ns[i] += passed_ns;
        else if (totals->cap[i] == WIRE__CAP__CAP_NONE)
            totals->skipped_ns[i] += passed_ns;
    }
    return true;
}

/* Makes the totals that a site agent would have sent when the private agent set the mtime. */
static void feed_idle_totals(struct folder *folder, struct database *database,
                             const struct part *part, const struct location *newest)
{
    struct frame frame;
    struct error err;
    if (newest->header.final || newest->file.idle_totals_unix_ns <= part->start_unix_ns ||
        read_frame(folder, newest, &frame, &err) != 0)
        return;
    const Wire__Record *record = codec_decode_record(folder->codec, &frame, &err);
    if (!record)
        return;
    Wire__Record idle = *record;
    idle.detail = NULL;
    const struct frame_header header = {.kind = FRAME_TOTALS,
                                        .part = newest->header.part,
                                        .sequence = part->end[-1].header.sequence + 1};
    const struct intake_context intake = {.heard_unix_s = newest->file.written_unix_s};
    if (advance_idle(&idle, newest->file.idle_totals_unix_ns - part->start_unix_ns) &&
        (codec_encode(folder->codec, &header, &idle.base, &frame, &err) != 0 ||
         intake_record(database, folder->codec, &frame, &intake, &err) != 0))
        count_damage(folder, newest->file.number, 1, err.text);
}

static void feed_part(struct folder *folder, struct database *database, struct part *part)
{
    if (part->detail)
        feed_record(folder, database, part->detail);
    const struct location *newest = part->detail;
    for (const struct location *at = part->end; at > part->first && --at != part->detail;)
        if (at->header.kind == FRAME_TOTALS && feed_record(folder, database, at)) {
            newest = at;
            break;
        }
    if (part->detail)
        feed_idle_totals(folder, database, part, newest);
    uint64_t bytes = 0;
    bool silent = true;
    for (const struct location *at = part->first; at < part->end; at++) {
        if (at->header.kind == FRAME_TIMELINE)
            feed_record(folder, database, at);
        if (at == part->first || at->header.sequence != at[-1].header.sequence)
            bytes += at->size;
        silent &= at->file.written_unix_s < silence_deadline(folder->now_unix_s);
    }
    const uint64_t id = part->first->header.part;
    intake_credit_bytes(database, id, bytes);
    if (silent)
        silence_part(database, id);
    part->run_id = intake_run_of(database, id);
}

static int64_t last_number(const struct folder *folder, struct database *database,
                           const struct part *part)
{
    return folder->known && part->job
               ? catalog_runs_numbered(database, (struct viewer){0}, part->job)
               : 0;
}

/* From the last, so that no two runs ever have one number. */
static void number_among_known(const struct folder *folder, struct database *database)
{
    for (size_t i = folder->part_count; i-- > 0;) {
        const struct part *part = &folder->parts[i];
        if (part->took_number)
            placement_raise_number(database, part->run_id, part->job,
                                   run_index_runs_before(folder->known, part->job,
                                                         part->start_unix_ns,
                                                         part->first->header.part));
    }
}

void folder_save_known(const struct folder *folder)
{
    struct run_index_entry *entries = calloc(folder->location_count + 1, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; entries && i < folder->part_count; i++) {
        const struct part *part = &folder->parts[i];
        for (const struct location *at = part->first; part->detail && at < part->end; at++)
            if (at == part->first || at->file.number != at[-1].file.number)
                entries[count++] = (struct run_index_entry){
                    .file = folder->stamps[at->file.number],
                    .launch = part->launch,
                    .invocation = part->invocation,
                    .start_unix_ns = part->start_unix_ns,
                    .part = at->header.part,
                    .numbered_job =
                        part->took_number && at == part->first ? run_index_job_key(part->job) : 0};
    }
    run_index_save(folder->known, entries, count);
    free(entries);
}

void folder_feed(struct folder *folder, struct database *database)
{
    if (folder->part_count == 0)
        return;
    for (size_t i = 0; i < folder->part_count; i++) {
        struct part *part = &folder->parts[i];
        const int64_t number = last_number(folder, database, part);
        feed_part(folder, database, part);
        part->took_number = last_number(folder, database, part) > number;
        tell_progress(folder, STAGE_FEED, (double)(i + 1), folder->part_count);
    }
    number_among_known(folder, database);
    qsort(folder->parts, folder->part_count, sizeof *folder->parts, by_run);
    for (size_t i = 0; i < folder->part_count; i++)
        folder->counts.runs += folder->parts[i].run_id != (i ? folder->parts[i - 1].run_id : 0);
}

struct folder_counts folder_counts(const struct folder *folder)
{
    return folder->counts;
}

bool folder_note(const struct folder *folder, struct error *note)
{
    const uint64_t damaged = folder->counts.damaged;
    error_describe(note,
                   "The results folder could not be read in %" PRIu64
                   " place%s (%s), so figures may be incomplete.",
                   damaged, damaged == 1 ? "" : "s", folder->first_damage.text);
    return damaged > 0;
}

/* run_index.c - parts join only runs of their own launch key, so a key whose files are unchanged
 * gives the same runs again. Entries are therefore forgotten by whole launches and whole files.
 * The file holds a checksum, then the entries in this machine's byte order. Each user has their
 * own, since users may be able to read different files. */
#include "aggregatord/ingest/run_index.h"

#include "common/atomic_file.h"
#include "common/text.h"
#include "proto/results_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { MOST_FILE_BYTES = 256 * 1024 * 1024 };

struct contents {
    uint64_t checksum;
    struct run_index_entry entries[]; /* by file */
};

struct run_index {
    char path[PATH_MAX + 32];
    uint64_t invocation;
    struct contents *contents;
    size_t count;
};

/* Also compares entries, by their files. */
static int ascending(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool is_among(uint64_t key, const uint64_t *sorted, size_t count)
{
    return bsearch(&key, sorted, count, sizeof key, ascending) != NULL;
}

static size_t bytes_for(size_t count)
{
    return sizeof(struct contents) + count * sizeof(struct run_index_entry);
}

/* Another version may group parts differently. */
static uint64_t checksum_of(const struct contents *contents, size_t count)
{
    return text_hash(
        crc32_z(0, (const Bytef *)contents->entries, count * sizeof *contents->entries),
        MPIWATCH_VERSION);
}

static void load(struct run_index *index, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_size > MOST_FILE_BYTES)
        return;
    const size_t count = (size_t)status.st_size / sizeof(struct run_index_entry);
    size_t size = bytes_for(count);
    index->contents = malloc(size);
    if (index->contents &&
        results_file_read(fd, (uint8_t *)index->contents, &size, 0, &(struct error){""}) == 0 &&
        size == bytes_for(count) &&
        index->contents->checksum == checksum_of(index->contents, count))
        index->count = count;
}

struct run_index *run_index_create(const char *folder, uint64_t invocation)
{
    struct run_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    snprintf(index->path, sizeof index->path, "%s/.run-index-%u", folder, geteuid());
    index->invocation = invocation;
    const int fd = open(index->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        load(index, fd);
        close(fd);
    }
    return index;
}

void run_index_destroy(struct run_index *index)
{
    if (index)
        free(index->contents);
    free(index);
}

uint64_t run_index_stamp(const char *name, const struct stat *status)
{
    char state[64];
    snprintf(state, sizeof state, "/%lx/%lx/%lx", status->st_size, status->st_ctim.tv_sec,
             status->st_ctim.tv_nsec);
    return text_hash(text_hash(TEXT_HASH_START, name), state);
}

uint64_t run_index_job_key(const char *job)
{
    return text_hash(TEXT_HASH_START, job);
}

/* A key is a launch or a file's stamp. Each entry that goes gives its own two to the next round. */
bool run_index_forget(struct run_index *index, uint64_t *launches, size_t count)
{
    const size_t before = index->count;
    uint64_t *owned = NULL;
    for (uint64_t *keys = launches; count > 0 && index->count > 0; keys = owned) {
        qsort(keys, count, sizeof *keys, ascending);
        uint64_t *next = malloc(2 * index->count * sizeof *next);
        size_t kept = 0, next_count = 0;
        for (size_t i = 0; next && i < index->count; i++) {
            const struct run_index_entry entry = index->contents->entries[i];
            if (is_among(entry.launch, keys, count) || is_among(entry.file, keys, count)) {
                next[next_count++] = entry.launch;
                next[next_count++] = entry.file;
            } else {
                index->contents->entries[kept++] = entry;
            }
        }
        index->count = kept;
        count = next_count;
        free(owned);
        owned = next;
    }
    free(owned);
    return index->count < before;
}

void run_index_keep_files(struct run_index *index, uint64_t *stamps, size_t count)
{
    qsort(stamps, count, sizeof *stamps, ascending);
    uint64_t *launches = calloc(index->count + 1, sizeof *launches);
    if (!launches) {
        index->count = 0;
        return;
    }
    size_t outdated = 0;
    for (size_t i = 0; i < index->count; i++) {
        const struct run_index_entry *entry = &index->contents->entries[i];
        if (!entry->file || entry->invocation == index->invocation ||
            !is_among(entry->file, stamps, count))
            launches[outdated++] = entry->launch;
    }
    run_index_forget(index, launches, outdated);
    free(launches);
}

bool run_index_has_file(const struct run_index *index, uint64_t stamp)
{
    return index->count > 0 && bsearch(&stamp, index->contents->entries, index->count,
                                       sizeof *index->contents->entries, ascending);
}

bool run_index_is_empty(const struct run_index *index)
{
    return index->count == 0;
}

uint64_t run_index_runs_before(const struct run_index *index, const char *job,
                               uint64_t start_unix_ns, uint64_t part)
{
    const uint64_t key = run_index_job_key(job);
    uint64_t runs = 0;
    for (size_t i = 0; i < index->count; i++) {
        const struct run_index_entry *entry = &index->contents->entries[i];
        runs += entry->numbered_job == key &&
                (entry->start_unix_ns != start_unix_ns ? entry->start_unix_ns < start_unix_ns
                                                       : entry->part < part);
    }
    return runs;
}

/* A folder that only one invocation has written to is left without an index. */
void run_index_save(const struct run_index *index, const struct run_index_entry *read, size_t count)
{
    bool is_shared = index->count > 0;
    for (size_t i = 0; i < count; i++)
        is_shared |= read[i].invocation != index->invocation;
    const size_t total = index->count + count;
    struct contents *all = is_shared && count > 0 ? malloc(bytes_for(total)) : NULL;
    if (!all)
        return;
    memcpy(all->entries, read, count * sizeof *read);
    if (index->count > 0)
        memcpy(all->entries + count, index->contents->entries, index->count * sizeof *read);
    qsort(all->entries, total, sizeof *read, ascending);
    all->checksum = checksum_of(all, total);
    (void)atomic_file_write(index->path, 0600, all, bytes_for(total), 0);
    free(all);
}

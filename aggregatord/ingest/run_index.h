/* run_index.h - what earlier readers learned of a results folder's files. It lets `aggctl run`
 * number its own runs without opening the others'. It is a cache: a lost, damaged or outdated one
 * costs only time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* A part, in one of its files. */
struct run_index_entry {
    uint64_t file; /* its stamp; 0 if it must be read again */
    uint64_t launch;
    uint64_t invocation;
    uint64_t start_unix_ns;
    uint64_t part;
    uint64_t numbered_job; /* the key of the job whose next run number it took; else 0 */
};

struct run_index;

/* Reads the folder's, if it has one. NULL only if out of memory. */
struct run_index *run_index_create(const char *folder, uint64_t invocation);
void run_index_destroy(struct run_index *index);

/* Changes whenever the file does. */
uint64_t run_index_stamp(const char *name, const struct stat *status);
uint64_t run_index_job_key(const char *job);

/* Forgets the invocation's own launches, and those with a file that is not among these stamps,
 * which it sorts. */
void run_index_keep_files(struct run_index *index, uint64_t *stamps, size_t count);

/* Forgets these launches, which it sorts. False if it knew none of them. */
bool run_index_forget(struct run_index *index, uint64_t *launches, size_t count);

bool run_index_has_file(const struct run_index *index, uint64_t stamp);
bool run_index_is_empty(const struct run_index *index);

/* How many of the job's runs were numbered before a part with this start and id. */
uint64_t run_index_runs_before(const struct run_index *index, const char *job,
                               uint64_t start_unix_ns, uint64_t part);

/* Replaces the folder's index with this one and the entries of the files that have been read. */
void run_index_save(const struct run_index *index, const struct run_index_entry *read,
                    size_t count);

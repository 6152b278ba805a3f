/* fetch.h - one request for the running jobs, or for one job's ranks. */
#pragma once

#include "client/aggctl/source/source.h"

#include <sys/types.h>

struct fetch_target {
    struct source_choice choice;
    const char *job; /* NULL for the list of jobs */
    const char *run; /* NULL for the newest that is running, else the newest */
    const char *user, *node, *program, *ranks;
};

/* The answer of /v1/jobs, or that of /v1/query with `hang` and a few fields of `ranks`. A results
 * folder is read anew each time. */
struct answer fetch_now(const struct fetch_target *target, struct error *err);

/* The same in a child process, which can be given up at any moment, however its server or file
 * system behaves. */
struct fetch {
    pid_t child; /* 0 if none is under way */
    int done;    /* readable once the child has ended; else -1 */
    int answer;
};

#define FETCH_NONE ((struct fetch){0, -1, -1})

/* The child calls `prepare` first. */
int fetch_start(struct fetch *fetch, const struct fetch_target *target, void (*prepare)(void),
                struct error *err);
json_t *fetch_finish(struct fetch *fetch, struct error *err);
void fetch_cancel(struct fetch *fetch);

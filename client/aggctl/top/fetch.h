/* fetch.h - one look at the running jobs, or at one job's ranks. */
#pragma once

#include "client/aggctl/source/source.h"

#include <sys/types.h>

struct target {
    struct source_choice choice;
    const char *job; /* NULL for the list of jobs */
    const char *run; /* NULL for the newest that is running, else the newest */
    const char *user, *node, *program, *ranks;
};

/* The answer of /v1/jobs, or that of /v1/query with `hang` and a few fields of `ranks`. A results
 * folder is read anew each time. */
struct answer glance_take(const struct target *target, struct error *err);

/* The same in a child process, which can be given up at any moment, however its server or file
 * system behaves. */
struct glance {
    pid_t child; /* 0 if none is under way */
    int done;    /* readable once the child has ended; else -1 */
    int answer;
};

#define GLANCE_NONE ((struct glance){0, -1, -1})

/* The child calls `prepare` first. */
int glance_start(struct glance *glance, const struct target *target, void (*prepare)(void),
                 struct error *err);
json_t *glance_finish(struct glance *glance, struct error *err);
void glance_cancel(struct glance *glance);

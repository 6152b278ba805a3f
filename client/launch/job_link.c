/* job_link.c - the id is the target of a hidden symbolic link, which appears whole or not at all.
 * On any failure the nodes only keep their own names for the job. */
#include "client/launch/job_link.h"

#include "client/launch/ancestors.h"
#include "common/units.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOOKS = 8, FIRST_GAP_MS = 5 };

struct link_name {
    char text[32];
};

static struct link_name name_for(const struct launch *launch)
{
    struct link_name name;
    snprintf(name.text, sizeof name.text, ".mpiwatch-%016" PRIx64, launch->key);
    return name;
}

static bool spans_nodes(const struct launch *launch)
{
    const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    /* `aggctl run` has settled the job for all nodes. */
    return all && here && strcmp(all, here) != 0 && !launch->invocation;
}

static bool is_beside_mpirun(void)
{
    return !ancestor_find(getpid(), (const char *const[]){"orted", "prted", NULL});
}

/* Opening the folder makes NFS drop its cached negative lookup of the link. */
static bool read_job(struct launch *launch)
{
    char job[sizeof launch->job] = {0};
    const int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    struct stat link;
    const struct link_name name = name_for(launch);
    const bool found = fstatat(folder, name.text, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                       link.st_uid == geteuid() &&
                       readlinkat(folder, name.text, job, sizeof job - 1) > 0;
    close(folder);
    if (found)
        memcpy(launch->job, job, sizeof job);
    return found;
}

void job_link_share(struct launch *launch)
{
    if (!spans_nodes(launch))
        return;
    if (is_beside_mpirun()) {
        (void)!symlink(launch->job, name_for(launch).text);
        return;
    }
    for (uint32_t look = 0; launch->job_derived && !read_job(launch) && look < LOOKS; look++)
        nanosleep(&(struct timespec){.tv_nsec = (int64_t)(FIRST_GAP_MS * NS_PER_MS << look)}, NULL);
}

void job_link_remove(const struct launch *launch)
{
    if (spans_nodes(launch) && is_beside_mpirun())
        unlink(name_for(launch).text);
}

#include "client/aggctl/run/watcher.h"

#include "client/aggctl/run/local_ranks.h"
#include "client/aggctl/run/ranks_reported.h"
#include "client/launch/child.h"
#include "client/launch/shared_folder.h"
#include "common/clock.h"
#include "common/log.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Ranks leave MPI_Init together, so only a slow agent or file system makes one late. Where every
 * program has the prefix, that is the likelier cause. */
#define PATIENCE_NS (4 * NS_PER_S)
#define PREFIXED_PATIENCE_NS (10 * NS_PER_S)
#define SHORTEST_GAP_NS (NS_PER_S / 2)
#define ROOM_GAP_NS (30 * NS_PER_S)

enum { REST_PER_LOOK = 50 };

/* In memory that both processes share. */
struct lookout {
    pid_t pid;
    volatile struct warnings said;
};

struct watch {
    const struct request *request;
    struct roll_call *roll_call;
    struct attendance attendance;
    uint64_t changed_ns;
    bool expects_ranks; /* none has been seen here, and none would report from another node */
};

/* Whether ranks are missing, and none has come for too long. */
static bool is_overdue(struct watch *watch, uint64_t now_ns)
{
    const struct attendance before = watch->attendance;
    const struct attendance now = watch->attendance = roll_call_take(watch->roll_call);
    if (now.seen != before.seen || now.expected != before.expected)
        watch->changed_ns = clock_ns(CLOCK_MONOTONIC);
    watch->expects_ranks = watch->expects_ranks && now.seen == 0 &&
                           !local_ranks_exist(watch->request->collection.launch.invocation);
    const uint64_t patience_ns =
        request_is_prefixed(watch->request) ? PREFIXED_PATIENCE_NS : PATIENCE_NS;
    return (watch->expects_ranks || now.seen < now.expected) &&
           now_ns >= watch->changed_ns + patience_ns;
}

static void advise(const struct watch *watch)
{
    if (watch->attendance.seen == 0)
        missing_advise(watch->request, "no rank has started on this node, and none has reported");
    else
        missing_advise_count(watch->request, watch->attendance.seen, watch->attendance.expected,
                             false);
}

static void rest_after(uint64_t look_began_ns)
{
    const uint64_t earned_ns = (clock_ns(CLOCK_MONOTONIC) - look_began_ns) * REST_PER_LOOK;
    const uint64_t longest_ns = earned_ns < ROOM_GAP_NS ? earned_ns : ROOM_GAP_NS;
    const uint64_t gap_ns = longest_ns > SHORTEST_GAP_NS ? longest_ns : SHORTEST_GAP_NS;
    nanosleep(&(struct timespec){(time_t)(gap_ns / NS_PER_S), (int64_t)(gap_ns % NS_PER_S)}, NULL);
}

static _Noreturn void keep_watch(struct watch *watch, volatile struct warnings *said)
{
    prctl(PR_SET_NAME, "rank-lookout");
    for (uint64_t room_due_ns = 0; !said->full_folder;) {
        const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        const bool overdue = !said->missing_ranks && is_overdue(watch, now_ns);
        struct error full;
        if (overdue || now_ns >= room_due_ns) {
            room_due_ns = now_ns + ROOM_GAP_NS;
            if (shared_folder_is_full(&watch->request->collection, &full)) {
                log_line("%s", full.text);
                said->full_folder = true;
            } else if (overdue) {
                advise(watch);
                said->missing_ranks = true;
            }
        }
        rest_after(now_ns);
    }
    for (;;)
        pause();
}

struct lookout *lookout_create(const struct request *request)
{
    const struct collection *collection = &request->collection;
    struct lookout *lookout =
        mmap(NULL, sizeof *lookout, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (lookout == MAP_FAILED)
        return NULL;
    struct watch watch = {
        .request = request,
        .roll_call = roll_call_create(collection->folder, collection->launch.invocation),
        .changed_ns = clock_ns(CLOCK_MONOTONIC),
        .expects_ranks = request_has_nodes(request) && !request_is_prefixed(request),
    };
    const pid_t pid = watch.roll_call ? child_fork_bystander() : -1;
    if (pid == 0)
        keep_watch(&watch, &lookout->said);
    lookout->pid = pid;
    roll_call_destroy(watch.roll_call);
    return lookout;
}

struct warnings lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return (struct warnings){0};
    child_stop_bystander(lookout->pid);
    const struct warnings said = lookout->said;
    munmap(lookout, sizeof *lookout);
    return said;
}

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
#define TIMEOUT_NS (4 * NS_PER_S)
#define PREFIXED_TIMEOUT_NS (10 * NS_PER_S)
#define SHORTEST_GAP_NS (NS_PER_S / 2)
#define ROOM_GAP_NS (30 * NS_PER_S)

enum { SLEEP_PER_SCAN = 50 };

/* In memory that both processes share. */
struct watcher {
    pid_t pid;
    volatile struct warnings said;
};

struct watch {
    const struct run_request *request;
    struct ranks_reported *reported;
    struct rank_counts counts;
    uint64_t changed_ns;
    bool expects_ranks; /* none has been seen here, and none would report from another node */
};

/* Whether ranks are missing, and none has come for too long. */
static bool is_overdue(struct watch *watch, uint64_t now_ns)
{
    const struct rank_counts before = watch->counts;
    const struct rank_counts now = watch->counts = ranks_reported_count(watch->reported);
    if (now.seen != before.seen || now.expected != before.expected)
        watch->changed_ns = clock_ns(CLOCK_MONOTONIC);
    watch->expects_ranks = watch->expects_ranks && now.seen == 0 &&
                           !local_ranks_exist(watch->request->collection.launch.invocation);
    const uint64_t timeout_ns =
        run_request_is_prefixed(watch->request) ? PREFIXED_TIMEOUT_NS : TIMEOUT_NS;
    return (watch->expects_ranks || now.seen < now.expected) &&
           now_ns >= watch->changed_ns + timeout_ns;
}

static void advise(const struct watch *watch)
{
    if (watch->counts.seen == 0)
        missing_advice_give(watch->request,
                            "no rank has started on this node, and none has reported");
    else
        missing_advice_for_some(watch->request, watch->counts.seen, watch->counts.expected, false);
}

static void sleep_after(uint64_t scan_began_ns)
{
    const uint64_t scaled_ns = (clock_ns(CLOCK_MONOTONIC) - scan_began_ns) * SLEEP_PER_SCAN;
    const uint64_t longest_ns = scaled_ns < ROOM_GAP_NS ? scaled_ns : ROOM_GAP_NS;
    const uint64_t gap_ns = longest_ns > SHORTEST_GAP_NS ? longest_ns : SHORTEST_GAP_NS;
    nanosleep(&(struct timespec){(time_t)(gap_ns / NS_PER_S), (int64_t)(gap_ns % NS_PER_S)}, NULL);
}

static _Noreturn void keep_watch(struct watch *watch, volatile struct warnings *said)
{
    prctl(PR_SET_NAME, "rank-watcher");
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
        sleep_after(now_ns);
    }
    for (;;)
        pause();
}

struct watcher *watcher_create(const struct run_request *request)
{
    const struct collection *collection = &request->collection;
    struct watcher *watcher =
        mmap(NULL, sizeof *watcher, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (watcher == MAP_FAILED)
        return NULL;
    struct watch watch = {
        .request = request,
        .reported = ranks_reported_create(collection->folder, collection->launch.invocation),
        .changed_ns = clock_ns(CLOCK_MONOTONIC),
        .expects_ranks = run_request_has_nodes(request) && !run_request_is_prefixed(request),
    };
    const pid_t pid = watch.reported ? child_fork_bystander() : -1;
    if (pid == 0)
        keep_watch(&watch, &watcher->said);
    watcher->pid = pid;
    ranks_reported_destroy(watch.reported);
    return watcher;
}

struct warnings watcher_destroy(struct watcher *watcher)
{
    if (!watcher)
        return (struct warnings){0};
    child_stop_bystander(watcher->pid);
    const struct warnings said = watcher->said;
    munmap(watcher, sizeof *watcher);
    return said;
}

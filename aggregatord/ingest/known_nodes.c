/* known_nodes.c - the file is a JSON object from a node's name to when it was last heard. A
 * connected node has null, which stands for the file's own time, so a steady site never rewrites
 * it. Losing the file costs only that list, so it is not synced and no fault of it stops the
 * daemon. */
#include "aggregatord/ingest/known_nodes.h"

#include "common/atomic_file.h"
#include "common/clock.h"
#include "common/log.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>

enum { CALL_EVERY_S = 2, FORGET_AFTER_S = 30 * 24 * 3600 };

struct muster {
    struct fleet *fleet;
    struct event *timer;
    char path[PATH_MAX];
    bool unsaved;
    bool failing;
};

static void recall(struct muster *muster)
{
    struct stat status;
    if (stat(muster->path, &status) != 0)
        return;
    json_t *nodes = json_load_file(muster->path, 0, NULL);
    if (!json_is_object(nodes))
        log_line("%s is unreadable, so nodes are listed only once they connect", muster->path);
    const double now_unix_s = (double)clock_ns(CLOCK_REALTIME) / NS_PER_S;
    const char *node;
    json_t *heard;
    json_object_foreach(nodes, node, heard) {
        const bool was_gone = json_is_number(heard);
        const double ago_s =
            now_unix_s - (was_gone ? json_number_value(heard) : (double)status.st_mtime);
        if (ago_s < FORGET_AFTER_S)
            fleet_recall(muster->fleet, node, fmax(ago_s, 0), was_gone);
    }
    json_decref(nodes);
}

static void save(struct muster *muster)
{
    json_t *nodes = fleet_last_heard(muster->fleet, clock_ns(CLOCK_MONOTONIC));
    char *text = json_dumps(nodes, JSON_COMPACT);
    muster->unsaved = !text || atomic_file_write(muster->path, 0600, text, strlen(text), 0) != 0;
    if (muster->unsaved && !muster->failing)
        log_line("cannot write %s: %s; a restart would forget nodes", muster->path,
                 strerror(errno));
    if (!muster->unsaved && muster->failing)
        log_line("writing %s again", muster->path);
    muster->failing = muster->unsaved;
    free(text);
    json_decref(nodes);
}

static void announce(const struct fleet_movers *movers, const char *what)
{
    if (movers->count == 1)
        log_line("node %s %s", movers->first, what);
    else if (movers->count > 1)
        log_line("node %s %s (and %zu more)", movers->first, what, movers->count - 1);
}

static void call_roll(struct muster *muster)
{
    const struct fleet_moves moves = fleet_take_moves(muster->fleet, clock_ns(CLOCK_MONOTONIC));
    announce(&moves.gone, "has disconnected");
    announce(&moves.back, "is back");
    if (muster->unsaved || moves.any || (moves.linked && utimes(muster->path, NULL) != 0))
        save(muster);
}

static void on_timer(evutil_socket_t fd, short events, void *muster)
{
    (void)fd;
    (void)events;
    call_roll(muster);
}

static int start(struct muster *muster, struct event_base *base, const char *database,
                 struct error *err)
{
    if (snprintf(muster->path, sizeof muster->path, "%s.nodes", database) >= PATH_MAX)
        return error_set(err, "the path %.80s... is too long", database);
    muster->timer = event_new(base, -1, EV_PERSIST, on_timer, muster);
    if (!muster->timer || event_add(muster->timer, &(struct timeval){.tv_sec = CALL_EVERY_S}) != 0)
        return error_set(err, "out of memory");
    recall(muster);
    return 0;
}

struct muster *muster_create(struct event_base *base, struct fleet *fleet, const char *database,
                             struct error *err)
{
    struct muster *muster = malloc(sizeof *muster);
    if (!muster) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *muster = (struct muster){.fleet = fleet};
    if (start(muster, base, database, err) == 0)
        return muster;
    muster_destroy(muster);
    return NULL;
}

void muster_destroy(struct muster *muster)
{
    if (muster && muster->timer) {
        event_free(muster->timer);
        call_roll(muster);
    }
    free(muster);
}

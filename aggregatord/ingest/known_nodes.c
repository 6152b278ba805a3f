/* known_nodes.c - the file is a JSON object from a node's name to when it was last heard. A
 * connected node has null, which stands for the file's own time, so a steady cluster never rewrites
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

enum { CHECK_EVERY_S = 2, FORGET_AFTER_S = 30 * 24 * 3600 };

struct known_nodes {
    struct agents *agents;
    struct event *timer;
    char path[PATH_MAX];
    bool unsaved;
    bool failing;
};

static void restore(struct known_nodes *known)
{
    struct stat status;
    if (stat(known->path, &status) != 0)
        return;
    json_t *nodes = json_load_file(known->path, 0, NULL);
    if (!json_is_object(nodes))
        log_line("%s is unreadable, so nodes are listed only once they connect", known->path);
    const double now_unix_s = (double)clock_ns(CLOCK_REALTIME) / NS_PER_S;
    const char *node;
    json_t *heard;
    json_object_foreach(nodes, node, heard) {
        const bool was_gone = json_is_number(heard);
        const double ago_s =
            now_unix_s - (was_gone ? json_number_value(heard) : (double)status.st_mtime);
        if (ago_s < FORGET_AFTER_S)
            agents_restore(known->agents, node, fmax(ago_s, 0), was_gone);
    }
    json_decref(nodes);
}

static void save(struct known_nodes *known)
{
    json_t *nodes = agents_last_heard(known->agents, clock_ns(CLOCK_MONOTONIC));
    char *text = json_dumps(nodes, JSON_COMPACT);
    known->unsaved = !text || atomic_file_write(known->path, 0600, text, strlen(text), 0) != 0;
    if (known->unsaved && !known->failing)
        log_line("cannot write %s: %s; a restart would forget nodes", known->path, strerror(errno));
    if (!known->unsaved && known->failing)
        log_line("writing %s again", known->path);
    known->failing = known->unsaved;
    free(text);
    json_decref(nodes);
}

static void log_change(const struct changed_nodes *nodes, const char *what)
{
    if (nodes->count == 1)
        log_line("node %s %s", nodes->first, what);
    else if (nodes->count > 1)
        log_line("node %s %s (and %zu more)", nodes->first, what, nodes->count - 1);
}

static void check_nodes(struct known_nodes *known)
{
    const struct agents_changes changes =
        agents_take_changes(known->agents, clock_ns(CLOCK_MONOTONIC));
    log_change(&changes.gone, "has disconnected");
    log_change(&changes.back, "is back");
    if (known->unsaved || changes.any || (changes.linked && utimes(known->path, NULL) != 0))
        save(known);
}

static void on_timer(evutil_socket_t fd, short events, void *known)
{
    (void)fd;
    (void)events;
    check_nodes(known);
}

static int start(struct known_nodes *known, struct event_base *base, const char *database,
                 struct error *err)
{
    if (snprintf(known->path, sizeof known->path, "%s.nodes", database) >= PATH_MAX)
        return error_set(err, "the path %.80s... is too long", database);
    known->timer = event_new(base, -1, EV_PERSIST, on_timer, known);
    if (!known->timer || event_add(known->timer, &(struct timeval){.tv_sec = CHECK_EVERY_S}) != 0)
        return error_set(err, "out of memory");
    restore(known);
    return 0;
}

struct known_nodes *known_nodes_create(struct event_base *base, struct agents *agents,
                                       const char *database, struct error *err)
{
    struct known_nodes *known = malloc(sizeof *known);
    if (!known) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *known = (struct known_nodes){.agents = agents};
    if (start(known, base, database, err) == 0)
        return known;
    known_nodes_destroy(known);
    return NULL;
}

void known_nodes_destroy(struct known_nodes *known)
{
    if (known && known->timer) {
        event_free(known->timer);
        check_nodes(known);
    }
    free(known);
}

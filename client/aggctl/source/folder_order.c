#include "client/aggctl/source/folder_order.h"

#include "client/aggctl/text/field.h"
#include "common/atomic_file.h"
#include "common/clock.h"
#include "proto/trace_order.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wire.pb-c.h>

/* How long an earlier order is left in place, so that its own job's agents find it. */
#define TURN_NS (2 * TRACE_ORDER_POLL_NS)

enum { MOST_TURNS = 30 };

/* A new file may have the inode of one that has just been deleted. */
static void delete_if_unchanged(const char *path, const struct stat *seen)
{
    struct stat now;
    if (lstat(path, &now) == 0 && now.st_ino == seen->st_ino &&
        now.st_mtim.tv_sec == seen->st_mtim.tv_sec && now.st_mtim.tv_nsec == seen->st_mtim.tv_nsec)
        unlink(path);
}

static int write_if_absent(const char *path, Wire__TraceOrder *message)
{
    message->start_unix_ns = clock_ns(CLOCK_REALTIME) + TRACE_ORDER_LEAD_NS;
    uint8_t *bytes = malloc(wire__trace_order__get_packed_size(message));
    const int result =
        bytes ? atomic_file_write(path, 0644, bytes, wire__trace_order__pack(message, bytes),
                                  ATOMIC_FILE_NO_REPLACE)
              : -1;
    const int cause = errno;
    free(bytes);
    errno = cause;
    return result;
}

/* Waits for an earlier order's turn to end, since all of a user's jobs in the folder share one
 * file. */
static int write_in_turn(const char *path, Wire__TraceOrder *message)
{
    for (uint32_t turn = 0; write_if_absent(path, message) != 0; turn++) {
        struct stat earlier;
        if (errno != EEXIST || turn == MOST_TURNS)
            return -1;
        if (lstat(path, &earlier) != 0)
            continue;
        if (!trace_order_is_own(&earlier)) {
            if (unlink(path) != 0)
                return -1;
            continue;
        }
        nanosleep(&(struct timespec){.tv_sec = TURN_NS / NS_PER_S}, NULL);
        delete_if_unchanged(path, &earlier);
    }
    return 0;
}

static int write_order(struct folder_order *order, const char *folder, Wire__TraceOrder *message,
                       struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, trace_order_name(geteuid()).text);
    if (write_in_turn(path, message) != 0 || lstat(path, &order->status) != 0)
        return error_set(err, "cannot leave the order for a window in %s: %s", path,
                         strerror(errno));
    memcpy(order->path, path, sizeof path);
    if (trace_order_is_own(&order->status))
        return 0;
    folder_order_withdraw(order);
    return error_set(err,
                     "files in %s do not keep their owner and mode, so the job's agents would not "
                     "trust an order there",
                     folder);
}

int folder_order_leave(struct folder_order *order, const char *folder, const json_t *about,
                       uint64_t duration_ns, struct error *err)
{
    if (field_count(about, "uid") != geteuid())
        return error_set(err,
                         "job %.200s is another user's; in a results folder only its owner can "
                         "take a window",
                         field_text(about, "job"));
    const json_t *parts = field_get(about, "parts");
    Wire__TraceOrder message = WIRE__TRACE_ORDER__INIT;
    message.duration_ns = duration_ns;
    message.part = calloc(json_array_size(parts) + 1, sizeof *message.part);
    if (!message.part)
        return error_set(err, "out of memory");
    for (size_t i = 0; i < json_array_size(parts); i++)
        if (json_is_true(field_get(json_array_get(parts, i), "running")))
            message.part[message.n_part++] =
                strtoull(field_text(json_array_get(parts, i), "id"), NULL, 16);
    const int result = write_order(order, folder, &message, err);
    free(message.part);
    return result;
}

void folder_order_withdraw(const struct folder_order *order)
{
    if (*order->path)
        delete_if_unchanged(order->path, &order->status);
}

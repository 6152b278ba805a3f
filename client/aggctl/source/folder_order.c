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

static int write_order(struct folder_order *order, const char *folder,
                       const Wire__TraceOrder *message, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, trace_order_name(geteuid()).text);
    uint8_t *bytes = malloc(wire__trace_order__get_packed_size(message));
    struct stat status;
    const bool written =
        bytes &&
        atomic_file_write(path, 0644, bytes, wire__trace_order__pack(message, bytes), 0) == 0 &&
        stat(path, &status) == 0;
    if (written) {
        memcpy(order->path, path, sizeof path);
        order->inode = status.st_ino;
    } else {
        error_describe(err, "cannot leave the order for a window in %s: %s", folder,
                       strerror(errno));
    }
    free(bytes);
    if (!written || trace_order_is_own(&status))
        return written ? 0 : -1;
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
    message.start_unix_ns = clock_ns(CLOCK_REALTIME) + TRACE_ORDER_LEAD_NS;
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
    struct stat status;
    if (*order->path && stat(order->path, &status) == 0 && status.st_ino == order->inode)
        unlink(order->path);
}

#include "agentd/deliver/order_file.h"

#include "proto/results_file.h"
#include "proto/trace_order.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static Wire__TraceOrder *read_order(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !trace_order_is_own(&status) ||
        status.st_size > TRACE_ORDER_MOST_BYTES)
        return NULL;
    size_t size = (size_t)status.st_size;
    uint8_t *bytes = malloc(size + 1);
    Wire__TraceOrder *order =
        bytes && results_file_read(fd, bytes, &size, 0, &(struct error){0}) == 0
            ? wire__trace_order__unpack(NULL, size, bytes)
            : NULL;
    free(bytes);
    return order;
}

/* Opening the folder makes NFS ask its server, where it would remember that the file is absent. */
Wire__TraceOrder *order_file_read(const char *folder)
{
    const int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0)
        return NULL;
    const int fd = openat(folder_fd, trace_order_name(geteuid()).text,
                          O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(folder_fd);
    if (fd < 0)
        return NULL;
    Wire__TraceOrder *order = read_order(fd);
    close(fd);
    return order;
}

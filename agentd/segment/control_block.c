#include "agentd/segment/control_block.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_OFFSET offsetof(struct segment, control)
#define MAPPED_BYTES (CONTROL_OFFSET + sizeof(struct segment_control))

int pen_open(struct pen *pen)
{
    pen->fd = (int)syscall(SYS_memfd_create, "mpiwatch-pen", MFD_CLOEXEC);
    return pen->fd < 0 ? -1 : 0;
}

void pen_close(struct pen *pen)
{
    if (pen->fd >= 0)
        close(pen->fd);
    pen->fd = -1;
}

struct segment_control *pen_map_control(int segment_fd)
{
    char *start = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, MAPPED_BYTES, MADV_NOHUGEPAGE);
    return (struct segment_control *)(start + CONTROL_OFFSET);
}

void pen_unmap_control(struct segment_control *control)
{
    if (control)
        munmap((char *)control - CONTROL_OFFSET, MAPPED_BYTES);
}

void pen_write(const struct pen *pen, struct segment_control *control, size_t offset,
               const void *bytes, size_t size)
{
    if (control && pwrite(pen->fd, bytes, size, 0) == (ssize_t)size)
        (void)!pread(pen->fd, (char *)control + offset, size, 0);
}

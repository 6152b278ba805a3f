#include "agentd/segment/control_block.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_OFFSET offsetof(struct segment, control)
#define MAPPED_BYTES (CONTROL_OFFSET + sizeof(struct segment_control))

int control_block_open_writer(struct control_block_writer *writer)
{
    writer->fd = (int)syscall(SYS_memfd_create, "mpiwatch-pen", MFD_CLOEXEC);
    return writer->fd < 0 ? -1 : 0;
}

void control_block_close_writer(struct control_block_writer *writer)
{
    if (writer->fd >= 0)
        close(writer->fd);
    writer->fd = -1;
}

struct segment_control *control_block_map(int segment_fd)
{
    char *start = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, MAPPED_BYTES, MADV_NOHUGEPAGE);
    return (struct segment_control *)(start + CONTROL_OFFSET);
}

void control_block_unmap(struct segment_control *control)
{
    if (control)
        munmap((char *)control - CONTROL_OFFSET, MAPPED_BYTES);
}

void control_block_write(const struct control_block_writer *writer, struct segment_control *control,
                         size_t offset, const void *bytes, size_t size)
{
    if (control && pwrite(writer->fd, bytes, size, 0) == (ssize_t)size)
        (void)!pread(writer->fd, (char *)control + offset, size, 0);
}

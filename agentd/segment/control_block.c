#include "agentd/segment/control_block.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_OFFSET offsetof(struct segment, control)
#define MAPPED_BYTES (CONTROL_OFFSET + sizeof(struct segment_control))

int control_block_open_staging(void)
{
    return (int)syscall(SYS_memfd_create, "mpiwatch-control", MFD_CLOEXEC);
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

void control_block_write(int staging_fd, struct segment_control *control, size_t offset,
                         const void *bytes, size_t size)
{
    if (control && pwrite(staging_fd, bytes, size, 0) == (ssize_t)size)
        (void)!pread(staging_fd, (char *)control + offset, size, 0);
}

#include "agentd/segment/control_block.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int control_block_open_staging(void)
{
    return (int)syscall(SYS_memfd_create, "mpiwatch-control", MFD_CLOEXEC);
}

static void *map(int segment_fd, size_t offset, size_t bytes)
{
    const size_t into_page = offset % (size_t)getpagesize();
    char *start = mmap(NULL, into_page + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment_fd,
                       (off_t)(offset - into_page));
    if (start == MAP_FAILED)
        return NULL;
    madvise(start, into_page + bytes, MADV_NOHUGEPAGE);
    return start + into_page;
}

static void unmap(void *mapped, size_t bytes)
{
    const size_t into_page = (uintptr_t)mapped % (size_t)getpagesize();
    if (mapped)
        munmap((char *)mapped - into_page, into_page + bytes);
}

struct segment_control *control_block_map(int segment_fd)
{
    return map(segment_fd, offsetof(struct segment, control), sizeof(struct segment_control));
}

void control_block_unmap(struct segment_control *control)
{
    unmap(control, sizeof *control);
}

struct segment_stacks *control_block_map_stacks(int segment_fd)
{
    return map(segment_fd, offsetof(struct segment, stacks), sizeof(struct segment_stacks));
}

void control_block_unmap_stacks(struct segment_stacks *stacks)
{
    unmap(stacks, sizeof *stacks);
}

void control_block_write(int staging_fd, void *mapped, size_t offset, const void *bytes,
                         size_t size)
{
    if (mapped && pwrite(staging_fd, bytes, size, 0) == (ssize_t)size)
        (void)!pread(staging_fd, (char *)mapped + offset, size, 0);
}

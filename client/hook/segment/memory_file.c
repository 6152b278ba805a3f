#include "client/hook/segment/memory_file.h"

#include "client/hook/base/procfs.h"
#include "client/hook/segment/rows.h"
#include "proto/segment_trace.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct segment *map_segment(int descriptor)
{
    /* Past this limit ftruncate does not just fail: it raises SIGXFSZ. */
    struct rlimit file_size;
    const uint64_t with_rings = segment_ring_offset(SEGMENT_RINGS);
    if (getrlimit(RLIMIT_FSIZE, &file_size) < 0 || file_size.rlim_cur < sizeof(struct segment) ||
        ftruncate(descriptor, file_size.rlim_cur < with_rings ? (off_t)sizeof(struct segment)
                                                              : (off_t)with_rings) < 0 ||
        fcntl(descriptor, F_ADD_SEALS, SEGMENT_SEALS) < 0)
        return NULL;
    struct segment *segment =
        mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (segment == MAP_FAILED)
        return NULL;
    madvise(segment, sizeof *segment, MADV_NOHUGEPAGE);
    /* A core dump would fill in every hole. */
    madvise(segment, sizeof *segment, MADV_DONTDUMP);
    if (rows_populate(segment, offsetof(struct segment, threads)))
        return segment;
    munmap(segment, sizeof *segment);
    return NULL;
}

int memory_file_create(struct memory_file *file)
{
    int descriptor = procfs_above_streams(
        (int)syscall(SYS_memfd_create, "mpiwatch", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (descriptor < 0)
        return -1;
    struct stat facts;
    struct segment *segment = map_segment(descriptor);
    if (!segment || syscall(SYS_fstat, descriptor, &facts) != 0) {
        if (segment)
            munmap(segment, sizeof *segment);
        close(descriptor);
        return -1;
    }
    segment->magic = SEGMENT_MAGIC;
    segment->version = SEGMENT_VERSION;
    *file = (struct memory_file){segment, descriptor, facts.st_dev, facts.st_ino,
                                 facts.st_size > (off_t)sizeof *segment};
    return 0;
}

int memory_file_descriptor(const struct memory_file *file)
{
    struct stat facts;
    bool ours = file->descriptor >= 0 && syscall(SYS_fstat, file->descriptor, &facts) == 0 &&
                facts.st_dev == file->device && facts.st_ino == file->inode;
    return ours ? file->descriptor : -1;
}

void memory_file_close(struct memory_file *file)
{
    if (memory_file_descriptor(file) >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

void memory_file_disown(struct memory_file *file)
{
    memory_file_close(file);
    /* Should this fail, nothing better can be done. */
    (void)mmap(file->segment, sizeof *file->segment, PROT_READ | PROT_WRITE,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* qemu-user has no perf events. This prints which are asked for, and how much of one is mapped, and
 * gives an empty file for each. */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FILE_BYTES = 1 << 20 };

static int first_sampler = -1;

long syscall(long sysno, ...)
{
    va_list list;
    va_start(list, sysno);
    void *words[6];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(list, void *);
    va_end(list);
    if (sysno != SYS_perf_event_open) {
        long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
        return next(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);
    }
    const struct perf_event_attr *event = words[0];
    printf("event %u %#llx\n", event->type, event->config);
    const int file = memfd_create("event", MFD_CLOEXEC);
    if (event->sample_period && first_sampler < 0)
        first_sampler = file;
    return ftruncate(file, FILE_BYTES) == 0 ? file : -1;
}

int ioctl(int fd, unsigned long request, void *argument)
{
    return request == PERF_EVENT_IOC_ID ? 0 : (int)syscall(SYS_ioctl, fd, request, argument);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (fd >= 0 && fd == first_sampler)
        printf("ring %zu\n", len);
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

/* The processor has counters. */
int access(const char *name, int type)
{
    return strcmp(name, "/sys/bus/event_source/devices/cpu") == 0
               ? 0
               : (int)syscall(SYS_faccessat, AT_FDCWD, name, type);
}

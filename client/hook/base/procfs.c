#include "client/hook/base/procfs.h"

#include "client/preload/compiler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define MAPPINGS_FOLDER "/proc/self/map_files"

static uint64_t own_read_bytes;

ssize_t procfs_read(int descriptor, void *out, size_t size)
{
    const ssize_t length = read(descriptor, out, size);
    if (length > 0)
        __atomic_fetch_add(&own_read_bytes, (uint64_t)length, __ATOMIC_RELAXED);
    return length;
}

int procfs_above_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return moved;
}

/* The file's beginning, or an empty text. */
static void read_text(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t length = procfs_read(file, text, size - 1);
    close(file);
    if (length > 0)
        text[length] = '\0';
}

bool procfs_trusts_cpu_counter(void)
{
    char source[32];
    read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
              sizeof source);
    return strcmp(source, "tsc\n") == 0 || strcmp(source, "arch_sys_counter\n") == 0;
}

/* The number after `key`, however far into the file, or SEGMENT_UNKNOWN_COUNT. */
static uint64_t read_number_after(int file, const char *key)
{
    size_t matched = 0; /* the key's first character is nowhere else in it */
    uint64_t number = 0;
    char chunk[2048];
    for (ssize_t length; (length = procfs_read(file, chunk, sizeof chunk)) > 0;) {
        for (const char *next = chunk; next < chunk + length; next++) {
            if (key[matched])
                matched = *next == key[matched] ? matched + 1 : *next == key[0];
            else if (*next == '\n')
                return number;
            else if (*next >= '0' && *next <= '9')
                number = number * 10 + (uint64_t)(*next - '0');
        }
    }
    return SEGMENT_UNKNOWN_COUNT;
}

/* The lines that we want come after the user's groups, of which there may be thousands. */
static uint64_t read_status(const char *path, const char *key)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return SEGMENT_UNKNOWN_COUNT;
    const uint64_t number = read_number_after(file, key);
    close(file);
    return number;
}

/* Not getrusage, whose peak includes that of the process that ran exec. */
uint64_t procfs_peak_rss_bytes(void)
{
    const uint64_t kibibytes = read_status("/proc/self/status", "\nVmHWM:");
    return kibibytes == SEGMENT_UNKNOWN_COUNT ? 0 : kibibytes * 1024;
}

uint64_t procfs_pinned_kibibytes(void)
{
    return read_status("/proc/self/status", "\nVmPin:");
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : SEGMENT_UNKNOWN_COUNT;
}

struct segment_counts procfs_counts(void)
{
    const uint64_t own_bytes = LOAD_RELAXED(own_read_bytes);
    char io[256];
    read_text("/proc/self/io", io, sizeof io);
    struct segment_counts counts;
    memset(&counts, 0xff, sizeof counts);
    counts.file_read_bytes = number_after(io, "\nread_bytes:");
    counts.file_written_bytes = number_after(io, "\nwrite_bytes:");
    counts.syscall_written_bytes = number_after(io, "wchar:");
    const uint64_t read_bytes = number_after(io, "rchar:");
    if (read_bytes != SEGMENT_UNKNOWN_COUNT && read_bytes >= own_bytes)
        counts.syscall_read_bytes = read_bytes - own_bytes;
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0) {
        counts.minor_faults = (uint64_t)usage.ru_minflt;
        counts.major_faults = (uint64_t)usage.ru_majflt;
        counts.voluntary_switches = (uint64_t)usage.ru_nvcsw;
        counts.involuntary_switches = (uint64_t)usage.ru_nivcsw;
    }
    return counts;
}

/* The file has time on the CPU, time waiting and turns. A kernel that keeps none gives zeros. */
bool procfs_core_wait_ns(uint64_t *ns)
{
    char text[80], *rest;
    read_text("/proc/thread-self/schedstat", text, sizeof text);
    *ns = strtoull(text + strcspn(text, " "), &rest, 10);
    return strtoull(rest, NULL, 10) > 0;
}

/* Without opendir, which allocates. */
static void visit_folder(const char *path, void (*visit)(const char *name, void *context),
                         void *context)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    struct dirent64 chunk[8];
    for (long length; (length = syscall(SYS_getdents64, folder, chunk, sizeof chunk)) > 0;) {
        for (const char *next = (const char *)chunk; next < (const char *)chunk + length;) {
            unsigned short size;
            memcpy(&size, next + offsetof(struct dirent64, d_reclen), sizeof size);
            visit(next + offsetof(struct dirent64, d_name), context);
            next += size;
        }
    }
    close(folder);
}

static void read_link(const char *link, char target[PATH_MAX])
{
    const ssize_t length = readlink(link, target, PATH_MAX - 1);
    if (length > 0)
        target[length] = '\0';
}

/* An entry's name is its range of addresses. */
static void note_main_program(const char *name, void *target)
{
    char *rest, link[sizeof MAPPINGS_FOLDER + NAME_MAX + 1];
    const uintptr_t headers = getauxval(AT_PHDR), start = strtoull(name, &rest, 16);
    if (*rest != '-' || headers < start || headers >= strtoull(rest + 1, NULL, 16))
        return;
    snprintf(link, sizeof link, MAPPINGS_FOLDER "/%s", name);
    read_link(link, target);
}

/* The kernel marks a deleted file with a suffix, and NFS renames one that is still in use. */
static void restore_name(char path[PATH_MAX])
{
    static const char mark[] = " (deleted)";
    const size_t length = strlen(path), mark_length = sizeof mark - 1;
    if (length > mark_length && strcmp(path + length - mark_length, mark) == 0 &&
        access(path, F_OK) != 0)
        path[length - mark_length] = '\0';
    char *name = basename(path);
    if (strncmp(name, ".nfs", strlen(".nfs")) == 0)
        snprintf(name, PATH_MAX - (size_t)(name - path), "%s", program_invocation_short_name);
}

void procfs_executable(char *path, size_t size)
{
    char target[PATH_MAX] = "unknown";
    read_link("/proc/self/exe", target);
    /* The kernel loaded no interpreter if it was given ld.so itself to run. */
    if (getauxval(AT_BASE) == 0)
        visit_folder(MAPPINGS_FOLDER, note_main_program, target);
    restore_name(target);
    /* Of a path that is too long, the file's name matters most. */
    snprintf(path, size, "%.*s", (int)size - 1, strlen(target) < size ? target : basename(target));
}

struct thread_list {
    pid_t *threads;
    size_t room;
    size_t count;
};

static void list_thread(const char *name, void *context)
{
    struct thread_list *list = context;
    const pid_t thread = (pid_t)strtol(name, NULL, 10);
    if (thread > 0 && list->count < list->room)
        list->threads[list->count] = thread;
    list->count += thread > 0;
}

size_t procfs_list_threads(pid_t *threads, size_t room)
{
    struct thread_list list = {.room = room};
    list.threads = threads;
    visit_folder("/proc/self/task", list_thread, &list);
    /* The /proc of another PID namespace has numbers that mean other processes here. */
    return list.count > 0 && threads[0] == getpid() ? list.count : 0;
}

bool procfs_parent_is(const char *command)
{
    char path[32], name[32];
    snprintf(path, sizeof path, "/proc/%d/comm", getppid());
    read_text(path, name, sizeof name);
    name[strcspn(name, "\n")] = '\0';
    return strcmp(name, command) == 0;
}

bool procfs_may_filter_calls(void)
{
    return read_status("/proc/thread-self/status", "\nSeccomp:") != 0;
}

/* A processor's is "cpu", or else lists the CPUs that it serves. */
static void note_pmu(const char *name, void *context)
{
    bool *found = context;
    char path[sizeof PMU_FOLDER + NAME_MAX + sizeof "/cpus"];
    snprintf(path, sizeof path, PMU_FOLDER "/%s/cpus", name);
    *found = *found || access(path, F_OK) == 0;
}

bool procfs_has_pmu(void)
{
    bool found = access(PMU_FOLDER "/cpu", F_OK) == 0;
    if (!found)
        visit_folder(PMU_FOLDER, note_pmu, &found);
    return found;
}

long procfs_perf_paranoia(void)
{
    char text[16];
    read_text("/proc/sys/kernel/perf_event_paranoid", text, sizeof text);
    return strtol(text, NULL, 10);
}

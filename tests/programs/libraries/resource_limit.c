/* Preloaded after the hook, it leaves the hook none of the resource that LIMIT_RESOURCE numbers,
 * from the moment that MPI has started until MPI_Finalize. LIMIT_SPARE adds to the limit. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static struct rlimit usual;

static rlim_t number_in(const char *name)
{
    const char *value = getenv(name);
    return value ? strtoul(value, NULL, 10) : 0;
}

static rlim_t in_use(int resource)
{
    if (resource == RLIMIT_NOFILE) {
        const int lowest_free = dup(STDERR_FILENO);
        close(lowest_free);
        return (rlim_t)lowest_free;
    }
    const char *key = resource == RLIMIT_AS ? "VmSize:" : "VmData:";
    char line[256];
    rlim_t bytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = strtoul(line + strlen(key), NULL, 10) * 1024;
    }
    if (!status || fclose(status) != 0)
        abort();
    return bytes;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    __typeof__(MPI_Init_thread) *next = dlsym(RTLD_NEXT, "MPI_Init_thread");
    const int result = next(argc, argv, required, provided);
    const int resource = (int)number_in("LIMIT_RESOURCE");
    const rlim_t most = in_use(resource) + number_in("LIMIT_SPARE");
    if (getrlimit(resource, &usual) != 0 ||
        setrlimit(resource, &(struct rlimit){most, usual.rlim_max}) != 0)
        abort();
    return result;
}

int MPI_Finalize(void)
{
    __typeof__(MPI_Finalize) *next = dlsym(RTLD_NEXT, "MPI_Finalize");
    if (setrlimit((int)number_in("LIMIT_RESOURCE"), &usual) != 0)
        abort();
    return next();
}

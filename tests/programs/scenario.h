/* scenario.h - the frame of a test program that plays the scenario named by its first argument. */
#pragma once

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) check(condition, #condition, __LINE__)
#define SCENARIO(name, ...)      \
    {                            \
#name, name, __VA_ARGS__ \
    }

struct scenario {
    const char *name; /* NULL ends the list */
    void (*play)(void);
    int thread_level;
};

static int rank, size;

static inline void check(int holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, line %d: %s does not hold\n", rank, line, condition);
    exit(EXIT_FAILURE);
}

static inline void sleep_ms(long ms)
{
    nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}, NULL);
}

/* Past the hook: from the file of a function that it leaves alone. */
static inline void *bare_symbol(const char *name)
{
    Dl_info file;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Wtime"), &file) != 0);
    void *symbol = dlsym(dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    CHECK(symbol != NULL);
    return symbol;
}

static inline int play(const struct scenario *scenario, const char *name)
{
    while (scenario->name && name && strcmp(scenario->name, name) != 0)
        scenario++;
    CHECK(scenario->name && name);
    int level;
    MPI_Init_thread(NULL, NULL, scenario->thread_level, &level);
    CHECK(level >= scenario->thread_level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    scenario->play();
    return MPI_Finalize();
}

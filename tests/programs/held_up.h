/* held_up.h - how long a busy machine kept this thread from running, by the kernel's account.
 * Tests allow a time to be off by that much, and by no fixed guess. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A word of the file's first line, counted from 0; 0 if the kernel keeps no such file. */
static inline double kernel_number(const char *path, int word)
{
    char line[256] = "";
    FILE *file = fopen(path, "re");
    const char *at = file ? fgets(line, sizeof line, file) : NULL;
    if (file)
        fclose(file);
    for (; at && word > 0; word--) {
        at += strcspn(at, " ");
        at += strspn(at, " ");
    }
    return at ? strtod(at, NULL) : 0;
}

static inline double stolen_s(void)
{
    return kernel_number("/proc/stat", 8) / (double)sysconf(_SC_CLK_TCK);
}

static double stolen_before_s;

static inline void say_held_up(void)
{
    printf("held queued_s=%f stolen_s=%f\n", kernel_number("/proc/thread-self/schedstat", 1) / 1e9,
           stolen_s() - stolen_before_s);
    fflush(stdout);
}

static inline void say_held_up_at_exit(void)
{
    stolen_before_s = stolen_s();
    atexit(say_held_up);
}

/* terminal.h - the whole screen, and keys as they are typed. There is one for a process. */
#pragma once

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

enum terminal_event {
    EVENT_NONE,     /* the time has passed, or the screen needs drawing again */
    EVENT_READABLE, /* the caller's descriptor */
    EVENT_RESUMED,  /* after Ctrl-Z */
    EVENT_QUIT,
    EVENT_UP,
    EVENT_DOWN,
    EVENT_PAGE_UP,
    EVENT_PAGE_DOWN,
    EVENT_HOME,
    EVENT_END,
    EVENT_OPEN,
    EVENT_BACK,
    EVENT_SORT,
    EVENT_REFRESH,
};

int terminal_open(struct error *err);

/* Restores the terminal. If a signal caused EVENT_QUIT, the process then ends by that signal. */
void terminal_close(void);

/* In a child of fork, which must leave the terminal to its parent. */
void terminal_disown(void);

/* `fd` may be -1. */
enum terminal_event terminal_wait(int fd, uint64_t timeout_ns);

/* Replaces what the screen shows by the first `lines` lines of the text. */
void terminal_draw(const char *text, size_t lines);

/* request_queue.h - whose request is answered now. One user gets some of the workers only, and none
 * while too much of their answers is unread. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum {
    TURNS_USER_WORKERS = 2,
    TURNS_USER_WAITING = 64,
    TURNS_USER_UNREAD_BYTES = 64 * 1024 * 1024,
};

/* A request, from turns_join to turns_leave. Its holder must not move it. */
struct turn {
    LIST_ENTRY(turn) link;
    uint32_t user;
    enum turn_stage { TURN_WAITING, TURN_WORKING, TURN_ANSWERED } stage;
    size_t answer_bytes;
};

/* To start with, only the lock is set. */
struct turns {
    pthread_mutex_t lock;
    LIST_HEAD(, turn) all;
};

/* Returns -1 if too many of the user's requests wait already. */
int turns_join(struct turns *turns, struct turn *turn, uint32_t user);

/* Returns -1 if it must wait on. */
int turns_take(struct turns *turns, struct turn *turn);

void turns_answer(struct turns *turns, struct turn *turn, size_t answer_bytes);

/* The answer has been read, or never will be. */
void turns_leave(struct turns *turns, struct turn *turn);

#include "aggregatord/http/request_queue.h"

#include <stdbool.h>

struct load {
    size_t requests[TURN_ANSWERED + 1];
    size_t unread_bytes;
};

static struct load load_of(const struct turns *turns, uint32_t user)
{
    struct load load = {0};
    const struct turn *turn;
    LIST_FOREACH(turn, &turns->all, link)
        if (turn->user == user) {
            load.requests[turn->stage]++;
            load.unread_bytes += turn->answer_bytes;
        }
    return load;
}

int turns_join(struct turns *turns, struct turn *turn, uint32_t user)
{
    *turn = (struct turn){.user = user, .stage = TURN_WAITING};
    pthread_mutex_lock(&turns->lock);
    const bool has_room = load_of(turns, user).requests[TURN_WAITING] < TURNS_USER_WAITING;
    if (has_room)
        LIST_INSERT_HEAD(&turns->all, turn, link);
    pthread_mutex_unlock(&turns->lock);
    return has_room ? 0 : -1;
}

int turns_take(struct turns *turns, struct turn *turn)
{
    pthread_mutex_lock(&turns->lock);
    const struct load load = load_of(turns, turn->user);
    const bool may = load.requests[TURN_WORKING] < TURNS_USER_WORKERS &&
                     load.unread_bytes < TURNS_USER_UNREAD_BYTES;
    if (may)
        turn->stage = TURN_WORKING;
    pthread_mutex_unlock(&turns->lock);
    return may ? 0 : -1;
}

void turns_answer(struct turns *turns, struct turn *turn, size_t answer_bytes)
{
    pthread_mutex_lock(&turns->lock);
    turn->stage = TURN_ANSWERED;
    turn->answer_bytes = answer_bytes;
    pthread_mutex_unlock(&turns->lock);
}

void turns_leave(struct turns *turns, struct turn *turn)
{
    pthread_mutex_lock(&turns->lock);
    LIST_REMOVE(turn, link);
    pthread_mutex_unlock(&turns->lock);
}

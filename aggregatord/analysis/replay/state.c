#include "aggregatord/analysis/replay/state.h"

#include "aggregatord/analysis/replay/collectives.h"

struct half *half_create(const struct trace_event *event)
{
    struct half *half = malloc(sizeof *half);
    if (half)
        *half = (struct half){.event = *event, .references = 1, .counterpart.posted_ns = NEVER_NS};
    return half;
}

void half_release(struct half *half)
{
    while (half && --half->references == 0) {
        struct half *twin = half->twin;
        if (half->counterpart.half)
            half->counterpart.half->counterpart.half = NULL;
        if (half->collective) {
            half->collective->members[half->member].counterpart.half = NULL;
            collective_release(half->collective);
        }
        free(half->peers);
        free(half);
        half = twin;
    }
}

void traced_call_destroy(struct traced_call *call)
{
    for (uint32_t i = 0; call && i < call->count; i++)
        half_release(call->halves[i]);
    if (call)
        half_release(call->probed);
    free(call);
}

void peer_list_add(struct replay *replay, struct peer_list **list, int32_t rank)
{
    const uint32_t count = *list ? (*list)->count : 0;
    if (!*list || count == array_capacity(count)) {
        struct peer_list *longer = replay_check(
            replay, realloc(*list, sizeof *longer + array_capacity(count + 1) * sizeof rank));
        if (!longer)
            return;
        *list = longer;
    }
    (*list)->ranks[count] = rank;
    (*list)->count = count + 1;
}

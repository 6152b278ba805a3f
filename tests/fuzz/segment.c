/* Shared memory: sound segments are overwritten anywhere, before and after they are offered, while
 * time passes and agents come and go. */
#include "proto/segment_trace.h"
#include "tests/fuzz/support/clock.h"
#include "tests/fuzz/support/node.h"

#include <string.h>
#include <unistd.h>

enum { RANKS = 3, WORLD_SIZE = 8, FIRST_ROWS = 4, UID = 54321 };

#define LONGEST_WAIT_NS (NS_PER_S * 86400 * 30)

struct area {
    size_t offset, size;
};

#define MEMBER(member) (((struct segment *)NULL)->member)
#define AREA(member)                                            \
    {                                                           \
        offsetof(struct segment, member), sizeof MEMBER(member) \
    }
#define ROWS(member)                                                          \
    {                                                                         \
        offsetof(struct segment, member), sizeof *MEMBER(member) * FIRST_ROWS \
    }

/* Where a change is likeliest to matter, and then anywhere. */
static const struct area areas[] = {
    {0, offsetof(struct segment, identity.job)},
    AREA(identity),
    AREA(identity.ignored_settings),
    AREA(identity.network_settings),
    AREA(control),
    AREA(counters),
    AREA(live),
    AREA(live.status[0]),
    {offsetof(struct segment, marks.pause),
     sizeof(struct segment_marks) - offsetof(struct segment_marks, pause)},
    ROWS(marks.regions),
    AREA(threads[0].activity),
    AREA(threads[1].activity),
    ROWS(threads[0].calls),
    ROWS(threads[1].calls),
    ROWS(threads[0].keys),
    ROWS(threads[0].peers),
    {offsetof(struct segment, labels), offsetof(struct segment_labels, modules)},
    AREA(labels.modules[0]),
    ROWS(labels.communicators),
    AREA(live.openmp),
    {offsetof(struct segment, openmp),
     offsetof(struct segment_openmp, unslotted) + sizeof(uint64_t)},
    AREA(openmp.slots[0].work),
    AREA(instants.head),
    ROWS(instants.rows),
    ROWS(instants.entries),
    AREA(paths.used),
    ROWS(paths.frames),
    {0, sizeof(struct segment)},
};

static void write_number(struct segment *segment, size_t width, struct input *input)
{
    const struct area *area = &areas[input_below(input, COUNT_OF(areas))];
    const size_t places = area->size < width ? 1 : area->size / width;
    char *place = (char *)segment + area->offset + input_below(input, places) * width;
    const uint64_t number = input_number(input, clock_ns(CLOCK_MONOTONIC));
    memcpy(place, &number, width);
}

static void write_text(struct segment *segment, struct input *input)
{
    const struct area *area = &areas[input_below(input, COUNT_OF(areas))];
    const size_t start = input_below(input, area->size);
    const size_t size = input_below(input, sizeof segment->identity);
    const struct input pattern = input_piece(input);
    for (size_t i = 0; pattern.size > 0 && i < size && start + i < area->size; i++)
        ((uint8_t *)segment)[area->offset + start + i] = pattern.bytes[i % pattern.size];
}

/* As the hook would, so that later changes find something to spoil. */
static void add_rows(struct segment *segment, struct input *input)
{
    const uint32_t thread = (uint32_t)input_below(input, 2);
    const uint32_t regions = (uint32_t)input_below(input, 4);
    const uint32_t key = (uint32_t)input_below(input, 256);
    const uint64_t amount = input_number(input, NS_PER_MS);
    struct segment_thread *block = &segment->threads[thread];
    segment->live.threads_used = 2;
    segment->live.openmp.threads = (uint16_t)regions;
    segment->labels.used = (struct segment_labels_used){2, 2};
    const size_t row = block->activity.call_rows_used++ % COUNT_OF(block->calls);
    block->calls[row] = (struct segment_call_row){key, regions, amount, amount, amount, amount};
    block->keys[row] = (struct segment_call_key){
        .site = {.offset = (uint32_t)amount, .module = key % 4, .function = (uint16_t)key},
        .communicator = (uint16_t)input_below(input, 4),
        .size = (uint8_t)input_below(input, 256)};
    block->peers[block->activity.peer_rows_used++ % COUNT_OF(block->peers)] =
        (struct segment_peer_row){key % (2 * WORLD_SIZE), regions, amount, amount};
}

/* Few ids, peers and groups, so that the ranks' rows meet. */
static void add_instant(struct segment_instants *table, struct input *input)
{
    struct segment_instant *row = &table->rows[table->head.rows_used % INSTANTS_MOST];
    *row = (struct segment_instant){.id = table->head.rows_used++,
                                    .at_ticks = clock_ns(CLOCK_MONOTONIC)};
    row->site_word = (union segment_site){.function = (uint16_t)input_below(input, 256)}.word;
    row->after = (uint32_t)input_below(input, 4);
    row->path = (uint16_t)input_below(input, 4);
    row->flags = (uint8_t)input_below(input, INSTANT_FLAG_LIMIT);
    if (row->flags & INSTANT_AS_NEXT)
        return;
    row->peers = row->groups = 1;
    struct segment_instant_peer *peer =
        &table->entries[table->head.entries_used++ % INSTANT_ENTRIES_MOST].peer;
    peer->rank = (uint32_t)input_below(input, RANKS + 1);
    peer->sent = peer->received = input_below(input, 4);
    peer->flags = (uint32_t)input_number(input, PEER_LANES);
    struct segment_instant_group *group =
        &table->entries[table->head.entries_used++ % INSTANT_ENTRIES_MOST].group;
    group->members = (uint32_t)input_below(input, WORLD_SIZE + 1);
    group->collectives = (uint32_t)input_below(input, 4);
    group->need = (uint32_t)input_below(input, COLLECTIVE_NEED_LIMIT);
}

/* An event that is nearly sound, or a change to the head of its ring. */
static void add_event(struct segment *segment, struct input *input)
{
    const uint32_t thread = (uint32_t)input_below(input, 2);
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct segment_ring_head *head = (void *)((char *)segment + segment_ring_offset(thread));
    struct ring_event *rows = (void *)((char *)head + SEGMENT_RING_ALIGNMENT);
    struct ring_event event = {.start_ticks = now, .end_ticks = now, .members = WORLD_SIZE};
    event.operation = (uint8_t)input_below(input, 256);
    event.flags = (uint8_t)input_below(input, 256);
    const size_t word = input_below(input, sizeof event / sizeof now);
    const uint64_t number = input_number(input, now);
    memcpy((char *)&event + word * sizeof number, &number, sizeof number);
    const size_t place = input_below(input, 8);
    if (place == 0)
        head->open = event;
    else if (place == 1)
        head->written = input_number(input, 0);
    else
        rows[head->written++ % segment_ring_events(thread, segment->identity.trace)] = event;
}

static void add_region(struct segment_marks *marks, struct input *input)
{
    const uint32_t row = marks->regions_used++ % SEGMENT_REGIONS;
    marks->open_regions |= 1U << row;
    marks->regions[row] = (struct segment_region){.number = input_number(input, 0), .entries = 1};
    marks->regions[row].window = input_number(input, 0);
}

static void finalize(struct segment_live *live)
{
    struct segment_status *status = &live->status[live->generation % 2];
    status->phase = SEGMENT_FINALIZED;
    status->finalize_end_ticks = status->window.until_ticks = clock_ns(CLOCK_MONOTONIC);
}

static void offer(struct node *node, struct forged rank, int pidfd)
{
    node_ranks_offer(node->node_ranks, &(struct ucred){getpid(), UID, 0}, dup(rank.fd), pidfd);
}

static void act(struct node *node, struct forged rank, struct input *input)
{
    enum { WORD, HALF_WORD, TEXT, ADD_ROWS, REGION, FINALIZE, OFFER, OFFER_DEAD, WAIT, RESTART };
    const size_t action = input_below(input, RESTART + 1);
    if (action == WORD || action == HALF_WORD) {
        write_number(rank.segment, action == WORD ? sizeof(uint64_t) : sizeof(uint32_t), input);
    } else if (action == TEXT) {
        write_text(rank.segment, input);
    } else if (action == ADD_ROWS) {
        add_rows(rank.segment, input);
        add_instant(&rank.segment->instants, input);
        add_event(rank.segment, input);
    } else if (action == REGION) {
        add_region(&rank.segment->marks, input);
    } else if (action == FINALIZE) {
        finalize(&rank.segment->live);
    } else if (action == OFFER || action == OFFER_DEAD) {
        offer(node, rank, action == OFFER ? -1 : node_dead_pidfd());
    } else if (action == WAIT) {
        fuzz_clock_advance(input_number(input, NS_PER_S) % LONGEST_WAIT_NS);
        node_ranks_settle(node->node_ranks, PART_WHEN_DUE);
    } else {
        node_stop(node);
        node_start(node);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct node node;
    struct forged ranks[RANKS];
    fuzz_clock_reset();
    node_start(&node);
    for (uint32_t i = 0; i < RANKS; i++) {
        ranks[i] = node_forge(i, WORLD_SIZE, true);
        ranks[i].segment->identity.trace = i; /* one of each mode */
    }
    for (struct input input = {data, size}; input.size > 0;)
        act(&node, ranks[input_below(&input, RANKS)], &input);
    for (uint32_t i = 0; i < RANKS; i++)
        offer(&node, ranks[i], -1);
    fuzz_clock_advance(NS_PER_S);
    node_ranks_settle(node.node_ranks, PART_DETAIL_NOW);
    REQUIRE(node_ranks_census(node.node_ranks).ranks_seen + node.loss_log.refused_ranks >= RANKS,
            "a rank was neither taken nor counted as refused");
    node_stop(&node);
    for (uint32_t i = 0; i < RANKS; i++)
        node_discard(ranks[i]);
    return 0;
}

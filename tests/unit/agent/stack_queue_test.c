#include "agentd/hotspots/stack_queue.h"

#include "agentd/segment/control_block.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE = 0x400000, STACK = 0x7000000, FRAMES = 100 };

static struct segment *segment;
static struct stack_queue queue;
static struct code_map map;
static struct stacks_record stack = {.stack_pointer = STACK, .copied_bytes = STACKS_COPIED_BYTES};
static int staging_fd;

static void set_up(void)
{
    const int fd = memfd_create("segment", 0);
    cr_assert_eq(ftruncate(fd, sizeof *segment), 0);
    segment = mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    staging_fd = control_block_open_staging();
    cr_assert(stack_queue_open(&queue, fd));
    code_map_add(&map, &(struct segment_mapping){.start = CODE, .bytes = 4096}, false, 0);
}

static void tear_down(void)
{
    stack_queue_close(&queue);
    code_map_clear(&map);
}

TestSuite(stack_queue, .init = set_up, .fini = tear_down);

Test(stack_queue, only_code_and_outward_pointers_are_queued_also_across_the_end)
{
    const uint64_t words[] = {42, CODE + 5, STACK, STACK + 80, CODE + 4096, 0x400921fb54442d18};
    memcpy(stack.words, words, sizeof words);
    segment->stacks.read = segment->stacks.written = STACKS_QUEUE_WORDS - STACKS_HEAD_WORDS - 1;
    stack_queue_add(&queue, staging_fd, &map, &stack);
    cr_assert_eq(segment->stacks.written, STACKS_QUEUE_WORDS + 1);
    cr_assert_eq(segment->stacks.words[STACKS_QUEUE_WORDS - 1],
                 UINT64_C(1) << STACKS_VALUE_BITS | (CODE + 5));
    cr_assert_eq(segment->stacks.words[0], UINT64_C(3) << STACKS_VALUE_BITS | (STACK + 80));
}

Test(stack_queue, half_an_hour_with_no_call_keeps_stacks_that_stand_for_all_of_it)
{
    enum { SAMPLES = 33 * 1800 };
    for (size_t i = 0; i < FRAMES; i++)
        stack.words[i] = CODE + i;
    for (stack.code = 1; stack.code <= SAMPLES; stack.code++)
        stack_queue_add(&queue, staging_fd, &map, &stack);
    uint64_t samples = 0;
    struct stacks_head head;
    for (uint64_t at = 0; at < segment->stacks.written; at += STACKS_HEAD_WORDS + head.words) {
        memcpy(&head, &segment->stacks.words[at], sizeof head);
        cr_assert_eq(samples += head.samples, head.code);
    }
    cr_assert_gt(samples, SAMPLES * 0.97);
}

Test(stack_queue, forged_ends_lead_to_no_write)
{
    segment->stacks.read = 1000;
    stack_queue_add(&queue, staging_fd, &map, &stack);
    cr_assert_eq(segment->stacks.written, 0);
}

/* The owner of a segment can take its pages away at any time. A signal would end these tests. */
#include "agentd/segment/control_block.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define RENEWAL_OFFSET offsetof(struct segment_control, attached_ticks)

static int staging_fd;
static int segment_fd;

static void set_up(void)
{
    segment_fd = memfd_create("segment", MFD_ALLOW_SEALING);
    staging_fd = control_block_open_staging();
    cr_assert(staging_fd >= 0 && ftruncate(segment_fd, sizeof(struct segment)) == 0);
}

TestSuite(control_block, .init = set_up, .timeout = 60);

static int punch(void)
{
    return fallocate(segment_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                     sizeof(struct segment));
}

static void renew(struct segment_control *control, uint64_t ticks)
{
    control_block_write(staging_fd, control, RENEWAL_OFFSET, &ticks, sizeof ticks);
}

static uint64_t renewal(void)
{
    uint64_t ticks = 0;
    cr_assert_geq(
        pread(segment_fd, &ticks, sizeof ticks, offsetof(struct segment, control) + RENEWAL_OFFSET),
        0);
    return ticks;
}

Test(control_block, a_hole_is_filled_again_however_often_it_is_punched)
{
    struct segment_control *control = control_block_map(segment_fd);
    cr_assert_eq(punch(), 0);
    const pid_t owner = fork();
    cr_assert_geq(owner, 0);
    if (owner == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (int i = 0; i < 20000; i++)
            punch();
        _exit(0);
    }
    while (waitpid(owner, NULL, WNOHANG) == 0)
        renew(control, 1);
    renew(control, 42);
    cr_assert_eq(renewal(), 42);
}

/* The seals forbid this, but the fault fails in the same way when there is no page to be had. */
Test(control_block, a_page_that_cannot_be_had_costs_only_the_write)
{
    struct segment_control *control = control_block_map(segment_fd);
    cr_assert(control && ftruncate(segment_fd, 0) == 0);
    renew(control, 1);
    cr_assert_eq(ftruncate(segment_fd, sizeof(struct segment)), 0);
    cr_assert_eq(renewal(), 0);
    renew(control, 42);
    cr_assert_eq(renewal(), 42);
}

Test(control_block, a_segment_that_is_sealed_against_writing_is_left_alone)
{
    cr_assert_eq(fcntl(segment_fd, F_ADD_SEALS, F_SEAL_WRITE), 0);
    struct segment_control *control = control_block_map(segment_fd);
    cr_assert_null(control);
    renew(control, 42);
    cr_assert_eq(renewal(), 0);
}

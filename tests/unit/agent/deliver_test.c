/* The spool and the results file. A limit on file size stands for a full disk. */
#include "agentd/deliver/results_file.h"
#include "agentd/deliver/spool.h"
#include "proto/trace_file.h"
#include "scratch.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SIX_RECORDS = SPOOL_SMALLEST_BYTES, PAYLOAD_BYTES = 3000 };

static struct loss_log loss_log;
static struct spool *spool;
static struct results_file *results;
static char folder[PATH_MAX];
static uint64_t sequence;

static void start(void)
{
    scratch_create();
    snprintf(folder, sizeof folder, "%s", scratch_path("folder"));
}

static void stop(void)
{
    spool_destroy(spool);
    results_file_destroy(results);
    scratch_remove();
}

TestSuite(spool, .init = start, .fini = stop);
TestSuite(results_file, .init = start, .fini = stop);

static void restart(uint64_t max_bytes)
{
    struct error err;
    spool_destroy(spool);
    spool = spool_create(folder, max_bytes, &loss_log, &err);
    cr_assert(spool, "%s", err.text);
}

static void limit_file_size(rlim_t bytes)
{
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
}

static const struct frame *record(enum frame_kind kind, uint64_t part, uint32_t payload_bytes)
{
    static uint8_t bytes[64 * 1024];
    static struct frame frame;
    frame = (struct frame){
        {kind, false, part, ++sequence}, bytes, FRAME_HEADER_BYTES + payload_bytes, 0};
    frame_seal(bytes, &frame.header, payload_bytes);
    return &frame;
}

/* d, t and l are a detail, totals and a timeline. They are numbered from 1. */
static void append(uint64_t part, const char *kinds)
{
    for (; *kinds; kinds++)
        spool_append(spool, record(*kinds == 'd'   ? FRAME_DETAIL
                                   : *kinds == 't' ? FRAME_TOTALS
                                                   : FRAME_TIMELINE,
                                   part, PAYLOAD_BYTES));
}

static const char *send_all(void)
{
    static char sent[256];
    int length = 0;
    *sent = '\0';
    for (struct frame frame; spool_next(spool, &frame);)
        length += sprintf(sent + length, "%s%d", length ? " " : "", (int)frame.header.sequence);
    return sent;
}

static void assert_sends(const char *expected)
{
    const char *sent = send_all();
    cr_assert_str_eq(sent, expected, "sent '%s', not '%s'", sent, expected);
}

Test(spool, one_users_flood_takes_others_timelines_but_not_their_totals)
{
    restart(SIX_RECORDS);
    append(1, "dlt");
    for (uint64_t part = 2; part < 22; part++) {
        struct frame flood = *record(FRAME_DETAIL, part, PAYLOAD_BYTES);
        flood.owner = 7;
        spool_append(spool, &flood);
    }
    append(30, "d");
    assert_sends("1 3 21 22 23 24");
    cr_assert_eq(loss_log.lost_records, 18);
}

Test(spool, a_flood_of_timelines_loses_its_own)
{
    restart(SIX_RECORDS);
    append(1, "dl");
    for (int i = 0; i < 10; i++) {
        struct frame flood = *record(FRAME_TIMELINE, 2, PAYLOAD_BYTES);
        flood.owner = 7;
        spool_append(spool, &flood);
    }
    assert_sends("1 2 9 10 11 12");
}

Test(spool, a_lowered_budget_says_what_it_deletes, .init = cr_redirect_stderr)
{
    restart(1000000);
    append(1, "dllllllll");
    spool_set_budget(spool, SIX_RECORDS);
    assert_sends("1 5 6 7 8 9");
    fclose(stderr);
    char said[512] = "";
    cr_assert(fread(said, 1, sizeof said - 1, cr_get_redirected_stderr()));
    cr_assert(
        strstr(said, "max-spool changes from 1.00 MB to 32.0 kB, which deletes 3 undelivered"),
        "%s", said);
}

Test(spool, records_stay_until_acknowledged_and_outlive_the_agent)
{
    restart(SIX_RECORDS);
    append(1, "dltl");
    assert_sends("1 2 3 4");
    spool_acknowledge(spool, 1);
    spool_rewind(spool);
    assert_sends("2 3 4");
    restart(SIX_RECORDS);
    append(1, "d");
    assert_sends("2 3 4 5");
    struct stat status;
    cr_assert(stat(folder, &status) == 0 && (status.st_mode & 0777) == 0700);
    cr_assert(stat(scratch_last_file("folder"), &status) == 0 && (status.st_mode & 0777) == 0600);
    spool_acknowledge(spool, 4);
    restart(SIX_RECORDS);
    assert_sends("");
}

Test(spool, a_second_agent_is_kept_out)
{
    struct error err;
    restart(SIX_RECORDS);
    cr_assert_null(spool_create(folder, SIX_RECORDS, &loss_log, &err));
    cr_assert(strstr(err.text, "another agent"));
}

Test(spool, a_torn_record_is_counted_and_the_rest_arrives)
{
    restart(SIX_RECORDS);
    append(1, "dl");
    cr_assert_eq(truncate(scratch_last_file("folder"), 100), 0);
    restart(SIX_RECORDS);
    append(1, "l");
    cr_assert_eq(truncate(scratch_last_file("folder"), 0), 0);
    append(1, "d");
    assert_sends("1 4");
    cr_assert_eq(loss_log.lost_records, 2);
}

Test(spool, superseded_records_go_first_then_timelines_and_newest_details_last)
{
    restart(SIX_RECORDS);
    append(1, "dltltdlt");
    assert_sends("1 2 4 6 7 8");
    spool_rewind(spool);
    append(2, "d");
    cr_assert_eq(loss_log.lost_records, 0);
    append(3, "d");
    append(4, "d");
    append(5, "d");
    assert_sends("6 8 9 10 11 12");
    spool_rewind(spool);
    append(6, "dlt");
    assert_sends("6 9 10 11 12 13");
    cr_assert_eq(loss_log.lost_records, 6);
}

Test(spool, a_record_evicted_in_flight_is_lost_only_if_the_link_is)
{
    restart(SIX_RECORDS);
    append(1, "llllll");
    send_all();
    append(1, "ll");
    spool_acknowledge(spool, 1);
    cr_assert_eq(loss_log.lost_records, 0);
    spool_rewind(spool);
    cr_assert_eq(loss_log.lost_records, 1);
    assert_sends("3 4 5 6 7 8");
}

Test(spool, a_record_over_the_budget_displaces_nothing)
{
    restart(SIX_RECORDS);
    append(1, "dl");
    cr_assert_eq(spool_append(spool, record(FRAME_DETAIL, 1, SIX_RECORDS)), -1);
    assert_sends("1 2");
}

Test(spool, a_full_disk_does_not_stop_delivery)
{
    restart(SIX_RECORDS);
    limit_file_size(1000);
    append(1, "dl");
    limit_file_size(RLIM_INFINITY);
    append(1, "t");
    assert_sends("1 2 3");
    restart(SIX_RECORDS);
    assert_sends("1 2 3");
}

Test(spool, records_go_to_a_disk_that_has_healed_and_that_is_logged)
{
    restart(SIX_RECORDS);
    limit_file_size(1000);
    append(1, "d");
    cr_assert(strstr(loss_log.latest.text, "records wait in memory"));
    *loss_log.latest.text = '\0';
    append(1, "l");
    spool_rewind(spool);
    cr_assert_str_empty(loss_log.latest.text);
    limit_file_size(RLIM_INFINITY);
    spool_rewind(spool);
    cr_assert(strstr(loss_log.latest.text, "takes records again"));
    cr_assert_eq(access(scratch_path("folder/0000000000000000.mpw"), F_OK), 0);
    cr_assert_eq(access(scratch_path("folder/0000000000000001.mpw"), F_OK), 0);
}

Test(spool, the_budget_and_the_order_hold_whatever_happens)
{
    uint64_t budget = 200000, last_sent = 0;
    restart(budget);
    for (unsigned step = 0, seed = 1; step < 1500; step++) {
        const int action = rand_r(&seed) % 40;
        struct frame frame;
        if (action == 0) {
            restart(budget = SIX_RECORDS + rand_r(&seed) % 200000);
            last_sent = 0;
        } else if (action == 39) {
            spool_set_budget(spool, budget = SIX_RECORDS + rand_r(&seed) % 200000);
        } else if (action == 1) {
            spool_rewind(spool);
            last_sent = 0;
        } else if (action < 4) {
            spool_acknowledge(spool, rand_r(&seed) % 4);
        } else if (action < 14 && spool_next(spool, &frame)) {
            cr_assert_gt(frame.header.sequence, last_sent);
            last_sent = frame.header.sequence;
        } else {
            spool_append(spool, record(FRAME_TOTALS + action % 3, step / 10 + action % 2,
                                       rand_r(&seed) % 20000));
        }
        cr_assert_leq(scratch_disk_bytes("folder"), budget);
    }
    send_all();
    spool_acknowledge(spool, SIZE_MAX);
    const struct spool_backlog backlog = spool_backlog(spool);
    cr_assert(backlog.records == 0 && backlog.bytes == 0 && backlog.bytes_in_flight == 0);
}

static void assert_file_holds(const uint64_t *sequences, size_t count)
{
    static uint8_t bytes[64 * 1024];
    const int fd = open(scratch_last_file("folder"), O_RDONLY);
    const ssize_t size = read(fd, bytes, sizeof bytes);
    close(fd);
    size_t offset = 0;
    for (size_t i = 0; i < count; i++) {
        struct frame frame;
        struct error err;
        cr_assert_eq(frame_parse(bytes + offset, size - offset, &frame, &err), FRAME_WHOLE);
        cr_assert_eq(frame.header.sequence, sequences[i]);
        offset += frame.size;
    }
    cr_assert_eq(offset, (size_t)size);
}

Test(results_file, a_short_write_spoils_nothing)
{
    struct error err;
    results = results_file_create(folder, "node1", &err);
    limit_file_size(1000);
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, PAYLOAD_BYTES)), -1);
    limit_file_size(2000);
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, PAYLOAD_BYTES)), -1);
    limit_file_size(RLIM_INFINITY);
    cr_assert(strstr(results_file_failure(results), "File too large"));
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, PAYLOAD_BYTES)), 0);
    cr_assert_str_empty(results_file_failure(results));
    assert_file_holds((uint64_t[]){1, 3}, 2);
}

Test(results_file, a_removed_folder_is_made_again_and_starts_with_a_detail)
{
    struct error err;
    struct stat status;
    umask(027);
    results = results_file_create(folder, "rack/node", &err);
    cr_assert_neq(stat(folder, &status), 0);
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, 10)), 0);
    cr_assert(stat(scratch_last_file("folder"), &status) == 0 && (status.st_mode & 0777) == 0640);
    cr_assert(unlink(scratch_last_file("folder")) == 0 && rmdir(folder) == 0);
    cr_assert_eq(results_file_append(results, record(FRAME_TOTALS, 1, 10)), -1);
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, 10)), 0);
    assert_file_holds((uint64_t[]){3}, 1);
}

Test(results_file, a_pipe_in_place_of_a_trace_is_neither_awaited_nor_written)
{
    struct error err;
    results = results_file_create(folder, "node1", &err);
    cr_assert_eq(results_file_append(results, record(FRAME_DETAIL, 1, 10)), 0);
    const struct frame *block = record(FRAME_TRACE, 1, 10);
    char path[sizeof folder + sizeof(struct trace_file_name)];
    snprintf(path, sizeof path, "%s/%s", folder, trace_file_name(block->header.part).text);
    cr_assert_eq(mkfifo(path, 0600), 0);
    cr_expect_eq(results_file_append(results, block), -1);
    const int reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    cr_assert_geq(reader, 0);
    cr_expect_eq(results_file_append(results, block), -1);
    close(reader);
}

#include "proto/limits.h"
#include "proto/results_file.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FRAMES = 24 };

static int mark_seen(void *seen, const struct frame *frame, uint64_t offset, struct error *err)
{
    (void)err;
    ((uint64_t *)seen)[frame->header.sequence] = offset + 1;
    return 0;
}

/* Writes frames of which some are cut or have a byte changed, and expects exactly the others. */
static void check_scan(unsigned seed, uint32_t most_payload_bytes)
{
    const int fd = memfd_create("results", 0);
    uint8_t *bytes = malloc(FRAME_HEADER_BYTES + most_payload_bytes);
    cr_assert(fd >= 0 && bytes);
    uint64_t expected[FRAMES] = {0}, seen[FRAMES] = {0}, file_size = 0;
    bool harmed = false;
    for (uint64_t i = 0; i < FRAMES; i++) {
        const uint32_t payload_bytes = (uint32_t)rand_r(&seed) % most_payload_bytes + 1;
        size_t size = FRAME_HEADER_BYTES + payload_bytes;
        memset(bytes, 'x', size);
        frame_seal(bytes, &(struct frame_header){FRAME_TOTALS, false, 1, i}, payload_bytes);
        const int ending = rand_r(&seed) % 5;
        if (ending == 0)
            size = (size_t)rand_r(&seed) % (size - 1) + 1;
        else if (ending == 1)
            bytes[(size_t)rand_r(&seed) % size] ^= 0x40;
        else
            expected[i] = file_size + 1;
        harmed |= !expected[i];
        cr_assert_eq(write(fd, bytes, size), (ssize_t)size);
        file_size += size;
    }
    struct results_scan scan;
    struct error err;
    /* A size past the end stands for a file that has shrunk. */
    cr_assert_eq(
        results_file_scan(fd, file_size + (seed % 2 ? 100 : 0), mark_seen, seen, &scan, &err), 0);
    cr_assert_arr_eq(seen, expected, sizeof seen);
    cr_assert_eq(scan.damaged > 0 || scan.cut, harmed);
    free(bytes);
    close(fd);
}

Test(results_file, finds_every_sound_frame_among_damaged_ones)
{
    for (unsigned seed = 0; seed < 300; seed++)
        check_scan(seed, 200);
}

Test(results_file, does_so_across_its_window)
{
    check_scan(1, LIMIT_PAYLOAD_BYTES / 2);
}

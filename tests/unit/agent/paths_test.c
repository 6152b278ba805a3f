/* Ranks' call paths, in the record that the aggregator's check has accepted. */
#include "node.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(paths, .init = node_start, .fini = node_stop, .timeout = 300);

/* Both ranks have main, line 7, which calls the module at an offset of their own. Each also has a
 * frame that no instant leads to. */
static struct segment *offer_path(uint32_t rank, uint32_t offset)
{
    const struct forged forged = forge(rank, 2, NS_PER_S);
    struct segment *segment = forged.segment;
    segment->labels.used.modules = 1;
    strcpy(segment->labels.modules[0].path, "/lib/solver.so"); // NOLINT: it fits
    segment->paths.used = (struct segment_paths_used){.frames = 3, .routines = 1};
    segment->paths.routines[0] = (struct segment_routine){"model.py", "main"};
    segment->paths.frames[0] = (struct segment_frame){{7, .routine = 1}, .caller = 0};
    segment->paths.frames[1] = (struct segment_frame){{999, .module = 1}, .caller = 1};
    segment->paths.frames[2] = (struct segment_frame){{offset, .module = 1}, .caller = 1};
    segment->instants.head.rows_used = 2;
    segment->instants.rows[1] = (struct segment_instant){.id = 1, .path = 3};
    node_offer(forged.fd);
    return segment;
}

Test(paths, ranks_share_the_frames_that_their_instants_lead_to)
{
    offer_path(0, 100);
    offer_path(1, 200);
    const Wire__Paths *paths = node_detail_now()->detail->breakdowns->paths;
    cr_assert(paths->n_of_instant == 4 && paths->frames->n_caller == 3);
    cr_assert_arr_eq(paths->of_instant, ((uint32_t[]){0, 2, 0, 3}), 4 * sizeof(uint32_t));
    cr_assert_arr_eq(paths->frames->caller, ((uint32_t[]){0, 1, 1}), 3 * sizeof(uint32_t));
    cr_assert_arr_eq(paths->frames->offset, ((uint32_t[]){7, 100, 200}), 3 * sizeof(uint32_t));
    cr_assert_str_eq(paths->frames->file[0], "model.py");
    cr_assert_str_eq(paths->modules->path[paths->frames->module[2]], "/lib/solver.so");
}

Test(paths, noise_gives_a_record_that_is_accepted)
{
    struct segment *segment = offer_path(0, 100);
    struct segment_paths *table = &segment->paths;
    size_t frames = 0;
    segment->instants.head.rows_used = 200;
    for (unsigned seed = 0; seed < 12; seed++) {
        unsigned state = seed;
        for (size_t i = 0; i < sizeof *table; i++)
            ((uint8_t *)table)[i] = (uint8_t)rand_r(&state);
        table->used.frames >>= seed % 2 * 22;
        for (uint16_t i = 0; seed % 3 && i < PATH_FRAMES_MOST; i++) {
            table->frames[i].caller = (uint16_t)(i + 1 - rand_r(&state) % 40);
            table->frames[i].place.routine %= 3;
        }
        for (size_t i = 0; i < 200; i++)
            segment->instants.rows[i].path = (uint16_t)(rand_r(&state) >> seed % 4 * 7);
        const Wire__Paths *paths = node_detail_now()->detail->breakdowns->paths;
        frames += paths ? paths->frames->n_caller : 0;
    }
    cr_assert_gt(frames, 100);
}

#include "tests/unit/analysis/scene.h"

#define DEAD(...)                    \
    {                                \
        __VA_ARGS__, .aborted = true \
    }

static void expect(struct scene_part part, const char *verdict, const char *advice)
{
    json_t *report = scene_report(&part, 1, (struct report_request){0});
    EXPECT_WORDS(report, "summary.verdict", verdict);
    const json_t *finding = json_array_get(json_object_get(report, "findings"), 0);
    const char *given = json_string_value(json_object_get(finding, "advice"));
    cr_expect(strstr(given, advice) && !strstr(given, "memory"), "%s", given);
    json_decref(report);
}

Test(ending, a_rank_that_ends_outside_mpi_may_have_been_cancelled)
{
    expect((struct scene_part){"a", RANKS(DEAD(0, 1, 0), DEAD(1, 1, 1, .in_call = FUNCTION_Recv))},
           "rank 0 on a ended first", "cancelled");
}

Test(ending, the_kernel_log_to_read_is_that_of_the_first_death)
{
    expect((struct scene_part){"a", RANKS(DEAD(0, 1, 0), DEAD(1, 1, 1, .in_call = FUNCTION_Recv))},
           "rank 0 on a ended first", "the kernel log of a.");
}

Test(ending, a_call_just_made_while_the_others_waited_is_suspected_of_an_error)
{
    expect(
        (struct scene_part){"a",
                            RANKS(DEAD(0, 0, 1, .in_call = FUNCTION_Barrier, .in_call_s = 1),
                                  DEAD(1, 1, 0.01, .in_call = FUNCTION_Send, .in_call_s = 0.01))},
        "rank 1 on a probably ended first", "an error from MPI_Send");
}

Test(ending, ranks_that_all_had_just_made_a_call_are_not_told_apart)
{
    expect((struct scene_part){"a",
                               RANKS(DEAD(0, 1, 1, .in_call = FUNCTION_Recv, .in_call_s = 0.01),
                                     DEAD(1, 1, 1, .in_call = FUNCTION_Send, .in_call_s = 0.001))},
           "2 ranks that ended together", "cancelled");
}

Test(ending, an_abort_counts_though_its_rank_is_killed_last)
{
    expect(
        (struct scene_part){"a",
                            RANKS(DEAD(0, 0, 1, .in_call = FUNCTION_Barrier, .in_call_s = 1),
                                  DEAD(1, 0.9, 0.3, .in_call = FUNCTION_Abort, .in_call_s = 0.3))},
        "rank 1 on a called MPI_Abort", "its reason");
}

Test(ending, an_abort_after_a_death_is_not_its_cause)
{
    expect((struct scene_part){"a", RANKS(DEAD(0, 1, 0), DEAD(1, 2, 0.1, .in_call = FUNCTION_Abort,
                                                              .in_call_s = 0.1))},
           "rank 0 on a ended first", "launcher's output");
}

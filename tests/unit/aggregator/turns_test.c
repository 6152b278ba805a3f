#include "aggregatord/http/request_queue.h"

#include <criterion/criterion.h>

Test(turns, a_user_has_two_workers_at_most_and_others_are_not_held_up)
{
    struct turns turns = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct turn greedy[3], other;
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(turns_join(&turns, &greedy[i], 7), 0);
        cr_assert_eq(turns_take(&turns, &greedy[i]), i < 2 ? 0 : -1);
    }
    cr_assert(turns_join(&turns, &other, 8) == 0 && turns_take(&turns, &other) == 0);
    turns_answer(&turns, &greedy[0], TURNS_USER_UNREAD_BYTES);
    cr_assert_eq(turns_take(&turns, &greedy[2]), -1);
    turns_leave(&turns, &greedy[0]);
    cr_assert_eq(turns_take(&turns, &greedy[2]), 0);
}

#include "aggregatord/http/request_queue.h"

#include <criterion/criterion.h>

Test(request_queue, a_user_has_two_workers_at_most_and_others_are_not_held_up)
{
    struct request_queue queue = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct queued_request greedy[3], other = {.user = 8};
    for (size_t i = 0; i < 3; i++) {
        greedy[i] = (struct queued_request){.user = 7};
        cr_assert_eq(request_queue_start(&queue, &greedy[i]), i < 2 ? 0 : -1);
    }
    cr_assert_eq(request_queue_start(&queue, &other), 0);
    request_queue_answered(&queue, &greedy[0], REQUEST_QUEUE_USER_UNREAD_BYTES);
    cr_assert_eq(request_queue_start(&queue, &greedy[2]), -1);
    request_queue_remove(&queue, &greedy[0]);
    cr_assert_eq(request_queue_start(&queue, &greedy[2]), 0);
}

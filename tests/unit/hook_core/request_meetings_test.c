#include "client/hook/waits/request_meetings.h"

#include <criterion/criterion.h>

Test(request_meetings, open_requests_with_one_home_keep_their_slots)
{
    static struct request_meeting request_meetings[REQUEST_MEETINGS_SLOTS];
    mpi_word requests[REQUEST_MEETINGS_NEIGHBOURHOOD];
    size_t count = 0;
    for (mpi_word request = 1; count < REQUEST_MEETINGS_NEIGHBOURHOOD; request++) {
        if (handle_near_hash(request, REQUEST_MEETINGS_BITS) != (1 << REQUEST_MEETINGS_BITS) - 1)
            continue;
        requests[count++] = request;
        *request_meetings_slot(request_meetings, request) =
            (struct request_meeting){.request = request, .state = MEETING_OPEN};
    }
    for (size_t i = 0; i < count; i++) {
        cr_expect_eq(request_meetings_slot(request_meetings, requests[i])->request, requests[i]);
        cr_expect_eq(request_meetings_find(request_meetings, requests[i]),
                     request_meetings_slot(request_meetings, requests[i]));
    }
    for (mpi_word other = requests[count - 1] + 1; other < 2 * requests[count - 1]; other++)
        cr_expect_null(request_meetings_find(request_meetings, other));
}

#include "client/hook/waits/request_meetings.h"

#include <criterion/criterion.h>

Test(postings, open_requests_with_one_home_keep_their_slots)
{
    static struct posting postings[POSTINGS_SLOTS];
    mpi_word requests[POSTINGS_NEIGHBOURHOOD];
    size_t count = 0;
    for (mpi_word request = 1; count < POSTINGS_NEIGHBOURHOOD; request++) {
        if (handle_near_hash(request, POSTINGS_BITS) != (1 << POSTINGS_BITS) - 1)
            continue;
        requests[count++] = request;
        *postings_slot(postings, request) =
            (struct posting){.request = request, .state = POSTING_OPEN};
    }
    for (size_t i = 0; i < count; i++) {
        cr_expect_eq(postings_slot(postings, requests[i])->request, requests[i]);
        cr_expect_eq(postings_find(postings, requests[i]), postings_slot(postings, requests[i]));
    }
    for (mpi_word other = requests[count - 1] + 1; other < 2 * requests[count - 1]; other++)
        cr_expect_null(postings_find(postings, other));
}

#include "client/hook/waits/post_table.h"

#include <criterion/criterion.h>

Test(post_table, open_requests_with_one_home_keep_their_slots)
{
    static struct post table[POST_TABLE_SLOTS];
    mpi_word requests[POST_TABLE_NEIGHBOURHOOD];
    size_t count = 0;
    for (mpi_word request = 1; count < POST_TABLE_NEIGHBOURHOOD; request++) {
        if (handle_near_hash(request, POST_TABLE_BITS) != (1 << POST_TABLE_BITS) - 1)
            continue;
        requests[count++] = request;
        *post_table_slot(table, request) = (struct post){.request = request, .state = POST_MESSAGE};
    }
    for (size_t i = 0; i < count; i++) {
        cr_expect_eq(post_table_slot(table, requests[i])->request, requests[i]);
        cr_expect_eq(post_table_find(table, requests[i]), post_table_slot(table, requests[i]));
    }
    for (mpi_word other = requests[count - 1] + 1; other < 2 * requests[count - 1]; other++)
        cr_expect_null(post_table_find(table, other));
}

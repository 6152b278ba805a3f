#include "client/hook/thread/sites.h"

#include <criterion/criterion.h>

Test(sites, a_row_suits_only_its_own_size_and_communicator)
{
    enum { COMMUNICATOR = 256, LARGEST_SPARED = 32 };
    for (uint32_t size = 0; size <= 64; size++) {
        const struct site site = {.tag = sites_tag(COMMUNICATOR, size),
                                  .size_bit = sites_size_bit(size)};
        for (uint64_t power = 1; power < UINT64_C(1) << 62; power *= 2) {
            for (uint64_t bytes = power - 1; bytes <= power + 1; bytes++) {
                cr_expect_eq(sites_row_suits(&site, COMMUNICATOR, bytes),
                             size <= LARGEST_SPARED && segment_size_of(bytes) == size);
                cr_expect_not(sites_row_suits(&site, 0, bytes));
            }
        }
    }
}

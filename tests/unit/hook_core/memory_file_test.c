#include "client/hook/segment/memory_file.h"

#include <criterion/criterion.h>
#include <sys/resource.h>
#include <unistd.h>

static int create_with_none_of(int resource)
{
    struct memory_file file;
    struct rlimit before;
    cr_assert_eq(getrlimit(resource, &before), 0);
    int limited = setrlimit(resource, &(struct rlimit){.rlim_max = before.rlim_max});
    int result = memory_file_create(&file);
    cr_assert(setrlimit(resource, &before) == 0 && limited == 0);
    return result;
}

Test(memory_file, a_limit_is_a_plain_failure)
{
    cr_assert_eq(create_with_none_of(RLIMIT_FSIZE), -1);
    cr_assert_eq(create_with_none_of(RLIMIT_NOFILE), -1);
    cr_assert_eq(create_with_none_of(RLIMIT_AS), -1);
}

Test(memory_file, never_stands_in_for_a_closed_standard_stream)
{
    struct memory_file file;
    close(STDIN_FILENO);
    cr_assert_eq(memory_file_create(&file), 0);
    cr_assert_gt(memory_file_descriptor(&file), STDERR_FILENO);
    cr_assert_eq(fcntl(STDIN_FILENO, F_GETFD), -1);
}

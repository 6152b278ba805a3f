#include "client/launch/pmi_socket.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { RANK, PROXY };

static int ends[2];

static void connect_to_proxy(void)
{
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    char number[16];
    snprintf(number, sizeof number, "%d", ends[RANK]);
    setenv("PMI_FD", number, 1);
}

TestSuite(pmi_socket, .init = connect_to_proxy);

Test(pmi_socket, the_whole_answer_is_taken_and_nothing_more)
{
    dprintf(ends[PROXY], "cmd=my_kvsname kvsname=kvs_7_1\nnext");
    char line[16], asked[32] = {0}, rest[8] = {0};
    cr_assert(pmi_socket_ask_world(getpid(), line, sizeof line));
    cr_assert_str_eq(line, "cmd=my_kvsname ");
    cr_assert_gt(read(ends[PROXY], asked, sizeof asked - 1), 0);
    cr_assert_str_eq(asked, "cmd=get_my_kvsname\n");
    cr_assert_gt(read(ends[RANK], rest, sizeof rest - 1), 0);
    cr_assert_str_eq(rest, "next");
}

Test(pmi_socket, nothing_is_sent_on_a_socket_of_another_process)
{
    char line[64];
    cr_assert_not(pmi_socket_ask_world(getppid(), line, sizeof line));
    cr_assert_eq(read(ends[PROXY], line, sizeof line), -1);
}

Test(pmi_socket, a_proxy_that_has_gone_raises_no_signal)
{
    char line[64];
    close(ends[PROXY]);
    cr_assert_not(pmi_socket_ask_world(getpid(), line, sizeof line));
}

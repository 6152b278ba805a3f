/* repeats SEED - bursts of tests on one rank, which prints what a profiler should count of them.
 * Messages are sent past the hook, so that nothing it sees comes between a test and the next. */
#include "scenario.h"

#include <stdint.h>

enum { COMMS = 2, OTHER = COMMS, REQUESTS = 6, BURSTS = 3000, MOST_BYTES = 100 };
enum site { TEST, TEST_ELSEWHERE, TESTANY, TESTALL, TESTSOME, SITES };

static MPI_Comm comms[COMMS];
static MPI_Request requests[REQUESTS];
static int comm_of[REQUESTS];
static char out[MOST_BYTES], in[REQUESTS][MOST_BYTES];
static long site_calls[SITES], comm_calls[COMMS + 1], comm_bytes[COMMS];
static uint32_t seed;

static int draw(int choices)
{
    seed = seed * 1664525 + 1013904223;
    return (int)(seed >> 8) % choices;
}

static void post(int at)
{
    comm_of[at] = draw(4) == 0;
    comm_calls[comm_of[at]]++;
    MPI_Irecv(in[at], MOST_BYTES, MPI_BYTE, 0, at, comms[comm_of[at]], &requests[at]);
}

static void send_unseen(int at)
{
    static __typeof__(MPI_Send) *send;
    if (!send)
        *(void **)&send = bare_symbol("PMPI_Send");
    const int bytes = 1 + draw(MOST_BYTES);
    comm_bytes[comm_of[at]] += bytes;
    send(out, bytes, MPI_BYTE, 0, at, comms[comm_of[at]]);
}

static int common_comm(int first, int count)
{
    int common = -1;
    for (int at = first; at < first + count; at++) {
        if (requests[at] != MPI_REQUEST_NULL)
            common = common < 0 || common == comm_of[at] ? comm_of[at] : OTHER;
    }
    return common < 0 ? OTHER : common;
}

/* Each call is followed by something of its own, so that the compiler keeps them apart. */
static __attribute__((noinline)) int test(enum site site, MPI_Request *some, int count,
                                          MPI_Status *statuses)
{
    int done, indices[REQUESTS], result;
    if (site == TEST) {
        result = MPI_Test(some, &done, statuses); /* test */
        site_calls[TEST]++;
    } else if (site == TEST_ELSEWHERE) {
        result = MPI_Test(some, indices, statuses); /* elsewhere */
        site_calls[TEST_ELSEWHERE]++;
    } else if (site == TESTANY) {
        result = MPI_Testany(count, some, indices, &done, statuses); /* any */
        site_calls[TESTANY]++;
    } else if (site == TESTALL) {
        result = MPI_Testall(count, some, &done, statuses); /* all */
        site_calls[TESTALL]++;
    } else {
        result = MPI_Testsome(count, some, &done, indices, statuses); /* some */
        site_calls[TESTSOME]++;
    }
    return result;
}

/* Now and then one thing changes from a test to the next. */
static void burst(void)
{
    int sent[REQUESTS] = {0}, found;
    MPI_Status statuses[REQUESTS];
    enum site site = draw(SITES);
    int first = 0, wanted = 1;
    for (int left = draw(200); left > 0; left--) {
        const int change = draw(60), at = draw(REQUESTS);
        if (change == 0)
            site = draw(SITES);
        if (change == 1 || change == 2)
            first = at;
        if (change == 3)
            wanted = 1 + at;
        if (change == 4 && !sent[at]++)
            send_unseen(at);
        if (change == 5) {
            MPI_Iprobe(0, REQUESTS, comms[at % COMMS], &found, MPI_STATUS_IGNORE);
            comm_calls[at % COMMS]++;
        }
        const int room = site < TESTANY ? 1 : REQUESTS - first;
        const int count = wanted < room ? wanted : room;
        if (change == 6 && at == 0) {
            CHECK(test(site, NULL, count, statuses) != MPI_SUCCESS);
            comm_calls[OTHER]++;
        }
        comm_calls[common_comm(first, count)]++;
        CHECK(test(site, &requests[first], count, at % 2 ? statuses : MPI_STATUSES_IGNORE) ==
              MPI_SUCCESS);
    }
    for (int at = 0; at < REQUESTS; at++) {
        if (!sent[at])
            continue;
        comm_calls[common_comm(at, 1)]++;
        MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
        post(at);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    seed = (uint32_t)strtoul(argv[1], NULL, 10);
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        MPI_Comm_set_name(comms[i], i ? "second" : "first");
    }
    for (int at = 0; at < REQUESTS; at++)
        post(at);
    for (int i = 0; i < BURSTS; i++)
        burst();
    for (int at = 0; at < REQUESTS; at++) {
        send_unseen(at);
        comm_calls[comm_of[at]]++;
        MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    }
    printf("{\"sites\": {\"test\": %ld, \"elsewhere\": %ld, \"any\": %ld, \"all\": %ld, "
           "\"some\": %ld}, \"first\": [%ld, %ld], \"second\": [%ld, %ld]}\n",
           site_calls[TEST], site_calls[TEST_ELSEWHERE], site_calls[TESTANY], site_calls[TESTALL],
           site_calls[TESTSOME], comm_calls[0], comm_bytes[0], comm_calls[1], comm_bytes[1]);
    return MPI_Finalize();
}

/* main.c - runs the steps of a plan, and prints what each rank measured of itself. */
#include "planted.h"

#include "../held_up.h"

#include <errno.h>
#include <time.h>

struct plan plan = {.pattern = "halo", .variant = "waitall", .burden = "", .bytes = 8, .tags = 1};
struct account account;
int rank, size, step;
char *outgoing, *incoming;

static const struct pattern {
    const char *name;
    void (*start)(void), (*step)(void), (*finish)(void);
} PATTERNS[] = {
    {"halo", messages_start, halo_step, messages_finish},
    {"persistent", messages_start, persistent_step, messages_finish},
    {"wildcard", messages_start, wildcard_step, messages_finish},
    {"poll", messages_start, poll_step, messages_finish},
    {"sleepy_poll", messages_start, poll_step, messages_finish},
    {"farm", messages_start, farm_step, messages_finish},
    {"pipeline", messages_start, pipeline_step, messages_finish},
    {"collective", collectives_start, blocking_step, collectives_finish},
    {"icollective", collectives_start, nonblocking_step, collectives_finish},
    {"churn", collectives_start, churn_step, collectives_finish},
    {"one_sided", one_sided_start, one_sided_step, one_sided_finish},
};

void fail(const char *what)
{
    fprintf(stderr, "planted: cannot use %s\n", what);
    exit(2);
}

double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double queued_s(void)
{
    return kernel_number("/proc/thread-self/schedstat", 1) / 1e9;
}

void sleep_us(long microseconds)
{
    struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

bool is_variant(const char *name)
{
    return strcmp(plan.variant, name) == 0;
}

static void read_argument(const char *argument)
{
#define TEXT(field)                   \
    {                                 \
#field "=", &plan.field, NULL \
    }
#define NUMBER(field)                 \
    {                                 \
#field "=", NULL, &plan.field \
    }
    static const struct {
        const char *prefix, **text;
        int *number;
    } fields[] = {TEXT(pattern),     TEXT(variant),       TEXT(burden),          NUMBER(seed),
                  NUMBER(steps),     NUMBER(duration_ms), NUMBER(bytes),         NUMBER(tags),
                  NUMBER(all_peers), NUMBER(overlap),     NUMBER(communicators), NUMBER(pause_us),
                  NUMBER(work_us),   NUMBER(culprits),    NUMBER(burden_us),     NUMBER(period),
                  NUMBER(cpus),      NUMBER(nap_us),      NUMBER(stop_after_ms), NUMBER(stop_ms)};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const size_t length = strlen(fields[i].prefix);
        if (strncmp(argument, fields[i].prefix, length) != 0)
            continue;
        if (fields[i].text)
            *fields[i].text = argument + length;
        else
            *fields[i].number = (int)strtol(argument + length, NULL, 10);
        return;
    }
    fail(argument);
}

static const struct pattern *chosen_pattern(void)
{
    for (size_t i = 0; i < sizeof PATTERNS / sizeof *PATTERNS; i++)
        if (strcmp(PATTERNS[i].name, plan.pattern) == 0)
            return &PATTERNS[i];
    fail(plan.pattern);
}

static void run_until(const struct pattern *pattern, int steps)
{
    for (; step < steps; step++)
        pattern->step();
}

/* The ranks agree on the pace only a few times, so that the pattern stays what it is. */
static void run_for_duration(const struct pattern *pattern, double start_s)
{
    const double duration_s = plan.duration_ms / 1e3;
    double taken_s = 0;
    while (taken_s < duration_s / 4) {
        run_until(pattern, 2 * step + 1);
        taken_s = now_s() - start_s;
        MPI_Allreduce(MPI_IN_PLACE, &taken_s, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    run_until(pattern, (int)(step * duration_s / taken_s));
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        read_argument(argv[i]);
    const struct pattern *pattern = chosen_pattern();
    causes_before_init();
    MPI_Init(&argc, &argv);
    const double start_s = now_s(), queued_before_s = queued_s();
    stolen_before_s = stolen_s();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2 || size > MOST_RANKS || plan.tags < 1 || plan.tags > MOST_TAGS)
        fail("so many ranks or tags");
    outgoing = calloc((size_t)size * (size_t)plan.tags, (size_t)plan.bytes);
    incoming = calloc((size_t)size * (size_t)plan.tags, (size_t)plan.bytes);
    if (!outgoing || !incoming)
        fail("so much memory");

    pattern->start();
    causes_start();
    if (plan.steps > 0)
        run_until(pattern, plan.steps);
    else
        run_for_duration(pattern, start_s);
    causes_finish();
    pattern->finish();
    MPI_Barrier(MPI_COMM_WORLD);

    printf("planted rank=%d steps=%d wall_s=%f work_s=%f burden_s=%f blocked_s=%f turn_s=%f "
           "queued_s=%f stolen_s=%f\n",
           rank, step, now_s() - start_s, account.work_s, account.burden_s, account.blocked_s,
           account.turn_s, queued_s() - queued_before_s, stolen_s() - stolen_before_s);
    fflush(stdout);
    MPI_Finalize();
    free(outgoing);
    free(incoming);
    return 0;
}

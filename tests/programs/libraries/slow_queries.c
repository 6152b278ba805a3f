/* Goes behind the hook, and holds up two of the questions that it asks in any thread but the first.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

static atomic_int questions;

void slow_queries_await_question(void)
{
    static int seen;
    for (seen++; questions < seen;)
        usleep(1000);
}

static int answer_slowly(const char *name, bool holds_up, uintptr_t handle, void *answer)
{
    if (holds_up && gettid() != getpid()) {
        questions++;
        usleep(100 * 1000);
    }
    return ((int (*)(uintptr_t, void *))dlsym(RTLD_NEXT, name))(handle, answer);
}

/* The second time, it is asked about the world. */
int PMPI_Comm_group(uintptr_t comm, void *group)
{
    return answer_slowly(__func__, questions == 0, comm, group);
}

int PMPI_Type_size_x(uintptr_t type, void *size)
{
    return answer_slowly(__func__, true, type, size);
}

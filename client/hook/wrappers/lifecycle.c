#include "client/hook/wrappers/lifecycle.h"

#include "client/hook/mpi/fortran.h"
#include "client/hook/mpi/neighbours.h"
#include "client/hook/mpi/reveal_symbols.h"
#include "client/hook/mpi/sessions.h"
#include "client/hook/wrappers/accounting.h"
#include "client/hook/wrappers/generic.h"
#include "client/hook/wrappers/overhead.h"
#include "client/hook/wrappers/pcontrol.h"

static int open_sessions; /* that of MPI_Init included */
static bool exiting;

/* A tool or a Fortran binding passes a call on to PMPI_x, which is ours too. But a callback inside
 * MPI_Finalize may well end a session, and that is a call of its own. */
static PER_THREAD bool under_way[2][2];

static bool *under_way_mark(const struct call *call, enum lifecycle_rule rule)
{
    return &under_way[rule][call->has.session];
}

static mpi_word session_of(const struct call *call)
{
    if (!call->has.session)
        return SESSION_OF_MPI_INIT;
    return call->session ? library_handle_at(call->session, 0) : SESSION_NONE;
}

static int count_open(int change)
{
    return __atomic_add_fetch(&open_sessions, change, __ATOMIC_SEQ_CST);
}

/* MPI has freed whatever the program left, and may give out the same handles again. */
static void forget_handles(void)
{
    for (mpi_word comm; (comm = communicators_any());)
        accounting_forget_group(comm);
    datatypes_forget_all();
}

static void end_rank(void)
{
    if (rank_before_finalize(NULL))
        rank_after_finalize(FUNCTION_NONE);
}

/* A later destructor may yet finalize a session that is still open. */
static __attribute__((destructor)) void end_at_exit(void)
{
    __atomic_store_n(&exiting, true, __ATOMIC_SEQ_CST);
    if (count_open(0) == 0)
        end_rank();
}

enum lifecycle_call lifecycle_before(struct call *call, enum lifecycle_rule rule,
                                     const struct stack_frame *frame)
{
    if (*under_way_mark(call, rule))
        return CALL_NESTED;
    *under_way_mark(call, rule) = true;
    const void *caller = fortran_caller(frame_return_address(frame), call->function);
    if (rule == LIFECYCLE_init && rank_before_init(caller))
        return CALL_FIRST;
    if (rule == LIFECYCLE_finalize && library_is_open())
        sessions_remove(session_of(call));
    if (rule == LIFECYCLE_finalize && !call->has.session && count_open(0) <= 1 &&
        rank_before_finalize(caller))
        return CALL_LAST;
    if (!accounting_admit(call, frame))
        return CALL_UNCOUNTED;
    accounting_begin(call, frame);
    return CALL_COUNTED;
}

static void start_rank(enum function_id function)
{
    KEEP_THREAD_STATE;
    neighbours_bind();
    fortran_bind();
    pcontrol_bind();
    timebase_calibrate();
    const struct call_costs costs = overhead_calibrate(rank_asks_for_trace());
    rank_after_init(function, &costs);
}

static void after_init(const struct call *call, enum lifecycle_call kind, bool succeeded)
{
    KEEP_ERRNO;
    count_open(succeeded);
    const bool known = succeeded && (kind == CALL_FIRST ? library_open() == 0 : library_is_open());
    if (known)
        library_add_session(session_of(call));
    if (succeeded)
        reveal_symbols();
    if (kind == CALL_FIRST && known)
        start_rank(call->function);
    else if (kind == CALL_FIRST)
        rank_after_init(call->function, NULL);
}

static void after_finalize(const struct call *call, enum lifecycle_call kind, bool succeeded)
{
    const bool all_closed = count_open(-succeeded) == 0;
    if (kind == CALL_LAST)
        rank_after_finalize(call->function);
    else if (all_closed && __atomic_load_n(&exiting, __ATOMIC_SEQ_CST))
        end_rank();
    else if (all_closed && recorder_started())
        forget_handles();
}

void lifecycle_after(struct call *call, enum lifecycle_rule rule, enum lifecycle_call kind,
                     const struct stack_frame *frame, int result)
{
    if (kind == CALL_NESTED)
        return;
    *under_way_mark(call, rule) = false;
    if (kind == CALL_COUNTED)
        generic_end(call, rule_time, frame, result);
    (rule == LIFECYCLE_init ? after_init : after_finalize)(call, kind, result == 0);
}

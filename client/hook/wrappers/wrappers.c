/* wrappers.c - MPI_x and PMPI_x for each row of proto/functions.def.
 * No MPI function takes a floating-point argument, so each one travels as a machine word.
 *
 * A call takes one of five ways. The first three are the fast paths, inlined into the wrapper. They
 * need a thread that has a recorder and is in no other call, and a call site and a peer that it has
 * seen before. Finding that out changes nothing, so a call that fails it can still take way 4.
 *
 * 1. Timed (COUNT_TIMED): a send, receive, wait, collective or one-sided call. Read the CPU's
 *    counter, call MPI, read it again, apply the row's rule and add to the site's row. If the call
 *    fails, or there is periodic work to do, generic_finish ends it instead.
 * 2. Untimed probe (COUNT): one of a quick succession of failed polls (polls/polls.h). If it finds
 *    nothing again it only adds 1 to its row, and no clock is read.
 * 3. Repeated test (REPEATED_TEST): the same for MPI_Test, Testany, Testall and Testsome, at the
 *    site of the test before. It reuses that test's row, and looks nothing up (repeated_test.h).
 * 4. Slow path (SLOW_PATH): any call that could not take its fast path. One that is not to be
 *    counted, because it is nested or the rank is not collecting, is passed on to MPI. A poll is
 *    counted here, timed or not. All others go on to way 5.
 * 5. Generic (CALL_GENERIC): one function for all, which reads the row at run time and learns what
 *    is missing (generic.c). Some calls come straight here: the classes FILE and MANAGEMENT,
 *    functions with the trait RARE, and the forms MPI_x_c and MPIX_x.
 *
 * With a trace, each way but 2 and 3 ends by writing the call's events (trace/call_events.h).
 * The functions that start and end MPI take none of these: see LIFECYCLE and lifecycle.h. */
#include "client/hook/wrappers/accounting.h"
#include "client/hook/wrappers/each.h"
#include "client/hook/wrappers/generic.h"
#include "client/hook/wrappers/lifecycle.h"

/* A tail call would give up the frame that the callee is told of. */
HOT int keep_frame(int result)
{
    KEEP_FRAME;
    return result;
}

/* MPI_SUCCESS. Otherwise compilers keep MPI's result in a register through the whole wrapper. */
HOT int fresh_zero(void)
{
    int zero = 0;
    AS_ONE_VALUE(zero);
    return zero;
}

/* MPI_Request_get_status_x has the rule of a test, but is too seldom used for a fast path. */
HOT bool takes_fast_path(struct call *call, void (*rule)(struct call *),
                         const struct stack_frame *frame)
{
    if (rule == rule_test)
        return repeated_test_suits(call->function) && repeated_test_begin(call, frame);
    return accounting_try_fast_path(call, frame);
}

/* This is a constant expression, as are is_rare_ID and is_poll_ID, so the ways that a function
 * cannot take are dropped before they are inlined. That is most of the time to compile this file.
 */
#define IS_RULE(rule, name) (__builtin_strcmp(#rule, #name) == 0)

#define PARAMETER(n, role) mpi_word word##n
#define AS_GIVEN(n, role) word##n
#define AS_PREPARED(n, role) \
    offsetof(struct call, role) == offsetof(struct call, status) ? (mpi_word)call.status : word##n
#define ASSIGN(n, role) CALL_ASSIGN(call, role, word##n)

/* A program enters by MPI_x or, through a Fortran binding, by PMPI_x, and seldom by the others.
 * Each kind lies together, since the kernel maps the pages around any that is touched. */
#define SIGNATURE(symbol, entry, ...)                                            \
    __attribute__((visibility("default"), section(".text." #entry))) int symbol( \
        EACH(PARAMETER, COMMA, __VA_ARGS__))
#define INVOKE(next, how, ...) \
    ((int (*)(EACH(PARAMETER, COMMA, __VA_ARGS__)))(next))(EACH(how, COMMA, __VA_ARGS__))
#define PASS_ON(entry, id, frame, ...) \
    INVOKE(next_symbol_find(entry, id, frame_return_address(frame)), AS_GIVEN, __VA_ARGS__)
#define PASS_COMPLETION(entry, id, frame, ...)                      \
    generic_pass_completion(entry, id, frame_return_address(frame), \
                            EACH(AS_GIVEN, COMMA, __VA_ARGS__))

/* Way 5. */
#define CALL_GENERIC(entry, id, frame, ...) \
    generic_call(entry, id, frame, (const mpi_word[]){EACH(AS_GIVEN, COMMA, __VA_ARGS__)})

#define GENERIC(symbol, entry, id, rule, ...)                   \
    SIGNATURE(symbol, entry, __VA_ARGS__)                       \
    {                                                           \
        return CALL_GENERIC(entry, id, OUR_FRAME, __VA_ARGS__); \
    }

/* Way 2, and the polls of way 4. Only scalars leave it: if `call` were passed on, or even copied
 * whole, every poll would begin by building all of it in memory. */
#define AS_ASSIGNED(n, role) \
    offsetof(struct call, role) == offsetof(struct call, other) ? 0 : (mpi_word)call.role
#define COUNT(entry, id, rule, frame, ...)                                                    \
    accounting_begin(&call, frame);                                                           \
    int result = INVOKE(next_symbols[entry][id], AS_PREPARED, __VA_ARGS__);                   \
    if (!recorder_is_in_call(call.recorder, frame)) {                                         \
        const mpi_word words[] = {EACH(AS_ASSIGNED, COMMA, __VA_ARGS__)};                     \
        return generic_end_suspended(id, call.recorder, call.watching, frame, words, result); \
    }                                                                                         \
    accounting_end(&call, rule_##rule, result);                                               \
    return result;

/* Way 1. An unusual end is out of line, in one copy for all functions. */
#define ASSIGN_KEPT(n, role) CALL_ASSIGN(call, role, kept[sizeof kept / sizeof *kept - (n)])
#define COUNT_TIMED(entry, id, rule, ...)                                                  \
    accounting_begin(&call, OUR_FRAME);                                                    \
    mpi_word kept[] = {EACH(AS_PREPARED, COMMA, __VA_ARGS__)};                             \
    IN_MEMORY(kept);                                                                       \
    const int code = INVOKE(next_symbols[entry][id], AS_PREPARED, __VA_ARGS__);            \
    call.end_ticks = ticks_cpu();                                                          \
    if (!recorder_is_in_call(call.recorder, OUR_FRAME) ||                                  \
        accounting_end_is_unusual(&call, code)) {                                          \
        const struct timed_call timed = {call.recorder,    call.site,      call.peer,      \
                                         call.start_ticks, call.end_ticks, call.watching}; \
        return generic_finish(id, &timed, OUR_FRAME, kept, code);                          \
    }                                                                                      \
    EACH(ASSIGN_KEPT, NOTHING, __VA_ARGS__)                                                \
    accounting_count_usual(&call, rule_##rule);                                            \
    return fresh_zero();

/* Way 3. */
#define REPEATED_TEST(entry, id, ...)                                              \
    const int outcome = INVOKE(next_symbols[entry][id], AS_PREPARED, __VA_ARGS__); \
    return repeated_test_end(&call, OUR_FRAME, outcome)                            \
               ? outcome                                                           \
               : keep_frame(generic_end_repeat(id, call.recorder, OUR_FRAME, outcome));

/* Way 4, for both MPI_x and PMPI_x. Polls come here often, so they are counted inline. */
#define SLOW_PATH(name, id, rule, ...)                                                     \
    static __attribute__((noinline, unused)) int name(EACH(PARAMETER, COMMA, __VA_ARGS__), \
                                                      enum entry_point entry,              \
                                                      const struct stack_frame *frame)     \
    {                                                                                      \
        if (next_symbol_is_layer(entry))                                                   \
            return CALL_GENERIC(entry, id, frame, __VA_ARGS__);                            \
        struct call call = {.function = (id)};                                             \
        EACH(ASSIGN, NOTHING, __VA_ARGS__)                                                 \
        if (!accounting_admit(&call, frame))                                               \
            return (call.has.requests || call.has.peeked_request) && call.has.status       \
                       ? PASS_COMPLETION(entry, id, frame, __VA_ARGS__)                    \
                       : PASS_ON(entry, id, frame, __VA_ARGS__);                           \
        if (!is_poll_##id)                                                                 \
            return CALL_GENERIC(entry, id, frame, __VA_ARGS__);                            \
        COUNT(entry, id, rule, frame, __VA_ARGS__)                                         \
    }

/* The alignment keeps a fast path in few lines of cache. */
#define COUNTED(symbol, entry, id, rule, ...)                                          \
    __attribute__((aligned(64))) SIGNATURE(symbol, entry, __VA_ARGS__)                 \
    {                                                                                  \
        if (is_rare_##id)                                                              \
            return CALL_GENERIC(entry, id, OUR_FRAME, __VA_ARGS__);                    \
        struct call call = {.function = (id)};                                         \
        EACH(ASSIGN, NOTHING, __VA_ARGS__)                                             \
        if (UNLIKELY(next_symbol_is_layer(entry) ||                                    \
                     !takes_fast_path(&call, rule_##rule, OUR_FRAME)))                 \
            return keep_frame(                                                         \
                slow_path_##id(EACH(AS_GIVEN, COMMA, __VA_ARGS__), entry, OUR_FRAME)); \
        if (IS_RULE(rule, test)) {                                                     \
            REPEATED_TEST(entry, id, __VA_ARGS__)                                      \
        }                                                                              \
        if (!is_poll_##id) {                                                           \
            COUNT_TIMED(entry, id, rule, __VA_ARGS__)                                  \
        }                                                                              \
        COUNT(entry, id, rule, OUR_FRAME, __VA_ARGS__)                                 \
    }

#define LIFECYCLE(symbol, entry, id, rule, ...)                                          \
    SIGNATURE(symbol, entry, __VA_ARGS__)                                                \
    {                                                                                    \
        struct call call = {.function = (id)};                                           \
        EACH(ASSIGN, NOTHING, __VA_ARGS__)                                               \
        enum lifecycle_call kind = lifecycle_before(&call, LIFECYCLE_##rule, OUR_FRAME); \
        int result = PASS_ON(entry, id, OUR_FRAME, __VA_ARGS__);                         \
        lifecycle_after(&call, LIFECYCLE_##rule, kind, OUR_FRAME, result);               \
        return result;                                                                   \
    }

#define BOTH_ENTRIES(wrapper, name, ...) \
    wrapper(MPI_##name, ENTRY_MPI, __VA_ARGS__) wrapper(PMPI_##name, ENTRY_PMPI, __VA_ARGS__)
#define INLINED(name, id, ...)                            \
    SLOW_PATH(slow_path_FUNCTION_##name, id, __VA_ARGS__) \
    BOTH_ENTRIES(COUNTED, name, id, __VA_ARGS__)

#define WRAPPERS_LIFECYCLE(...) BOTH_ENTRIES(LIFECYCLE, __VA_ARGS__)
#define WRAPPERS_SESSION WRAPPERS_LIFECYCLE
#define WRAPPERS_POINT_TO_POINT INLINED
#define WRAPPERS_COMPLETION INLINED
#define WRAPPERS_COLLECTIVE INLINED
#define WRAPPERS_ONE_SIDED INLINED
#define WRAPPERS_FILE(...) BOTH_ENTRIES(GENERIC, __VA_ARGS__)
#define WRAPPERS_MANAGEMENT WRAPPERS_FILE

#define FORMS_PLAIN(name, ...)
#define FORMS_LARGE(name, ...)                            \
    GENERIC(MPI_##name##_c, ENTRY_MPI_LARGE, __VA_ARGS__) \
    GENERIC(PMPI_##name##_c, ENTRY_PMPI_LARGE, __VA_ARGS__)
#define FORMS_MPIX(name, ...)                     \
    GENERIC(MPIX_##name, ENTRY_MPIX, __VA_ARGS__) \
    GENERIC(PMPIX_##name, ENTRY_PMPIX, __VA_ARGS__)
#define FORMS_LARGE_MPIX(...) FORMS_LARGE(__VA_ARGS__) FORMS_MPIX(__VA_ARGS__)

enum { FUNCTION_TRAIT_WORDS };

/* clang-format off */
#define MPI_FUNCTION(name, class, traits, forms, ...)    \
    enum { is_rare_FUNCTION_##name = ((traits) & RARE) != 0 }; \
    enum { is_poll_FUNCTION_##name = ((traits) & POLL) != 0 }; \
    WRAPPERS_##class(name, FUNCTION_##name, __VA_ARGS__) \
    FORMS_##forms(name, FUNCTION_##name, __VA_ARGS__)
#include "proto/functions.def"

#include "client/hook/wrappers/generic.h"

#include "client/hook/counters/shared_pages.h"
#include "client/hook/wrappers/accounting.h"
#include "client/hook/wrappers/each.h"
#include "client/hook/wrappers/resumed.h"

#include <stdarg.h>

#define ROLE_NAME(type, role) ROLE_##role,
enum role { ROLE_NONE, CALL_ROLES(ROLE_NAME) };

struct row {
    void (*rule)(struct call *);
    uint8_t roles[GENERIC_MOST_PARAMETERS + 1]; /* up to ROLE_NONE */
};

#define ROLE_OF(n, role) ROLE_##role

/* Functions with these rules have wrappers of their own: see lifecycle.h. */
#define rule_init NULL
#define rule_finalize NULL

static const struct row rows[FUNCTION_COUNT] = {
#define MPI_FUNCTION(name, class, traits, forms, rule, ...) \
    [FUNCTION_##name] = {rule_##rule, {EACH(ROLE_OF, COMMA, __VA_ARGS__)}},
#include "proto/functions.def"
#undef MPI_FUNCTION
};

static void assign(struct call *call, enum role role, mpi_word word)
{
#define ASSIGN(type, role)             \
    case ROLE_##role:                  \
        CALL_ASSIGN(*call, role, word) \
        break;
    switch (role) {
        CALL_ROLES(ASSIGN)
    case ROLE_NONE:
        break;
    }
}

/* The caller removes the arguments, so a function never notices those that it does not take. */
static int invoke(mpi_function next, const mpi_word *words)
{
#define POSITIONS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
#define WORD_TYPE(n, position) mpi_word
#define WORD(n, position) words[position]
#define EACH_POSITION(f, ...) EACH(f, COMMA, __VA_ARGS__)
    return ((int (*)(EACH_POSITION(WORD_TYPE, POSITIONS)))next)(EACH_POSITION(WORD, POSITIONS));
}

struct arguments {
    mpi_word words[GENERIC_MOST_PARAMETERS];
    size_t status_at; /* if the call has one */
};

static void read_call(struct call *call, struct arguments *arguments, const mpi_word *words)
{
    const uint8_t *roles = rows[call->function].roles;
    for (size_t i = 0; roles[i] != ROLE_NONE; i++) {
        arguments->words[i] = words[i];
        assign(call, roles[i], words[i]);
        if (roles[i] == ROLE_status)
            arguments->status_at = i;
    }
}

static int invoke_prepared(mpi_function next, const struct call *call, struct arguments *arguments)
{
    if (call->has.status)
        arguments->words[arguments->status_at] = (mpi_word)call->status;
    return invoke(next, arguments->words);
}

static int set_name(mpi_function next, const struct call *call, const struct arguments *arguments)
{
    const uint64_t since_ticks = recorder_started() ? timebase_now() : 0;
    const int result = invoke(next, arguments->words);
    if (result == 0 && recorder_started())
        communicator_id_rename(library_handle(call->named_comm), since_ticks);
    return result;
}

/* The layer's own call is the one that counts, but its site is the program's. */
static int pass_to_layer(mpi_function next, enum function_id function,
                         const struct stack_frame *frame, const mpi_word *words)
{
    fortran_note =
        (struct fortran_note){fortran_caller(frame_return_address(frame), function), function};
    const int result = invoke(next, words);
    fortran_leave();
    return result;
}

void generic_end(struct call *call, void (*rule)(struct call *), const struct stack_frame *frame,
                 int result)
{
    struct resumption resumption;
    if (recorder_is_in_call(call->recorder, frame))
        accounting_end(call, rule, result);
    else if (resumed_begin(call, frame, &resumption))
        resumed_end(call, rule, &resumption, result);
}

static int call_by_row(enum entry_point entry, enum function_id function,
                       const struct stack_frame *frame, const mpi_word *words)
{
    struct call call = {.function = function,
                        .large = entry == ENTRY_MPI_LARGE || entry == ENTRY_PMPI_LARGE};
    struct arguments arguments = {0};
    read_call(&call, &arguments, words);
    mpi_function next = next_symbol_find(entry, function, frame_return_address(frame));
    if (next_symbol_is_layer(entry))
        return pass_to_layer(next, function, frame, arguments.words);
    if (function == FUNCTION_Win_free)
        shared_pages_review();
    if ((call.freed_window || call.freed_file) && recorder_started())
        call.own_group = communicator_id_group(call_freed_group(&call));
    if (call.has.named_comm)
        return set_name(next, &call, &arguments);
    if (!accounting_admit(&call, frame))
        return invoke(next, arguments.words);
    accounting_begin(&call, frame);
    int result = invoke_prepared(next, &call, &arguments);
    generic_end(&call, rows[function].rule, frame, result);
    return result;
}

int generic_call(enum entry_point entry, enum function_id function, const struct stack_frame *frame,
                 const mpi_word *words)
{
    if (function != FUNCTION_Abort)
        return call_by_row(entry, function, frame, words);
    rank_note_abort(fortran_caller(frame_return_address(frame), function));
    const int result = call_by_row(entry, function, frame, words);
    rank_note_abort(NULL);
    return result;
}

int generic_end_suspended(enum function_id function, struct recorder *recorder, bool watching,
                          const struct stack_frame *frame, const mpi_word *words, int result)
{
    struct call call = {.function = function, .recorder = recorder, .watching = watching};
    struct arguments arguments;
    read_call(&call, &arguments, words);
    generic_end(&call, rows[function].rule, frame, result);
    return result;
}

int generic_end_repeat(enum function_id function, struct recorder *recorder,
                       const struct stack_frame *frame, int result)
{
    struct call call = {.function = function, .recorder = recorder};
    for (const uint8_t *role = rows[function].roles; *role != ROLE_NONE; role++)
        assign(&call, *role, 0);
    struct resumption resumption;
    if (recorder_is_in_call(recorder, frame)) {
        repeated_test_recall(&call);
        /* Another thread may have opened a session since the batch began. */
        if (UNLIKELY(library.concurrent))
            requests_claim_all(recorder, recorder->watched);
        accounting_end(&call, rule_test, result);
    } else if (resumed_begin(&call, frame, &resumption)) {
        repeated_test_recall(&call);
        resumed_end(&call, rule_test, &resumption, result);
    }
    return result;
}

int generic_finish(enum function_id function, const struct timed_call *timed,
                   const struct stack_frame *frame, const mpi_word *words, int result)
{
    struct call call = {.function = function,
                        .recorder = timed->recorder,
                        .site = timed->site,
                        .peer = timed->peer,
                        .start_ticks = timed->start_ticks,
                        .end_ticks = timed->end_ticks,
                        .watching = timed->watching};
    struct arguments arguments;
    read_call(&call, &arguments, words);
    if (recorder_is_in_call(call.recorder, frame)) {
        call.party_word = call.recorder->activity->call_party.word;
        accounting_finish(&call, rows[function].rule, result);
    } else {
        generic_end(&call, rows[function].rule, frame, result);
    }
    return result;
}

/* A user-level thread may return from MPI on another kernel thread, so its recorder is found anew.
 */
static struct recorder *recorder_after_call(void)
{
    return recorder_started() ? recorder_of_this_thread() : NULL;
}

static int pass_peek(mpi_function next, struct call *call, struct arguments *arguments)
{
    mpi_word status[ABI_STATUS_WORDS];
    if ((mpi_word)call->status == library.abi.status_ignore)
        call->status = status;
    const int result = invoke_prepared(next, call, arguments);
    struct recorder *recorder = recorder_after_call();
    if (result == 0 && call->flag && *call->flag && recorder)
        requests_peek(recorder, library_handle(call->peeked_request), call->status);
    call->status = NULL;
    return result;
}

int generic_pass_completion(enum entry_point entry, enum function_id function, const void *caller,
                            ...)
{
    mpi_word words[GENERIC_MOST_PARAMETERS] = {0};
    va_list list;
    va_start(list, caller);
    for (size_t i = 0; rows[function].roles[i] != ROLE_NONE; i++)
        words[i] = va_arg(list, mpi_word);
    va_end(list);

    mpi_function next = next_symbol_find(entry, function, caller);
    struct call call = {.function = function, .recorder = recorder_current};
    if (!call.recorder || !recorder_started())
        return invoke(next, words);
    struct arguments arguments = {0};
    read_call(&call, &arguments, words);
    if (call.has.peeked_request)
        return pass_peek(next, &call, &arguments);
    struct nested_watch *watch =
        requests_watch_nested(call.recorder, function, call.requests, call_request_count(&call));
    if (!watch)
        return invoke(next, words);
    if ((mpi_word)call.status == library.abi.status_ignore)
        call.status = watch->statuses;
    int result = invoke_prepared(next, &call, &arguments);
    requests_complete_nested(recorder_after_call(), watch, call.indices, call.status,
                             result == 0 ? completed_requests(&call) : 0);
    return result;
}

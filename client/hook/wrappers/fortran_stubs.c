/* fortran_stubs.c - the Fortran entry points of each row of proto/functions.def.
 * A call has the row's parameters, its error code, and the lengths of up to two strings. Words past
 * those that it really has are read from the caller's stack, and nobody looks at them.
 * Names without a last underscore are left out: libraries of big numbers use those. */
#include "client/hook/mpi/abi.h"
#include "client/hook/mpi/fortran.h"
#include "client/hook/wrappers/each.h"

#include "lower_case.h"

/* Fortran's MPI_Init has no argc and argv. */
HOT size_t error_position(enum function_id function, size_t parameters)
{
    if (function == FUNCTION_Finalize)
        return 0;
    const bool starts = function == FUNCTION_Init || function == FUNCTION_Init_thread;
    return starts && parameters >= 2 ? parameters - 2 : parameters;
}

/* In mpi_f08 the error code is optional. */
static COLD void refuse(mpi_word error)
{
    if (error)
        *(int *)error = NEXT_SYMBOL_NO_MPI;
}

#define PARAMETER(n, role) mpi_word word##n
#define WORD(n, role) word##n
#define PARAMETERS(...) \
    EACH(PARAMETER, COMMA, __VA_ARGS__), mpi_word error, mpi_word length, mpi_word other_length
#define ARGUMENTS(...) EACH(WORD, COMMA, __VA_ARGS__), error, length, other_length

/* Stubs with the same number of arguments share one body. A stub passes these to it here, and not
 * as arguments, so that it ends in a jump. */
static PER_THREAD struct {
    const void *caller;
    uint32_t stub; /* its function, times FORTRAN_FORMS, plus its form */
} entered;

#define BODY(...)                                                                                  \
    static __attribute__((noinline, unused)) mpi_word BY_COUNT(body_, __VA_ARGS__)(                \
        PARAMETERS(__VA_ARGS__))                                                                   \
    {                                                                                              \
        const enum function_id id = entered.stub / FORTRAN_FORMS;                                  \
        const mpi_function next = fortran_enter(id, entered.stub % FORTRAN_FORMS, entered.caller); \
        mpi_word result = 0;                                                                       \
        if (next) {                                                                                \
            result = ((mpi_word(*)(PARAMETERS(__VA_ARGS__)))next)(ARGUMENTS(__VA_ARGS__));         \
        } else {                                                                                   \
            const mpi_word words[] = {EACH(WORD, COMMA, __VA_ARGS__), error};                      \
            refuse(words[error_position(id, sizeof words / sizeof *words - 1)]);                   \
        }                                                                                          \
        fortran_leave();                                                                           \
        return result;                                                                             \
    }

BODY(a)
BODY(a, b)
BODY(a, b, c)
BODY(a, b, c, d)
BODY(a, b, c, d, e)
BODY(a, b, c, d, e, f)
BODY(a, b, c, d, e, f, g)
BODY(a, b, c, d, e, f, g, h)
BODY(a, b, c, d, e, f, g, h, i)
BODY(a, b, c, d, e, f, g, h, i, j)
BODY(a, b, c, d, e, f, g, h, i, j, k)
BODY(a, b, c, d, e, f, g, h, i, j, k, l)
BODY(a, b, c, d, e, f, g, h, i, j, k, l, m)

#define JOINED(name, suffix) name##suffix
#define STUB(name, suffix, form, id, ...)                            \
    EXPORTED mpi_word JOINED(name, suffix)(PARAMETERS(__VA_ARGS__))  \
    {                                                                \
        entered.caller = __builtin_return_address(0);                \
        entered.stub = (id)*FORTRAN_FORMS + (form);                  \
        return BY_COUNT(body_, __VA_ARGS__)(ARGUMENTS(__VA_ARGS__)); \
    }

#define BUFFERED(name, ...) STUB(name, _f08ts_, FORTRAN_F08TS, __VA_ARGS__)
#define LARGE(name, ...) STUB(name, _f08ts_large_, FORTRAN_F08TS_LARGE, __VA_ARGS__)
#define FORMS_PLAIN BUFFERED
#define FORMS_MPIX BUFFERED
#define FORMS_LARGE(...) BUFFERED(__VA_ARGS__) LARGE(__VA_ARGS__)
#define FORMS_LARGE_MPIX FORMS_LARGE

/* clang-format off */
#define MPI_FUNCTION(name, class, traits, forms, rule, ...)               \
    STUB(LOWER_##name, _, FORTRAN_PLAIN, FUNCTION_##name, __VA_ARGS__)    \
    STUB(LOWER_##name, _f08_, FORTRAN_F08, FUNCTION_##name, __VA_ARGS__)  \
    FORMS_##forms(LOWER_##name, FUNCTION_##name, __VA_ARGS__)
#include "proto/functions.def"

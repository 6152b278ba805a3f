/* fortran.h - a Fortran call reaches the wrappers from inside a binding. So a stub before the
 * binding notes where it came from. The stubs count nothing, and never read an argument. */
#pragma once

#include "client/hook/mpi/next_symbol.h"

#include <stddef.h>

/* mpif.h and `use mpi`, then the forms that `use mpi_f08` has. */
enum fortran_form { FORTRAN_PLAIN, FORTRAN_F08, FORTRAN_F08TS, FORTRAN_F08TS_LARGE, FORTRAN_FORMS };

struct fortran_note {
    const void *caller; /* NULL outside a stub */
    enum function_id function;
};

extern INTERNAL PER_THREAD struct fortran_note fortran_note;

/* Looks up the bindings of the global scope, for the reason that next_symbol_bind has. */
void fortran_bind(void);

/* Notes the caller. Returns where the call would have gone without us, or NULL. */
mpi_function fortran_enter(enum function_id function, enum fortran_form form, const void *caller);

HOT void fortran_leave(void)
{
    fortran_note.caller = NULL;
}

/* Good enough to find a known site by, since that has the function too. */
HOT const void *fortran_likely_caller(const void *return_address)
{
    return fortran_note.caller ? fortran_note.caller : return_address;
}

/* A note for another function is one that a longjmp has left behind. */
HOT const void *fortran_caller(const void *return_address, enum function_id function)
{
    if (UNLIKELY(fortran_note.caller && fortran_note.function != function))
        fortran_leave();
    return fortran_likely_caller(return_address);
}

/* fortran.c - outside the global scope, two modules may each have a binding of their own, such as a
 * real one and a serial stand-in. So those are remembered by caller, until any is unloaded. */
#include "client/hook/mpi/fortran.h"

#include "client/preload/loaded.h"

#include <string.h>

PER_THREAD struct fortran_note fortran_note;

static mpi_function global_next[FUNCTION_COUNT][FORTRAN_FORMS];

struct spelling {
    char text[64];
};

/* Not by tolower, which follows the program's locale. */
static struct spelling spell(enum function_id function, enum fortran_form form)
{
    static const char *const suffixes[FORTRAN_FORMS] = {"_", "_f08_", "_f08ts_", "_f08ts_large_"};
    struct spelling name;
    stpcpy(stpcpy(name.text, function_name(function)), suffixes[form]);
    for (char *letter = name.text; *letter; letter++) {
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
    }
    return name;
}

static COLD mpi_function resolve(enum function_id function, enum fortran_form form,
                                 const void *caller)
{
    KEEP_ERRNO;
    mpi_function *place = &global_next[function][form];
    mpi_function next = next_symbol_recall(place, caller);
    if (next)
        return next;
    const struct spelling name = spell(function, form);
    next = (mpi_function)next_symbol_global(name.text);
    if (!next)
        return next_symbol_find_by_caller(place, caller, name.text);
    STORE_RELAXED(*place, next);
    return next;
}

static void bind_form(enum fortran_form form)
{
    const enum fortran_form of_barrier = form == FORTRAN_PLAIN ? FORTRAN_PLAIN : FORTRAN_F08;
    const struct elf_module binding =
        loaded_at(next_symbol_global(spell(FUNCTION_Barrier, of_barrier).text));
    for (uint32_t function = FUNCTION_NONE + 1; binding.symbols && function < FUNCTION_COUNT;
         function++) {
        const struct spelling name = spell(function, form);
        if (elf_find(&binding, name.text))
            STORE_RELAXED(global_next[function][form], (mpi_function)next_symbol_global(name.text));
    }
}

void fortran_bind(void)
{
    for (enum fortran_form form = 0; form < FORTRAN_FORMS; form++)
        bind_form(form);
}

mpi_function fortran_enter(enum function_id function, enum fortran_form form, const void *caller)
{
    fortran_note = (struct fortran_note){caller, function};
    const mpi_function next = LOAD_RELAXED(global_next[function][form]);
    return UNLIKELY(!next) ? resolve(function, form, caller) : next;
}

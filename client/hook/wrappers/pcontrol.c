/* pcontrol.c - MPI_Pcontrol, with the meanings that it has for Intel's tools. It is not counted. */
#include "client/hook/wrappers/pcontrol.h"

#include "client/hook/mpi/next_symbol.h"
#include "client/hook/rank.h"
#include "client/hook/stack/walk.h"

#include <stdarg.h>

enum { LEVEL_PAUSE, LEVEL_RESUME };

enum { FURTHER_WORDS = 12, FURTHER_REALS = 8, REGISTER_WORDS = FRAME_ARGUMENT_REGISTERS - 1 };

/* What follows the level is for some other tool, and its types are unknown. So this is whatever is
 * in the registers and the first words of the stack. */
struct further {
    mpi_word words[FURTHER_WORDS];
    double reals[FURTHER_REALS];
};

/* A user-level thread's stack may end just above the caller's frame. */
static struct further read_further(va_list list, const mpi_word *stack,
                                   const struct stack_frame *frame)
{
    struct further further = {0};
    for (size_t i = 0; i < FURTHER_REALS; i++)
        further.reals[i] = va_arg(list, double);
    for (size_t i = 0; i < FURTHER_WORDS; i++) {
        if (i >= REGISTER_WORDS && !stack_can_read(&stack[i - REGISTER_WORDS], frame))
            break;
        further.words[i] = va_arg(list, mpi_word);
    }
    return further;
}

typedef int (*pcontrol_function)(int level, ...);

/* A tool's MPI_Pcontrol passes the same call on to PMPI_Pcontrol. */
static PER_THREAD bool passing_on;

static void obey(int level)
{
    if (level == LEVEL_PAUSE || level == LEVEL_RESUME)
        rank_mark((struct mark){level == LEVEL_PAUSE ? MARK_PAUSE : MARK_RESUME, 0});
    else if (level >= SEGMENT_FIRST_REGION)
        rank_mark((struct mark){MARK_OPEN, (uint32_t)level});
    else if (level <= -SEGMENT_FIRST_REGION)
        rank_mark((struct mark){MARK_CLOSE, -(uint32_t)level});
}

/* NULL while no MPI is in sight. */
static pcontrol_function find_next(enum entry_point entry)
{
    static pcontrol_function known[ENTRY_POINTS];
    pcontrol_function next = LOAD_RELAXED(known[entry]);
    if (UNLIKELY(!next)) {
        KEEP_ERRNO;
        next = (pcontrol_function)next_symbol_in_mpi(entry == ENTRY_MPI ? "MPI_Pcontrol"
                                                                        : "PMPI_Pcontrol");
        STORE_RELAXED(known[entry], next);
    }
    return next;
}

void pcontrol_bind(void)
{
    find_next(ENTRY_MPI);
    find_next(ENTRY_PMPI);
}

static int pass_on(enum entry_point entry, int level, struct further further)
{
    const pcontrol_function next = find_next(entry);
    const bool nested = passing_on;
    if (!nested)
        obey(level);
    if (!next)
        return 0;
    const mpi_word *w = further.words;
    const double *r = further.reals;
    passing_on = true;
    const int result = next(level, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
                            w[10], w[11], r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7]);
    passing_on = nested;
    return result;
}

#define PCONTROL(symbol, entry)                                                              \
    EXPORTED int symbol(int level, ...)                                                      \
    {                                                                                        \
        va_list list;                                                                        \
        va_start(list, level);                                                               \
        const struct further further = read_further(list, __builtin_dwarf_cfa(), OUR_FRAME); \
        va_end(list);                                                                        \
        return pass_on(entry, level, further);                                               \
    }

PCONTROL(MPI_Pcontrol, ENTRY_MPI)
PCONTROL(PMPI_Pcontrol, ENTRY_PMPI)

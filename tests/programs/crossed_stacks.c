/* Calls MPI on stacks of its own, from x86-64 code whose unwind tables say much or too little. */
#include "scenario.h"

#include <sys/mman.h>

enum { STACK_BYTES = 256 * 1024, GUARD_BYTES = 4096 };

#ifdef __x86_64__
/* Its table leads back to the caller's stack, as that of a split stack does. */
void call_linked(void (*function)(void), void *top);
/* Its table leads past the top. */
void call_unlinked(void (*function)(void), void *top);
__asm__(".pushsection .text\n"
        "call_linked: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register rbp; mov %rsi, %rsp; call *%rdi; leave; ret\n"
        ".cfi_endproc\n"
        "call_unlinked: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16\n"
        "mov %rsp, %rbx; mov %rsi, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx; ret\n"
        ".cfi_endproc; .popsection");

static void meet(void)
{
    CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS);
}

/* The second call finds a guard page where the first could read. */
static void call_below_guard(char *top)
{
    for (int protection = PROT_READ; protection >= PROT_NONE; protection--) {
        CHECK(mprotect(top, GUARD_BYTES, protection) == 0);
        call_unlinked(meet, top);
    }
    CHECK(mprotect(top, GUARD_BYTES, PROT_READ | PROT_WRITE) == 0);
}

static void cross(void)
{
    char *mapped = mmap(NULL, 2 * STACK_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    call_linked(meet, mapped + STACK_BYTES);
    call_below_guard(mapped + (size_t)2 * STACK_BYTES);
    _Alignas(GUARD_BYTES) char carved[STACK_BYTES + GUARD_BYTES];
    call_below_guard(carved + STACK_BYTES);
}
#else
static void cross(void)
{
}
#endif

int main(void)
{
    return play((struct scenario[]){SCENARIO(cross, MPI_THREAD_SINGLE), {0}}, "cross");
}

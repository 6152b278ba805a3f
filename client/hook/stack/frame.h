/* frame.h - all that the hook knows of a processor's stack frames. */
#pragma once

#include "client/preload/compiler.h"

#include <stddef.h>
#include <stdint.h>

/* The two words in which a function keeps its way back. Their address names a call in progress. */
struct stack_frame {
    const void *caller_frame_pointer;
    const void *saved_return_address; /* read it with frame_return_address */
};

/* The registers' numbers are DWARF's. FRAME_ARGUMENT_REGISTERS counts those for whole numbers. */
#if defined(__x86_64__) && defined(__LP64__)

enum { FRAME_POINTER = 6, FRAME_STACK_POINTER = 7, FRAME_REGISTERS = 17 };
enum { FRAME_ARGUMENT_REGISTERS = 6 };

/* The same as __builtin_frame_address(0), but GCC keeps no frame pointer for it. */
#define OUR_FRAME ((const struct stack_frame *)__builtin_dwarf_cfa() - 1)

/* For a function that reads a thread-local variable of whichever thread runs it now. */
#define FRAME_REREADS_THREAD HOT

HOT const void *frame_code_address(const void *saved)
{
    return saved;
}

#elif defined(__aarch64__) && defined(__LP64__) && !defined(__AARCH64EB__)

enum { FRAME_POINTER = 29, FRAME_STACK_POINTER = 31, FRAME_REGISTERS = 32 };
enum { FRAME_ARGUMENT_REGISTERS = 8 };

#define OUR_FRAME ((const struct stack_frame *)__builtin_frame_address(0))

/* Compilers keep the thread pointer in a register across a call. */
#define FRAME_REREADS_THREAD static __attribute__((noinline, unused))

/* A saved return address may be signed. XPACLRI strips that, and is a no-op on older processors. */
HOT const void *frame_code_address(const void *saved)
{
    register const void *link __asm__("x30") = saved;
    __asm__("hint #7" : "+r"(link));
    return link;
}

#else
#error "The hook knows the stack frames of x86-64 and little-endian AArch64 only."
#endif

HOT const void *frame_return_address(const struct stack_frame *frame)
{
    return frame_code_address(frame->saved_return_address);
}

HOT const struct stack_frame *frame_of_slot(const void *const *return_slot)
{
    return (const struct stack_frame *)((const char *)return_slot -
                                        offsetof(struct stack_frame, saved_return_address));
}

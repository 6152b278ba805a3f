/* compiler.h - what code that runs inside another's program needs everywhere. */
#pragma once

#include <errno.h>
#include <pthread.h>

/* For the usual path. Inlined into a wrapper, whatever does not concern its function folds away. */
#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Has the compiler keep a value that it has worked out, and forget its ingredients. */
#define AS_ONE_VALUE(value) __asm__("" : "+r"(value))

/* Makes the compiler assume that any call may change the array. */
#define IN_MEMORY(array) __asm__ volatile("" : : "r"(array) : "memory")

/* After a call, keeps it from being a tail call, which would give up the caller's frame. */
#define KEEP_FRAME __asm__ volatile("")

/* On the declaration of our own data, so that it is reached without the global offset table. */
#define INTERNAL __attribute__((visibility("hidden")))

#define EXPORTED __attribute__((visibility("default")))

/* Reached with no call to the loader, which is possible because we are loaded at the start. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* For words that threads, or the agent, share with no lock. */
#define LOAD_ACQUIRE(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define LOAD_RELAXED(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE_RELEASE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELEASE)
#define STORE_RELAXED(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELAXED)

static inline void compiler_restore_errno(const int *saved)
{
    errno = *saved;
}

/* errno is the program's. This puts it back when the enclosing block ends. */
#define KEEP_ERRNO \
    const int kept_errno __attribute__((cleanup(compiler_restore_errno), unused)) = errno

/* Our system calls must not become the place where the program's thread is cancelled. */
static inline int compiler_hold_cancellation(void)
{
    int previous;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous);
    return previous;
}

static inline void compiler_restore_cancellation(const int *previous)
{
    pthread_setcancelstate(*previous, NULL);
}

#define KEEP_THREAD_STATE                                                                    \
    KEEP_ERRNO;                                                                              \
    const int cancellation __attribute__((cleanup(compiler_restore_cancellation), unused)) = \
        compiler_hold_cancellation()

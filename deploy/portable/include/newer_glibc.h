/* newer_glibc.h - comes before each file of the portable build, and supplies what we use of the
 * C library's interface that is newer than glibc 2.17. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#define F_OFD_SETLK 37
#define F_ADD_SEALS 1033
#define F_GET_SEALS 1034
#define F_SEAL_SEAL 1
#define F_SEAL_SHRINK 2
#define F_SEAL_GROW 4
#define MFD_CLOEXEC 1U
#define MFD_ALLOW_SEALING 2U
#define SYS_pidfd_open 434

static inline void *reallocarray(void *items, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(items, bytes);
    errno = ENOMEM;
    return NULL;
}

#ifndef TCP_NOTSENT_LOWAT
#define TCP_NOTSENT_LOWAT 25
#endif

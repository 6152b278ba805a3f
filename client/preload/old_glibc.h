/* old_glibc.h - comes before each of the hook's files, so that it loads with any glibc from 2.17.
 * The loader refuses to start a program whose preload asks for a newer version than it has, and a
 * container inherits the preload. What 2.17 lacks altogether, we reach through syscall(). */
#pragma once

/* These moved into libc in 2.34, with new versions. We link to a stub of libdl that has them with
 * no version, so that the loader takes them wherever it finds them. */
#define FROM_LIBDL(X) X(dlclose) X(dlerror) X(dlopen) X(dlsym)
/* clang-format off */
#define FROM_LIBPTHREAD(X)                                                     \
    X(pthread_key_create) X(pthread_mutex_timedlock) X(pthread_mutex_trylock)  \
    X(pthread_rwlock_rdlock) X(pthread_rwlock_unlock) X(pthread_rwlock_wrlock) \
    X(pthread_setspecific)
/* clang-format on */

/* Only a rank needs libpthread, and its MPI brings it. */
#define WEAK_REFERENCE(name) __asm__(".weak " #name);
FROM_LIBPTHREAD(WEAK_REFERENCE)

#ifdef __x86_64__
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

/* From 2.38 the headers rename these, only to accept binary numbers. */
#define OLD_NAME_OF(name) __asm__(".symver __isoc23_" #name ", " #name "@" FIRST_GLIBC)

OLD_NAME_OF(strtol);
OLD_NAME_OF(strtoll);
OLD_NAME_OF(strtoul);
OLD_NAME_OF(strtoull);

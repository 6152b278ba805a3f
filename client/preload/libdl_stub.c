/* libdl_stub.c - only the linker sees this library: see old_glibc.h. */
#include "client/preload/old_glibc.h"

/* Weak, since some have been declared so, and clang lets no symbol change. */
#define STUB(name)                         \
    __attribute__((weak)) void name(void); \
    void name(void)                        \
    {                                      \
    }

FROM_LIBDL(STUB)
FROM_LIBPTHREAD(STUB)

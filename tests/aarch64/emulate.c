/* emulate PROGRAM [ARGUMENT...] - runs a program under qemu, with LD_PRELOAD for the program alone.
 * This is linked statically, so that this machine's loader never meets those libraries. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argc;
    const char *preload = getenv("LD_PRELOAD");
    char *setting;
    if (preload && (asprintf(&setting, "LD_PRELOAD=%s", preload) < 0 ||
                    setenv("QEMU_SET_ENV", setting, 1) != 0 || unsetenv("LD_PRELOAD") != 0))
        return EXIT_FAILURE;
    execvp("qemu-aarch64", argv);
    perror("qemu-aarch64");
    return EXIT_FAILURE;
}

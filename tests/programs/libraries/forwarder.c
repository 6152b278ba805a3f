/* A tool that is linked to no MPI, and passes each call to the next definition of its name. */
#include <dlfcn.h>
#include <stdio.h>

static int report(const char *name, int error)
{
    printf("%s gave %d\n", name, error);
    return error;
}

int MPI_Init(int *count, char ***words);
int MPI_Finalize(void);

int MPI_Init(int *count, char ***words)
{
    __typeof__(MPI_Init) *next = dlsym(RTLD_NEXT, __func__);
    return report(__func__, next(count, words));
}

int MPI_Finalize(void)
{
    __typeof__(MPI_Finalize) *next = dlsym(RTLD_NEXT, __func__);
    return report(__func__, next());
}

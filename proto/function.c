#include "proto/function.h"

#include <stddef.h>

static const char *const names[FUNCTION_COUNT] = {
#define MPI_FUNCTION(name, ...) [FUNCTION_##name] = "MPI_" #name,
#include "proto/functions.def"
#undef MPI_FUNCTION
};

const char *function_name(uint32_t id)
{
    return id < FUNCTION_COUNT ? names[id] : NULL;
}

enum function_class function_class(uint32_t id)
{
    if (id >= FUNCTION_REST_OF_CLASS && id < FUNCTION_REST_OF_CLASS + CLASS_COUNT)
        return (enum function_class)(id - FUNCTION_REST_OF_CLASS);
    return id < FUNCTION_COUNT ? function_known_class(id) : CLASS_UNKNOWN;
}

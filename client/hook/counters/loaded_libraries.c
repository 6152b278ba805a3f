#include "client/hook/counters/loaded_libraries.h"

#include "proto/segment_counters.h"

#include <link.h>
#include <string.h>

static const struct {
    const char *stem;
    struct loaded_libraries libraries;
} known[] = {
    {"libcuda", {.accelerators = SEGMENT_CUDA}},    {"libcudart", {.accelerators = SEGMENT_CUDA}},
    {"libamdhip64", {.accelerators = SEGMENT_HIP}}, {"libnccl", {.accelerators = SEGMENT_NCCL}},
    {"librccl", {.accelerators = SEGMENT_RCCL}},    {"libpapi", {.counts_hardware = true}},
    {"libpfm", {.counts_hardware = true}},          {"liblikwid", {.counts_hardware = true}},
    {"liblikwidpin", {.counts_hardware = true}},
};

static int add_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct loaded_libraries *libraries = context;
    const char *name = basename(library->dlpi_name);
    /* A Python wheel's copy has a hash after a hyphen. */
    const size_t length = strcspn(name, ".-");
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strncmp(name, known[i].stem, length) != 0 || known[i].stem[length])
            continue;
        libraries->accelerators |= known[i].libraries.accelerators;
        libraries->counts_hardware |= known[i].libraries.counts_hardware;
    }
    return 0;
}

struct loaded_libraries loaded_libraries_read(void)
{
    struct loaded_libraries libraries = {0};
    dl_iterate_phdr(add_library, &libraries);
    return libraries;
}

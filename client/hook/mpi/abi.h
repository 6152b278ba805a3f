/* abi.h - all that differs between the binary interfaces of MPI libraries. A family is the
 * libraries that share one. We pass every argument as a machine word, so no mpi.h is needed.
 * tests/programs/family.c holds each family against its real header. */
#pragma once

#include "client/preload/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "a narrow value must be the first bytes of a 64-bit word");

typedef uintptr_t mpi_word;

/* The address of a data symbol, or else a number. */
struct abi_handle {
    const char *symbol;
    mpi_word value;
};

/* Sizes and offsets in bytes. The payload's length is held in two 32-bit halves. */
struct abi_status {
    uint8_t size;
    uint8_t source_at;
    uint8_t tag_at;
    uint8_t error_at;
    uint8_t length_low_at;
    uint8_t length_high_at;
    uint8_t length_high_shift;
    uint8_t cancelled_at;
    uint32_t cancelled_mask;
};

/* Enough for any family. */
enum { ABI_STATUS_WORDS = 4, ABI_VERSION_BYTES = 8192, ABI_NAME_BYTES = 1024 };

struct abi {
    const char *marker; /* a symbol that only this family's mpi.h names */
    uint32_t handle_bytes;
    struct abi_status status;
    mpi_word status_ignore; /* also MPI_STATUSES_IGNORE */
    mpi_word in_place;
    struct abi_handle comm_world;
    struct abi_handle comm_null;
    struct abi_handle request_null;
    struct abi_handle no_op;
    int cartesian; /* kinds of topology */
    int graph;
    int proc_null;
    int root;
    int appnum_key;
    int thread_multiple;
    int error_in_status;
    int lock_exclusive;
    bool isendrecv_has_status;
};

static const struct abi abi_open_mpi = {
    .marker = "ompi_mpi_comm_world",
    .handle_bytes = 8,
    .status = {.size = 24,
               .source_at = 0,
               .tag_at = 4,
               .error_at = 8,
               .length_low_at = 16,
               .length_high_at = 20,
               .length_high_shift = 0,
               .cancelled_at = 12,
               .cancelled_mask = UINT32_MAX},
    .status_ignore = 0,
    .in_place = 1,
    .comm_world = {.symbol = "ompi_mpi_comm_world"},
    .comm_null = {.symbol = "ompi_mpi_comm_null"},
    .request_null = {.symbol = "ompi_request_null"},
    .no_op = {.symbol = "ompi_mpi_op_no_op"},
    .cartesian = 1,
    .graph = 2,
    .proc_null = -2,
    .root = -4,
    .appnum_key = 4,
    .thread_multiple = 3,
    .error_in_status = 18,
    .lock_exclusive = 1,
    .isendrecv_has_status = true,
};

static const struct abi abi_mpich = {
    .marker = "MPIR_Dup_fn",
    .handle_bytes = 4,
    .status = {.size = 20,
               .source_at = 8,
               .tag_at = 12,
               .error_at = 16,
               .length_low_at = 0,
               .length_high_at = 4,
               .length_high_shift = 1,
               .cancelled_at = 4,
               .cancelled_mask = 1},
    .status_ignore = 1,
    .in_place = UINTPTR_MAX,
    .comm_world = {.value = 0x44000000},
    .comm_null = {.value = 0x04000000},
    .request_null = {.value = 0x2c000000},
    .no_op = {.value = 0x5800000e},
    .cartesian = 2,
    .graph = 1,
    .proc_null = -1,
    .root = -3,
    .appnum_key = 0x6440000d,
    .thread_multiple = 3,
    .error_in_status = 17,
    .lock_exclusive = 234,
};

/* The MPI-5 standard ABI. It has no marker, since a library says whether it follows it, and leaves
 * the rest of a status to each library: see status_layout.h. */
static const struct abi abi_standard = {
    .handle_bytes = 8,
    .status = {.size = 32, .source_at = 0, .tag_at = 4, .error_at = 8},
    .status_ignore = 0,
    .in_place = 1,
    .comm_world = {.value = 0x101},
    .comm_null = {.value = 0x100},
    .request_null = {.value = 0x180},
    .no_op = {.value = 0x3d},
    .cartesian = 211,
    .graph = 212,
    .proc_null = -3,
    .root = -4,
    .appnum_key = 505,
    .thread_multiple = 4096,
    .error_in_status = 19,
    .lock_exclusive = 301,
};

enum { ABI_STANDARD_VERSION = 1, ABI_STANDARD_BYTE = 0x247 };

HOT uint32_t abi_status_field(const void *status, uint8_t offset)
{
    uint32_t field;
    memcpy(&field, (const char *)status + offset, sizeof field);
    return field;
}

/* For a probe or a blocking receive. MPICH's probes leave "cancelled" as the status had it. */
HOT uint64_t abi_status_bytes(const struct abi_status *layout, const void *status)
{
    uint64_t high = abi_status_field(status, layout->length_high_at) >> layout->length_high_shift;
    return high << 32 | abi_status_field(status, layout->length_low_at);
}

/* What really arrived, by the status of a completed receive. */
HOT uint64_t abi_received_bytes(const struct abi *abi, const void *status)
{
    const struct abi_status *layout = &abi->status;
    if (abi_status_field(status, layout->cancelled_at) & layout->cancelled_mask)
        return 0;
    return abi_status_bytes(layout, status);
}

HOT mpi_word abi_handle_at(const struct abi *abi, const void *handles, size_t index)
{
    mpi_word handle = 0;
    if (abi->handle_bytes == sizeof(uint32_t))
        memcpy(&handle, (const uint32_t *)handles + index, sizeof(uint32_t));
    else
        memcpy(&handle, (const mpi_word *)handles + index, sizeof(mpi_word));
    return handle;
}

/* status_layout.h - find where a library of the standard ABI keeps a status's length and its mark
 * of cancellation, by having it write known values. A receive then needs no call to read them. */
#pragma once

#include "client/hook/mpi/abi.h"

/* MPI_Status_set_elements_x and MPI_Status_set_cancelled. */
struct status_setters {
    int (*length)(void *status, mpi_word type, int64_t count);
    int (*cancelled)(void *status, int flag);
};

struct status_probe {
    _Alignas(mpi_word) uint32_t fields[ABI_STATUS_WORDS * sizeof(mpi_word) / sizeof(uint32_t)];
};

static inline struct status_probe status_probe(struct status_setters set, uint64_t bytes,
                                               bool cancelled)
{
    struct status_probe sample = {0};
    set.length(&sample, ABI_STANDARD_BYTE, (int64_t)bytes);
    set.cancelled(&sample, cancelled);
    return sample;
}

/* False if no layout that we can describe explains what the library wrote. */
static inline bool status_layout_learn(struct abi_status *layout, struct status_setters set)
{
    enum { LOW = 0x12345678, HIGH = 5 };
    const uint64_t bytes = (uint64_t)HIGH << 32 | LOW;
    const struct status_probe full = status_probe(set, bytes, false);
    const struct status_probe cancelled = status_probe(set, 0, true);
    for (unsigned at = 0; at < layout->size; at += sizeof(uint32_t)) {
        const uint32_t field = abi_status_field(&full, (uint8_t)at);
        const uint32_t mark = abi_status_field(&cancelled, (uint8_t)at);
        if (field == LOW)
            layout->length_low_at = (uint8_t)at;
        if (field == HIGH || field == HIGH << 1) {
            layout->length_high_at = (uint8_t)at;
            layout->length_high_shift = field != HIGH;
        }
        if (mark) {
            layout->cancelled_at = (uint8_t)at;
            layout->cancelled_mask = mark;
        }
    }
    const struct abi learnt = {.status = *layout};
    const struct status_probe both = status_probe(set, bytes, true);
    return abi_received_bytes(&learnt, &full) == bytes && abi_received_bytes(&learnt, &both) == 0;
}

/* results_file.h - the whole frames of a file that may be growing, cut or damaged. */
#pragma once

#include "proto/frame.h"

struct results_scan {
    uint64_t damaged;   /* stretches that were passed over, the tail apart */
    bool cut;           /* it ends inside a frame */
    struct error cause; /* of the first stretch, or of one of another version */
};

/* Returns -1, with the cause in err, to end the scan. */
typedef int (*results_visitor)(void *context, const struct frame *frame, uint64_t offset,
                               struct error *err);

/* Visits the frames in the first `size` bytes. */
int results_file_scan(int fd, uint64_t size, results_visitor visit, void *context,
                      struct results_scan *scan, struct error *err);

/* As pread, but short only at the end of the file. */
int results_file_read(int fd, uint8_t *bytes, size_t *size, uint64_t offset, struct error *err);

/* identity.h - accept a descriptor as a segment, and learn whose it is. */
#pragma once

#include "common/error.h"
#include "proto/segment.h"

#include <stdbool.h>
#include <sys/types.h>

/* The numbers are in range and the texts end in NUL, though they need not be UTF-8. */
struct identity {
    uid_t uid;
    ino_t inode;
    struct segment_identity claimed;
    uint32_t ranks_expected; /* those of its run that are collected, which share the byte cap */
};

int identity_read(struct identity *identity, int segment_fd, uid_t uid, struct error *err);

bool identity_same_launch(const struct identity *a, const struct identity *b);
bool identity_same_program(const struct identity *a, const struct identity *b);

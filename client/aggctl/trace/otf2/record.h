/* record.h - one event record of OTF2, between the replay and the archive. */
#pragma once

#include <stdint.h>

/* The comment of each lists its words. A peer is a world rank, and a root is one more, or 0. */
enum otf2_record_type {
    RECORD_ENTER,              /* site */
    RECORD_LEAVE,              /* site, wait_ns, cause + 1, polls */
    RECORD_MEASUREMENT,        /* mode */
    RECORD_SEND,               /* peer, communicator, tag, bytes */
    RECORD_RECEIVE,            /* likewise */
    RECORD_SEND_BEGIN,         /* peer, communicator, tag, bytes, request */
    RECORD_RECEIVE_END,        /* likewise */
    RECORD_SEND_END,           /* request */
    RECORD_RECEIVE_BEGIN,      /* request */
    RECORD_CANCELLED,          /* request */
    RECORD_COLLECTIVE_REQUEST, /* request */
    RECORD_COLLECTIVE_BEGIN,
    RECORD_COLLECTIVE_END,      /* operation, communicator, root, sent, received */
    RECORD_COLLECTIVE_COMPLETE, /* likewise, then the request */
    RECORD_WINDOW_BEGIN,
    RECORD_WINDOW_END,    /* window, operation */
    RECORD_PUT,           /* window, peer, bytes, request */
    RECORD_GET,           /* likewise */
    RECORD_ATOMIC,        /* window, peer, type, sent, received, request */
    RECORD_ONE_SIDED_END, /* window, request */
    RECORD_GROUP_SYNC,    /* window, group, level */
    RECORD_LOCK,          /* window, peer, type */
    RECORD_UNLOCK,        /* window, peer */
    RECORD_FLUSH,         /* window, peer */
};

enum { OTF2_RECORD_WORDS = 6 };

struct otf2_record {
    enum otf2_record_type type;
    uint64_t ns;
    uint64_t words[OTF2_RECORD_WORDS];
};

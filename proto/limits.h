/* limits.h - bounds on what agents send, well above real use. Input past them is refused. */
#pragma once

enum {
    LIMIT_WORLD_SIZE = 4 * 1024 * 1024,
    LIMIT_PART_RANKS = 4096,
    LIMIT_REGIONS = 1024, /* different numbers, in a part and in a report */
    LIMIT_MODULES = 4096,
    LIMIT_BREAKDOWN_KEYS = 512 * 1024, /* sites, sizes or communicators in one detail */
    LIMIT_SIZE_CLASS = 65,             /* that of the calls with no size */
    LIMIT_SMALL_SIZE_CLASS = 12,       /* under 4 KiB, where latency outweighs bandwidth */
    LIMIT_SLICES = 256,                /* between two points of a timeline */
    LIMIT_PORTS = 256,
    LIMIT_IGNORED_SETTINGS = 32,
    LIMIT_NETWORK_SETTINGS = 64,
    LIMIT_NOTICES = 8,
    LIMIT_TEXT_BYTES = 2048,                /* a segment's longest text with every byte escaped */
    LIMIT_PAYLOAD_BYTES = 16 * 1024 * 1024, /* one frame, compressed */
    LIMIT_MESSAGE_BYTES = 64 * 1024 * 1024, /* the same, decompressed */

    /* An agent sends a live part's totals, and a heartbeat, at least this often... */
    LIMIT_TOTALS_S = 5,
    /* ...so a part or an agent that has said nothing for this long has gone silent. */
    LIMIT_SILENCE_S = 30,
};

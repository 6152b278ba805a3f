"""Makes, fetches and reads the files of traces, without their C code."""

import http.client
import os
import struct
from collections import defaultdict
from pathlib import Path

import records
import wire

TRACE = 6


def block(part, number=0, rank=0, ballast=0):
    """One call of a millisecond. The ballast is a field that no reader knows."""
    shapes = bytes(8), [0], bytes(4), [0], [1], [0], [5], [0], [0]
    events = [0], [(2 * number + 1) * 10**6], [10**6], [0], [0], [0], [0]
    body = wire.message(number, 0, 0, *shapes, *events) + wire.field(99, os.urandom(ballast))
    return wire.frame(TRACE, body, part.id, rank << 40 | number)


def stored(part, database="runs.db"):
    return Path(f"{database}-traces/{part.id:016x}.mpt")


def download(api, part, status=200):
    """A part's file, piece by piece."""
    data = b""
    while True:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = wire.connect(api)
        connection.request("GET", f"/v1/trace/file?part={part}&offset={len(data)}")
        response = connection.getresponse()
        piece = response.read()
        connection.close()
        assert response.status == status, piece
        if status != 200 or not piece:
            return data
        data += piece


def streams(folder):
    """The blocks of each rank's main thread."""
    found = defaultdict(list)
    for path in Path(folder).glob("*.mpt"):
        data = path.read_bytes()
        while data:
            size, sequence = struct.unpack_from("<I12xQ", data, 8)
            payload, data = data[wire.HEADER_BYTES:][:size], data[wire.HEADER_BYTES + size:]
            if payload and not sequence >> 32 & 255:
                body = wire.through_zstd(wire.zstd.ZSTD_decompress, payload, 1 << 20)
                found[sequence >> 40].append(records.decode("TraceBlock", body))
    return found


def calls(blocks):
    """What does not differ from one run of a program to the next."""
    return [(records.FUNCTIONS[one.function[shape]], one.peer[shape], one.tag[shape], sent, received)
            for one in blocks
            for shape, sent, received in zip(one.shape, one.sent_bytes, one.received_bytes)]


def missing_events(blocks):
    return (blocks[-1].events_before or 0) - sum(len(one.shape) for one in blocks[:-1])

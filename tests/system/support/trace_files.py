"""Traces at a site: stand-in blocks, their files, and windows."""

import contextlib
import http.client
import json
import os
from collections import Counter
from pathlib import Path

import wire
from harness import finish
from traces import FRAME_TRACE

# A round of known.c with these takes at least 2 ms, so 300 ms hold at most 151 sends.
ENDLESS = "--rounds=100000", "--work=2", "--messages=1"
WINDOW, MOST_SENDS = "300ms", 151


def block(part, number=0, rank=0, ballast=0):
    """One call of a millisecond. The ballast is a field that no reader knows."""
    shapes = bytes(8), [0], bytes(4), [0], [1], [0], [5], [0], [0]
    events = [0], [(2 * number + 1) * 10**6], [10**6], [0], [0], [0], [0]
    body = wire.message(number, 0, 0, *shapes, *events) + wire.field(99, os.urandom(ballast))
    return wire.frame(FRAME_TRACE, body, part.id, rank << 40 | number)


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


def calls(events):
    """What does not differ from one run of a program to the next."""
    return [(each.function, each.peer, each.tag, each.sent_bytes, each.received_bytes)
            for each in events]


def window_sends(output):
    """How many calls of MPI_Send each rank has in an export to JSON, the fewest first."""
    events = json.loads(Path(output).read_text())["traceEvents"]
    return sorted(Counter((event["pid"], event["tid"]) for event in events
                          if event.get("name") == "MPI_Send" and event["ph"] == "X").values())


@contextlib.contextmanager
def until_done(process):
    """Ends a job that would run for minutes, once the test is done with it."""
    try:
        yield process
    finally:
        process.terminate()
        finish(process, None)

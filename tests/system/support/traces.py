"""Reads the trace in a results folder, by proto/wire.proto and proto/trace.h and without their C
code. It asserts that the files are sound."""

import re
import struct
import zlib
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import records
import wire
from harness import ROOT

FRAME_TRACE = 6
UNKNOWN, ANY, NOBODY = -1, -2, -3
SHAPE = ("communicator", "members", "module", "offset", "peer", "tag")


def names_in(enum, prefix):
    text = re.sub(r"/\*.*?\*/", "", (ROOT / "proto/trace_event.h").read_text(), flags=re.S)
    return re.findall(rf"{prefix}(\w+)", re.search(rf"enum {enum} {{(.*?)}}", text, re.S)[1])


OPERATIONS = names_in("trace_operation", "TRACE_")
FLAGS = names_in("trace_flag", "TRACE_")
GAP_CAUSES = names_in("trace_gap_cause", "TRACE_GAP_")


def frames(path):
    """The whole ones so far, as (is a window's mark, position, payload)."""
    data, at = Path(path).read_bytes(), 0
    while at + wire.HEADER_BYTES <= len(data):
        magic, kind, final, size, crc, position = struct.unpack_from("<4sxBBxII8xQ", data, at)
        at += wire.HEADER_BYTES + size
        if at <= len(data):
            assert (magic, kind, crc) == (b"MPWF", FRAME_TRACE, zlib.crc32(data[at - size:at]))
            yield final, position, data[at - size:at]


def decode(payload):
    return records.decode("TraceBlock",
                          wire.through_zstd(wire.zstd.ZSTD_decompress, payload, 1 << 20))


def events_of(block):
    shapes = [dict(zip(SHAPE, values), function=records.FUNCTIONS[function],
                   operation=OPERATIONS[operation],
                   flags={name for bit, name in enumerate(FLAGS) if flags >> bit & 1})
              for function, operation, flags, *values
              in zip(block.function, block.operation, block.flags,
                     *(getattr(block, name) for name in SHAPE))]
    numbers, start, end = defaultdict(int), 0, 0
    for row, shape in enumerate(block.shape):
        if row == 0 or "SAME_CALL" not in shapes[shape]["flags"]:
            start = end + block.pause_ns[row]
            end = start + block.duration_ns[row]
        numbers[shape] = (numbers[shape] + block.number_step[row]) % 2**32
        yield SimpleNamespace(**shapes[shape], start_ns=start, end_ns=end, number=numbers[shape],
                              sent_bytes=block.sent_bytes[row], request=block.request[row],
                              received_bytes=block.received_bytes[row])


def read(folder):
    """Each stream's events, by (rank, thread). Operations and flags are names without TRACE_, and
    functions without MPI_. A part that follows another adds to its streams."""
    pieces = defaultdict(list)
    for path in Path(folder).rglob("*.mpt"):
        for is_mark, position, payload in frames(path):
            if not is_mark:
                block = decode(payload)
                events = pieces[position >> 40, position >> 32 & 255, path]
                assert (block.events_before or 0) == len(events)
                events += events_of(block)
    streams = defaultdict(list)
    for (rank, thread, _), events in sorted(pieces.items(), key=lambda item: item[1][0].start_ns):
        streams[rank, thread] += events
    return dict(streams)


def calls_in(event):
    if event.operation == "GAP" or "SAME_CALL" in event.flags:
        return 0
    return event.number if event.operation == "POLLS" else 1


def mpi_ns_in(event):
    if event.operation == "POLLS":
        return event.sent_bytes
    is_outside = event.function in ("Init", "Init_thread", "Finalize")
    return 0 if is_outside else calls_in(event) * (event.end_ns - event.start_ns)


def gaps(events):
    return [GAP_CAUSES[event.tag] for event in events if event.operation == "GAP"]


def operations(events):
    """One stream's operations in the order in which they began, each with what its request's
    definition, beginning and end tell. Those that never ended have `ended` false."""
    found, defined, pending = [], {}, defaultdict(list)

    def merge(whole, event):
        if event.operation != "OTHER":
            whole.operation = event.operation
        for name in ("peer", "tag"):
            if getattr(whole, name) in (UNKNOWN, ANY) and getattr(event, name) != UNKNOWN:
                setattr(whole, name, getattr(event, name))
        for name in ("communicator", "members", "number", "sent_bytes", "received_bytes"):
            setattr(whole, name, getattr(whole, name) or getattr(event, name))
        whole.flags = whole.flags | event.flags

    for event in events:
        if "DEFINES" in event.flags:
            defined[event.request] = event
        elif "BEGINS" in event.flags:
            found.append(SimpleNamespace(**vars(event), ended="ENDS" in event.flags))
            if event.function in ("Start", "Startall") and event.request in defined:
                merge(found[-1], defined[event.request])
            if not found[-1].ended:
                pending[event.request].append(found[-1])
        elif "ENDS" in event.flags and pending[event.request]:
            pending[event.request][0].ended = True
            merge(pending[event.request].pop(0), event)
    return found


def messages(streams, operation):
    """What the ranks sent or received, in order, by (communicator, sender, receiver, tag)."""
    found = defaultdict(list)
    for (rank, _), events in streams.items():
        for each in operations(events):
            if (each.operation == operation and each.peer != NOBODY
                    and "CANCELLED" not in each.flags):
                ends = (rank, each.peer) if operation == "SEND" else (each.peer, rank)
                found[(each.communicator, *ends, each.tag)].append(each)
    return found


def collectives(streams):
    """By communicator, then by rank."""
    found = defaultdict(lambda: defaultdict(list))
    for (rank, _), events in streams.items():
        for each in operations(events):
            if each.operation == "COLLECTIVE":
                found[each.communicator][rank].append(each)
    return found

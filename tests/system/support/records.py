"""Reads the records of a results folder, by proto/wire.proto and without its C code."""

import re
import struct
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import wire
from harness import ROOT

MESSAGES = {
    name: {int(number): (field, kind, bool(repeated)) for repeated, kind, field, number
           in re.findall(r"^ +(repeated )?(\w+) (\w+) = (\d+);", body, re.M)}
    for name, body in re.findall(r"^message (\w+) {(.*?)^}",
                                 (ROOT / "proto/wire.proto").read_text(), re.M | re.S)}
FUNCTIONS = [None, *re.findall(r"^MPI_FUNCTION\((\w+)",
                               (ROOT / "proto/functions.def").read_text(), re.M)]
FIXED = {"fixed32": "<I", "fixed64": "<Q"}


def read_number(kind, data, at):
    if kind in FIXED:
        return struct.unpack_from(FIXED[kind], data, at)[0], at + struct.calcsize(FIXED[kind])
    number = shift = 0
    while data[at] > 127:
        number, shift, at = number | (data[at] & 127) << shift, shift + 7, at + 1
    number |= data[at] << shift
    return (number >> 1 ^ -(number & 1) if kind.startswith("sint") else number), at + 1


def read_values(kind, data):
    if kind == "string":
        return [data.decode()]
    if kind in MESSAGES:
        return [decode(kind, data)]
    values, at = [], 0
    while at < len(data):
        value, at = read_number(kind, data, at)
        values.append(value)
    return values


def decode(name, data):
    """A field that is absent is None, or an empty column."""
    found, pieces, at = defaultdict(list), defaultdict(bytes), 0
    while at < len(data):
        tag, at = read_number("uint32", data, at)
        field, kind, repeated = MESSAGES[name][tag >> 3]
        value, at = read_number("uint32" if tag & 7 == 2 else kind, data, at)
        if kind in MESSAGES and not repeated:  # an annex continues its message
            pieces[field] += data[at:at + value]
            found[field] = [decode(kind, pieces[field])]
        else:
            found[field] += read_values(kind, data[at:at + value]) if tag & 7 == 2 else [value]
        at += value if tag & 7 == 2 else 0
    return SimpleNamespace(**{field: found[field] if repeated else next(iter(found[field]), None)
                              for field, _, repeated in MESSAGES[name].values()})


def read(folder):
    """The whole records that the folder's files have so far."""
    records = []
    for path in Path(folder).glob("*.mpw"):
        data = path.read_bytes()
        while len(data) >= wire.HEADER_BYTES:
            end = wire.HEADER_BYTES + struct.unpack_from("<I", data, 8)[0]
            if end <= len(data) and data[5] in (wire.TOTALS, wire.DETAIL):
                records.append(decode("Record", wire.through_zstd(
                    wire.zstd.ZSTD_decompress, data[wire.HEADER_BYTES:end], 1 << 22)))
            data = data[end:]
    return records


def rows(table):
    """A table's columns, turned into rows."""
    columns = vars(table)
    return [SimpleNamespace(**dict(zip(columns, values))) for values in zip(*columns.values())]


def breakdown(keys, table):
    """Its rows, each with the columns of its key."""
    keys = rows(keys)
    return [SimpleNamespace(**vars(row), **vars(keys[row.key])) for row in rows(table)]

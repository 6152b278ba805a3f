"""A stand-in agent, written from proto/wire.proto and proto/frame.h without their C code."""

import ctypes
import http.client
import itertools
import json
import os
import socket
import struct
import time
import zlib
from dataclasses import dataclass

from harness import PATIENCE_S

TOTALS, DETAIL, TIMELINE, HELLO, ACK = range(1, 6)
RUNNING, FINISHED, ABORTED = range(3)
HEADER_BYTES = 36
NS = 10**9
BATCH = ("raw_job", "base_job", "array_task", "job_name", "account", "partition")

zstd = ctypes.CDLL("libzstd.so.1")
zstd.ZSTD_compress.restype = zstd.ZSTD_decompress.restype = ctypes.c_size_t


def through_zstd(function, data, room, *level):
    out = ctypes.create_string_buffer(room)
    size = function(out, ctypes.c_size_t(room), data, ctypes.c_size_t(len(data)), *level)
    assert size <= room
    return out.raw[:size]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """An int is a varint, a tuple one fixed64, and a list a column of texts or varints."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, tuple):
        return varint(number << 3 | 1) + struct.pack("<Q", *value)
    if isinstance(value, list) and value and isinstance(value[0], str):
        return b"".join(field(number, text) for text in value)
    if isinstance(value, list):
        value = b"".join(map(varint, value))
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(*values):
    """The fields 1, 2 and so on; None leaves one out."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1) if value is not None)


def frame(kind, body, part=0, sequence=0, final=False, version=1):
    payload = through_zstd(zstd.ZSTD_compress, body, 2 * len(body) + 128, 1)
    header = b"MPWF" + struct.pack("<BBBxIIQQ", version, kind, final, len(payload),
                                   zlib.crc32(payload), part, sequence)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def hello(node="n1", ahead_s=0):
    return frame(HELLO, message(node, "test", time.time_ns() + ahead_s * NS, 3))


def read_varint(stream, byte):
    return byte if byte < 128 else byte & 127 | read_varint(stream, next(stream)) << 7


def varints(data):
    stream = iter(data)
    return [read_varint(stream, byte) for byte in stream]


def fields(body):
    """By number, of a message that has only varints and byte strings."""
    values, stream = {}, iter(body)
    for byte in stream:
        tag, value = read_varint(stream, byte), read_varint(stream, next(stream))
        values[tag >> 3] = bytes(itertools.islice(stream, value)) if tag & 7 else value
    return values


def parse_ack(body):
    values = fields(body)
    return Ack(values.get(1, 0), values.get(2, 0), values.get(3, b"").decode())


def finished_ranks(record):
    """Those whose last counts are in it, if it is a sound detail."""
    header, payload = bytes(record[:HEADER_BYTES]), bytes(record[HEADER_BYTES:])
    if (header[5:6] != bytes([DETAIL]) or header[32:] != struct.pack("<I", zlib.crc32(header[:32]))
            or header[12:16] != struct.pack("<I", zlib.crc32(payload))):
        return set()
    totals = fields(fields(through_zstd(zstd.ZSTD_decompress, payload, 2**20))[2])
    return {rank for rank, state in zip(varints(totals[1]), varints(totals[2]))
            if state == FINISHED}


@dataclass
class Ack:
    records: int
    refused: int
    reason: str


class Part:
    """Ranks that each make 10 calls a second; rank r spends (r % 4 + 1) tenths of it in MPI."""

    ids = itertools.count(2**63 + 1)

    def __init__(self, job="1", ranks=(0, 1), world=2, node="n1", uid=0, user="ada", step="",
                 launch=7, processes=0, invocation=0, start_s=None, ballast=0, batch=None):
        self.id, self.sequence, self.ranks = next(Part.ids), 0, list(ranks)
        self.processes = processes
        self.ballast = ballast  # bytes added to each record, in a field that no reader knows
        start_ns = time.time_ns() if start_s is None else int(start_s * NS)
        self.launch = message(uid, user, job, step, 0, (launch,), 0, world, (invocation,), node,
                              start_ns)
        for number, name in enumerate(BATCH, 23):
            self.launch += field(number, (batch or {}).get(name, ""))
        self.ports = b""
        self.executable = "/bin/app"

    def moved(self, covered_s, *ports):
        """Gives the next records these rows of name, kind, bytes sent and bytes received."""
        names, kinds, sent, received = map(list, zip(*ports))
        zeros = [0] * len(ports)
        self.ports = message(names, kinds, zeros, [covered_s * NS] * len(ports), sent, received,
                             *[zeros] * 3)
        return self

    def record(self, kind, body, final=False):
        self.sequence += 1
        body += field(99, os.urandom(self.ballast)) if self.ballast else b""
        return frame(kind, body, self.id, self.sequence, final)

    def each(self, value):
        return [value] * len(self.ranks)

    def mpi_ns(self, age_s):
        return [age_s * (rank % 4 + 1) * NS // 10 for rank in self.ranks]

    def totals_table(self, age_s, state):
        age = self.each(age_s * NS)
        return message(self.ranks, self.each(state), age, age, self.mpi_ns(age_s),
                       self.each(10 * age_s), *[self.each(0)] * 13)

    def totals(self, age_s, padding=None):
        """The padding is a field that no reader knows."""
        return self.record(TOTALS, message(age_s * NS, self.totals_table(age_s, RUNNING),
                                           self.ports, *[None] * 90, padding))

    def detail(self, age_s, state=RUNNING):
        instances = b"".join(struct.pack("<II", rank + 1, self.processes) for rank in self.ranks)
        members = message(instances, self.each(0), self.each(0))
        functions = message(list(range(len(self.ranks))), self.each(5), self.each(10 * age_s),
                            self.mpi_ns(age_s), self.each(0), self.each(0))
        detail = message(self.launch, message([""], [self.executable], [0]), members, functions,
                         b"")
        body = message(age_s * NS, self.totals_table(age_s, state), self.ports, detail)
        return self.record(DETAIL, body, final=state != RUNNING)

    def final(self, age_s):
        return self.detail(age_s, FINISHED)

    def timeline(self, *ages_s):
        ages = [age * 10**6 for age in ages_s]
        mpi = [age * (rank % 4 + 1) // 10 for rank in self.ranks for age in ages]
        body = message(ages, self.ranks, ages * len(self.ranks), mpi, [0] * len(mpi))
        return self.record(TIMELINE, message(ages_s[-1] * NS, None, None, None, body))


class Amdahl(Part):
    """Of 100 s of work, rank 0 does 10 s alone while the others wait in MPI."""

    def mpi_ns(self, age_s):
        return [10 * NS * (rank > 0) for rank in self.ranks]


def write_amdahl(ranks, finished=True):
    """Returns the results folder. `ranks` divides 90."""
    part, wall_s = Amdahl(job=f"n{ranks}", ranks=range(ranks), world=ranks), 10 + 90 // ranks
    os.mkdir(f"n{ranks}")
    with open(f"n{ranks}/part.mpw", "wb") as file:
        file.write(part.detail(wall_s, FINISHED if finished else ABORTED))
    return f"n{ranks}/"


def connect(path):
    stream = socket.socket(socket.AF_UNIX)
    stream.settimeout(PATIENCE_S)
    stream.connect(str(path))
    return stream


class Link:
    def __init__(self, stream):
        self.stream, self.sent = stream, 0

    def read(self, size):
        data = b""
        while len(data) < size and (more := self.stream.recv(size - len(data))):
            data += more
        return data

    def ack(self):
        """The next one; None once the aggregator has closed the link."""
        header = self.read(HEADER_BYTES)
        if not header:
            return None
        assert header[5] == ACK
        payload = self.read(struct.unpack_from("<I", header, 8)[0])
        return parse_ack(through_zstd(zstd.ZSTD_decompress, payload, 4096))

    def greet(self, **fields):
        self.stream.sendall(hello(**fields))
        assert self.ack() == Ack(0, 0, "")
        return self

    def send(self, *records):
        self.sent += len(records)
        self.stream.sendall(b"".join(records))

    def deliver(self, *records):
        """Sends, and returns the acknowledgement of all that has been sent."""
        self.send(*records)
        while (ack := self.ack()).records < self.sent:
            pass
        return ack


def get(path, target, status=200, method="GET"):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = connect(path)
    try:
        connection.request(method, target)
        response = connection.getresponse()
        document = json.load(response)
    finally:
        connection.close()
    assert response.status == status, document
    return document

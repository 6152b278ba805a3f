"""The daemons after thousands of failures, and the agent with another version's hook."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import ssl
import struct
import zlib
from pathlib import Path

import pytest

import wire
from command_line import with_options
from harness import AGGCTL, HOOK, PATIENCE_S, ROOT, eventually, mpirun, program, run, spare_port

JOB = b"original"
SLACK_BYTES = 500_000


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def memory_bytes(daemon):
    """0 under AddressSanitizer, which keeps freed memory and finds leaks itself."""
    process = Path(f"/proc/{daemon.process.pid}")
    if "libasan" in (process / "maps").read_text():
        return 0
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])


class Recording:
    """The offer and the segment of a real rank that has ended, to be played as many jobs."""

    def __init__(self, *arguments):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
            server.bind("mock.sock")
            server.listen()
            server.settimeout(PATIENCE_S)
            run(*mpirun("openmpi"), "-n", 1, "env", f"LD_PRELOAD={HOOK}",
                program("openmpi", "known"), "--messages=10", *arguments, status=None,
                env={"MPIWATCH_SOCKET": Path("mock.sock").resolve(), "MPIWATCH_JOB": JOB.decode()})
            with server.accept()[0] as hook:
                self.message, fds, _, _ = socket.recv_fds(hook, 64, 2)
        os.unlink("mock.sock")
        self.size, self.seals = os.fstat(fds[0]).st_size, fcntl.fcntl(fds[0], fcntl.F_GET_SEALS)
        self.pages = {at: page for at in range(0, self.size, 4096)
                      if any(page := os.pread(fds[0], 4096, at))}
        for fd in fds:
            os.close(fd)

    def offer(self, path, job):
        segment = os.memfd_create("copy", os.MFD_ALLOW_SEALING)
        os.ftruncate(segment, self.size)
        for at, page in self.pages.items():
            os.pwrite(segment, page.replace(JOB, b"%08d" % job), at)
        fcntl.fcntl(segment, fcntl.F_ADD_SEALS, self.seals)
        process = os.pidfd_open(os.getpid())
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as agent:
            agent.connect(str(path))
            socket.send_fds(agent, [self.message], [segment, process])
        os.close(segment)
        os.close(process)

    def offer_and_die(self, path, job):
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            self.offer(path, job)
        finally:
            os.kill(os.getpid(), signal.SIGKILL)


def test_2000_short_jobs_leave_nothing_behind(site):
    finished, killed = Recording(), Recording("--kill=0")
    daemons = site.agent, site.aggregator

    def stored(state):
        return wire.get(site.api, f"/v1/jobs?limit=1&state={state}")["total"]

    def play(jobs):
        """All at once, since the heap's size follows the most jobs that the agent has held."""
        site.agent.process.send_signal(signal.SIGSTOP)
        for job in jobs:
            (finished.offer if job % 3 else killed.offer_and_die)(site.socket, job)
        site.agent.process.send_signal(signal.SIGCONT)
        eventually(lambda: stored("finished") + stored("aborted") == jobs.stop, "the jobs")
        eventually(lambda: not any(site.spool.iterdir()), "an empty spool")

    play(range(100))
    open_before, memory_before = [*map(descriptors, daemons)], memory_bytes(site.agent)
    for first in range(100, 2100, 100):
        play(range(first, first + 100))
    assert (stored("finished"), stored("aborted")) == (1400, 700)
    eventually(lambda: descriptors(site.agent) <= open_before[0], "descriptors to be closed")
    # The API's threads open the database as they are first needed.
    assert descriptors(site.aggregator) <= open_before[1] + 16
    assert memory_bytes(site.agent) <= memory_before + SLACK_BYTES


def test_1000_failed_or_stalled_handshakes_leave_nothing_behind(site):
    run(AGGCTL, "certs", "--dir", "tls", "--aggregator", "127.0.0.1")
    address = ("127.0.0.1", spare_port())
    site.stop()
    daemon = site.aggregator
    daemon.command = with_options(
        daemon.command, "--ingest", "%s:%d" % address, "--tls-ca", "tls/ca.pem",
        "--tls-cert", "tls/aggregator.pem", "--tls-key", "tls/aggregator.key")
    daemon.start()
    anonymous = ssl.create_default_context(cafile="tls/ca.pem")

    def stall(stream):
        sent = ssl.MemoryBIO()
        with pytest.raises(ssl.SSLWantReadError):
            anonymous.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="127.0.0.1").do_handshake()
        stream.sendall(sent.read())
        assert stream.recv(1)

    def lack_a_certificate(stream):
        with pytest.raises(OSError), anonymous.wrap_socket(stream,
                                                           server_hostname="127.0.0.1") as link:
            link.recv(1)

    def speak_http(stream):
        stream.sendall(b"GET / HTTP/1.1\r\n\r\n")

    def connect(stack, count, *manners):
        for manner in manners * count:
            manner(stack.enter_context(socket.create_connection(address, PATIENCE_S)))

    def fail(batches):
        for _ in range(batches):
            with contextlib.ExitStack() as stack:
                connect(stack, 5, stall, stall, lack_a_certificate, speak_http)

    with contextlib.ExitStack() as never_hanging_up:
        site.ask("status")
        open_before = descriptors(daemon)
        connect(never_hanging_up, 50, stall)
        fail(5)
        memory_before = memory_bytes(daemon)
        fail(50)
        eventually(lambda: descriptors(daemon) <= open_before, "the limit on a handshake")
    assert memory_bytes(daemon) <= memory_before + 4 * SLACK_BYTES
    assert daemon.log.read_text().count("no TLS handshake") <= 2


def test_another_versions_hook_is_refused_with_both_versions(site):
    recording = Recording()
    page = recording.pages[0]
    [version] = struct.unpack_from("I", page, 8)
    recording.pages[0] = page[:8] + struct.pack("I", version - 1) + page[12:]
    recording.offer(site.socket, 1)
    eventually(lambda: f"version {version - 1}, and this agent reads version {version}"
               in site.agent.log.read_text(), "the refusal")
    recording.pages[0] = page
    recording.offer(site.socket, 2)
    site.report("00000002")
    assert wire.get(site.api, "/v1/jobs")["total"] == 1


def test_functions_keep_the_numbers_that_older_hooks_and_stored_records_use():
    names = re.findall(r"^MPI_FUNCTION\((\w+),", (ROOT / "proto/functions.def").read_text(), re.M)
    assert zlib.crc32(" ".join(names[:240]).encode()) == 0xf3af7cd2

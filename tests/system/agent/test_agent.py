"""The agent as a process: its options, its socket, its link, and its life as a private agent."""

import os
import resource
import signal
import socket
import struct
import time
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import wire
from command_line import with_options
from harness import (AGENTD, AGGCTL, MPIWATCH, PATIENCE_S, Daemon, by, eventually, finish, mpirun,
                     program, query, run, serves, spare_port, start)

pytestmark = pytest.mark.sanitized

OFFER_MAGIC, OFFER_HOLD, OFFER_RELEASE = 0x6f77706d, 2, 3
FRAME_HELLO, FRAME_ACK = 4, 5
DOWN, UP = "cannot deliver", "delivering to"


def known(*arguments, launcher=(), **options):
    return start(*mpirun("openmpi"), "-n", 2, MPIWATCH, *with_options(["--job", 1], *launcher),
                 program("openmpi", "known"), "--messages=10", *arguments, **options)


@contextmanager
def held_job(*arguments, **options):
    job = known("--hold=go", *arguments, **options)
    try:
        yield
    finally:
        Path("go").touch()
        finish(job)


def sends(report):
    return by("name", report["functions"]).get("MPI_Send", {}).get("calls")


def logged(daemon, text):
    return eventually(lambda: daemon.log.read_text().count(text), f"'{text}' in the log")


def connect(address):
    peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    peer.settimeout(PATIENCE_S)
    peer.connect(str(address))
    return peer


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


@pytest.fixture
def agent(folder):
    """Starts an agent of the test's own."""
    with ExitStack() as stack:
        def start_agent(aggregator, *arguments):
            daemon = Daemon([AGENTD, "--config", os.devnull, "--socket", "own.sock",
                             "--spool", "own-spool", "--aggregator", aggregator, *arguments],
                            "own.log", lambda: serves("own.sock", socket.SOCK_SEQPACKET))
            stack.callback(daemon.stop)
            return daemon.start()
        yield start_agent


@pytest.mark.parametrize("arguments, status, advice", [
    ([], 2, "--aggregator"),
    (["--aggregator", "head"], 2, "HOST:PORT"),
    (["--aggregator", "unix:x", "--max-spool", "1K"], 2, "at least 32"),
    (["--aggregator", "unix:x", "--sysfs", "absent"], 2, "not a folder"),
    (["--aggregator", "unix:x", "--node", "n" * 300], 2, "--node"),
    (["--aggregator", "unix:x", "--spool", "/dev/null/spool"], 1, "--spool"),
    (["--aggregator", "127.0.0.1:1", "--tls-ca", "absent"], 1, "aggctl certs"),
    (["--config", "misspelt.conf"], 2, "did you mean 'max-spool'"),
    (["--config", "private.conf"], 2, "'results'"),
    (["--results", "folder"], 1, "mpiwatch --dir"),
])
def test_bad_input_gets_one_line(folder, arguments, status, advice):
    Path("misspelt.conf").write_text("max-spol = 1G\n")
    Path("private.conf").write_text("aggregator = unix:x\nresults = folder\n")
    command = [AGENTD, "--config", os.devnull, "--socket", "own.sock", "--spool", "spool"]
    said = run(*with_options(command, *arguments), status=status).stderr
    assert advice in said and said.count("\n") == 1


def test_an_outage_and_a_crash_lose_nothing_and_log_once(site):
    finish(known(env=site.env, launcher=["--job", "before"]))
    site.report("before")
    eventually(lambda: not any(site.spool.iterdir()), "an empty spool")
    site.agent.log.write_text("")
    site.aggregator.stop()
    finish(known(env=site.env))
    eventually(lambda: site.spooled(wire.DETAIL, final=True), "the final record")
    assert logged(site.agent, DOWN) == 1
    site.agent.kill()
    site.agent.start()
    site.aggregator.start()
    assert sends(site.report("1")) == 20
    eventually(lambda: not any(site.spool.iterdir()), "an empty spool")


def test_a_restart_during_a_job_counts_nothing_twice(site):
    with held_job(env=site.env):
        site.report("1", until=lambda report: sends(report) == 20)
        site.agent.stop()
        site.agent.start()
    report = site.report("1")
    assert (report["state"], report["runs"], sends(report)) == ("finished", 1, 20)


def test_sigterm_delivers_what_is_known(site):
    with held_job(env=site.env):
        seen = site.report("1", until=lambda report: report["coverage"]["ranks_seen"] == 2)
        time.sleep(0.2)
        site.agent.stop()
        site.report("1", until=lambda report:
                    report["summary"]["wall_s"] >= seen["summary"]["wall_s"] + 0.2)


def test_ranks_that_came_and_went_while_the_agent_was_stopped(site):
    site.agent.process.send_signal(signal.SIGSTOP)
    finish(known(env=site.env))
    site.agent.process.send_signal(signal.SIGCONT)
    report = site.report("1")
    assert (report["state"], sends(report)) == ("finished", 20)


def test_rubbish_and_idle_connections_are_refused_and_counted(site):
    assert site.socket.stat().st_mode & 0o777 == 0o666
    finish(known(env=site.env, launcher=["--job", "before"]))
    site.report("before")
    baseline = descriptors(site.agent)
    with ExitStack() as stack:
        for _ in range(50):
            with connect(site.socket) as peer:
                socket.send_fds(peer, [b"rubbish"], [0, 1, 2])
        for _ in range(260):
            stack.enter_context(connect(site.socket))
        logged(site.agent, "idle connections")
    finish(known(env=site.env))
    assert sends(site.report("1")) == 20
    eventually(lambda: descriptors(site.agent) <= baseline, "descriptors to be closed")
    eventually(lambda: site.ask("status")["agents"][0]["refused_ranks"] > 50, "the count")
    assert len(site.agent.log.read_text().splitlines()) < 10


def test_it_rests_and_recovers_when_descriptors_run_out(site):
    pid = site.agent.process.pid

    def naps():
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    finish(known(env=site.env))
    assert logged(site.agent, "Too many open files") == 1
    before = naps()
    eventually(lambda: naps() > before + 2, "the agent to sleep between attempts")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert sends(site.report("1")) == 20
    assert logged(site.agent, "cannot accept") == logged(site.agent, "accepting ranks again") == 1


def ack(records):
    """A frame made by hand: a zstd frame of one raw block, around an Ack."""
    message = bytes([8, records])
    payload = b"\x28\xb5\x2f\xfd\x20" + bytes([len(message), len(message) << 3 | 1, 0, 0]) + message
    header = struct.pack("<4sBBxxIIQQ", b"MPWF", 1, FRAME_ACK, len(payload), zlib.crc32(payload),
                         0, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


@pytest.mark.parametrize("answer, cause", [
    (b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n", "not understood"),
    (ack(5), "records that were not sent"),
], ids=["http", "too-many"])
def test_a_wrong_answer_is_one_outage(agent, answer, cause):
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(PATIENCE_S)
        server.bind("mock.sock")
        server.listen()
        daemon = agent("unix:mock.sock")
        for reply in (answer, answer, answer, ack(0)):
            with server.accept()[0] as link:
                assert link.recv(4096)[5] == FRAME_HELLO
                link.sendall(reply)
                if reply != answer:
                    logged(daemon, UP)
                    down, up = daemon.log.read_text().splitlines()
                    assert DOWN in down and cause in down and UP in up


@pytest.mark.parametrize("host, ca, certificate, cause", [
    ("localhost", "tls", "tls", None),
    ("127.0.0.1", "tls", "tls", "IP address mismatch"),
    ("localhost", "other", "tls", "TLS: unable to get local issuer"),
    ("localhost", "tls", "other", "TLS: tlsv1 alert"),
])
def test_tls_delivers_or_names_the_fault(site, agent, host, ca, certificate, cause):
    for name in {"tls", ca, certificate}:
        run(AGGCTL, "certs", "--dir", name, "--aggregator", "localhost")
    port = spare_port()
    site.aggregator.stop()
    site.aggregator.command = with_options(
        site.aggregator.command, "--ingest", f"127.0.0.1:{port}", "--tls-ca", "tls/ca.pem",
        "--tls-cert", "tls/aggregator.pem", "--tls-key", "tls/aggregator.key")
    daemon = agent(f"{host}:{port}", "--node", "far", "--tls-ca", f"{ca}/ca.pem",
                   "--tls-cert", f"{certificate}/agent.pem",
                   "--tls-key", f"{certificate}/agent.key")
    logged(daemon, "Connection refused")
    site.aggregator.start()
    if cause:
        assert logged(daemon, cause) == 1
    else:
        finish(known(env={"MPIWATCH_SOCKET": site.folder / "own.sock"}))
        report = site.report("1")
        assert (sends(report), report["nodes"][0]["node"]) == (20, "far")
        assert logged(daemon, UP) == 1


@contextmanager
def activated(address, *arguments):
    """An agent that is handed its socket, as by systemd or the launcher."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind(address)
        server.listen()
        process = start("sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh",
                        AGENTD, *arguments, stdin=server)
    try:
        yield process
    finally:
        process.kill()
        finish(process, status=None)


def ask(hold, kind):
    hold.send(struct.pack("II", OFFER_MAGIC, kind))
    ranks_seen, failure = struct.unpack("I512s", hold.recv(4096))
    return ranks_seen, failure.rstrip(b"\0").decode()


def test_a_passed_socket_replaces_the_option(site):
    with activated("passed.sock", "--config", os.devnull, "--socket", "unused.sock", "--spool",
                   "own-spool", "--aggregator", "unix:ingest.sock"):
        finish(known(env={"MPIWATCH_SOCKET": site.folder / "passed.sock"}))
        assert sends(site.report("1")) == 20
    assert not Path("unused.sock").exists()


def test_a_private_agent_outlasts_sigterm_and_leaves_with_its_last_hold_and_rank(folder):
    with activated("private.sock", "--results", "results") as process:
        with connect("private.sock") as hold:
            assert ask(hold, OFFER_HOLD) == (0, "")
            assert not Path("results").exists()
            with held_job(env={"MPIWATCH_SOCKET": folder / "private.sock"}):
                eventually(lambda: ask(hold, OFFER_RELEASE) == (2, ""), "both ranks")
                process.terminate()
                assert ask(hold, OFFER_RELEASE) == (2, "")
                hold.close()
                assert query("results")["state"] == "running"
        finish(process)
    report = query("results")
    assert (report["state"], sends(report)) == ("finished", 20)


def test_a_private_agent_says_why_results_are_lost(folder):
    Path("results").touch()
    with activated("private.sock", "--results", "results"), connect("private.sock") as hold:
        ask(hold, OFFER_HOLD)
        finish(known(env={"MPIWATCH_SOCKET": folder / "private.sock"}))
        assert ask(hold, OFFER_RELEASE) == (2, "results is not a folder")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be a second user")
def test_a_private_agent_serves_only_its_own_user(folder):
    address = f"\0{folder.name}"
    with activated(address, "--results", "results"), connect(address) as hold:
        ask(hold, OFFER_HOLD)
        os.seteuid(65534)
        try:
            stranger = connect(address)
        finally:
            os.seteuid(0)
        with stranger, pytest.raises((ConnectionError, struct.error)):
            ask(stranger, OFFER_HOLD)


def test_a_private_agent_reads_the_sysfs_that_the_environment_names(folder):
    port = folder / "sys/class/net/eth7"
    (port / "statistics").mkdir(parents=True)
    for name, value in {"type": 1, "statistics/tx_bytes": 100, "statistics/rx_bytes": 7}.items():
        (port / name).write_text(f"{value}\n")
    with held_job(launcher=["--dir", "results"], env={"MPIWATCH_SYSFS": folder / "sys"}):
        eventually(lambda: any(folder.glob("results/*.mpw")), "the first record")
        (port / "statistics/tx_bytes").write_text("5100\n")
    [row] = query("results")["nodes"][0]["ports"]
    assert (row["name"], row["tx_bytes"], row["rx_bytes"]) == ("eth7", 5000, 0)

"""Runs the real binaries and real MPI. MPIWATCH_BUILD names the build tree."""

import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import time
from pathlib import Path

import other_mpis

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MPIWATCH_BUILD", ROOT / "build")).resolve()
# The sanitizer build has the daemons and aggctl, and borrows the plain build's MPI programs.
PROGRAMS = Path(os.environ.get("MPIWATCH_PROGRAMS", BUILD / "tests/programs")).resolve()

AGGCTL = BUILD / "bin/aggctl"
MPIWATCH = BUILD / "bin/mpiwatch"
AGENTD = BUILD / "bin/mpiwatch-agentd"
AGGREGATORD = BUILD / "bin/mpiwatch-aggregatord"
HOOK = BUILD / "lib/libmpiwatch.so"
OPENMP = BUILD / "lib/libmpiwatch-openmp.so"

MPIS = list(other_mpis.ENVIRONMENTS) if other_mpis.FOLDER else ["openmpi", "mpich"]
PATIENCE_S = 120


def environment(**extra):
    """Ours, without whatever would tie a test to the caller's job or site."""
    foreign = ("MPIWATCH_", "SLURM_", "PBS_", "LSB_", "SGE_", "FLUX_", "LD_PRELOAD")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "MPIWATCH_SOCKET": "/nonexistent/agent.sock",
        "MPIWATCH_SERVER": "unix:/nonexistent/api.sock",
        **{name: str(value) for name, value in extra.items()},
    }


def mpirun(mpi):
    if mpi in other_mpis.ENVIRONMENTS:
        return other_mpis.mpirun(mpi)
    return {"openmpi": ["mpirun.openmpi", "--bind-to", "none"], "mpich": ["mpiexec.mpich"]}[mpi]


def program(mpi, name):
    return PROGRAMS / mpi / name


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def start(*command, env=None, **options):
    """Starts a command in a process group of its own, with its output captured."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
               "text": True, "errors": "surrogateescape", **options}
    return subprocess.Popen(words(command), env=environment(**(env or {})),
                            start_new_session=True, **options)


def finish(process, status=0, stdin=None):
    """Waits for a started command. A status of None accepts any."""
    try:
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGTERM)
        raise
    assert "Sanitizer" not in (stderr or ""), stderr
    assert status in (None, process.returncode), (
        f"{process.args} gave {process.returncode}\n{stdout}\n{stderr}")
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(*command, status=0, **options):
    return finish(start(*command, **options), status)


def eventually(probe, what):
    """Returns the probe's first true answer. It backs off, since most probes start a program."""
    began_s = time.monotonic()
    while not (answer := probe()):
        waited_s = time.monotonic() - began_s
        assert waited_s < PATIENCE_S / 2, f"gave up waiting for {what}"
        time.sleep(min(0.01 + waited_s / 8, 0.2))
    return answer


def lasting_files(folder):
    """Without the temporary files that a running daemon may rename at any moment."""
    return [path for path in Path(folder).iterdir() if ".unfinished-" not in path.name]


def serves(path, kind=socket.SOCK_STREAM):
    """A daemon listens before it has finished starting. It hangs up only from its event loop."""
    with socket.socket(socket.AF_UNIX, kind) as probe, contextlib.suppress(OSError):
        probe.settimeout(PATIENCE_S)
        probe.connect(str(path))
        probe.shutdown(socket.SHUT_WR)
        probe.recv(1)
        return True
    return False


HELD_PORTS = []


def spare_port():
    """A port on loopback for a daemon. It stays bound here, without listening, so that the kernel
    gives it to no other test before the daemon starts, or while it restarts."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    HELD_PORTS.append(held)
    return held.getsockname()[1]


def aggctl_json(*arguments):
    return json.loads(run(AGGCTL, *arguments, "--format", "json").stdout)


def query(source, *arguments):
    """Every view of a run in a results folder or a database file."""
    return aggctl_json("query", "--from", source, "--view", "all", *arguments)


def sql(statement, path="runs.db"):
    with contextlib.closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def pass_silence(database):
    """Spares a test the 30 s after which a running aggregator gives up on silent nodes."""
    def has_settled():
        sql("UPDATE parts SET heard_unix_s = heard_unix_s - 3600 WHERE status = 'live'", database)
        return not sql("SELECT 1 FROM runs WHERE state = 'running'", database)
    eventually(has_settled, "every run to end or be lost")


def by(key, rows):
    return {row[key]: row for row in rows}


class Daemon:
    """A daemon that a test starts, stops and kills. Its log outlives each process."""

    def __init__(self, command, log, ready):
        self.command, self.log, self.ready = list(command), Path(log), ready
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self.process = start(*self.command, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or self.ready(), self.command[0])
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        if self.process:
            process, self.process = self.process, None
            process.send_signal(signal.SIGCONT)
            process.terminate()
            assert process.wait(PATIENCE_S) == 0, self.log.read_text()


class Site:
    """An aggregator and one agent, on Unix sockets in `folder`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.socket = self.folder / "agent.sock"
        self.api = self.folder / "api.sock"
        self.database = self.folder / "runs.db"
        self.spool = self.folder / "spool"
        ingest = f"unix:{self.folder}/ingest.sock"
        self.env = {"MPIWATCH_SOCKET": self.socket, "MPIWATCH_SERVER": f"unix:{self.api}"}
        self.aggregator = Daemon(
            [AGGREGATORD, "--config", os.devnull, "--db", self.database, "--ingest", ingest,
             "--api", f"unix:{self.api}"],
            self.folder / "aggregator.log", lambda: serves(self.api))
        self.agent = Daemon(
            [AGENTD, "--config", os.devnull, "--socket", self.socket, "--spool", self.spool,
             "--aggregator", ingest],
            self.folder / "agent.log", lambda: serves(self.socket, socket.SOCK_SEQPACKET))

    def stop(self):
        try:
            self.agent.stop()
        finally:
            self.aggregator.stop()

    def ask(self, *arguments):
        return aggctl_json(*arguments, "--server", f"unix:{self.api}")

    def spooled(self, kind, final=False):
        """The agent's files of one kind of record. It may delete any at any moment."""
        found = []
        for path in sorted(lasting_files(self.spool)):
            with contextlib.suppress(FileNotFoundError):
                found += [path] if path.read_bytes()[5:7] == bytes([kind, final]) else []
        return found

    def report(self, job, *arguments, until=None):
        """Every view of a job's run, once `until` holds: by default, once all ranks have ended."""
        def probe():
            done = run(AGGCTL, "query", "--job", job, "--view", "all", "--format", "json",
                       *arguments, env=self.env, status=None)
            report = done.returncode == 0 and json.loads(done.stdout)
            return report and (until or has_ended)(report) and report
        return eventually(probe, f"job {job}")


def has_ended(report):
    return (report["coverage"]["ranks_seen"] == report["coverage"]["ranks_expected"]
            and all(rank["state"] != "running" for rank in report["ranks"]))


def known_answers(output):
    """What each rank of tests/programs/known.c printed of itself, in rank order."""
    rows = [{key: float(value) for key, value in (word.split("=") for word in line.split()[1:])}
            for line in output.splitlines() if line.startswith("known ")]
    return sorted(rows, key=lambda row: row["rank"])


def held_up_s(output, *causes):
    """The longest that a thread said it was `queued` or `stolen`: tests/programs/held_up.h."""
    return sum(max(map(float, re.findall(rf"\b{cause}_s=([\d.]+)", output))) for cause in causes)


def compared(comparison, table, figure, name=None, detail=None):
    """Each side's value of one figure of `aggctl compare`."""
    [row] = [row for row in comparison[table]
             if (row["figure"], row["name"], row["detail"]) == (figure, name, detail)]
    return row["values"]

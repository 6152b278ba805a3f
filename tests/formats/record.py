"""Run by tests/formats/make. The arguments are texts that must not be in what it makes."""

import ctypes
import itertools
import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import harness
import wire
from harness import AGGCTL, MPIWATCH, eventually, run
from command_line import with_options
from stored_formats import FOLDERS, HOME, sql, versions_of

# Each line is one rank: its node, its options and its program.
RING = ["known", "--work=60,20", "--rounds=5", "--messages=7", "--bytes=1000"]
RUNS = {
    "finished": [(node, ["--label", "a ring"], RING) for node in ("node1", "node2") * 2],
    "aborted": [("node1", [], ["regions", "killed"])],
    "mpmd": [(node, ["--trace", "--name", name], RING)
             for node, name in [("node1", "ocean"), ("node1", "ocean"), ("node2", "air")]],
    "regions": [("node1", [], ["regions", "marks"])] * 2,
    "sampled": [("node1", ["--hotspots"], ["hotspots", "brief"])] * 2,
}
PROSE = {"notes", "findings", "verdict", "interconnect_reason", "hotspot_notes"}
FROM_NAMES = {"caller", "file", "line", "inlined_into", "leads", "paths", "hotspots", "inclusive"}


def launch(job, private=False):
    """Each rank gets a host name of its own, and that node's agent if it has one."""
    on_node = 'hostname "$0" && MPIWATCH_SOCKET="$PWD/$0.sock" exec "$@"'
    ranks = [["-n", 1, "unshare", "--uts", "sh", "-c", on_node, node, MPIWATCH, "--job", job,
              *private * ["--dir", f"results-{node}"], *options,
              harness.program("openmpi", program), *arguments, ":"]
             for node, options, (program, *arguments) in RUNS[job]]
    done = run(*harness.mpirun("openmpi"), *sum(ranks, [])[:-1],
               status=None if job == "aborted" else 0)
    return harness.known_answers(done.stdout)


def make_results():
    """Ranks that name one folder on one machine share an agent, so the nodes' files are joined."""
    printed = {job: launch(job, private=True) for job in RUNS}
    for node in "node1", "node2":
        shutil.copytree(f"results-{node}", "results", dirs_exist_ok=True)
    assert all(harness.has_ended(harness.query("results", "--job", job)) for job in RUNS)
    return printed


def make_database():
    site = harness.Site(Path.cwd())
    agents = [harness.Daemon(
        with_options(site.agent.command, "--node", node, "--socket", f"{node}.sock",
                     "--spool", node),
        f"{node}.log", lambda node=node: harness.serves(f"{node}.sock", socket.SOCK_SEQPACKET))
        for node in ("node1", "node2")]
    for daemon in site.aggregator, *agents:
        daemon.start()
    printed = {job: launch(job) for job in RUNS}
    for job in RUNS:
        site.report(job)
    eventually(lambda: not sql(site.database, "SELECT 1 FROM runs WHERE state = 'running'"),
               "the summaries")
    for daemon in *agents, site.aggregator:
        daemon.stop()
    run(AGGCTL, "backup", "copy.db", "--db", site.database)
    os.replace("copy.db", "runs.db")
    shutil.rmtree("runs.db-traces")  # as a backup, it has the replay but not the trace
    return printed


def figures_of(value):
    """Sentences may be reworded, and names in the code come from the programs' files, so neither
    is recorded."""
    if isinstance(value, dict):
        return {key: figures_of(item) for key, item in value.items()
                if key not in PROSE | FROM_NAMES}
    return [figures_of(item) for item in value] if isinstance(value, list) else value


def record_answers(source, printed):
    requests = [["jobs"], *(["query", "--job", job, "--view", "all"] for job in RUNS),
                ["query", "--job", "regions", "--view", "all", "--region", "6"],
                ["query", "--job", "finished", "--view", "all", "--node", "node2"]]
    lines = [{"printed": printed}] + [
        {"request": request, "answer": figures_of(harness.aggctl_json(*request, "--from", source))}
        for request in requests]
    Path(f"{source}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


def unpacked(data):
    """The data, and whatever zstd has compressed in it."""
    yield data
    wire.zstd.ZSTD_findFrameCompressedSize.restype = ctypes.c_size_t
    for start in re.finditer(rb"\x28\xb5\x2f\xfd", data):
        rest = data[start.start():]
        size = wire.zstd.ZSTD_findFrameCompressedSize(rest, ctypes.c_size_t(len(rest)))
        yield wire.through_zstd(wire.zstd.ZSTD_decompress, rest[:size], 2**22)


def check_anonymous(secrets):
    tables = sql("runs.db", "SELECT name FROM sqlite_master WHERE type = 'table'")
    blobs = [cell for table, in tables for row in sql("runs.db", f"SELECT * FROM {table}")
             for cell in row if isinstance(cell, bytes)]
    blobs += [path.read_bytes() + bytes(path) for path in Path("results").iterdir()]
    pieces = [piece for blob in blobs for piece in unpacked(blob)]
    assert any(b"/srv/mpiwatch/" in piece and b"node2" in piece for piece in pieces)
    pieces += [path.read_bytes() for path in [Path("runs.db"), *Path().glob("*.jsonl")]]
    for secret in secrets:
        # A short name turns up by chance in compressed bytes, but hardly as a word.
        word = re.compile(rb"(?<![\w\x80-\xff])%s(?![\w\x80-\xff])" % re.escape(secret.encode()))
        found = [piece for piece in pieces if word.search(piece)]
        assert not found, f"'{secret}' is in {found[0][:2000]}"


def main():
    record_answers("results", make_results())
    record_answers("runs.db", make_database())
    check_anonymous(sys.argv[1:])
    kept = {versions_of(folder): folder for folder in FOLDERS}
    unused = (HOME / str(n) for n in itertools.count(1))
    home = kept.get(versions_of(Path())) or next(p for p in unused if not p.exists())
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree("results", home / "results")
    for name in "runs.db", "runs.db.jsonl", "results.jsonl":
        shutil.copyfile(name, home / name)
    print(f"made {home}")


main()

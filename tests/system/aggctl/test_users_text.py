"""Awkward names go through real runs into every view and format, the logs and folders' names."""

import csv
import io
import json
import os
import re
import shutil
import sys
import unicodedata
from pathlib import Path

import pytest

import harness
import wire
from harness import AGGCTL, MPIWATCH, eventually, mpirun, program, run
from terminals import COLOURS, on_pty, width

NAMES = {
    "quotes": b"=1+1,\"a\";'b' ../%s%n$(x)\\",
    "controls": "-\033[2J\033]0;t\a\r\n\t\x9b\x7f.\u202e\u2066\u200f\u2028z".encode(),
    "bytes": b"@\xff\xc0\x80\xed\xa0\x80\xe6\xb5z",
    "wide": ("＝" + "海洋学" * 6 + "e\u0301").encode(),
}
TURNING = set("\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028")


def stored(name):
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) - 0xdc00:02X}",
                  name.decode(errors="surrogateescape"))


def check_harmless(text):
    assert not [letter for letter in text if letter in TURNING
                or unicodedata.category(letter) in ("Cc", "Cs") and letter != "\n"], text


def check_page(text):
    check_harmless(text)
    for line in text.splitlines():
        # A command to paste is never broken.
        assert width(line) <= 100 or re.search(r": aggctl (query|jobs) --from ", line), line


def check_sheet(data):
    rows = list(csv.reader(io.StringIO(data.decode(), newline=""), strict=True))
    assert len({len(row) for row in rows}) == 1
    cells = {cell for row in rows for cell in row}
    for cell in cells:
        if cell.lstrip().startswith(tuple("=+-@＝＋－＠")):
            float(cell)
    return cells


def raw(*command, env):
    process = harness.start(*command, env=env, text=False, errors=None)
    output, errors = process.communicate(timeout=harness.PATIENCE_S)
    assert process.returncode == 0, errors
    check_harmless(errors.decode())
    return output


def check_formats(*command, env=None):
    """Returns the JSON and the cells of the CSV."""
    check_page(raw(AGGCTL, *command, env=env).decode())
    check_page(COLOURS.sub("", on_pty(AGGCTL, *command, env=env)))
    for name in "json", "csv":
        shown = on_pty(AGGCTL, *command, "--format", name, env=env)
        check_harmless(shown.replace("\r\n", "\n"))
    return (json.loads(raw(AGGCTL, *command, "--format", "json", env=env).decode()),
            check_sheet(raw(AGGCTL, *command, "--format", "csv", env=env)))


def launch(name):
    """Two programs, one named by its file and one by an option."""
    Path("bin").mkdir(exist_ok=True)
    path = b"bin/" + name.replace(b"/", b"_")
    shutil.copy(program("openmpi", "known"), os.fsdecode(path))
    options = ["--work=0,50", "--rounds=3", "--messages=2"]
    prefix = [MPIWATCH, b"--job=" + name, b"--label=" + name]
    return [*mpirun("openmpi"), "-n", 1, *prefix, b"--name=" + name + b"2", path, *options, ":",
            "-n", 1, *prefix, path, *options]


def scheduled(name):
    text = os.fsdecode(name)
    return {"SLURM_JOB_ID": 7, "SLURM_JOB_NAME": text, "SLURM_JOB_ACCOUNT": text,
            "SLURM_JOB_PARTITION": text, "UCX_NET_DEVICES": text}


def views():
    listed = re.search(r"--view NAME(.*?)\n +--", run(AGGCTL, "help", "query").stdout, re.S)[1]
    return re.findall(r"[a-z-]+", re.sub(r"\(default\)| or ", " ", listed))


@pytest.fixture(params=[pytest.param(kind, marks=pytest.mark.sanitized if kind == "bytes" else [])
                        for kind in NAMES])
def name(request):
    return NAMES[request.param]


def test_names_stay_text_at_a_site(site, name):
    site.agent.stop()
    site.agent.command += [b"--node=" + stored(name).encode()]
    site.agent.start()
    for _ in range(2):
        run(*launch(name), env={**site.env, **scheduled(name)})
    eventually(lambda: [row["state"] for row in site.ask("jobs")["jobs"]] == 2 * ["finished"],
               "both runs")
    job, text = b"--job=" + name, stored(name)

    report, cells = check_formats("query", job, "--view", "all", env=site.env)
    assert {report[key] for key in ("job", "label", "job_name", "partition")} == {text}
    assert [(row["node"], row["program"]) for row in report["ranks"]] == [
        (text, text + "2"), (text, text.replace("/", "_"))]
    assert {"'" + text, "'" + text + "2"} <= cells and text not in cells
    assert len(views()) > 20
    for view in views():
        check_page(COLOURS.sub("", on_pty(AGGCTL, "query", job, "--view", view, env=site.env)))
    check_page(COLOURS.sub("", on_pty(AGGCTL, "report", job, env=site.env)))
    chosen = site.ask("query", job, "--view", "ranks", b"--node=" + name,
                      b"--program=" + name + b"2")
    assert [row["rank"] for row in chosen["ranks"]] == [0]

    for command in (["jobs"], ["jobs", "--scheduler", b"--job-name=" + name], ["status"],
                    ["top", job, "-n", 1]):
        assert "'" + text in check_formats(*command, env=site.env)[1]
    if b"/" not in name:  # which would make it a path
        check_page(raw(AGGCTL, "compare", "--", name, env=site.env).decode())
    check_page(raw(AGGCTL, "backup", b"./" + 3 * name.replace(b"/", b"_"), "--db", site.database,
                   env=site.env).decode())
    check_harmless(run(AGGCTL, "query", job + b"x", env=site.env, status=1).stderr)


def test_names_stay_on_their_line_of_a_log(site, name):
    """The aggregator names a node whose record it refuses, and the agent a socket that is gone."""
    with wire.connect(site.folder / "ingest.sock") as stream:
        link = wire.Link(stream).greet(node=f"<{stored(name)}>")
        assert link.deliver(wire.frame(wire.TOTALS, b"\xff", 1, 1)).refused == 1
    site.agent.stop()
    site.agent.command[-1] = b"unix:<" + name + b">"
    site.agent.start()
    for daemon in site.agent, site.aggregator:
        eventually(lambda: re.search(b"<.*>", daemon.log.read_bytes()), "the name in the log")
        daemon.stop()
        log = daemon.log.read_bytes().decode()
        check_harmless(log)
        assert all(line.startswith("mpiwatch-ag") for line in log.splitlines())


def test_names_stay_text_in_folders_and_suggested_commands(folder, name):
    command = launch(name)
    before = set(os.listdir())
    shown = COLOURS.sub("", on_pty(AGGCTL, "run", b"--job=" + name, "--", *command,
                                   streams=["stderr"], env=scheduled(name)))
    check_page(shown)
    [made] = set(os.listdir()) - before
    check_harmless(made)
    assert re.fullmatch(r"mpiwatch-[\w%.+~\x80-\U0010ffff-]+", made)
    assert harness.aggctl_json("query", b"--job=" + name)["job"] == stored(name)

    odd = "./odd" + os.fsdecode(name.replace(b"/", b"_"))
    hints = [shown, run(*[b"--dir=" + os.fsencode(odd) if word == b"--label=" + name else word
                          for word in command]).stderr]
    hints += [raw(AGGCTL, "import", odd, "--db", odd + ".db", env={}).decode()]
    for hint in hints:
        check_harmless(hint)
        [words] = re.findall(r": aggctl ((?:query|jobs) --from .*)", hint)
        answer = json.loads(run("bash", "-c", f"{AGGCTL} {words} --format json").stdout)
        assert answer.get("jobs", [answer])[0]["job"] == stored(name)

    assert "'" + stored(name) in check_formats("compare", f"./{made}", odd)[1]
    Path(odd, odd + ".mpw").write_bytes(100 * b"damage")
    assert "could not be read" in check_formats("query", odd)[0]["notes"][-1]


@pytest.mark.skipif(os.geteuid() != 0, reason="a host name of one's own needs root")
def test_a_host_name_stays_in_its_file_name(folder, name):
    if run("unshare", "--uts", "true", status=None).returncode != 0:
        pytest.skip("no UTS namespaces here")
    rename = ("import os, socket, sys; socket.sethostname(os.fsencode(sys.argv[1])); "
              "os.execv(sys.argv[2], sys.argv[2:])")
    run("unshare", "--uts", sys.executable, "-c", rename, b"../" + name, MPIWATCH, "--dir", "out",
        program("mpich", "known"))
    assert os.listdir() == ["out"]
    check_harmless(" ".join(os.listdir("out")))
    report = check_formats("query", "out", "--view", "nodes")[0]
    assert [row["node"] for row in report["nodes"]] == ["../" + stored(name)]


def test_every_help_text_fits():
    overview = run(AGGCTL, "--help").stdout
    commands = re.findall(r"^  (\w+)  ", overview, re.M)
    assert "top" in commands
    for text in overview, *(run(AGGCTL, "help", command).stdout for command in commands):
        check_page(text)

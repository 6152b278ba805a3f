"""An ordinary user collects across nodes, with nothing installed or running there."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import AGGCTL, MPIS, MPIWATCH, PROGRAMS, by, eventually, finish, query, run
from rig import NODES, USER_UID, User, as_user, mpirun_across, on

both_environments = pytest.mark.parametrize("user", ["inherited", "clean"], indirect=True)
both_ways = pytest.mark.parametrize("under_aggctl", [False, True], ids=["alone", "aggctl"])
# Where the two choices have no bearing on each other.
each_mpi_one_way = pytest.mark.parametrize("mpi, under_aggctl", [*zip(MPIS, [False, True])])

# Mounts do not propagate between nodes, and mount(8) cannot carry one across.
SHARE_MOUNT = """
import ctypes, os, sys
libc, path = ctypes.CDLL(None), os.fsencode(sys.argv[1])
AT_FDCWD, OPEN_TREE_CLONE, MOVE_MOUNT_F_EMPTY_PATH = -100, 1, 4
tree = libc.open_tree(AT_FDCWD, path, OPEN_TREE_CLONE)
assert libc.setns(os.open(f"/proc/{sys.argv[2]}/ns/mnt", os.O_RDONLY), 0) == 0
assert libc.move_mount(tree, b"", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0
"""


@pytest.fixture
def user(folder, request):
    user = User(folder, clean_env=getattr(request, "param", "clean") == "clean")
    yield user
    user.signal_all(signal.SIGKILL)


@pytest.fixture
def quota(user):
    """A small file system that both nodes see."""
    small = user.home / "small"
    small.mkdir()
    run("mount", "-t", "tmpfs", "-o", f"size=256k,nr_inodes=16,uid={USER_UID}", "small", small)
    run(sys.executable, "-c", SHARE_MOUNT, small, on("node2")[2])
    yield small
    for node in NODES:
        run(*on(node), "umount", "--lazy", small)


def known(user, mpi, *arguments):
    return [user.bin / f"known.{mpi}", "--messages=5", *arguments]


def job(user, mpi, under_aggctl, *options, arguments=(), hosts=NODES):
    launch = [*user.mpirun(mpi, hosts), "-n", len(hosts), user.mpiwatch]
    if under_aggctl:
        return [user.aggctl, "run", *options, "--", *launch, *known(user, mpi, *arguments)]
    return [*launch, *options, *known(user, mpi, *arguments)]


def crowded(mpi):
    """Debian's MPICH hangs at random over TCP with more than two ranks."""
    return NODES * 2 if mpi == "openmpi" else NODES


def sends(report):
    return by("name", report["functions"]).get("MPI_Send", {}).get("calls")


def await_sends(results, count):
    def probe():
        readable = run(AGGCTL, "jobs", "--from", results, status=None).returncode == 0
        return readable and sends(report := query(results)) == count and report
    return eventually(probe, f"{count} sends")


def our_lines(stderr):
    return [line for line in stderr.splitlines() if line.startswith(("mpiwatch:", "aggctl:"))]


@both_environments
@both_ways
def test_one_run_covers_all_nodes(user, mpi, under_aggctl):
    said = finish(user.start(*job(user, mpi, under_aggctl))).stderr
    (results,) = user.home.glob("mpiwatch-*")
    report = query(results)
    assert (report["state"], report["runs"], sends(report)) == ("finished", 1, 10)
    assert [node["node"] for node in report["nodes"]] == NODES
    assert {file.stat().st_uid for file in results.iterdir()} == {USER_UID}
    assert said.count(f"--from {results.name} --job {report['job']}") == 1
    assert len(our_lines(said)) == (0 if under_aggctl else 1)


@each_mpi_one_way
@pytest.mark.parametrize("warned", [True, False], ids=["term", "kill"])
def test_it_is_readable_while_it_runs_and_after_all_of_it_is_killed(user, mpi, under_aggctl,
                                                                    warned):
    process = user.start(*job(user, mpi, under_aggctl, "--dir", "out", arguments=["--hold=never"]))
    results = user.home / "out"
    assert await_sends(results, 10)["state"] == "running"
    if warned:
        user.signal_all(signal.SIGTERM)
        eventually(lambda: all(rank["state"] != "running" for rank in query(results)["ranks"]),
                   "the ranks' ends")
    else:
        user.signal_all(signal.SIGSTOP)  # so that none outlives another and reports its death
    user.signal_all(signal.SIGKILL)
    finish(process, status=None)
    for file in results.glob("*.mpw"):
        os.utime(file, (time.time() - 60,) * 2)  # silence is told by a file's age
    report = query(results)
    assert (report["state"], sends(report)) == ("aborted" if warned else "lost", 10)
    assert report["coverage"]["ranks_seen"] == 2


def fill(small):
    with contextlib.suppress(OSError), open(small / "filler", "wb", buffering=0) as filler:
        for _ in range(100):
            filler.write(bytes(4096))


def assert_unharmed_with_one_message(done, ranks):
    assert done.stdout.count("known rank=") == ranks
    (line,) = our_lines(done.stderr)
    assert "No space left on device" in line and "--dir" in line


@each_mpi_one_way
@pytest.mark.parametrize("lacking", ["blocks", "files"])
def test_a_quota_that_is_full_from_the_start(user, quota, mpi, under_aggctl, lacking):
    if lacking == "blocks":
        fill(quota)
    else:
        for number in range(os.statvfs(quota).f_ffree):
            (quota / str(number)).touch()
    command = job(user, mpi, under_aggctl, "--dir", quota / "out", hosts=crowded(mpi))
    assert_unharmed_with_one_message(finish(user.start(*command)), len(crowded(mpi)))


@each_mpi_one_way
def test_a_quota_that_fills_leaves_what_was_written(user, quota, mpi, under_aggctl):
    hosts = crowded(mpi)
    process = user.start(*job(user, mpi, under_aggctl, "--dir", quota / "out", hosts=hosts,
                              arguments=["--hold=go"]))
    await_sends(quota / "out", 5 * len(hosts))
    for file in (quota / "out").glob("*.mpw"):
        with file.open("ab") as tail:  # a file's last page would hold the rest of so short a run
            tail.write(bytes(-file.stat().st_size % 4096))
    fill(quota)
    (user.home / "go").touch()
    assert_unharmed_with_one_message(finish(process), len(hosts))
    report = query(quota / "out")
    assert sends(report) == 5 * len(hosts) and report["state"] != "finished"


def test_a_colleagues_folder_is_read_but_not_written(user):
    theirs = user.home / "theirs"
    finish(user.start(*job(user, "mpich", False, "--dir", theirs)))
    run("chown", "-R", USER_UID + 1, theirs)

    def state():
        return [(path, path.stat().st_ctime_ns) for path in [theirs, *sorted(theirs.iterdir())]]
    before = state()
    assert "finished, 2 ranks" in run(*as_user(USER_UID), user.aggctl, "query", theirs).stdout
    alone = finish(user.start(*job(user, "openmpi", False, "--dir", theirs, hosts=NODES * 2)))
    refused = finish(user.start(*job(user, "openmpi", True, "--dir", theirs)), status=1)
    assert (alone.stdout.count("known rank="), refused.stdout) == (4, "")
    for done in alone, refused:
        (line,) = our_lines(done.stderr)
        assert "Permission denied; choose another with --dir" in line
    assert state() == before


@each_mpi_one_way
def test_a_folder_that_is_not_shared_is_named_as_the_cause(user, folder, mpi, under_aggctl):
    said = finish(user.start(*job(user, mpi, under_aggctl, "--dir", f"/dev/shm/{folder.name}")))
    assert said.stderr.count("may not be shared between the nodes") == 1
    assert "Run:" not in said.stderr


@pytest.mark.parametrize("mpi, hosts, fact", [
    ("openmpi", NODES, "only 1 of 2 ranks have reported"),
    ("mpich", ["node2", "node2"], "no rank has started on this node"),
])
def test_missing_ranks_are_told_at_once_with_a_command_that_works(user, folder, mpi, hosts, fact):
    """A relative path in another working folder keeps `aggctl run` from adding the prefix."""
    moved = ["-wdir", user.home, "-n", 1]
    program = [f"../bin/known.{mpi}", "--messages=5", "--hold=it's time"]
    log = folder / "log"
    with log.open("w") as stderr:
        process = user.start(user.aggctl, "run", "--dir", "out", "--", *user.mpirun(mpi, hosts),
                             *moved, *program, ":", *moved, *program, stderr=stderr)
    eventually(lambda: "time'\n" in log.read_text(), "the advice")
    # The launcher writes here too, such as Open MPI when its setpgid loses a race.
    (advice,) = our_lines(log.read_text())
    lines = log.read_text().splitlines()
    corrected = lines[lines.index(advice) + 1]
    (user.home / "it's time").touch()
    finish(process)
    assert fact in advice and our_lines(log.read_text()) == [advice]
    assert shlex.split(corrected).count(str(user.mpiwatch)) == 2
    said = finish(user.start("sh", "-c", corrected)).stderr
    assert "finished, 2 ranks" in said and not our_lines(said)


def bare_job(user, mpi, *options, hosts=NODES):
    return [user.aggctl, "run", "--dir", "out", "--", *user.mpirun(mpi, hosts), *options]


@both_environments
def test_aggctl_run_collects_other_nodes_without_the_prefix(user, mpi):
    shutil.copy(user.bin / f"known.{mpi}", user.home / "here")
    own_variable = ["-x", "OWN=1"] if mpi == "openmpi" else []
    done = finish(user.start(*bare_job(user, mpi, *own_variable, "-n", 1, *known(user, mpi), ":",
                                       "-n", 1, "here", "--messages=5")))
    report = query(user.home / "out")
    assert (report["state"], report["runs"], sends(report)) == ("finished", 1, 10)
    assert [row["program"] for row in report["programs"]] == [f"known.{mpi}", "here"]
    assert [node["node"] for node in report["nodes"]] == NODES and not our_lines(done.stderr)


def test_the_added_prefix_leaves_a_rank_as_it_was(user, mpi):
    show = ("import json, os, signal, sys; json.dump([sys.argv[1:], sys.stdin.read(), "
            "os.getcwd(), dict(os.environ), str(signal.pthread_sigmask(0, []))], sys.stdout); "
            "sys.exit(3)")
    user.env |= {"BASH_FUNC_module%%": "() { :\n}", "BASH_ENV": "/dev/null", "OWN": "a 'b' $c"}
    launch = [*user.mpirun(mpi, ["node2"]), "-n", 1, sys.executable, "-c", show, "", "$x *", "-p"]

    def seen(*command):
        process = user.start(*command, stdin=subprocess.PIPE)
        arguments, typed, folder, variables, mask = json.loads(finish(process, 3, "typed").stdout)
        of_the_launch = ("OMPI_", "PMI", "HYD", "MPIR_", "MPIWATCH_", "LD_PRELOAD", "ASAN_OPTIONS")
        return arguments, typed, folder, mask, {
            name: value for name, value in variables.items()
            if not name.startswith(of_the_launch) and name not in ("_", "SHLVL", "PWD")}
    assert seen(user.aggctl, "run", "--", *launch) == seen(*launch)


def test_an_abort_on_another_node_is_in_the_closing_report(user, mpi):
    endings = shutil.copy(PROGRAMS / mpi / "endings", user.bin)
    said = finish(user.start(*bare_job(user, mpi, "-n", 2, endings, "direct")), status=None).stderr
    assert "aborted, 2 ranks on 2 nodes" in said
    assert "rank 1 on node2 called MPI_Abort" in " ".join(said.split())


@pytest.mark.parametrize("variable, job", [("PBS_JOBID=12.head.example.org", "12.head"),
                                           ("LSB_JOBID=12", "12")])
def test_nodes_that_ssh_reaches_join_the_schedulers_job(user, variable, job):
    finish(user.start("env", variable, *user.mpirun("openmpi", NODES[::-1]), "-n", 2,
                      user.mpiwatch, *known(user, "openmpi")))
    assert [path.name for path in user.home.glob("*mpiwatch-*")] == [f"mpiwatch-{job}"]
    report = query(user.home / f"mpiwatch-{job}")
    assert (report["job"], report["runs"], sends(report)) == (job, 1, 10)


def test_they_join_it_at_a_site_too(cluster):
    run(*mpirun_across("openmpi"), "-x", "MPIWATCH_SOCKET", "-n", 2, MPIWATCH,
        PROGRAMS / "openmpi/known", env={**cluster.env, "LSB_JOBID": 12, "CLUSTER_CLEAN_ENV": 1})
    assert cluster.report("12")["coverage"]["nodes"] == 2 and cluster.ask("jobs")["total"] == 1


def test_a_node_that_reports_late_raises_no_alarm(user):
    """A script hides the prefix, so the shorter patience applies."""
    gated = ["sh", "-c", 'touch "$(hostname)"; until [ -e start ]; do sleep 0.05; done; exec "$@"',
             "sh", *known(user, "mpich", "--hold=go")]
    process = user.start(user.aggctl, "run", "--dir", "out", "--", "sh", "-c", shlex.join(
        map(str, [*user.mpirun("mpich"), "-n", 2, user.mpiwatch, *gated])))
    eventually((user.home / "node2").exists, "the launcher on node2")
    (agent,) = map(int, run("pgrep", "--ns", on("node2")[2], "--nslist", "net", "-u", USER_UID,
                            "mpiwatch-agentd").stdout.split())
    os.kill(agent, signal.SIGSTOP)
    (user.home / "start").touch()
    eventually(lambda: list(user.home.glob("out/node1-*")), "node1's report")
    time.sleep(1.2)
    os.kill(agent, signal.SIGCONT)
    await_sends(user.home / "out", 10)
    (user.home / "go").touch()
    assert not our_lines(finish(process).stderr)


def test_a_node_without_our_installation(user, folder):
    """node2 has mpiwatch under another path than the aggctl that is run."""
    private = Path("/dev/shm") / folder.name
    run("cp", "-a", folder, private)
    launch = [private / "bin/aggctl", "run", "--", *user.mpirun("mpich"), "-n", 2]
    said = finish(user.start(*launch, user.mpiwatch, *known(user, "mpich"))).stderr
    assert "finished, 2 ranks" in said and "LD_PRELOAD" not in said
    bare = finish(user.start(*launch, *known(user, "mpich")))
    assert bare.stdout.count("known rank=") == 2
    assert "only 1 of 2 ranks" in bare.stderr and "installed there too" in bare.stderr
    launch = [private / "bin/aggctl", "run", "--", *user.mpirun("openmpi"), "-n", 2]
    bare = finish(user.start(*launch, *known(user, "openmpi")))
    assert bare.stdout.count("known rank=") == 2 and "installed there too" in bare.stderr
    run("rm", "-r", private)

"""`mpiwatch`, the prefix before a program."""

import os
import shutil
import signal
import sys

import pytest

from harness import (AGENTD, HOOK, MPIWATCH, OPENMP, ROOT, aggctl_json, by, eventually, finish,
                     mpirun, program, query, run, start)

COUNT_SIGNALS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN, signal.SIGRTMIN + 1])
print(os.getpid(), flush=True)
count = 0
while signal.sigwait([signal.SIGRTMIN, signal.SIGRTMIN + 1]) == signal.SIGRTMIN:
    count += 1
print(count)
"""


def test_without_an_agent_one_launch_fills_one_folder(folder, mpi):
    done = run(*mpirun(mpi), "-n", 3, MPIWATCH, program(mpi, "known"), "--messages=5")
    (results,) = folder.glob("mpiwatch-*")
    assert len(list(results.iterdir())) == 1
    report = query(results)
    assert (report["state"], report["runs"], len(report["ranks"])) == ("finished", 1, 3)
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 15
    assert done.stderr == ("mpiwatch: see the results with: "
                           f"aggctl query --from {results.name} --job {report['job']}\n")


def test_launches_of_one_job_are_separate_runs_in_turn_or_at_once(folder, mpi):
    def launch(messages):
        return start(*mpirun(mpi), "-n", 2, MPIWATCH, "--job", 7, program(mpi, "known"),
                     f"--messages={messages}", "--work=300", env={"TMPDIR": folder / str(messages)})
    for messages in (1, 2, 3):
        (folder / str(messages)).mkdir()
    finish(launch(1))
    for process in [launch(2), launch(3)]:
        finish(process)
    sends = [by("name", query("mpiwatch-7", "--run", n)["functions"])["MPI_Send"]["calls"]
             for n in (1, 2, 3)]
    assert sends[0] == 2 and sorted(sends) == [2, 4, 6]


def test_the_private_agent_leaves_with_its_launch(folder):
    run(*mpirun("mpich"), "-n", 2, MPIWATCH, "--dir", "out", program("mpich", "known"))
    eventually(lambda: run("pgrep", "-f", f"agentd --results {folder}/out", status=None).returncode,
               "the agent to leave")


def test_disabling_reaches_a_node_that_gets_only_open_mpis_variables(folder):
    run(MPIWATCH, "env", "-u", "MPIWATCH_DISABLE", MPIWATCH, program("mpich", "known"),
        env={"MPIWATCH_DISABLE": 1})
    assert list(folder.iterdir()) == []


def test_dir_wins_over_the_nodes_agent(site):
    run(MPIWATCH, "--dir", "out", "--label", "mine", program("mpich", "known"), env=site.env)
    assert aggctl_json("jobs", "--from", "out")["jobs"][0]["label"] == "mine"
    assert site.ask("jobs")["jobs"] == []


def test_streams_and_exit_status_are_the_programs(folder):
    with open(__file__) as source:
        done = run(MPIWATCH, "sh", "-c", "head -c 3; exit 42", stdin=source, status=42)
    assert done.stdout == '"""'
    assert "sh started no MPI rank" in done.stderr
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("results", ["out", "/dev/null/out"], ids=["after", "before"])
def test_a_message_that_nobody_reads_does_not_end_the_job(folder, results):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as unread:
        run(MPIWATCH, "--dir", results, "sh", "-c", "exit 42", stderr=unread, status=42)


def test_a_death_by_signal_stays_one(folder):
    run(MPIWATCH, "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)


def test_signal_mask_and_dispositions_are_inherited(folder):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run(MPIWATCH, *show, preexec_fn=prepare).stdout == run(*show, preexec_fn=prepare).stdout


@pytest.mark.parametrize("prelude", ["", "import os; os.setpgid(0, 0)"], ids=["plain", "own_group"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(folder, send, prelude):
    """Real-time signals queue, so a second copy cannot hide in the first."""
    process = start(MPIWATCH, sys.executable, "-c", prelude + COUNT_SIGNALS)
    process.stdout.readline()
    eventually(lambda: run("pgrep", "-P", process.pid, "signal-witness", status=None).stdout,
               "the witness")
    send(process.pid, signal.SIGRTMIN)
    os.kill(process.pid, signal.SIGRTMIN + 1)
    assert finish(process).stdout == "1\n"


def test_the_program_does_not_outlive_a_killed_launcher(folder):
    process = start(MPIWATCH, sys.executable, "-c", COUNT_SIGNALS)
    process.stdout.readline()
    process.kill()
    assert finish(process, status=-signal.SIGKILL).stdout == ""


def test_an_unwritable_folder_does_not_stop_the_job(folder):
    (folder / "file").touch()
    done = run(MPIWATCH, "--dir", "file/out", "echo", "ran")
    assert done.stdout == "ran\n"
    assert done.stderr == ("mpiwatch: file is not a folder; choose another with --dir. "
                           "Running echo without collecting\n")


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "no program was given"),
    (["--lable", "x", "true"], 2, "did you mean --label?"),
    (["--job"], 2, "--job needs a value"),
    (["--job", "x" * 200, "true"], 2, "--job: the value is longer than 127 bytes"),
    (["--hotspots", "0-1", "true"], 2, "write --hotspots=0-1"),
    (["--hot", "all", "true"], 2, "write --hotspots=all"),
    (["--hotspots", "--", "0-1"], 127, "cannot run 0-1"),
    (["--hotspots=0", "--hotspots=1", "true"], 2, "--hotspots is given twice"),
    (["./missing"], 127, "cannot run ./missing: No such file"),
])
def test_bad_input_gets_one_line(folder, arguments, status, message):
    (line,) = run(MPIWATCH, *arguments, status=status).stderr.splitlines()
    assert message in line


def test_the_users_preloads_stay_and_another_hook_is_replaced(folder):
    hook, openmp = shutil.copy(HOOK, folder), shutil.copy(OPENMP, folder)
    done = run(MPIWATCH, "printenv", "LD_PRELOAD", env={"LD_PRELOAD": f"{hook} libm.so.6:{openmp}"})
    assert done.stdout == f"libm.so.6:{HOOK}:{OPENMP}\n"


def test_a_program_built_with_address_sanitizer_runs(folder):
    run("mpicc.mpich", "-fsanitize=address", "-o", "checked", ROOT / "tests/programs/known.c")
    run(MPIWATCH, "--dir", "out", "./checked", "--messages=5",
        env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert by("name", query("out")["functions"])["MPI_Send"]["calls"] == 5


def test_it_works_from_a_prefix_with_a_space(folder):
    for source, place in [(MPIWATCH, "bin"), (AGENTD, "bin"), (HOOK, "lib"), (OPENMP, "lib")]:
        (folder / "my tools" / place).mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / "my tools" / place)
    run("my tools/bin/mpiwatch", "--job", "../a b", program("mpich", "known"))
    assert query("mpiwatch-..%2Fa%20b")["job"] == "../a b"


def test_another_tools_destructor_does_not_change_the_exit_status(folder):
    (folder / "tool.c").write_text("#include <unistd.h>\n"
                                   "__attribute__((destructor)) void end(void) { _exit(9); }")
    run("cc", "-shared", "-fPIC", "tool.c", "-o", "tool.so")
    run("env", f"LD_PRELOAD={folder}/tool.so", MPIWATCH, sys.executable, "-c",
        "import os; os._exit(3)", status=3)

"""What `aggctl run` and `mpiwatch` say of a run that ended badly, or that lacks ranks."""

import os
import shlex
import signal
from pathlib import Path

import pytest

from harness import AGGCTL, MPIWATCH, ROOT, eventually, finish, mpirun, program, run, start

pytestmark = pytest.mark.usefixtures("folder")

KNOWN = program("mpich", "known")
CAUSES = {"preload": "LD_PRELOAD", "limit": "ulimit -f", "static": "statically",
          "disabled": "MPIWATCH_DISABLE", "nodes": "other node", "folder": "folder",
          "no_mpi": "use MPI", "abort": "aborted at once"}


def launch(*command, mpi="mpich", ranks=2):
    return [*mpirun(mpi), "-n", ranks, *command]


def closing(*command, status=None):
    return " ".join(run(AGGCTL, "run", "--", *command, status=status).stderr.split())


def causes(said):
    return {name for name, words in CAUSES.items() if words in said}


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def held_in_background():
    """Shell text that goes on once both ranks are in the results, with the launcher left behind."""
    job = shlex.join(map(str, launch(KNOWN, "--hold=go")))
    return (f"{job} >ranks 2>&1 & echo $! >launcher; "
            f'until {AGGCTL} query --from "$MPIWATCH_DIR" --format json 2>&1 | '
            """grep -q '"ranks_seen": *2'; do sleep 0.05; done; """)


def test_the_report_waits_for_ranks_that_end_after_the_command():
    said = closing("sh", "-c", held_in_background() + "(sleep 0.3; touch go) >&- 2>&- &", status=0)
    assert "finished, 2 ranks" in said


def test_there_is_no_report_of_ranks_that_run_on():
    said = closing("sh", "-c", held_in_background(), status=0)
    Path("go").touch()
    assert "its ranks run on" in said and "aggctl query --from" in said and "Wall time" not in said
    [results] = Path().glob("mpiwatch-*")
    eventually(lambda: "finished" in run(AGGCTL, "query", results).stdout, "the end")


def test_a_run_whose_agent_was_killed_with_it_is_lost(folder):
    process = start(AGGCTL, "run", "--dir", "out", "--", *launch(KNOWN, "--hold=never"))
    eventually(lambda: "running" in run(AGGCTL, "query", "out", status=None).stdout, "the run")
    rank = int(process.stdout.readline().split("pid=")[1].split()[0])
    os.kill(int(run("pgrep", "-f", f"agentd --results {folder}/out").stdout), signal.SIGKILL)
    os.kill(rank, signal.SIGKILL)
    assert ": lost, " in finish(process, status=None).stderr


def test_an_abort_is_reported_as_one(mpi):
    said = closing(*launch(program(mpi, "endings"), "direct", mpi=mpi))
    assert "aborted, 2 ranks" in said and "called MPI_Abort" in said


def test_ranks_that_an_early_abort_caught_in_mpi_init_are_not_sought_elsewhere():
    """A wrong socket keeps rank 0 from reporting, as if it had not returned in time."""
    endings = [program("mpich", "endings"), "at_once"]
    said = closing(*launch("env", "MPIWATCH_SOCKET=/nonexistent", *endings, ranks=1),
                   ":", "-n", 1, *endings)
    assert "only 1 of 2 ranks" in said and causes(said) == {"abort"}


def test_a_fatal_error_of_mpi_is_among_the_causes(mpi):
    said = closing(*launch(program(mpi, "endings"), "fatal", mpi=mpi))
    assert "aborted, 2 ranks" in said and "memory kill" not in said
    assert "an error from MPI_" in said or "had an MPI error" in said


@pytest.mark.sanitized
def test_a_cancelled_job_is_not_blamed_on_memory():
    process = start(AGGCTL, "run", "--dir", "out", "--", *launch(KNOWN, "--hold=never"))
    eventually(lambda: "running" in run(AGGCTL, "query", "out", status=None).stdout, "the run")
    process.terminate()
    said = " ".join(finish(process, status=None).stderr.split())
    assert "aborted, 2 ranks" in said
    assert "launcher's output" in said and "out-of-memory" not in said


@pytest.mark.parametrize("kills, end, is_said", [(8, "kill -KILL $$", True), (8, "true", False),
                                                 (7, "kill -KILL $$", False)])
@pytest.mark.parametrize("outer, inner", [([AGGCTL, "run", "--"], []), ([], [MPIWATCH])],
                         ids=["aggctl", "mpiwatch"])
def test_a_kill_for_memory_is_told_if_the_kernel_counted_one(outer, inner, kills, end, is_said):
    """The kernel's count is simulated."""
    Path("vmstat").write_text("pgfault 1\noom_kill 7\n")
    simulated = ["unshare", "-rm", "sh", "-ec", 'mount --bind vmstat /proc/vmstat; exec "$@"', "-"]
    if run(*simulated, "true", status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    rank = ["sh", "-c", f"echo oom_kill {kills} >vmstat; {end}"]
    said = run(*simulated, *outer, *launch(*inner, *rank, ranks=1), status=None).stderr
    assert said.count("for lack of memory") == is_said


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    path = tmp_path_factory.mktemp("static") / "app"
    run("mpicc.mpich", "-static-mpi", ROOT / "tests/programs/known.c", "-o", path, "-lm")
    return path


@pytest.fixture(params=["preload", "preload_by_env", "preload_sourced", "limit", "static"])
def hidden(request):
    """A cause, and a rank's command that has it."""
    Path("settings").write_text("# ulimit -f 1\nexport LD_PRELOAD='libm.so.6'\n")
    commands = {
        "preload": lambda: [script("wrap", 'export LD_PRELOAD=libm.so.6\nexec "$@"'), KNOWN],
        "preload_by_env": lambda: ["env", "-u", "LD_PRELOAD", KNOWN],
        "preload_sourced": lambda: ["sh", "-c", f". ./settings; {KNOWN}"],
        "limit": lambda: [script("wrap", 'ulimit -f 16384; exec "$@"'), KNOWN],
        "static": lambda: [request.getfixturevalue("static")]}
    return request.param.split("_")[0], commands[request.param]()


@pytest.mark.parametrize("seen", [0, 1], ids=["none", "some"])
@pytest.mark.parametrize("speaker", ["aggctl", "mpiwatch"])
def test_only_the_cause_of_missing_ranks_is_named(hidden, seen, speaker):
    cause, command = hidden
    outer, inner = ([AGGCTL, "run", "--"], []) if speaker == "aggctl" else ([], [MPIWATCH])
    done = run(*outer, *launch(*inner, *([KNOWN] if seen else command), ranks=1),
               ":", "-n", 1, *inner, *command)
    said = " ".join(done.stderr.split())
    assert done.stdout.count("known rank=") == 2
    assert causes(said) == {cause} and said.count(CAUSES[cause]) in (1, 3), said


@pytest.mark.parametrize("text, cause", [("MPI_Init failed", "static"), ("hello", "no_mpi")])
@pytest.mark.sanitized
def test_a_stripped_static_program_is_blamed_if_it_has_mpis_messages(text, cause):
    Path("app.c").write_text(f'#include <stdio.h>\nint main(void) {{ return puts("{text}") < 0; }}')
    run("cc", "-static", "-s", "app.c", "-o", "app")
    assert causes(closing(*launch("./app"))) == {cause}


@pytest.mark.parametrize("prefix", [[AGGCTL, "run", "--"], [MPIWATCH]], ids=["aggctl", "mpiwatch"])
def test_an_inherited_file_limit_is_named_and_the_advised_one_works(prefix):
    def under(kibibytes):
        return run("prlimit", f"--fsize={kibibytes * 1024}", *prefix, KNOWN).stderr
    said = under(16384)
    assert causes(said) == {"limit"}
    assert "aggctl query" in under(int(said.split("limit to ")[1].split()[0]))


@pytest.mark.parametrize("text", ['LD_PRELOAD="libm.so.6:$LD_PRELOAD" true',
                                  f"LD_PRELOAD=libm.so.6 {MPIWATCH} true",
                                  "ulimit -f unlimited; ulimit -n 64; true # LD_PRELOAD=x"])
@pytest.mark.sanitized
def test_a_harmless_script_is_not_blamed(text):
    assert causes(closing(*launch(script("wrap", text)))) == {"no_mpi"}


@pytest.mark.parametrize("first, is_blamed", [("LD_PRELOAD=libm.so.6 true", False),
                                              ("env -i true", False),
                                              ("LD_PRELOAD=libm.so.6", True)])
def test_a_preload_for_another_command_of_a_job_script_is_not_blamed(first, is_blamed):
    said = closing(script("job", f"{first}\nmpiexec.mpich -n 1 true"))
    assert ("preload" in causes(said)) == is_blamed

"""aggctl run with real MPI, and reading real results."""

import fcntl
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import termios

import pytest

from harness import AGGCTL, MPIWATCH, aggctl_json, eventually, finish, mpirun, program, run, start

COUNT_SIGNALS = """
import pathlib, signal, sys
watched = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
pathlib.Path("ready").touch()
print(signal.sigwait(watched).name, signal.sigtimedwait(watched, 0.5))
sys.exit(7)
"""


def known(ranks, *arguments):
    return [*mpirun("mpich"), "-n", str(ranks), str(program("mpich", "known")), *arguments]


def after_one_run(*command):
    return ["sh", "-c", f'{shlex.join(known(1))} >/dev/null; exec "$@"', "sh", *command]


def test_the_report_fits_a_screen_and_its_last_line_works(folder):
    done = run(AGGCTL, "run", "--job", "it's 1", "--", *known(2, "--work=10,200", "--messages=3"))
    assert all(line.startswith("known rank=") for line in done.stdout.splitlines())
    lines = done.stderr.splitlines()
    assert len(lines) <= 24 and "the slowest is rank 1" in done.stderr
    suggested = shlex.split(lines[-1].partition("aggctl ")[2])
    assert "Job it's 1: finished, 2 ranks" in run(AGGCTL, *suggested).stdout


def test_several_programs_or_runs_fit_a_screen_too(folder):
    job = known(2, "--work=10,200,100", "--messages=3")
    for command, words in [([*job, ":", *known(1, "--messages=3")[1:]], "known#1"),
                           (after_one_run(*job), "Runs;")]:
        report = run(AGGCTL, "run", "--", *command).stderr
        assert words in report and "MPI_Wait" in report
        assert len(report.splitlines()) <= 24, report


def test_lists_show_a_run_whose_figures_are_of_only_some_ranks(folder):
    run(AGGCTL, "run", "--job", 1, "--", *known(2))
    assert "Reported" not in run(AGGCTL, "jobs", "--job", 1).stdout
    run(AGGCTL, "run", "--job", 1, "--", *known(2), ":", "-n", 1, "env", "MPIWATCH_DISABLE=1",
        program("mpich", "known"))
    for command in "jobs", "query":
        text = " ".join(run(AGGCTL, command, "--job", 1).stdout.split())
        assert "Ranks Reported" in text and "finished 3 2 " in text


def test_a_command_without_mpi_keeps_its_streams_and_leaves_nothing(folder):
    process = start(AGGCTL, "run", "--dir", "a/b", "sh", "-c", "cat; exit 3", stdin=subprocess.PIPE)
    done = finish(process, 3, stdin="typed")
    assert done.stdout == "typed"
    assert done.stderr.count("\n") == 1 and "started no MPI rank" in done.stderr
    assert not any(folder.iterdir())


def test_an_opt_out_is_named_as_the_cause(folder):
    said = run(AGGCTL, "run", "--", *known(1), env={"MPIWATCH_DISABLE": 1}).stderr
    assert "MPIWATCH_DISABLE is set" in said and not any(folder.iterdir())


def test_a_folder_that_was_there_stays(folder):
    (folder / "mine").mkdir()
    assert "started no MPI rank" in run(AGGCTL, "run", "--dir", "mine", "true").stderr
    assert (folder / "mine").is_dir()
    run(AGGCTL, "run", "--dir", "mine", "--", *known(1))
    assert "started no MPI rank" in run(AGGCTL, "run", "--dir", "mine", "true").stderr


@pytest.mark.parametrize("command, status", [("./absent", 127), ("/dev/null", 126)])
def test_a_command_that_cannot_be_run(folder, command, status):
    said = run(AGGCTL, "run", "--", command, status=status).stderr
    assert said.count("\n") == 1 and f"cannot run {command}" in said
    assert not any(folder.iterdir())


def test_a_bad_folder_stops_it_before_the_command(folder):
    (folder / "file").touch()
    said = run(AGGCTL, "run", "--dir", "file/results", "touch", "ran", status=1).stderr
    assert said.count("\n") == 1 and "--dir" in said
    assert not (folder / "ran").exists()


def test_ranks_after_hotspots_get_a_hint(folder):
    assert "write --hotspots=0-1" in run(AGGCTL, "run", "--hotspots", "0-1", "--", *known(2),
                                         status=2).stderr


def test_lists_of_ranks_add_up(folder):
    run(AGGCTL, "run", "--dir", "out", "--ranks", 0, "--ranks", 2, "--", *known(3))
    report = aggctl_json("query", "out", "--view", "ranks")
    assert [row["rank"] for row in report["ranks"]] == [0, 2]


def test_it_ends_by_the_commands_signal_after_the_report(folder):
    done = run(AGGCTL, "run", *after_one_run("sh", "-c", "kill -USR1 $$"), status=-signal.SIGUSR1)
    assert "Wall time" in done.stderr


def test_an_unread_report_does_not_change_the_status(folder):
    reader, writer = os.pipe()
    os.close(reader)
    run(AGGCTL, "run", *after_one_run("sh", "-c", "exit 5"), stderr=writer, status=5)
    os.close(writer)


def test_dispositions_and_mask_are_inherited(folder):
    odd = ["env", "--ignore-signal=HUP,PIPE,CHLD", "--block-signal=USR2"]
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run(*odd, AGGCTL, "run", *show).stdout == run(*odd, *show).stdout


def test_term_to_aggctl_alone_is_passed_on(folder):
    process = start(AGGCTL, "run", *after_one_run(sys.executable, "-c", COUNT_SIGNALS))
    eventually((folder / "ready").exists, "the command")
    process.terminate()
    done = finish(process, 7)
    assert done.stdout == "SIGTERM None\n" and "Wall time" in done.stderr


def test_ctrl_c_arrives_once_and_the_report_follows(folder):
    keyboard, terminal = pty.openpty()
    process = start(AGGCTL, "run", *after_one_run(sys.executable, "-c", COUNT_SIGNALS),
                    stdin=terminal, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    eventually((folder / "ready").exists, "the command")
    os.write(keyboard, b"\x03")
    done = finish(process, 7)
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout == "SIGINT None\n" and "Wall time" in done.stderr


def test_two_at_once_into_one_folder_each_report_their_own(folder):
    processes = {ranks: start(AGGCTL, "run", "--job", "j", "--format", "json", "--",
                              *known(ranks, "--hold=go")) for ranks in (1, 2)}
    try:
        eventually(lambda: run(AGGCTL, "jobs", "mpiwatch-j", status=None).stdout.count("running")
                   == 2, "both runs")
    finally:
        (folder / "go").touch()
    reports = {ranks: json.loads(finish(process).stderr) for ranks, process in processes.items()}
    assert all(report["coverage"]["ranks_seen"] == ranks for ranks, report in reports.items())
    assert {report["run"] for report in reports.values()} == {1, 2}


def test_all_runs_of_one_command_are_listed(folder):
    run(AGGCTL, "run", "--job", "j", "--label", "earlier", "--", *known(1))
    said = run(AGGCTL, "run", "--job", "j", "--label", "ours",
               *after_one_run(*known(2, "--work=200"))).stderr
    assert "run 3 of 3" in said and "earlier" not in said
    assert [line.split()[0] for line in said.splitlines() if " ours " in line] == ["2", "3"]


@pytest.mark.sanitized
def test_without_a_site_the_folders_here_are_read(folder):
    for job, ranks in (("10", 2), ("11", 3), ("12", 1)):
        run(MPIWATCH, "--job", job, *known(ranks))
    (folder / "mpiwatch-source").mkdir()
    assert [row["job"] for row in aggctl_json("jobs")["jobs"]] == ["12", "11", "10"]
    widest = aggctl_json("jobs", "--sort", "ranks", "--limit", 2)
    assert [row["job"] for row in widest["jobs"]] == ["11", "10"] and widest["total"] == 3
    assert aggctl_json("query")["job"] == "12"
    assert aggctl_json("query", "11")["job"] == aggctl_json("query", "mpiwatch-11")["job"] == "11"
    assert "Job 10" in run(AGGCTL, "query", env={"SLURM_JOB_ID": 10}).stdout
    assert "Job 11" in run(AGGCTL, "query", "mpiwatch-11/", env={"SLURM_JOB_ID": 10}).stdout
    assert "'aggctl jobs' lists" in run(AGGCTL, "query", "13", status=1).stderr


def test_a_site_is_read_in_every_format(site):
    run(*mpirun("mpich"), "-n", 2, MPIWATCH, "--job", "a&b c", program("mpich", "known"),
        env=site.env)
    node = site.report("a&b c")["nodes"][0]["node"]
    for command, expected in (("query", "a&b c"), ("jobs", "a&b c"), ("status", node)):
        for form in ("text", "json", "csv"):
            assert expected in run(AGGCTL, command, "--format", form, env=site.env).stdout
    assert "99" in run(AGGCTL, "query", 99, env=site.env, status=1).stderr


@pytest.mark.sanitized
def test_every_column_is_a_field_of_the_answer(folder):
    run(AGGCTL, "run", "--dir", "out", "--", *known(2, "--work=300", "--messages=5"))
    report = aggctl_json("query", "out", "--view", "all")
    report["summary"] = [{**report, **report["coverage"], **report["summary"]}]
    for view in ("summary", "functions", "ranks", "nodes", "programs", "interconnects", "peers",
                 "timeline"):
        header = run(AGGCTL, "query", "out", "--view", view, "--format", "csv").stdout.split()[0]
        assert set(header.split(",")) <= set(report[view][0]), view


def test_an_imported_folder_gives_the_same_answers(folder):
    run(AGGCTL, "run", "--dir", "out", "--", *known(2, "--messages=5"))
    assert "Imported 1 run from 1 file." in run(AGGCTL, "import", "out", "--db", "runs.db").stdout
    assert aggctl_json("import", "out", "--db", "runs.db")["runs"] == 1
    assert (aggctl_json("query", "runs.db", "--view", "all")
            == aggctl_json("query", "out", "--view", "all"))


def advice_for(folder, line):
    """From a launcher that starts nothing. In a Slurm job, any launcher may use other nodes."""
    for name in ("mpirun", "mpiexec.mpich", "srun", "here"):
        (folder / name).symlink_to("/bin/true")
    command = shlex.split(line)
    return run(AGGCTL, "run", "--label", "a b", "--", *command, env={"SLURM_JOB_ID": 1}).stderr


@pytest.mark.parametrize("marked", [
    "./mpirun -H a,b -np 4 @ ./app -n 3 '$x' \"it's\" ''",
    "./mpirun --mca btl tcp -x A=b --map-by=node -n 2 @ ./a : -n 1 mpiwatch ./b : -n 1 @ './c d'",
    "./mpiexec.mpich -genv A b -env C=d -f hosts -ppn 2 -l @ ./app",
    "env A=b ./srun -N2 -n 4 --mpi=pmix --label --time 10 @ ./app : -n1 -- @ ./other",
    "./mpirun -n 2 @ ./app " + "x" * 10000,
], ids=range(5))
@pytest.mark.sanitized
def test_the_corrected_command_has_mpiwatch_before_each_program(folder, marked):
    corrected = advice_for(folder, marked.replace("@ ", "")).splitlines()[-1]
    assert shlex.split(corrected) == [str(AGGCTL), "run", "--label", "a b", "--",
                                      *shlex.split(marked.replace("@", str(MPIWATCH)))]


def test_a_program_that_only_the_launcher_would_find_gets_its_folder(folder):
    said = advice_for(folder, "./mpirun here : ./absent")
    assert said.endswith(f"{MPIWATCH} ./here : {MPIWATCH} ./absent\n")


@pytest.mark.parametrize("line", [
    "./mpirun --unheard-of x ./app", "./mpirun --app file", "./srun --multi-prog file",
    "./mpirun -n 2 numactl mpiwatch ./app", "./mpirun -n", "./mpirun -genv A", "./mpirun ./app :",
    "./mpirun --", "./mpirun - ./app", "./mpirun ./app 'a\nb'", "./here mpirun ./app", "env",
])
@pytest.mark.sanitized
def test_a_line_that_is_not_understood_gets_no_command(folder, line):
    (said,) = advice_for(folder, line).splitlines()
    assert "'mpiwatch' before the program" in said and "Run:" not in said


@pytest.mark.parametrize("line, is_changed", [
    ("-H a true", True), ("-H a ./app", True), ("-H a app", True), ("-H a -wdir / /bin/true", True),
    ("-n 2 ./app", False), ("-H a ./absent", False), ("-H a ./app : false", False),
    ("-H a -wdir / ./app", False), ("-H a -genvnone true", False), ("-H a ./java", False),
    ("-H a --unheard-of ./app", False),
])
@pytest.mark.sanitized
def test_a_line_is_changed_only_for_other_nodes_and_where_that_is_safe(folder, line, is_changed):
    """This launcher prints its line. `false` is both here and in PATH."""
    for name in ("mpirun", "app", "java", "false"):
        (folder / name).symlink_to("/bin/echo")
    given = run(AGGCTL, "run", "--", "./mpirun", "-q", *line.split()).stdout
    assert (str(MPIWATCH) in given) if is_changed else given == f"-q {line}\n"


@pytest.mark.parametrize("wrappers, is_changed", [
    ("timeout -s KILL 1m nice -n 1 env -u A B=/c", True), ("timeout 60 ./driver", False),
    ("env A=b ./driver --launcher", False), ("./driver", False),
])
def test_a_launcher_among_a_programs_arguments_is_left_alone(folder, wrappers, is_changed):
    for name in ("mpirun", "driver"):
        (folder / name).symlink_to("/bin/echo")
    given = run(AGGCTL, "run", "--", *wrappers.split(), "./mpirun", "-H", "a", "true").stdout
    assert (str(MPIWATCH) in given) == is_changed


def test_a_sites_script_that_splits_its_words_still_runs_the_program(folder):
    (folder / "mpiexec").write_text("#!/bin/sh\nexec mpiexec.mpich $@\n")
    (folder / "mpiexec").chmod(0o755)
    assert run(AGGCTL, "run", "--", "./mpiexec", "-hosts", "localhost", "-n", 1, "/bin/echo",
               "ran").stdout == "ran\n"


def test_exported_shell_options_reach_a_ranks_script(folder):
    run(AGGCTL, "run", "--", *mpirun("mpich"), "-hosts", "localhost", "-n", 1, "/bin/bash", "-c",
        "(exit 3); true", env={"SHELLOPTS": "errexit"}, status=3)


def test_a_rank_that_is_slow_to_reach_mpi_raises_no_alarm(folder):
    said = run(AGGCTL, "run", "--", *mpirun("mpich"), "-hosts", "localhost", "-n", 1,
               "sh", "-c", 'sleep 5; exec "$0"', program("mpich", "known")).stderr
    assert "finished, 1 rank" in said and "aggctl:" not in said


@pytest.mark.parametrize("prefix", [[AGGCTL, "run"], [MPIWATCH]], ids=["aggctl", "mpiwatch"])
def test_a_launch_loses_nothing_when_another_removes_their_empty_folder(folder, prefix):
    def gated(name, *command):
        process = start(*prefix, "--dir", "a/b", "sh", "-c",
                        'touch $0.ready; until [ -e $0.go ]; do sleep 0.02; done; exec "$@"',
                        name, *command)
        eventually((folder / f"{name}.ready").exists, name)
        return process
    without_mpi, with_mpi = gated("first", "true"), gated("second", *known(2, "--messages=5"))
    (folder / "first.go").touch()
    finish(without_mpi)
    was_removed = not (folder / "a").exists()
    (folder / "second.go").touch()
    assert "--from a/b" in finish(with_mpi).stderr and was_removed
    report = aggctl_json("query", "a/b")
    assert (report["state"], report["coverage"]["ranks_seen"]) == ("finished", 2)

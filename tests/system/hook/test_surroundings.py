"""The hook in every process of a site: in tools, under limits, in containers."""

import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness import (HOOK, PROGRAMS, ROOT, by, eventually, finish, known_answers, mpirun, program,
                     run, start)

LIBRARIES = PROGRAMS / "libraries"
MIB = 1024 * 1024
needs_namespaces = pytest.mark.skipif(
    run("unshare", "--mount", "--pid", "--fork", "--mount-proc", "true", status=None).returncode,
    reason="needs root, for namespaces")


def hooked(site, **extra):
    return {**site.env, "LD_PRELOAD": HOOK, "MPIWATCH_JOB": 1, **extra}


def calls(report, name):
    return by("name", report["functions"])[name]["calls"]


def test_a_compiler_makes_the_same_file(folder):
    for name, env in [("bare", {}), ("hooked", {"LD_PRELOAD": HOOK, "LD_BIND_NOW": 1})]:
        done = run("mpicc.mpich", "-o", name, ROOT / "tests/programs/known.c", env=env)
        assert done.stdout + done.stderr == ""
    assert Path("hooked").read_bytes() == Path("bare").read_bytes()


@pytest.mark.parametrize("bind_now", ["", "1"])
def test_preloaded_into_the_launcher_it_collects_the_ranks_alone(site, mpi, bind_now):
    done = run(*mpirun(mpi), "-n", 2, program(mpi, "processes"), "exchanges",
               env=hooked(site, LD_BIND_NOW=bind_now))
    assert done.stdout + done.stderr == ""
    assert calls(site.report("1"), "MPI_Sendrecv") == 2
    assert site.ask("jobs")["total"] == 1


def test_only_some_ranks_may_be_hooked(site, mpi):
    known = [program(mpi, "known"), "--messages=5"]
    done = run(*mpirun(mpi), "-n", 1, *known, ":", "-n", 1, "env", f"LD_PRELOAD={HOOK}", *known,
               env={**site.env, "MPIWATCH_JOB": 1})
    assert len(known_answers(done.stdout)) == 2
    report = site.report("1", until=lambda report: report["ranks"][0]["state"] == "finished")
    assert [rank["rank"] for rank in report["ranks"]] == [1]
    assert (report["coverage"]["ranks_expected"], calls(report, "MPI_Send")) == (2, 5)


def test_a_stopped_agent_holds_nothing_up(site):
    site.agent.process.send_signal(signal.SIGSTOP)
    run(*mpirun("mpich"), "-n", 2, program("mpich", "processes"), "exchanges", env=hooked(site))
    site.agent.process.send_signal(signal.SIGCONT)
    assert calls(site.report("1"), "MPI_Sendrecv") == 2


def test_a_weak_symbol_probe_finds_no_mpi():
    assert run(LIBRARIES / "prober").stdout == "serial\n"
    done = run(LIBRARIES / "prober", env={"LD_PRELOAD": HOOK, "LD_DEBUG": "bindings"})
    assert done.stdout == "serial\n"
    assert f"to {HOOK} [0]: normal symbol `MPI_Init'" in done.stderr


def test_a_program_built_with_address_sanitizer_starts_and_is_still_checked(site):
    Path("faulty.c").write_text("#include <stdlib.h>\n"
                                "int main(void) { char *p = malloc(1); free(p); return *p; }")
    run("gcc", "-fsanitize=address", "-o", "faulty", "faulty.c")
    assert "heap-use-after-free" in run("sh", "-c", "./faulty 2>&1", status=1,
                                        env={"LD_PRELOAD": HOOK}).stdout
    run("mpicc.mpich", "-fsanitize=address", "-o", "checked", ROOT / "tests/programs/known.c")
    run("./checked", "--messages=5", env=hooked(site, ASAN_OPTIONS="detect_leaks=0"))
    assert calls(site.report("1"), "MPI_Send") == 5


@pytest.mark.parametrize("limit, spare", [("NOFILE", 0), ("AS", MIB), ("DATA", MIB)])
def test_with_too_little_left_the_rank_runs_uncollected(site, limit, spare):
    def play(job, spare):
        done = run(program("mpich", "processes"), "exchanges", env=hooked(
            site, LD_PRELOAD=f"{HOOK}:{LIBRARIES}/libresource-limit.so", MPIWATCH_JOB=job,
            LIMIT_RESOURCE=getattr(resource, f"RLIMIT_{limit}"), LIMIT_SPARE=spare))
        assert done.stdout + done.stderr == ""
    play("poor", spare)
    play("rich", 16 if limit == "NOFILE" else 1024 * MIB)
    site.report("rich")
    assert [row["job"] for row in site.ask("jobs")["jobs"]] == ["rich"]


def test_descriptors_that_run_out_later_cost_nothing(site):
    run(program("mpich", "processes"), "uses_up_descriptors", env=hooked(site))
    report = site.report("1")
    assert (report["state"], calls(report, "MPI_Sendrecv")) == ("finished", 2)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to join groups")
def test_a_user_in_thousands_of_groups_has_a_peak_memory(site):
    run(program("mpich", "known"), env=hooked(site), extra_groups=range(100000, 103000))
    assert MIB < site.report("1")["ranks"][0]["peak_rss_bytes"] < 1024 * MIB


def test_it_asks_nothing_of_glibc_that_an_old_container_lacks():
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", HOOK).stdout)
    assert max(map(int, versions)) <= 17


@needs_namespaces
@pytest.mark.parametrize("hidden", ["file", "socket"])
def test_a_container_may_lack_the_file_or_the_socket(site, hidden):
    covered = HOOK.parent if hidden == "file" else site.folder
    done = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs empty "$0" && exec "$@"', covered,
               "env", f"LD_PRELOAD={HOOK}", program("mpich", "known"), env=site.env)
    assert len(known_answers(done.stdout)) == 1
    assert "cannot be preloaded" in done.stderr if hidden == "file" else done.stderr == ""
    assert site.ask("jobs")["total"] == 0


@needs_namespaces
def test_containers_with_equal_pids_and_other_users_are_told_apart(site):
    hook, known = (shutil.copy(file, site.folder) for file in (HOOK, program("mpich", "known")))
    users = [61001, 61001, 61002]
    jobs = [start("unshare", "--mount", "--pid", "--ipc", "--fork", "--mount-proc", "sh", "-c",
                  'mount -t tmpfs shm /dev/shm && umask 077 && exec "$@"', "sh",
                  "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
                  "env", f"LD_PRELOAD={hook}", known, f"--messages={number}", "--hold=go",
                  env={**site.env, "MPIWATCH_JOB": number, "HOME": "/nonexistent"})
            for number, uid in enumerate(users, 1)]
    try:
        eventually(lambda: site.ask("jobs")["total"] == 3, "all three to run at once")
    finally:
        Path("go").touch()
        outputs = [finish(job).stdout for job in jobs]
    assert [known_answers(output)[0]["pid"] for output in outputs] == [1, 1, 1]
    reports = [site.report(str(number)) for number in (1, 2, 3)]
    assert [(report["user"], report["state"], calls(report, "MPI_Send")) for report in reports] == [
        (str(uid), "finished", number) for number, uid in enumerate(users, 1)]

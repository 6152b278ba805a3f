"""--hotspots, against what programs measured by their threads' own CPU clocks."""

import csv
import io
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, BUILD, HOOK, MPIWATCH, PROGRAMS, ROOT, aggctl_json, by, compared,
                     eventually, finish, known_answers, mpirun, program, query, run, start)
from machine import SANITIZED, needs_perf, needs_users_perf

pytestmark = [needs_perf, pytest.mark.usefixtures("folder")]

LIBRARIES = {"LIBRARIES": PROGRAMS / "libraries"}
PERIOD_S = 0.01
# One who has no other process, and so all of the kernel's allowance for rings.
STRANGER = ["setpriv", "--reuid=61009", "--regid=61009", "--clear-groups"]


def command(scenario, *options, mpi="mpich", ranks=1):
    return [*mpirun(mpi), "-n", ranks, MPIWATCH, *(options or ["--hotspots"]),
            program(mpi, "hotspots"), scenario]


def collect(scenario, *options, status=0, env=None, out="out", **launch):
    done = run(*command(scenario, *options, **launch), status=status,
               env={"MPIWATCH_DIR": out, **LIBRARIES, **(env or {})})
    return query(out), known_answers(done.stdout)


def times(report, key="time_s"):
    return {row["function"]: row[key] for row in report["hotspots"]}


def near(seconds):
    """A hypervisor's steal is in the samples' clock, and not in a thread's."""
    return approx(seconds, rel=0.1, abs=4 * PERIOD_S)


def code_s(report):
    return sum(row["time_s"] for row in report["hotspots"] if row["kind"] in ("code", "unnamed"))


def text(*arguments):
    return " ".join(run(AGGCTL, *arguments).stdout.split())


@pytest.mark.alone
def test_known_shares_with_a_late_thread_and_late_libraries(mpi):
    report, known = collect("shares", mpi=mpi, ranks=2)
    names = known[0].keys() - {"rank"}
    whole_s = sum(own[name] for own in known for name in names)
    rows = by("function", report["hotspots"])
    for name in names:
        row, truths = rows[name], [own[name] for own in known]
        assert row["time_s"] / code_s(report) == approx(sum(truths) / whole_s, abs=0.03)
        assert (row["ranks"], row["min_s"], row["max_s"]) == (2, near(min(truths)),
                                                              near(max(truths)))
        assert row["main_s"] == (0 if name == "in_thread" else approx(row["time_s"]))
    assert (rows["beta"]["min_rank"], rows["beta"]["max_rank"]) == (0, 1)
    assert Path(rows["late_2"]["module"]).name == "liblate-2.so"
    source = Path(rows["alpha"]["file"]).read_text().splitlines()
    assert source[rows["alpha"]["line"] - 1] == "BURNER(alpha)"
    assert rows["MPI_Barrier"]["time_s"] == approx(
        by("name", report["functions"])["MPI_Barrier"]["time_s"])
    assert sum(times(report, "main_s").values()) == approx(
        sum(rank["wall_s"] for rank in report["ranks"]), rel=0.05)

    slowest = report["summary"]["slowest_rank"]
    assert rows["beta"]["slowest_extra_s"] == approx(
        known[slowest]["beta"] - known[1 - slowest]["beta"], abs=0.1)
    only = query("out", "--ranks", "1")
    assert times(only)["beta"] == approx(rows["beta"]["max_s"])
    table = run(AGGCTL, "query", "out", "--view=hotspots", "--format=csv").stdout
    assert float(by("function", csv.DictReader(io.StringIO(table)))["beta"]["time_s"]) == approx(
        rows["beta"]["time_s"])


@pytest.mark.alone
def test_what_runs_inside_a_call_is_that_calls(mpi):
    report, [known] = collect("inside_mpi", mpi=mpi)
    rows = times(report)
    assert "in_callback" not in rows and rows["MPI_Comm_dup"] > 0.55
    assert rows["MPI_Allgather"] > 0.4
    assert rows["alpha"] == near(known["alpha"])
    assert code_s(report) - rows["alpha"] < 6 * PERIOD_S


@pytest.mark.alone
def test_system_time_is_the_kernels_row():
    report, [known] = collect("in_kernel")
    rows = times(report)
    assert (rows["(kernel)"], rows["alpha"]) == (near(known["kernel"]), near(known["alpha"]))


@pytest.mark.alone
def test_a_rank_that_waits_for_its_writes_is_blocked(mpi):
    report, known = collect("writes", "--hotspots=1", mpi=mpi, ranks=2)
    assert [rank["rank"] for rank in report["hotspot_ranks"]] == [1]
    assert 0.5 < times(report)["(off the CPU: blocked)"] < known[1]["written_s"] + 0.1
    assert "alpha" not in times(report)
    assert "Rank 1 is blocked outside MPI" in text("query", "out", "--view", "hotspots")


@pytest.mark.alone
@pytest.mark.parametrize("policy", ["active", "passive"])
def test_an_idle_openmp_thread_is_waiting(policy):
    run("mpicc.mpich", "-O2", "-fopenmp", ROOT / "tests/programs/openmp/uneven.c", "-o", "uneven")
    [known] = known_answers(run(MPIWATCH, "--hotspots", "--dir=out", "./uneven",
                                env={"OMP_WAIT_POLICY": policy, "OMP_PROC_BIND": "true"}).stdout)
    report = query("out")
    assert times(report)["in_team"] == near(known["in_team"]) == code_s(report)
    assert times(report)["(OpenMP waiting)"] > 0.9 * abs(known["idle_s"])


def start_at(site, scenario, **env):
    process = start(*command(scenario), env={**site.env, **LIBRARIES, "MPIWATCH_JOB": 1, **env})
    site.report("1", until=lambda report: report["coverage"]["ranks_sampled"])
    return process


@pytest.mark.alone
def test_a_killed_rank_keeps_what_it_did_with_no_call(site):
    process = start_at(site, "killed")
    Path("go").touch()
    [known] = known_answers(finish(process, status=None).stdout)
    report = site.report("1")
    assert report["state"] == "aborted"
    assert (times(report)["alpha"], times(report)["late_1"]) == (near(known["alpha"]),
                                                                 near(known["late_1"]))
    assert not any("--hotspots" in note for note in report["notes"])


@pytest.mark.alone
def test_what_a_stopped_agent_misses_is_shown(site):
    """The ring holds 10.3 s of samples."""
    process = start_at(site, "killed", OUTLASTS_RING=1)
    site.agent.process.send_signal(signal.SIGSTOP)
    Path("go").touch()
    assert process.stdout.readline().startswith("known")
    site.agent.process.send_signal(signal.SIGCONT)
    site.report("1", until=lambda report: times(report).get("alpha", 0) > 10)
    Path("die").touch()
    finish(process, status=None)
    report = site.report("1")
    assert times(report)["alpha"] == approx(10.3, abs=0.2)
    assert report["hotspot_ranks"][0]["sampled_pct"] < 99 and "(not sampled)" in times(report)
    assert any(note.startswith("--hotspots missed") for note in report["notes"])


@pytest.mark.alone
def test_sampling_goes_on_under_a_new_agent(site):
    process = start_at(site, "until_told")
    before = site.report("1", until=lambda report: times(report).get("alpha", 0) > 0.25)
    site.agent.stop()
    site.agent.start()
    maps = Path(f"/proc/{site.agent.process.pid}/maps")
    eventually(lambda: "perf_event" in maps.read_text(), "new samplers")
    Path("go").touch()
    [known] = known_answers(finish(process).stdout)
    report = site.report("1")
    assert times(report)["alpha"] >= times(before)["alpha"]
    assert times(report)["beta"] == near(known["beta"])
    assert times(report)["(not sampled)"] > 1
    eventually(lambda: "perf_event" not in maps.read_text(), "the rings to go")


@pytest.mark.alone
@pytest.mark.skipif(SANITIZED, reason="ASan cannot run in a small address space")
def test_too_many_rings_cost_other_threads_and_not_the_run(site):
    """They would take 38 MiB, and this agent allows a user 32."""
    site.agent.stop()
    site.agent.command[:0] = ["prlimit", f"--as={256 << 20}"]
    site.agent.start()
    process = start(*command("waits", ranks=8), env={**site.env, "MPIWATCH_JOB": 1, "CROWDED": 1})
    try:
        site.report("1", until=lambda report: report["coverage"]["ranks_sampled"] == 8)
    finally:
        Path("go").touch()
        known = known_answers(finish(process).stdout)
    report = site.report("1")
    assert report["state"] == "finished"
    row = by("function", report["hotspots"])["alpha"]
    assert (row["min_s"], row["max_s"]) == (near(min(own["alpha"] for own in known)),
                                            near(max(own["alpha"] for own in known)))
    assert any("may lack some of the other threads" in note for note in report["notes"])


@pytest.mark.alone
def test_pauses_and_caps_bound_the_samples():
    report, [known] = collect("pauses", "--hotspots", "--start-paused")
    assert times(report)["alpha"] == near(known["alpha"]) and "unwanted" not in times(report)
    report, _ = collect("brief", "--hotspots", "--start-after=50ms", "--max-time=100ms", out="cut")
    assert sum(times(report, "main_s").values()) == approx(0.1, abs=4 * PERIOD_S)


def test_code_is_named_behind_over_a_thousand_libraries():
    """One hot library is the last that is loaded before MPI_Init, and one comes after it."""
    first, second = (LIBRARIES["LIBRARIES"] / f"liblate-{number}.so" for number in (1, 2))
    idle = [shutil.copy(second, f"./{number}.so") for number in range(1100)]
    run(MPIWATCH, "--hotspots", "--dir=out", "env", f"LD_PRELOAD={HOOK} {' '.join(idle)} {first}",
        program("mpich", "hotspots"), "shares", env=LIBRARIES)
    rows = by("function", query("out")["hotspots"])
    assert [Path(rows[name]["module"]).name for name in ("late_1", "late_2")] == [first.name,
                                                                                  second.name]


def test_the_samples_count_against_the_budget():
    whole, _ = collect("shares", out="whole")
    budget = whole["coverage"]["collected_bytes"] // 2
    report, _ = collect("shares", "--hotspots", f"--max-bytes={budget}B")
    stored = sum(path.stat().st_size for path in Path("out").iterdir())
    assert 0 < stored == report["coverage"]["collected_bytes"] <= budget


@pytest.mark.alone
def test_children_are_not_sampled_and_no_descriptor_stays():
    report, [known] = collect("forks", env={"MPIWATCH_HARDWARE_COUNTERS": 0})
    assert known["descriptors"] == 0
    assert times(report)["alpha"] == near(known["alpha"]) and "unwanted" not in times(report)


def test_a_refusal_is_explained_and_the_rest_collected():
    report, _ = collect("brief", env={"FILTERED": 1})
    assert report["hotspots"] == [] and "MPI_Barrier" in by("name", report["functions"])
    assert any("did not sample rank 0: a seccomp filter" in note for note in report["notes"])


@pytest.mark.alone
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
@needs_users_perf
def test_an_ordinary_user_with_no_locked_memory(folder):
    for name in ("bin", "lib"):
        shutil.copytree(BUILD / name, folder / name)
    shutil.copy(program("mpich", "hotspots"), folder)
    folder.chmod(0o777)
    done = run("prlimit", "--memlock=0", *STRANGER, "bin/aggctl", "run", "--hotspots",
               "--dir=out", "--", "./hotspots", "brief")
    assert times(query("out"))["alpha"] == near(known_answers(done.stdout)[0]["alpha"])
    assert re.search(r"^ *alpha +hotspots +hotspots.c:\d+", done.stderr, re.M)


@pytest.mark.alone
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
@needs_users_perf
def test_a_nodes_samplers_exceed_what_their_user_may_have_in_flight(site, folder):
    """A crowd of threads stands for a large node's CPUs: 6 ranks have 1,440 samplers for them."""
    ranks, threads = 6, 240
    shutil.copy(HOOK, folder)
    shutil.copy(program("mpich", "hotspots"), folder)
    site.agent.process.send_signal(signal.SIGSTOP)
    process = start("prlimit", "--nofile=1024", *STRANGER, *mpirun("mpich"), "-n", ranks, "env",
                    f"LD_PRELOAD={folder / HOOK.name}", "./hotspots", "sends_descriptors",
                    env={**site.env, "MPIWATCH_JOB": 1, "MPIWATCH_HOTSPOTS": "all", "CROWDED": 1})
    try:
        known = known_answers("".join(process.stdout.readline() for _ in range(ranks)))
        site.agent.process.send_signal(signal.SIGCONT)
        assert [own["sent"] for own in known] == [1] * ranks
        maps = Path(f"/proc/{site.agent.process.pid}/maps")
        eventually(lambda: maps.read_text().count("perf_event") > ranks * threads, "every ring")
    finally:
        Path("go").touch()
        finish(process)
    beta = by("function", site.report("1")["hotspots"])["beta"]
    assert (beta["min_s"], beta["max_s"]) == (near(min(own["beta"] for own in known)),
                                              near(max(own["beta"] for own in known)))


@pytest.mark.sanitized
def test_settings_as_people_give_them():
    assert "0-15,35" in run(MPIWATCH, "--hotspots=first", "true", status=2).stderr
    report, _ = collect("brief", "--label=x", env={"MPIWATCH_HOTSPOTS": " ALL\r"}, ranks=2)
    assert report["coverage"]["ranks_sampled"] == 2
    report, _ = collect("brief", "--hotspots=5", out="none")
    assert any("MPIWATCH_HOTSPOTS chooses none" in note for note in report["notes"])
    assert "None of these ranks was sampled" in text("query", "none", "--view", "hotspots")


@pytest.mark.alone
def test_a_missing_file_leaves_its_time_unnamed():
    shutil.copy(program("mpich", "hotspots"), "gone")
    done = run(MPIWATCH, "--hotspots", "--dir=out", "./gone", "brief")
    Path("gone").unlink()
    report = query("out")
    assert times(report)["(unnamed code in gone)"] == near(known_answers(done.stdout)[0]["alpha"])
    assert "its functions have no names" in report["hotspot_notes"][-1]


@pytest.mark.alone
def test_a_program_named_like_an_mpi_library_is_the_users():
    shutil.copy(program("mpich", "hotspots"), "mca_model")
    done = run(MPIWATCH, "--hotspots", "--dir=out", "./mca_model", "brief")
    assert times(query("out"))["alpha"] == near(known_answers(done.stdout)[0]["alpha"])


@pytest.mark.alone
def test_compare_lines_up_the_functions():
    first, _ = collect("brief", out="a")
    second, _ = collect("shares", out="b")
    comparison = aggctl_json("compare", "a/", "b/")
    assert compared(comparison, "hotspots", "rank_time_s", "alpha") == [
        approx(times(first)["alpha"]), approx(times(second)["alpha"])]
    assert compared(comparison, "hotspots", "rank_time_s", "beta")[0] == 0
    assert "Mean rank's hotspots" in text("compare", "a/", "b/")


@pytest.mark.alone
def test_lammps_agrees_with_its_own_table_and_with_perf():
    """A step lasts several periods, so that few samples give close shares."""
    script = (ROOT / "tests/bench/inputs/liquid.lammps").read_text()
    Path("in").write_text(script.replace("0 10", "0 20").replace("run 4000", "run 420")
                          .replace("every 20", "every 6"))
    run("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "997", "-o", "perf.data",
        MPIWATCH, "--hotspots", "--dir=out", "lmp", "-in", "in", "-screen", "none")
    report = query("out")
    ours = {name: 100 * time_s / code_s(report) for name, time_s in times(report).items()
            if name.startswith("LAMMPS_NS::")}
    log = Path("log.lammps").read_text()
    for section, prefix in [("Pair", "Pair"), ("Neigh", "(NPair|NBin|Neighbor)")]:
        own_pct = float(re.search(rf"^{section} .*\| *(\S+)$", log, re.M)[1])
        assert sum(share for name, share in ours.items()
                   if re.match(f"LAMMPS_NS::{prefix}", name)) == approx(own_pct, abs=5)

    listing = run("perf", "report", "--stdio", "--dsos=liblammps.so.0", "--sort=symbol",
                  "--percentage=relative", "-i", "perf.data").stdout
    theirs = re.findall(r"^ +(\S+)% +\[\.\] (LAMMPS_NS::\S+)", listing, re.M)[:5]
    assert list(ours)[:2] == [name for _, name in theirs[:2]]
    assert [ours.get(name, 0) for _, name in theirs] == [approx(float(share), abs=3)
                                                         for share, _ in theirs]

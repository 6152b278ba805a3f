"""Real Slurm with the TaskProlog on. The jobs, the agents and the aggregator are three users."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import manual
from harness import PROGRAMS, ROOT, Daemon, by, eventually, known_answers, run
from machine import needs_users_perf
from rig import NODES, USER_UID, Cluster, as_user, install, on

SRUN = {"openmpi": "srun --mpi=pmix", "mpich": "srun --mpi=pmi2"}
MPIRUN = {"openmpi": "mpirun.openmpi --bind-to none --map-by node",
          "mpich": "mpiexec.mpich -ppn 1 -genv UCX_TLS tcp,self -genv UCX_NET_DEVICES eth1"
                   " -genv KNOWN_SETTLE_MS 200"}
# Over TCP, MPICH sometimes hangs in MPI_Finalize, hooked or not. So it mostly keeps to one node.
NETWORK = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "eth1",
           "OMPI_MCA_oob_tcp_if_include": "eth0", "OMPI_MCA_rtc": "^hwloc",
           "UCX_TLS": "self,sm"}
TWO_NODES = ["--nodes=2", "--ntasks=2"]


class Slurm(Cluster):
    """The site collects in the partition "main". The user has another copy of mpiwatch in `own`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.own = install(folder / "own")
        self.work = folder / "work"
        run("install", "-d", "-o", USER_UID, self.work)
        self.off_file = folder / "off"
        snippet = folder / "share/mpiwatch/task-prolog"
        run("install", "-D", ROOT / "deploy/slurm/task-prolog", snippet)
        prolog = folder / "prolog"
        prolog.write_text(f"#!/bin/sh\n{snippet} --partitions=main --off-file={self.off_file}\n")
        prolog.chmod(0o755)
        self.user_env = {**self.env, **NETWORK, "SLURM_CONF": folder / "slurm/slurm.conf",
                         "HOME": self.work, "PATH": f"{self.bin}:{os.environ['PATH']}"}
        self.daemons = Daemon([ROOT / "tests/rig/slurm", folder / "slurm", prolog],
                              folder / "slurm.log", self.is_idle)

    def start(self):
        # Slurm wants a name for the user.
        passwd = self.folder / "passwd"
        passwd.write_text(Path("/etc/passwd").read_text()
                          + f"ada:x:{USER_UID}:{USER_UID}::{self.work}:/bin/sh\n")
        for node in NODES:
            run(*on(node), "mount", "--bind", passwd, "/etc/passwd")
        super().start()
        self.daemons.start()

    def stop(self):
        try:
            self.daemons.stop()
            super().stop()
        finally:
            for node in NODES:
                run(*on(node), "umount", "/etc/passwd")

    def is_idle(self):
        return (self.folder / "slurm/ctld.pid").exists() and self.user(
            "sinfo", "-h", "-p", "main", "-t", "idle", "-o", "%D", status=None).strip() == "2"

    def user(self, *command, status=0, **env):
        return run(*as_user(USER_UID), *command, env={**self.user_env, **env}, cwd=self.work,
                   status=status).stdout

    def submit(self, script, *options):
        path = self.folder / "script"
        path.write_text(f"#!/bin/sh -e\n{script}\n")
        path.chmod(0o644)
        return self.user("sbatch", "--parsable", "--output=%A.out", "--open-mode=append", *options,
                         path).strip()

    def output(self, job):
        path = self.work / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def wait(self, job):
        eventually(lambda: not self.user("squeue", "-h", "-j", job), f"the end of job {job}")

    def batch(self, script, *options):
        job = self.submit(script, *options)
        self.wait(job)
        states = set(self.user("squeue", "-h", "-j", job, "-t", "all", "-o", "%T").split())
        assert states == {"COMPLETED"}, self.output(job)
        return job

    def cancel_once_held(self, job):
        eventually(lambda: len(known_answers(self.output(job))) == 2, "both ranks")
        self.user("scancel", job)
        self.wait(job)

    def runs(self, count, *options):
        """Oldest first, once there are that many, and all have ended."""
        def probe():
            rows = self.ask("jobs", *options)["jobs"]
            return len(rows) == count and all(
                row["state"] != "running" and row["ranks_seen"] == row["world_size"]
                for row in rows) and rows[::-1]
        return eventually(probe, f"{count} runs with {options}")

    def ask_without_site(self, *arguments):
        return json.loads(self.user("aggctl", *arguments, "--format=json", MPIWATCH_SERVER=""))


@pytest.fixture(scope="module")
def slurm():
    if "CLUSTER_DIR" not in os.environ:
        pytest.skip("needs root, to run under tests/rig/cluster")
    with tempfile.TemporaryDirectory(prefix="mpiwatch-test-") as name, \
            pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        patch.chdir(folder)
        slurm = Slurm(folder)
        try:
            slurm.start()
            yield slurm
        finally:
            slurm.stop()


def sends(report):
    return by("name", report["functions"])["MPI_Send"]["calls"]


def test_each_step_is_a_run_with_slurms_names(slurm):
    name = "it's 100% $HOME"
    job = slurm.batch(f"""{SRUN['openmpi']} known.openmpi --messages=1
                          srun true
                          {SRUN['mpich']} -N1 -n2 --overcommit known.mpich --messages=3""",
                      *TWO_NODES, f"--job-name={name}", "--account=ice")
    rows = slurm.runs(2, "--job", job)
    assert [(row["step"], row["nodes"], row["state"]) for row in rows] == [
        ("0", 2, "finished"), ("2", 1, "finished")]
    assert {(row["user"], row["job_name"], row["account"], row["partition"]) for row in rows} == {
        ("ada", name, "ice", "main")}
    assert [sends(slurm.report(f"{job}.{step}")) for step in (0, 2)] == [2, 6]
    assert slurm.runs(2, "--job-name", name, "--account=ICE", "--partition=main") == rows
    for other in ["--job-name=it%", "--account=fire", "--partition=quiet"]:
        assert slurm.ask("jobs", "--job", job, other)["total"] == 0
    assert f"name {name}, step 2, account ice, partition main" in slurm.user(
        "aggctl", "query", f"{job}.2")
    table = slurm.user("aggctl", "jobs", "--scheduler", "--job", f"{job}.2")
    assert f"ada {name} ice main finished 2" in " ".join(table.split())


def test_the_manuals_join_of_an_export_with_sacct(slurm):
    """This Slurm has no slurmdbd, so sacct reads its log of completed jobs, which takes root."""
    step = f"{SRUN['openmpi']} known.openmpi --work=100,0"
    array = slurm.batch(f"echo raw $SLURM_JOB_ID; {step}; {step}", "--array=1,2", *TWO_NODES)
    slurm.runs(4, "--job", array)
    eventually(lambda: slurm.ask("jobs", "--by=job", "--job", array)["all"]["runs"] == 4, "sums")
    script = "".join(manual.examples("export.md", "sh"))
    text = run("bash", "-ec", 'sacct() { command sacct --completion "$@"; }\n' + script,
               env=slurm.user_env).stdout
    rows = {line.split("|")[0]: line.split("|")[1:] for line in text.splitlines()}
    raw_ids = [line.split()[1] for line in slurm.output(array).splitlines() if line[:4] == "raw "]
    assert [rows[raw][:3] for raw in raw_ids] == [["2", "COMPLETED", "2"]] * 2
    assert sum(float(rows[raw][3]) for raw in raw_ids) * 3600 == pytest.approx(
        slurm.ask("jobs", "--by=job", "--job", array)["all"]["lost_core_s"])


def test_srun_alone_with_several_programs(slurm):
    shutil.copy(slurm.bin / "known.openmpi", slurm.work / "air")
    (slurm.work / "programs").write_text("0-1 known.openmpi --messages=2\n2 ./air --messages=2\n")
    slurm.user(*SRUN["openmpi"].split(), "-N2", "-n3", "-J", "coupled", "--multi-prog", "programs")
    [row] = slurm.runs(1, "--job-name=coupled")
    report = slurm.report(row["job"])
    assert [(row["program"], row["ranks"]) for row in report["programs"]] == [
        ("known.openmpi", 2), ("air", 1)]
    assert sends(report) == 6


@pytest.mark.parametrize("mpi", MPIRUN)
def test_mpirun_has_the_step_of_its_daemons(slurm, mpi):
    job = slurm.submit(f"srun true\n{MPIRUN[mpi]} -n 2 known.{mpi} --messages=4 --hold=never",
                       *TWO_NODES)
    slurm.cancel_once_held(job)
    [row] = slurm.runs(1, "--job", job)
    report = slurm.report(f"{job}.1")
    assert (row["step"], report["step"], row["nodes"], sends(report)) == ("1", "1", 2, 8)


def test_an_array_task_is_found_by_each_of_its_ids(slurm):
    array = slurm.batch(f"""echo raw $SLURM_ARRAY_TASK_ID $SLURM_JOB_ID
                            {SRUN['openmpi']} known.openmpi --messages=$SLURM_ARRAY_TASK_ID""",
                        "--array=3,7")
    assert {row["job"] for row in slurm.runs(2, "--job", array)} == {f"{array}_3", f"{array}_7"}
    raw_ids = dict(line.split()[1:] for line in slurm.output(array).splitlines() if "raw" in line)
    for task in ("3", "7"):
        for typed in (f"{array}_{task}", f"{array}_{task}.0", raw_ids[task]):
            report = slurm.report(typed)
            assert (report["array_task"], sends(report)) == (task, int(task))
        [row] = slurm.runs(1, "--job", array, "--array-task", task)
        assert row["raw_job"] == raw_ids[task]


def test_a_job_that_an_array_task_submits_has_its_own_id(slurm):
    array = slurm.batch("sbatch --parsable --wrap known.mpich", "--array=5")
    chained = slurm.output(array).strip()
    [row] = slurm.runs(1, "--job", chained)
    assert (row["job"], row["array_task"], row["step"]) == (chained, None, "batch")
    assert not [note for note in slurm.report(chained)["notes"] if "MPIWATCH_" in note]


def test_a_heterogeneous_job_is_one_run(slurm):
    program = "known.openmpi --messages=5"
    job = slurm.batch(f"{SRUN['openmpi']} {program} : {program}", "-w", "node1", ":", "-w", "node2")
    [row] = slurm.runs(1, "--job", f"{job}+1")
    assert (row["job"], row["nodes"], sends(slurm.report(f"{job}+0.0"))) == (job, 2, 10)


def test_a_requeued_job_has_a_run_for_each_start(slurm):
    job = slurm.submit(f"{SRUN['openmpi']} known.openmpi --hold=go$SLURM_RESTART_COUNT", *TWO_NODES)
    eventually(lambda: len(known_answers(slurm.output(job))) == 2, "the first start")
    (slurm.work / "go1").touch()
    slurm.user("scontrol", "requeue", job)
    slurm.wait(job)
    assert [row["state"] for row in slurm.runs(2, "--job", job)] == ["aborted", "finished"]


@pytest.mark.parametrize("prefix", ["", "mpiwatch --dir cancelled"], ids=["site", "folder"])
def test_a_cancelled_job_keeps_its_counts(slurm, prefix):
    job = slurm.submit(f"{SRUN['openmpi']} {prefix} known.openmpi --messages=6 --hold=never",
                       *TWO_NODES)
    slurm.cancel_once_held(job)
    report = (slurm.ask_without_site("query", "--from=cancelled") if prefix else slurm.report(job))
    assert (report["job"], report["state"], sends(report)) == (job, "aborted", 12)


def test_another_copy_of_mpiwatch_counts_each_call_once(slurm):
    own, program = slurm.own, "known.openmpi --messages=7"
    job = slurm.batch(f"""{SRUN['openmpi']} {own}/mpiwatch {program}
        {own}/aggctl run -- {SRUN['openmpi']} {own}/mpiwatch {program}
        {own}/aggctl run -- {SRUN['openmpi']} -N1 -n1 -w node1 {program}
        {own}/aggctl run -- {MPIRUN['openmpi']} -n 2 {own}/mpiwatch {program}""", *TWO_NODES)
    in_folder = [slurm.ask_without_site("query", f"{job}.{step}") for step in (1, 2, 3)]
    assert [(sends(report), report["runs"]) for report in in_folder] == [(14, 3), (7, 3), (14, 3)]
    [row] = slurm.runs(1, "--job", job)
    assert (row["step"], sends(slurm.report(job))) == ("0", 14)


def test_aggctl_run_collects_all_nodes_of_a_step_without_the_prefix(slurm):
    own, program = slurm.own, "known.openmpi --messages=7"
    job = slurm.batch(f"""{own}/aggctl run -- {SRUN['openmpi']} {program}
        {own}/aggctl run -- {MPIRUN['openmpi']} -n 2 {program}""", "--partition=quiet", *TWO_NODES)
    assert slurm.output(job).count("finished, 2 ranks on 2 nodes") == 2
    slurm.user(own / "aggctl", "run", "--dir", "alone", "--", *SRUN["openmpi"].split(), *TWO_NODES,
               *program.split())
    [row] = slurm.ask_without_site("jobs", "--from", "alone")["jobs"]
    assert (row["job_name"], row["nodes"]) == ("known.openmpi", 2)


def test_the_added_prefix_keeps_the_names_of_a_step_and_its_job(slurm):
    show = """sh -c 'echo "=$SLURM_JOB_NAME" $(squeue -h -o %j -s $SLURM_JOB_ID.$SLURM_STEP_ID)'"""
    job = slurm.batch("\n".join(f"{before} srun -n1 {option} {show}" for option in ("", "-J own")
                                for before in ("", f"{slurm.own}/aggctl run --")),
                      "--partition=quiet", "--job-name=a b")
    names = [line for line in slurm.output(job).splitlines() if line.startswith("=")]
    assert names == ["=a b sh", "=a b sh", "=own own", "=own own"]


def test_an_array_with_results_folders_and_no_site(slurm):
    array = slurm.batch(f"""export MPIWATCH_SOCKET=/nonexistent MPIWATCH_SERVER=
        {SRUN['openmpi']} {slurm.own}/mpiwatch known.openmpi --messages=$SLURM_ARRAY_TASK_ID
        aggctl query $SLURM_JOB_ID --format=json >task$SLURM_ARRAY_TASK_ID.json""",
                        "--array=1-2", "--partition=quiet", *TWO_NODES)
    rows = slurm.ask_without_site("jobs", "--job", array)["jobs"]
    assert sorted((row["array_task"], row["partition"]) for row in rows) == [
        ("1", "quiet"), ("2", "quiet")]
    inside = [json.loads((slurm.work / f"task{task}.json").read_text()) for task in (1, 2)]
    assert [sends(report) for report in inside] == [2, 4]
    assert slurm.ask_without_site("query", inside[0]["raw_job"])["job"] == f"{array}_1"


def test_the_prolog_spares_other_partitions_and_obeys_the_switch(slurm):
    def preload(*options):
        return slurm.user("srun", *options, "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6")
    assert preload() == f"libm.so.6:{slurm.folder}/lib/libmpiwatch.so\n"
    assert preload("--partition=quiet") == "libm.so.6\n"
    job = slurm.submit("""echo "script $LD_PRELOAD"
                          until [ -e switched ]; do sleep 0.1; done
                          srun sh -c 'echo "step [$LD_PRELOAD]"'""")
    eventually(lambda: "libmpiwatch" in slurm.output(job), "the batch script")
    slurm.off_file.touch()
    try:
        (slurm.work / "switched").touch()
        assert preload() == "libm.so.6\n"
        slurm.wait(job)
    finally:
        slurm.off_file.unlink()
    assert "step []" in slurm.output(job)


@needs_users_perf
@pytest.mark.timed
def test_hotspots_of_the_one_rank_that_writes(slurm):
    shutil.copy(PROGRAMS / "openmpi/hotspots", slurm.bin / "model")
    (slurm.folder / "ranks.conf").write_text(
        "0-1 model writes\n2 mpiwatch --hotspots --name writer model writes\n")
    job = slurm.batch(f"{SRUN['openmpi']} --overcommit --multi-prog {slurm.folder}/ranks.conf",
                      "--nodes=2", "--ntasks=3", "--overcommit")
    report = slurm.report(job)
    rows = by("function", report["hotspots"])
    assert [rank["rank"] for rank in report["hotspot_ranks"]] == [2]
    assert {"MPI_Recv", "MPI_Barrier"} <= rows.keys()
    assert not any(name.startswith(("opal_", "ompi_", "mca_")) for name in rows)
    written_s = known_answers(slurm.output(job))[2]["written_s"]
    off_cpu_s = sum(row["time_s"] for name, row in rows.items() if name.startswith("(off the CPU"))
    assert off_cpu_s > 0.9 * written_s and rows["(off the CPU: blocked)"]["time_s"] > 1
    text = " ".join(slurm.user("aggctl", "query", job, "--view", "hotspots").split())
    assert "Rank 2 is blocked outside MPI" in text and "MPI_Recv" in text

"""Real applications give the same results under the hook, and it agrees with their own figures."""

import re
from pathlib import Path

import pytest

from harness import HOOK, by, mpirun, program, run

pytestmark = pytest.mark.alone

MELT = "/usr/share/lammps/examples/melt/in.melt"
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
SOL 216
"""
DYNAMICS = """nsteps = 200
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
nstcalcenergy = 10
nstenergy = 10
gen-vel = yes
gen-seed = 1
"""
MONITORING = {"OMPI_MCA_pml": "ob1,monitoring", "OMPI_MCA_pml_monitoring_enable": 2,
              "OMPI_MCA_pml_monitoring_enable_output": 3,
              "OMPI_MCA_pml_monitoring_filename": "monitored",
              # The messages of the linear all-to-all would be taken for the user's.
              "OMPI_MCA_coll_tuned_use_dynamic_rules": 1,
              "OMPI_MCA_coll_tuned_alltoall_algorithm": "pairwise",
              "OMPI_MCA_coll_tuned_alltoallv_algorithm": "pairwise"}


def bare(*command):
    run(*mpirun("openmpi"), "-n", 2, *command)


def hooked(site, *command, ranks=2, **env):
    run(*mpirun("openmpi"), "-n", ranks, "env", f"LD_PRELOAD={HOOK}", *command,
        env={**site.env, "MPIWATCH_JOB": 1, **env})
    report = site.report("1")
    assert report["state"] == "finished"
    return report


def point_to_point(report, figure):
    return sum(row[figure] for row in report["functions"]
               if re.match("MPI_I?s?(send|recv)", row["name"], re.I))


def test_gromacs_gives_the_same_energies(site):
    Path("topol.top").write_text(WATER)
    Path("grompp.mdp").write_text(DYNAMICS)
    run("gmx_mpi", "grompp", "-c", "/usr/share/gromacs/top/spc216.gro")
    mdrun = ["gmx_mpi", "mdrun", "-s", "topol.tpr", "-reprod", "-ntomp", 1, "-nb", "cpu", "-deffnm"]
    bare(*mdrun, "bare")
    report = hooked(site, *mdrun, "hooked")
    for result in ("edr", "gro"):
        assert Path(f"hooked.{result}").read_bytes() == Path(f"bare.{result}").read_bytes()

    log = Path("hooked.log").read_text()
    steps = int(re.search(r"^ PME mesh +\d+ +\d+ +(\d+)", log, re.M)[1])
    # On each rank, each step transposes the mesh there and back.
    assert by("name", report["functions"])["MPI_Alltoall"]["calls"] >= 2 * 2 * steps > 0
    assert point_to_point(report, "sent_bytes") == point_to_point(report, "received_bytes") > 0
    wall_s = float(re.search(r"^ +Time: +\S+ +(\S+)", log, re.M)[1])
    assert all(rank["compute_s"] + rank["mpi_s"] >= wall_s for rank in report["ranks"])


def hpcc_results():
    output = Path("hpccoutf.txt")
    results = dict(re.findall(r"^(\w+)=(\S+)$", output.read_text(), re.M))
    output.unlink()
    return results


def test_hpcc_gives_the_same_residuals(site):
    lines = HPCC_INPUT.read_text().splitlines()
    lines[5], lines[10] = "300 Ns", "1 Ps"
    Path("hpccinf.txt").write_text("\n".join(lines) + "\n")
    bare("hpcc")
    expected = hpcc_results()
    report = hooked(site, "hpcc")
    results = hpcc_results()
    assert results["Success"] == "1"
    for name in ("HPL_RnormI", "HPL_Xnorm1", "PTRANS_residual", "MPIFFT_maxErr",
                 "MPIRandomAccess_Errors", "MPIRandomAccess_LCG_Errors"):
        assert results[name] == expected[name], name

    assert point_to_point(report, "sent_bytes") == point_to_point(report, "received_bytes") > 0
    # Each of the two RandomAccess kernels polls at least once for each update that it makes.
    updates = sum(int(results[f"MPIRandomAccess{kind}_ExeUpdates"]) for kind in ("", "_LCG"))
    functions = by("name", report["functions"])
    assert functions["MPI_Testany"]["calls"] >= updates > 0


@pytest.mark.parametrize("ranks, command", [
    (4, ["lmp", "-in", MELT, "-screen", "none"]),
    (4, [program("openmpi", "random"), 1, 300, "monitored"])], ids=["lammps", "random"])
def test_peers_agree_with_open_mpis_own_monitoring(site, ranks, command):
    report = hooked(site, *command, ranks=ranks, **MONITORING)
    text = "".join(path.read_text() for path in Path().glob("monitored.*.prof"))
    monitored = {(int(source), int(target)): (int(messages), int(size))
                 for source, target, size, messages
                 in re.findall(r"^E\t(\d+)\t(\d+)\t(\d+) bytes\t(\d+) msgs", text, re.M)}
    assert len(monitored) >= 2 * ranks
    assert {(row["from"], row["to"]): (row["messages"], row["bytes"])
            for row in report["peers"]} == monitored

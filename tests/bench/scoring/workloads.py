"""Small inputs for real applications, as Debian builds them for Open MPI.

Each function writes its input into an empty folder and returns the command of a rank. A length of
1 takes a few seconds on two cores."""

import gzip
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import harness
from scoring.launch import output_of

INPUTS = Path(__file__).resolve().parents[1] / "inputs"
PYTHON = "/usr/bin/python3"
MODULES = Path("/usr/lib/python3/dist-packages")
HPCC_EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
PETSC_EXAMPLE = "/usr/share/petsc/*/share/petsc/examples/src/ksp/ksp/tutorials/ex45.c"
CAVITY = "/usr/share/doc/openfoam-examples/examples/incompressible/icoFoam/cavity/cavity"
OPENFOAM = ["env", "WM_PROJECT_DIR=/usr/share/openfoam"]
Command = list[object]


def found(pattern: str) -> list[Path]:
    return sorted(Path("/").glob(pattern.lstrip("/")))


def rewrite(source: Path, target: Path, changes: dict[str, str]) -> None:
    text = source.read_text()
    for pattern, replacement in changes.items():
        text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
        assert count, f"{source} has no {pattern}"
    target.write_text(text)


def lammps(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    rewrite(INPUTS / "liquid.lammps", folder / "in", {r"^run .*": f"run {5000 * length}"})
    return ["lmp", "-in", "in", "-screen", "none"]


def lammps_uneven(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    rewrite(harness.ROOT / "deploy/demo.lammps", folder / "in",
            {r"^run .*": f"run {4500 * length}", r"^processors .*": "processors 2 * 1"})
    return ["lmp", "-in", "in", "-screen", "none"]


def gromacs(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    shutil.copy(INPUTS / "water.top", folder)
    for step in (["solvate", "-cs", "spc216.gro", "-box", 3, 3, 3, "-o", "box", "-p", "water"],
                 ["grompp", "-f", INPUTS / "relax.mdp", "-c", "box", "-p", "water", "-o", "relax"],
                 ["mdrun", "-nt", 1, "-deffnm", "relax"],
                 ["grompp", "-f", INPUTS / "water.mdp", "-c", "relax.gro", "-p", "water",
                  "-o", "water"]):
        output_of(["gmx", "-nobackup", *step], folder)
    return ["gmx_mpi", "-nobackup", "mdrun", "-deffnm", "water", "-ntomp", 1, "-nb", "cpu",
            "-notunepme", "-pin", "off", "-nsteps", 3500 * length]


def hpcc(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    lines = HPCC_EXAMPLE.read_text().splitlines()
    order = 2600 if (ranks, nodes) == (2, 1) else 1200  # else RandomAccess takes far longer
    lines[5], lines[10] = f"{round(order * length ** 0.5)} Ns", f"{ranks // 2} Ps"
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    return ["hpcc"]


def cp2k(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    rewrite(INPUTS / "water.cp2k", folder / "in", {r"STEPS 1$": f"STEPS {2 * length - 1}"})
    return ["cp2k.psmp", "-i", "in"]


def petsc(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    flags = output_of(["pkg-config", "--cflags", "--libs", "PETSc"]).split()
    output_of(["mpicc.openmpi", "-g", "-O2", found(PETSC_EXAMPLE)[-1], "-o", "ex45", *flags, "-lm"],
              folder)
    return [folder / "ex45", "-da_grid_x", 100, "-da_grid_y", 100, "-da_grid_z", 100,
            "-ksp_type", "cg", "-pc_type", "jacobi", "-ksp_max_it", 600 * length,
            "-ksp_convergence_test", "skip"]


def openfoam(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    shutil.copytree(CAVITY, folder, dirs_exist_ok=True)
    for packed in list(folder.rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    mesh, control = folder / "system/blockMeshDict", folder / "system/controlDict"
    rewrite(mesh, mesh, {r"\(20 20 1\)": "(200 200 1)"})
    rewrite(control, control, {r"^deltaT.*": "deltaT 0.0002;",
                               r"^endTime.*": f"endTime {0.004 * length:g};"})
    (folder / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        f"numberOfSubdomains {ranks}; method simple;\n"
        f"simpleCoeffs {{ n (1 {ranks} 1); delta 0.001; }}\n")
    for tool in "blockMesh", "decomposePar":
        output_of([*OPENFOAM, tool], folder)
    return [*OPENFOAM, "icoFoam", "-parallel"]


def meep(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    return [PYTHON, INPUTS / "half_metal.py", 25 * length]


def h5py(folder: Path, ranks: int, nodes: int, length: int) -> Command:
    return [PYTHON, INPUTS / "columns.py", 8 * length]


@dataclass
class Workload:
    prepare: Callable[[Path, int, int, int], Command]
    packages: str
    needs: list[str]  # programs, or patterns of paths

    def is_installed(self) -> bool:
        return all(found(need) if "/" in need else shutil.which(need) for need in self.needs)


WORKLOADS = {
    "lammps": Workload(lammps, "lammps", ["lmp"]),
    "lammps-uneven": Workload(lammps_uneven, "lammps", ["lmp"]),
    "gromacs": Workload(gromacs, "gromacs", ["gmx", "gmx_mpi"]),
    "hpcc": Workload(hpcc, "hpcc", ["hpcc", str(HPCC_EXAMPLE)]),
    "cp2k": Workload(cp2k, "cp2k cp2k-data", ["cp2k.psmp", "/usr/share/cp2k/GTH_POTENTIALS"]),
    "petsc": Workload(petsc, "libpetsc-real-dev libpetsc3.18-dev-examples",
                      [PETSC_EXAMPLE, "/usr/lib/*/pkgconfig/PETSc.pc"]),
    "openfoam": Workload(openfoam, "openfoam openfoam-examples", ["icoFoam", CAVITY]),
    "meep": Workload(meep, "python3-meep-openmpi python3-matplotlib",
                     [f"{MODULES}/meep/_meep*", "/usr/share/doc/python3-meep-openmpi",
                      f"{MODULES}/matplotlib"]),
    "h5py": Workload(h5py, "python3-h5py-mpi", [f"{MODULES}/h5py/_debian_h5py_mpi"]),
}

"""The MPIs of `tests/run other-mpis`, whose environments are in the folder MPIWATCH_OTHER_MPIS."""

import os
from pathlib import Path

FOLDER = os.environ.get("MPIWATCH_OTHER_MPIS")
# Each name's environment. tests/programs/CMakeLists.txt builds the programs under the same names.
ENVIRONMENTS = {"openmpi-5": "openmpi-5", "mpich-4.3": "mpich-4.3", "mpich-5": "mpich-5",
                "mpich-5-abi": "mpich-5", "mvapich": "mvapich", "intel": "impi_rt",
                "intel-abi": "impi_rt"}


def home(mpi):
    return Path(FOLDER).resolve() / ENVIRONMENTS[mpi]


def mpirun(mpi, link="lo"):
    """What does not go through shared memory goes over `link`."""
    launcher = home(mpi) / "bin/mpiexec"
    if mpi == "openmpi-5":
        return [launcher, "--bind-to", "none", "--oversubscribe", "--mca", "btl", "self,sm,tcp",
                "--mca", "btl_tcp_if_include", link]
    settings = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": link, "UCX_TLS": "self,sm,tcp",
                "UCX_NET_DEVICES": link}
    if mpi.startswith("intel"):
        settings |= {"I_MPI_ROOT": home(mpi), "FI_PROVIDER_PATH": home(mpi) / "lib",
                     "I_MPI_PIN": "off", "I_MPI_SPAWN": "on"}
    return [launcher, *(word for name, value in settings.items()
                        for word in ("-genv", name, value))]

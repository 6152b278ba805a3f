"""One program in every language gives the figures that its source says."""

import sys

import pytest

from bindings import BUILDS, SOURCES, check
from harness import program, run


def test_c(site, mpi):
    check(site, mpi, program(mpi, "bindings"))


@pytest.mark.parametrize("binding", BUILDS)
def test_compiled_bindings(site, mpi, binding):
    compiler, *arguments = BUILDS[binding]
    run(f"{compiler}.{mpi}", *arguments, "-o", "bindings")
    check(site, mpi, "./bindings")


def test_mpi4py(site):
    check(site, "openmpi", "MPI4PY_RC_THREADS=0", sys.executable, SOURCES / "bindings/bindings.py")

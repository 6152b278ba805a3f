"""A pytest plugin by which the system tests compile for AArch64, and run what they compile under
qemu. It changes their commands, so the kernel needs no binfmt_misc entry."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402

SYSROOT = harness.BUILD / "root"
EMULATE = harness.BUILD / "bin/emulate"
SIGNED = "-mbranch-protection=standard"
COMPILERS = {"cc": "gcc", "gcc": "gcc", "mpicc": "gcc", "g++": "g++", "mpicxx": "g++",
             "mpifort": "gfortran", "mpif90": "gfortran", "clang": "clang"}
PYTHON = SYSROOT / "usr/bin/python3"
TOOLS = {"addr2line", "nm", "objcopy", "objdump", "readelf", "strip"}
ELF_MACHINE, AARCH64 = slice(18, 20), (183).to_bytes(2, "little")

# The tests that cannot hold under qemu, by the cause.
LEFT_OUT = {
    "the rank starts another program":
        "spawned_world|another_world|stand_in_and_a_real_mpi|python_callback_of_the_loader",
    "its program has x86-64 code": "guard_page_above_a_stack",
    "the sanitizers do not run under it": "address_sanitizer|leak_checker",
    "the hook is loaded into this machine's programs":
        "without_mpi_is_as_bare|a_compiler_makes|preloaded_into_the_launcher",
    "qemu 7.2 dies when a forked child starts a thread": "gcc-forks",
    "qemu keeps the address space to itself": "brief_threads|too_little_left",
    "qemu's memory counts as the rank's": "pages_that_its_ranks_share",
    "they time a spin, which emulation distorts": "spinning_is_mpi_time|distrusts_the_cpu_counter",
    "they read this machine's MPI and sources":
        "matches_its_prototype|left_unwrapped|_mpi_3|clang_accepts",
}

os.environ.update({
    "QEMU_LD_PREFIX": str(SYSROOT),
    # The same signatures in the same bits, by a cipher that is much quicker to emulate.
    "QEMU_CPU": "max,pauth-impdef=on,sve=off",
    # The ranks would otherwise share locks with this machine's mpirun, whose layout differs.
    "PMIX_MCA_gds": "hash",
    # qemu-user lacks the calls that copy between processes.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "emulated",
    "UCX_TLS": "self,posix",
})


def mpi_flags(mpi, compiler):
    package = {"openmpi": ("ompi-c", "ompi-fort"), "mpich": ("mpich", "mpich-fort")}[mpi]
    path = SYSROOT / f"pkgconfig/{package[compiler == 'gfortran']}.pc"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", path], text=True)
    return ["-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", *flags.split()]


def is_aarch64_program(word):
    if not (os.path.isfile(word) and os.access(word, os.X_OK)) or ".so" in Path(word).suffixes:
        return False
    with open(word, "rb") as file:
        head = file.read(ELF_MACHINE.stop)
    return head.startswith(b"\x7fELF") and head[ELF_MACHINE] == AARCH64


def cross_compilation(compiler, mpi, arguments):
    if compiler == "clang" or "-cc=clang" in arguments:
        command = ["clang", "--target=aarch64-linux-gnu", "-Qunused-arguments",
                   f"-L{SYSROOT}/usr/lib/llvm-14/lib"]
    else:
        command = [f"aarch64-linux-gnu-{compiler}"]
    return [*command, SIGNED, *(word for word in arguments if word != "-cc=clang"),
            *(mpi_flags(mpi, compiler) if mpi else [])]


def emulated(command, words=harness.words):
    first, *rest = command = [str(PYTHON) if word == sys.executable else word
                              for word in words(command)]
    name, _, mpi = first.partition(".")
    if name in COMPILERS:
        return cross_compilation(COMPILERS[name], mpi, rest)
    if first in TOOLS:
        return [f"aarch64-linux-gnu-{first}", *rest]
    return [part for word in command for part in (
        [str(EMULATE), word] if isinstance(word, str) and is_aarch64_program(word) else [word])]


harness.words = emulated


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not re.search("|".join(LEFT_OUT.values()), item.name)]

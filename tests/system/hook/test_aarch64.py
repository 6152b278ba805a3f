"""What is peculiar to AArch64. tests/aarch64/run runs these, with the hook's other tests."""

import re

import pytest

from bindings import check
from harness import HOOK, OPENMP, ROOT, known_answers, program, run

pytestmark = pytest.mark.usefixtures("folder")

SOURCES = ROOT / "tests/aarch64"
KIB = 1024


def test_the_machine_signs_return_addresses_and_its_counter_keeps_time():
    run("cc", "-D_GNU_SOURCE", f"-I{ROOT}", SOURCES / "machine.c", "-o", "machine")
    [known] = known_answers(run("./machine", env={"QEMU_PAGESIZE": 64 * KIB}).stdout)
    assert known["signed"] > 0 and known["page_bytes"] == 64 * KIB
    assert known["measured_hz"] == pytest.approx(known["stated_hz"], rel=0.001)


@pytest.mark.parametrize("library", [HOOK, OPENMP], ids=["hook", "openmp"])
def test_our_libraries_sign_theirs(library):
    assert "paciasp" in run("objdump", "--disassemble", "--section=.text", library).stdout


def test_counts_with_pages_of_64_kib(site, mpi):
    check(site, mpi, f"QEMU_PAGESIZE={64 * KIB}", program(mpi, "bindings"))


def perf_log(**env):
    run("mpicc.mpich", "-D_GNU_SOURCE", "-rdynamic", ROOT / "tests/programs/known.c",
        SOURCES / "perf_log.c", "-o", "known")
    # UCX would take over mmap.
    return run("./known", env={"LD_PRELOAD": HOOK, "UCX_MEM_EVENTS": "no", **env}).stdout


@pytest.mark.parametrize("page_kib, pages", [(4, 1 + 8), (16, 1 + 2), (64, 1 + 1)])
def test_a_ring_is_one_page_and_a_power_of_two_more(page_kib, pages):
    log = perf_log(MPIWATCH_HOTSPOTS="all", QEMU_PAGESIZE=page_kib * KIB)
    assert int(re.search(r"ring (\d+)", log)[1]) == pages * page_kib * KIB


def test_the_misses_are_the_last_levels():
    """As `perf stat -vv` shows cycles, instructions and LLC-load-misses."""
    assert set(re.findall(r"event (.*)", perf_log(MPIWATCH_HARDWARE_COUNTERS=1))) == {
        "0 0", "0 0x1", "3 0x10002"}

"""Under valgrind a program says the same with the hook as without, and is collected."""

import re

import pytest

from harness import HOOK, OPENMP, by, program, run
from machine import SOFT_PMU


@pytest.mark.parametrize("settings", [
    {}, {"MPIWATCH_HOTSPOTS": "all", "MPIWATCH_HARDWARE_COUNTERS": 1}], ids=["usual", "perf"])
def test_memcheck_has_nothing_to_add(site, settings):
    def complaints(**env):
        done = run("valgrind", "--quiet", "--leak-check=full", "--num-callers=1",
                   program("mpich", "known"), "--rounds=3", "--messages=2",
                   env={"HWLOC_PLUGINS_PATH": "/nonexistent", "UCX_TLS": "self", **env})
        return re.sub(r"(?m)^(==|--)\d+\1|0x\w+|loss record.*", "", done.stderr)

    hooked = complaints(LD_PRELOAD=f"{HOOK}:{OPENMP}:{SOFT_PMU}", MPIWATCH_JOB=1, **site.env,
                        **settings)
    assert hooked == complaints()
    report = site.report("1")
    assert report["state"] == "finished"
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 6

"""MPI_Abort is recognised by any route."""

import pytest

from harness import HOOK, by, mpirun, program, run


@pytest.mark.parametrize("route, env", [
    ("error_handler", {}), ("signal_handler", {}), ("signal_stack", {}), ("other_thread", {}),
    ("paused", {}), ("late", {"MPIWATCH_MAX_TIME": "0.1s"}), ("in_finalize", {}),
    ("slow_to_die", {})])
def test_the_rank_that_aborts_is_named(site, mpi, route, env):
    done = run(*mpirun(mpi), "-n", 2, "env", f"LD_PRELOAD={HOOK}", "MPIWATCH_JOB=1",
               program(mpi, "aborts"), route, env={**site.env, **env}, status=None)
    assert done.returncode != 0
    report = site.report("1")
    assert report["state"] == "aborted"
    finding = by("kind", report["findings"])["aborted"]
    assert "rank 1 on" in str(finding) and "called MPI_Abort" in str(finding)

"""Months, and the M that could be minutes."""

from harness import AGGCTL, MPIWATCH, aggctl_json, mpirun, program, run


def test_a_capital_m_is_refused_wherever_a_duration_is_read(folder):
    for command in ([MPIWATCH, "--max-time", "10M", "true"], [AGGCTL, "top", "--interval", "1M"],
                    [AGGCTL, "run", "--start-after", "10M", "--", "true"]):
        assert "could mean minutes or months" in run(*command, status=2).stderr
    run(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--dir", "out", "env", "MPIWATCH_MAX_TIME=10M",
        program("openmpi", "known"))
    notes = " ".join(aggctl_json("query", "out")["notes"])
    assert "MPIWATCH_MAX_TIME" in notes and "M could be either" in notes
    assert "minutes or months" in run(AGGCTL, "jobs", "--from", "out", "--since", "6M",
                                      status=2).stderr
    assert len(aggctl_json("jobs", "--from", "out", "--since", "6 months")["jobs"]) == 1

"""A time daemon that slews the clock changes no duration. A cap gives one of a known length."""

from pathlib import Path

import pytest

from harness import HOOK, ROOT, program, run
from machine import SANITIZED

CLOCK_SOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")

pytestmark = pytest.mark.skipif(
    not CLOCK_SOURCE.exists() or CLOCK_SOURCE.read_text() not in ("tsc\n", "arch_sys_counter\n"),
    reason="the ranks here count in CLOCK_MONOTONIC itself")


@pytest.fixture
def slewed(folder):
    library = folder / "slewed.so"
    run("cc", "-shared", "-fPIC", ROOT / "tests/programs/libraries/slewed_clock.c", "-o", library)
    return library


def check_capped_window(site, preload):
    run(program("mpich", "known"), "--work=700", "--rounds=1",
        env={**site.env, "LD_PRELOAD": preload, "MPIWATCH_JOB": 1, "MPIWATCH_MAX_TIME": "500ms"})
    assert site.report("1")["ranks"][0]["wall_s"] == pytest.approx(0.5, rel=0.005)


@pytest.mark.skipif(SANITIZED, reason="ASan cannot follow another preload")
def test_an_agent_that_starts_meanwhile(site, slewed):
    site.agent.stop()
    site.agent.command[:0] = ["env", f"LD_PRELOAD={slewed}"]
    site.agent.start()
    check_capped_window(site, HOOK)


def test_a_rank_that_starts_meanwhile(site, slewed):
    check_capped_window(site, f"{slewed}:{HOOK}")

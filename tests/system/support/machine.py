"""What this machine and this build allow a test."""

import os
from pathlib import Path

import pytest

import harness
from harness import PROGRAMS

SOFT_PMU = PROGRAMS / "libraries/libsoft-pmu.so"
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
ROOT_HAS_PERF = PARANOIA.exists() and "Seccomp:\t0" in Path("/proc/self/status").read_text()
USERS_HAVE_PERF = ROOT_HAS_PERF and int(PARANOIA.read_text()) <= 2
needs_perf = pytest.mark.skipif(not (ROOT_HAS_PERF if os.geteuid() == 0 else USERS_HAVE_PERF),
                                reason="this machine forbids perf_event_open")
needs_users_perf = pytest.mark.skipif(not USERS_HAVE_PERF,
                                      reason="this machine forbids its users perf_event_open")
SANITIZED = b"__asan_init" in harness.AGENTD.read_bytes()

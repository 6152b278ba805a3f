"""What took the cores from a test, by the kernel's account: a hypervisor, or another process."""

import collections
import contextlib
import operator
import os
import threading
from pathlib import Path

LOOK_GAP_S = 0.1
STRETCH_S = 0.5
SPOILING_STEAL_S = 0.025  # of one core, in one stretch. The kernel counts in steps of 10 ms.
SPOILING_RUN_S = 0.05  # of one process that was there before the test


def stolen_s():
    """Of each core."""
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()[1:]]
    return [int(row[8]) / os.sysconf("SC_CLK_TCK") for row in rows if row[0].startswith("cpu")]


def others_cpu_s():
    used_s = {}
    for path in Path("/proc").glob("[0-9]*/schedstat"):
        with contextlib.suppress(OSError):
            used_s[int(path.parent.name)] = int(path.read_text().split()[0]) / 1e9
    return {pid: seconds for pid, seconds in used_s.items() if pid != os.getpid()}


class Watch:
    """After the block, `found` says what disturbed it, or is None. Other processes count only
    against a test that was to run alone."""

    def __init__(self, is_alone):
        self.before_s = others_cpu_s() if is_alone else {}
        self.readings = collections.deque([stolen_s()], round(STRETCH_S / LOOK_GAP_S) + 1)
        self.found, self.is_over = None, threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def __enter__(self):
        self.thread.start()
        return self

    def watch(self):
        is_over = False
        while not is_over:
            is_over = self.is_over.wait(LOOK_GAP_S)
            self.readings.append(stolen_s())
            most_s = max(map(operator.sub, self.readings[-1], self.readings[0]))
            if most_s > SPOILING_STEAL_S:
                self.found = f"{most_s:.2f} s of a core were stolen within {STRETCH_S} s"

    def __exit__(self, *_):
        self.is_over.set()
        self.thread.join()
        after_s = others_cpu_s() if self.before_s else {}
        for pid in after_s.keys() & self.before_s.keys():
            if (used_s := after_s[pid] - self.before_s[pid]) > SPOILING_RUN_S:
                self.found = f"process {pid} ran for {used_s:.2f} s"

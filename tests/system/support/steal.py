"""How much CPU time a hypervisor takes from this machine, by the kernel's account."""

import collections
import operator
import os
import threading
from pathlib import Path

LOOK_GAP_S = 0.1
STRETCH_S = 0.5
SPOILING_SHARE = 0.05  # of one core, in one stretch


def stolen_s():
    """Of each core."""
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()[1:]]
    return [int(row[8]) / os.sysconf("SC_CLK_TCK") for row in rows if row[0].startswith("cpu")]


class Watch:
    """`worst_share` is the most that was taken in any STRETCH_S of the block."""

    def __enter__(self):
        self.readings = collections.deque([stolen_s()], round(STRETCH_S / LOOK_GAP_S) + 1)
        self.worst_share, self.is_over = 0, threading.Event()
        self.thread = threading.Thread(target=self.watch)
        self.thread.start()
        return self

    def watch(self):
        is_over = False
        while not is_over:
            is_over = self.is_over.wait(LOOK_GAP_S)
            self.readings.append(stolen_s())
            most_s = max(map(operator.sub, self.readings[-1], self.readings[0]))
            self.worst_share = max(self.worst_share, most_s / STRETCH_S)

    def __exit__(self, *_):
        self.is_over.set()
        self.thread.join()

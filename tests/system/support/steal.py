"""How much CPU time a hypervisor takes from this machine, by the kernel's account."""

import collections
import os
import threading
from pathlib import Path

LOOK_GAP_S = 0.1
STRETCH_S = 0.5
SPOILING_SHARE = 0.035  # of all cores, in one stretch


def stolen_s():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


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
            share = (self.readings[-1] - self.readings[0]) / (STRETCH_S * os.cpu_count())
            self.worst_share = max(self.worst_share, share)

    def __exit__(self, *_):
        self.is_over.set()
        self.thread.join()

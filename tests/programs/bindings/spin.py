"""Spins in five ways, and then sleeps and works between polls, each in a region of its own. Prints
the CPU seconds of each."""

import ctypes
import os
import time

from mpi4py import MPI

mark = ctypes.CDLL(None).MPI_Pcontrol
world = MPI.COMM_WORLD
requests = [world.irecv(source=0, tag=0) for _ in range(2)]


def work():
    sum(range(2000))
    requests[0].Test()


steps = [requests[0].test, world.Iprobe, lambda: MPI.Request.Testall(requests),
         lambda: world.Iprobe() or time.time(), lambda: world.Iprobe() or os.sched_yield(),
         lambda: world.Iprobe() or time.sleep(1e-4), work]
for region, step in enumerate(steps, 5):
    mark(region)
    began, until = time.thread_time(), time.monotonic() + 0.2
    while time.monotonic() < until:
        for _ in range(1000):
            step()
    print(time.thread_time() - began)
    mark(-region)
for request in requests:
    request.Cancel()
    request.Wait()

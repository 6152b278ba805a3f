"""Spins in three ways and then works between polls, each in a region of its own. Prints the CPU
seconds of each."""

import ctypes
import time

from mpi4py import MPI

mark = ctypes.CDLL(None).MPI_Pcontrol
world = MPI.COMM_WORLD
requests = [world.irecv(source=0, tag=0) for _ in range(2)]


def work():
    sum(range(2000))
    requests[0].Test()


steps = [requests[0].test, world.Iprobe, lambda: MPI.Request.Testall(requests), work]
for region, step in enumerate(steps, 5):
    mark(region)
    began = time.thread_time()
    while time.thread_time() - began < 0.3:
        for _ in range(1000):
            step()
    print(time.thread_time() - began)
    mark(-region)
for request in requests:
    request.Cancel()
    request.Wait()

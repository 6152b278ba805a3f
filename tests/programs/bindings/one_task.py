"""For `-m mpi4py.futures`: one task, so the master and all workers but one have nothing to do."""

import time

from mpi4py.futures import MPIPoolExecutor


def task(seconds):
    began = time.monotonic()
    while time.monotonic() - began < seconds:
        pass


if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        pool.submit(task, 1.0).result()

"""Writes 128 MB by columns through parallel HDF5, as many times as the argument says."""

import sys

import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rows, columns = 125000, 128 // world.size
mine = numpy.ones((rows, columns))
for _ in range(int(sys.argv[1])):
    with h5py.File("out.h5", "w", driver="mpio", comm=world) as file:
        dataset = file.create_dataset("a", (rows, columns * world.size), "f8")
        dataset[:, world.rank * columns:(world.rank + 1) * columns] = mine

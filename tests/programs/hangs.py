"""Rank 1 fails, and goes to MPI_Finalize. A test finds a line by the comment on it."""

from mpi4py import MPI


def meet():
    MPI.COMM_WORLD.Barrier()  # meet


for step in range(100):
    meet()
    if (step, MPI.COMM_WORLD.rank) == (50, 1):
        raise ValueError("bad input")
    meet()  # second

"""An uneven FDTD run in Meep: all the metal is in one half. The argument is its length."""

import sys

import meep as mp
from meep.materials import Au

mp.Simulation(
    cell_size=mp.Vector3(16, 6), resolution=50, boundary_layers=[mp.PML(0.5)],
    geometry=[mp.Block(mp.Vector3(6, 4), center=mp.Vector3(4, 0), material=Au)],
    sources=[mp.Source(mp.GaussianSource(1.0, fwidth=0.5), mp.Ez, center=mp.Vector3(-4, 0))],
    split_chunks_evenly=True, eps_averaging=False).run(until=float(sys.argv[1]))

"""Each launcher's ranks on two nodes are one run."""

import pytest

import other_mpis
from harness import AGGCTL, HOOK, MPIWATCH, by, eventually, program, query, run
from rig import NODES, ON


def across(mpi):
    launch, hosts = other_mpis.mpirun(mpi, "eth1"), ",".join(NODES)
    if mpi == "openmpi-5":
        return [*launch, "--prtemca", "plm_ssh_agent", ON, "-H", hosts]
    option = "-bootstrap" if mpi.startswith("intel") else "-launcher"
    return [launch[0], option, "ssh", f"{option}-exec", ON, "-iface", "eth0", "-hosts", hosts,
            "-ppn", 1, *launch[1:]]


def test_a_launch_is_named_without_a_guess(cluster, mpi):
    run(*across(mpi), "-n", 2, MPIWATCH, program(mpi, "known"), "--messages=5", env=cluster.env)
    [job] = {row["job"] for row in eventually(lambda: cluster.ask("jobs")["jobs"], "the job")}
    report = cluster.report(job)
    assert (report["runs"], report["notes"], report["state"]) == (1, [], "finished")
    assert [rank["node"] for rank in report["ranks"]] == NODES
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 10


def test_aggctl_run_collects_both_nodes_without_the_prefix(folder, mpi):
    run(AGGCTL, "run", "--dir", "out", "--", *across(mpi), "-n", 2, program(mpi, "known"),
        env={"CLUSTER_CLEAN_ENV": 1})
    assert [rank["node"] for rank in query("out")["ranks"]] == NODES


@pytest.mark.parametrize("mpi", ["mpich-4.3"])
def test_each_world_that_hydra_spawns_is_one_run(cluster, mpi):
    """The first has the parent's proxy on node1. The second's ranks lie the other way round."""
    run(*across(mpi), "-n", 1, program(mpi, "spawned_worlds"), ",".join(NODES[::-1]),
        env={**cluster.env, "LD_PRELOAD": HOOK})

    def ended():
        rows = cluster.ask("jobs")["jobs"]
        return sum(row["ranks_seen"] for row in rows if row["state"] == "finished") == 5 and rows
    assert sorted((row["programs"], row["ranks_seen"], row["nodes"])
                  for row in eventually(ended, "all ranks")) == [
        ("first", 2, 2), ("second", 2, 2), ("spawned_worlds", 1, 1)]

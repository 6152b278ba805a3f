"""Calls that reach MPI by other ways than the global scope, and programs that probe for them."""

import re
import shutil
import sys

import pytest

from harness import HOOK, PROGRAMS, by, mpirun, program, run

LIBRARIES = PROGRAMS / "libraries"
SONAMES = {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}


@pytest.fixture(params=list(SONAMES))
def debian_mpi(request):
    return request.param


def launch(mpi, site, *command, preload=HOOK, ranks=2):
    return run(*mpirun(mpi), "-n", ranks, "env", f"LD_PRELOAD={preload}", "MPIWATCH_JOB=1",
               *command, env=site.env).stdout


def privately(module, function, *texts):
    """A command that opens a module as Python opens its own."""
    return [sys.executable, "-c", "import ctypes, os, sys\n"
            f"sys.exit(ctypes.CDLL(sys.argv[1]).{function}(*map(os.fsencode, sys.argv[2:])))",
            LIBRARIES / module, *texts]


def traffic(report):
    return {row["name"]: (row["calls"], row["sent_bytes"], row["received_bytes"])
            for row in report["functions"] if row["name"] not in ("MPI_Init", "MPI_Finalize")}


def layer_settings(mpi, style):
    return [f"LAYER_MPI={SONAMES[mpi]}", f"LAYER_STYLE={style}"]


@pytest.mark.parametrize("style", ["", "kept", "global", "global kept", "global pmpi",
                                   "kept guarded"])
def test_a_layer_keeps_its_handles_and_what_it_asks_of_mpi_is_counted(site, debian_mpi, style):
    assert launch(debian_mpi, site, *layer_settings(debian_mpi, style),
                  LIBRARIES / "layered-plain") == "42\n"
    report = site.report("1")
    assert traffic(report) == {"MPI_Bcast": (6, 12, 12), "MPI_Send": (6, 120, 0),
                               "MPI_Irecv": (6, 0, 120), "MPI_Wait": (6, 0, 0)}
    assert {row["module"].split("/")[-1] for row in report["sites"]
            if row["function"] == "MPI_Send"} == {"layered-plain"}


@pytest.mark.parametrize("style", ["", "global"])
def test_a_layer_with_a_profiling_interface_of_its_own_runs_as_bare(site, debian_mpi, style):
    assert launch(debian_mpi, site, *layer_settings(debian_mpi, style),
                  LIBRARIES / "layered-profiling") == "42\n"


@pytest.mark.parametrize("layer", ["plain", "profiling"])
@pytest.mark.parametrize("style", ["", "global"])
def test_so_does_a_layer_that_is_opened_privately(site, debian_mpi, layer, style):
    assert launch(debian_mpi, site, *layer_settings(debian_mpi, style),
                  *privately(f"liblayered-{layer}-module.so", "exchange")) == "42\n"


def test_a_stand_in_that_comes_after_a_private_mpi_gets_its_own_calls(site):
    script = (f"import ctypes as c; c.CDLL('{LIBRARIES}/libremembering-mpich.so').broadcast()\n"
              f"print(c.CDLL('{LIBRARIES}/libsolver.so').solve())")
    assert "42" in launch("mpich", site, sys.executable, "-c", script, ranks=1).split()


@pytest.mark.parametrize("linked", [True, False])
def test_a_probe_that_is_remembered_was_answered_as_bare(site, debian_mpi, linked):
    command = ([LIBRARIES / f"remembers-{debian_mpi}"] if linked
               else privately(f"libremembering-{debian_mpi}.so", "broadcast"))
    has_mpi_4 = int(debian_mpi == "mpich")
    assert launch(debian_mpi, site, *command, ranks=1) == (
        f"found {has_mpi_4} {has_mpi_4}, error 0\n")
    counted = traffic(site.report("1"))
    assert counted["MPI_Bcast"] == (1, 4, 0) and ("MPI_Barrier_init" in counted) == has_mpi_4


def test_a_tool_before_the_hook_may_forward_to_a_private_mpi(site, debian_mpi):
    output = launch(debian_mpi, site, *privately(f"libremembering-{debian_mpi}.so", "broadcast"),
                    preload=f"{LIBRARIES}/libforwarder.so:{HOOK}", ranks=1)
    assert re.fullmatch(r"MPI_Init gave 0\nfound . ., error 0\nMPI_Finalize gave 0\n", output)
    assert traffic(site.report("1"))["MPI_Bcast"] == (1, 4, 0)


def test_a_program_that_found_mpi_init_in_the_global_scope_finds_the_rest(site, debian_mpi):
    script = (f"import ctypes as c; own = c.CDLL('{SONAMES[debian_mpi]}')\n"
              "mpi = c.CDLL(None) if hasattr(c.CDLL(None), 'MPI_Init') else own\n"
              "print(mpi.MPI_Init(None, None), mpi.MPI_Finalize())")
    assert launch(debian_mpi, site, sys.executable, "-c", script, ranks=1) == "0 0\n"


@pytest.mark.parametrize("copies", [2, 3])
def test_the_hooks_of_several_installations_leave_a_private_mpi_working(site, debian_mpi, folder,
                                                                        copies):
    hooks = [str(shutil.copy(HOOK, folder / f"hook-{copy}.so")) for copy in range(copies)]
    output = launch(debian_mpi, site, *privately(f"libremembering-{debian_mpi}.so", "broadcast"),
                    preload=":".join(hooks), ranks=1)
    assert output.endswith("error 0\n")


def test_all_that_the_hook_shows_from_the_start_is_of_mpi_3():
    def visible(library):
        return set(re.findall(r" [TW] (\w*mpi\w*)$", run("nm", "-D", library).stdout, re.M | re.I))
    mpi_3 = re.search(r"libmpi\.so\S* => (\S+)", run("ldd", program("openmpi", "host")).stdout)[1]
    shown = {name for name in visible(HOOK) if not name.startswith("mpiwatch")}
    assert "MPI_Send" in shown and not shown - visible(mpi_3)
    assert not [name for name in shown if name.startswith(("MPIX", "mpi_"))]


def bypass(site, mpi, scenario, entry="MPI", linked=True):
    library = SONAMES[mpi] if "dlsym" in scenario else LIBRARIES / f"libdeep-{entry}-{mpi}.so"
    launch(mpi, site, *([LIBRARIES / f"bypassing-{mpi}", scenario, library] if linked else
                        privately(f"libbypassing-module-{mpi}.so", "bypass", scenario, library)))
    return site.report("1")


def unseen_notes(report):
    return [note for note in report["notes"] if "not seen" in note]


@pytest.mark.parametrize("scenario, entry, linked", [
    ("deep", "MPI", True), ("deep lazy", "MPI", True), ("deep early starts", "MPI", True),
    ("dlsym", "MPI", True), ("dlsym early", "MPI", True), ("dlsym", "MPI", False),
    ("deep early", "MPI", False), ("deep early", "PMPI", False)])
def test_calls_that_avoid_the_global_scope_are_counted(site, debian_mpi, scenario, entry, linked):
    report = bypass(site, debian_mpi, scenario, entry, linked)
    assert traffic(report) == {"MPI_Barrier": (10, 0, 0), "MPI_Bcast": (2, 4, 4)}
    assert not unseen_notes(report)


@pytest.mark.parametrize("scenario, cause", [
    ("deep", "RTLD_DEEPBIND"), ("deep early lazy", "RTLD_DEEPBIND"),
    ("dlsym pmpi only", "2 of 2 ranks showed no MPI call")])
def test_calls_that_are_not_seen_leave_no_verdict(site, debian_mpi, scenario, cause):
    report = bypass(site, debian_mpi, scenario, "PMPI")
    assert "MPI_Barrier" not in traffic(report)
    verdict = report["summary"]["verdict"]
    assert "cannot be told" in verdict or verdict.startswith("Waiting for a core")
    [note] = unseen_notes(report)
    assert cause in note


@pytest.mark.parametrize("scenario, rank_mb, node_mb", [
    ("both", 200, 200), ("late", 200, 200), ("own", 100, 200), ("scratch", 400, 800)])
def test_a_node_counts_the_pages_that_its_ranks_share_once(site, debian_mpi, scenario, rank_mb,
                                                           node_mb):
    launch(debian_mpi, site, LIBRARIES / f"sharing-{debian_mpi}", scenario)
    report = site.report("1")
    libraries_mb = 35
    for rank in by("rank", report["counters"]).values():
        assert rank_mb <= rank["peak_rss_bytes"] / 1e6 < rank_mb + libraries_mb
    [node] = report["node_counters"]
    assert node_mb <= node["peak_rss_bytes"] / 1e6 < node_mb + 2 * libraries_mb

"""aggctl names call sites, against the lines that the programs print of themselves."""

import csv
import io
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import AGGCTL, MPIWATCH, PROGRAMS, ROOT, aggctl_json, by, mpirun, program, run

pytestmark = pytest.mark.sanitized

SOURCES = ROOT / "tests/programs/sites"


def collect(*command):
    """The lines that one rank printed, by name."""
    output = run(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--dir", "results", *command).stdout
    return {name: int(line) for name, line in re.findall(r"^at (\w+) (\d+)", output, re.M)}


def build(compiler, source, *options):
    run(f"{compiler}.openmpi", "-g", *options, SOURCES / source, "-o", "app")


def ask(form, view="sites", **env):
    return run(AGGCTL, "query", "results", "--view", view, "--format", form, env=env)


def sites():
    report = aggctl_json("query", "results", "--view", "sites")
    return by("function", report["sites"]), " ".join(report["notes"])


def place(site):
    return site["caller"], site["file"], site["line"]


def is_offset(site):
    return place(site) == (f"app+{site['offset']:#x}", None, None)


def test_a_c_program_as_its_file_is_stripped_split_rebuilt_and_replaced(folder):
    build("mpicc", "sites.c", "-O2", "-rdynamic")
    lines, source = collect("./app"), str(SOURCES / "sites.c")

    def check_lines():
        found, notes = sites()
        assert place(found["MPI_Barrier"]) == ("hidden", source, lines["Barrier"])
        assert place(found["MPI_Bcast"]) == ("inlined", source, lines["Bcast"])
        assert list(map(place, found["MPI_Bcast"]["inlined_into"])) == [
            ("main", source, lines["outer"])]
        assert "offsets" not in notes

    def check_refused(reason):
        found, notes = sites()
        assert all(map(is_offset, found.values())) and f"{folder}/app {reason}" in notes

    check_lines()
    assert f"sites.c:{lines['Bcast']} < :{lines['outer']}" in ask("text").stdout
    for copy in "first", "second":
        chain = f"sites.c:{lines['Scan']} < :{lines['middle']} < :{lines[copy]}"
        assert chain in ask("text").stdout
    build_id = sites()[0]["MPI_Bcast"]["build_id"]

    run("objcopy", "--only-keep-debug", "app", "app.debug")
    run("strip", "--strip-debug", "app")
    assert place(sites()[0]["MPI_Barrier"]) == ("hidden", None, None)
    run("strip", "app")
    found, _ = sites()
    assert found["MPI_Allreduce"]["caller"] == "exported" and is_offset(found["MPI_Barrier"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        ask("text", DEBUGINFOD_URLS=f"http://127.0.0.1:{server.getsockname()[1]}",
            DEBUGINFOD_TIMEOUT=1, DEBUGINFOD_CACHE_PATH=folder / "cache")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    check_lines()
    by_id = Path(f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    by_id.parent.mkdir(parents=True)
    Path("app.debug").rename(by_id)
    os.mkfifo("app.debug")
    assert is_offset(sites()[0]["MPI_Barrier"])

    build("mpicc", "sites.c", "-O0")
    check_refused("has been rebuilt since the run")
    assert f"sites.c:{lines['Barrier']}" in ask("text", MPIWATCH_DEBUG_DIR="debug").stdout
    shutil.copy("app", by_id)
    assert "sites.c" not in ask("text", MPIWATCH_DEBUG_DIR="debug").stdout

    Path("app").write_text("text")
    check_refused("cannot be read here (not a program")
    Path("app").unlink()
    check_refused("cannot be read here (No such file")
    os.mkfifo("app")
    check_refused("cannot be read here (not a regular file)")


def test_a_file_without_a_build_id_is_trusted_until_it_changes_and_names_stay_text(folder):
    build("mpicc", "sites.c", "-O1", "-Wl,--build-id=none")
    name = "a\033[2J,\"\udcff"
    Path("app").rename(name)
    os.utime(name, (1e9, 1e9))
    shutil.copy2(name, "app")
    lines = collect("./app", ":", "-n", 1, MPIWATCH, "--dir", "results", f"./{name}")
    report = aggctl_json("query", "results", "--view", "sites", "--ranks", 0)
    assert by("function", report["sites"])["MPI_Barrier"]["line"] == lines["Barrier"]
    calls, extremes = ask("text").stdout.split("Time of one rank")
    assert all(re.search(r"MPI_Barrier +hidden +sites.c:", table) for table in (calls, extremes))
    assert "Sent+recv" in calls and "Sent+recv" in ask("text", "sizes").stdout
    os.utime("app", (4e9, 4e9))
    found, notes = sites()
    assert "app has no build id, and has changed" in notes and not found["MPI_Barrier"]["line"]

    assert "\033" not in ask("text", "all").stdout
    table = csv.DictReader(io.StringIO(ask("csv", "communicators").stdout))
    assert "'=1+1,\"\033[31m" in [row["name"] for row in table]


def test_cpp_names_are_readable(folder):
    build("mpicxx", "sites.cpp", "-O2", "-DOMPI_SKIP_MPICXX")
    lines, caller = collect("./app"), "solver::Grid<double>::share"
    assert place(sites()[0]["MPI_Bcast"]) == (caller, str(SOURCES / "sites.cpp"), lines["Bcast"])
    text = ask("text").stdout
    assert " Grid<double>::share " in text and " {lambda(solve" in text and "}::operator() " in text
    run("strip", "--strip-debug", "app")
    assert place(sites()[0]["MPI_Bcast"]) == (caller, None, None)


@pytest.mark.parametrize("binding", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_a_fortran_site_is_the_users_procedure_and_line(folder, binding):
    build("mpifort", "sites.F90", f"-D{binding}")
    lines, source = collect("./app"), str(SOURCES / "sites.F90")
    found, _ = sites()
    assert place(found["MPI_Barrier"]) == ("halo::meet", source, lines["Barrier"])
    assert place(found["MPI_Bcast"]) == ("share", source, lines["Bcast"])
    assert found["MPI_Init"]["caller"] == "sites"


def test_a_long_call_that_ends_a_region_in_another_thread_is_explained(folder):
    build("mpicc", "team.c", "-O2", "-fopenmp")
    collect("./app")
    found, notes = sites()
    assert place(found["MPI_Ssend"]) == ("(OpenMP tail call)", None, None)
    assert place(found["MPI_Probe"])[:2] == ("receive_late", str(SOURCES / "team.c"))
    assert "-fno-optimize-sibling-calls" in notes
    assert "Other threads than the one that initialised MPI spend" in notes

    shutil.rmtree("results")
    build("mpicc", "team.c", "-O2", "-fopenmp", "-fno-optimize-sibling-calls")
    collect("./app")
    found, notes = sites()
    assert found["MPI_Ssend"]["file"] == str(SOURCES / "team.c") and "tail call" not in notes


def test_libraries_that_are_loaded_late(folder):
    plugins = [PROGRAMS / f"libraries/libplugin-{copy}-openmpi.so" for copy in (1, 2)]
    collect(program("openmpi", "tables"), "plugins", *plugins)
    found = [site for site in aggctl_json("query", "results", "--view", "sites")["sites"]
             if site["function"] == "MPI_Barrier"]
    assert {site["module"]: site["calls"] for site in found} == {
        str(path): calls for calls, path in enumerate(plugins, 1)}
    lines = (ROOT / "tests/programs/libraries/plugin.c").read_text().splitlines()
    for site in found:
        assert site["caller"] == "plugin_meet"
        assert site["file"].endswith("/plugin.c") and "MPI_Barrier(" in lines[site["line"] - 1]

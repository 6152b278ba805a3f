"""One run's samples as its program is stripped and damaged, against nm of the whole program."""

import json
import re
import shutil
from pathlib import Path

import pytest
from pytest import approx

from harness import AGGCTL, MPIWATCH, ROOT, aggctl_json, compared, run
from machine import needs_perf

pytestmark = [needs_perf, pytest.mark.sanitized, pytest.mark.usefixtures("folder")]

PACKAGE = {"type": "rpm", "name": "solver\x1b", "version": "1.2-3.el9"}


def collect():
    """Samples `alpha`, which is exported, and `beta`, which follows it. Gives the names that
    the functions have by their addresses."""
    run("mpicc.mpich", "-O1", "-falign-functions=16", "-fno-toplevel-reorder", "-D_GNU_SOURCE",
        "-Xlinker", f"--package-metadata={json.dumps(PACKAGE)}",
        "-Wl,--export-dynamic-symbol=alpha", ROOT / "tests/programs/hotspots.c", "-o", "whole")
    shutil.copy("whole", "app")
    Path("go").touch()
    run(MPIWATCH, "--hotspots", "--dir=out", "./app", "until_told")
    symbols = re.findall(r"^(\w+) [Tt] (\S+)$", run("nm", "whole").stdout, re.M)
    return {name: f"app+{int(address, 16):#x}" for address, name in symbols}


def check_packages():
    """dpkg's lists go before the file's own note, and know it through a link to its folder."""
    def advice():
        text = run(AGGCTL, "query", "out", "--view=hotspots", env={"DPKG_ADMINDIR": "dpkg"}).stdout
        return " ".join(text.split())

    Path("dpkg/info").mkdir(parents=True)
    Path("lib").symlink_to(".")
    shutil.copy("app", "dpkg/app")
    Path("dpkg/info/namesake.list").write_text(f"{Path.cwd()}/dpkg/app\n")
    assert "built from solver\\x1B 1.2-3.el9, so try that source's -debuginfo packages" in advice()
    Path("dpkg/info/solver1.2:amd64.list").write_text(f"/.\n{Path.cwd()}/lib/app\n")
    assert "installing solver1.2-dbgsym," in advice() and "debuginfo" not in advice()


def hotspots():
    report = aggctl_json("query", "out", "--view", "hotspots")
    return ({row["function"]: row["time_s"] for row in report["hotspots"]
             if row["module"] == str(Path("app").resolve())}, " ".join(report["hotspot_notes"]))


def check_damaged_tables(named):
    """Without a sound unwind table, all but the exported function is one row."""
    one_row = approx({"alpha": named["alpha"],
                      "(unnamed code in app)": sum(named.values()) - named["alpha"]})
    run("objcopy", "--strip-all", "--dump-section", ".eh_frame=sound", "whole", "stripped")
    sound = Path("sound").read_bytes()
    for damaged in (bytes(len(sound)), b"\xff" * len(sound), sound[:30].ljust(len(sound), b"\x7f"),
                    sound.replace(b"zR\0", b"zP\0"), sound.replace(b"\x01\x1b", b"\x01\x55")):
        Path("app").write_bytes(Path("stripped").read_bytes().replace(sound, damaged))
        assert hotspots()[0] == one_row
    run("objcopy", "--remove-section=.eh_frame", "stripped", "app")
    assert hotspots()[0] == one_row


def test_a_stripped_program_keeps_its_functions_apart():
    by_address = collect()
    named, notes = hotspots()
    assert {"alpha", "beta"} <= named.keys() and "is stripped" not in notes
    projected = aggctl_json("project", "out", "--speedup", "beta=2")

    run("strip", "app")
    times, notes = hotspots()
    beta = by_address["beta"]
    del by_address["alpha"]
    assert times == approx({by_address.get(name, name): time_s for name, time_s in named.items()})
    table = run(AGGCTL, "query", "out", "--view=hotspots", "--limit=0").stdout
    assert re.search(r"^  alpha +app ", table, re.M) and f"  {beta} " in table
    assert str(aggctl_json("project", "out", "--speedup", f"{beta}=2")) == str(projected).replace(
        "beta is", f"{beta} is")
    assert compared(aggctl_json("compare", "out/", "out/"), "hotspots", "rank_time_s",
                    beta) == approx([named["beta"]] * 2)

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "whole").stdout)[1]
    sought = Path(f".build-id/{build_id[:2]}/{build_id[2:]}.debug")
    assert f"build id {build_id} " in notes and f"/usr/lib/debug/{sought}" in notes
    sought.parent.mkdir(parents=True)
    shutil.copy("whole", sought)
    table = run(AGGCTL, "query", "out", "--view=hotspots", "--limit=0",
                env={"MPIWATCH_DEBUG_DIR": "."}).stdout
    assert "  beta " in table and "is stripped" not in table

    check_packages()
    check_damaged_tables(named)

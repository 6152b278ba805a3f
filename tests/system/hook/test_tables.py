"""Sites, sizes and communicators, against the programs' source and addr2line."""

import json
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import records
from bindings import BUILDS
from harness import MPIWATCH, PROGRAMS, ROOT, eventually, finish, mpirun, program, query, run, start
from records import FUNCTIONS, breakdown, rows

NO_SIZE = 65
SOURCE, ANY_SOURCE = 1, 3
# A poll that yields the CPU is too slow to go untimed.
UNYIELDING = ("env", "OMPI_MCA_mpi_yield_when_idle=0")


def launch(mpi, ranks, *command):
    return start(*mpirun(mpi), "-n", ranks, MPIWATCH, "--dir", "results", *command)


def last_detail():
    return [record.detail for record in records.read("results") if record.detail][-1]


def sums(table, key):
    totals = defaultdict(lambda: (0, 0, 0))
    for row in table:
        calls, time_ns, moved = totals[key(row)]
        totals[key(row)] = (calls + row.calls, time_ns + row.time_ns, moved + row.bytes)
    return totals


def check_sums(detail, scope):
    functions, tables = rows(scope.functions), scope.breakdowns
    for row in functions:
        row.bytes = row.sent_bytes + row.received_bytes

    def by_function(table):
        return sums(table, lambda row: (row.member, FUNCTIONS[row.function]))

    def but_for_starts(totals):
        return {key: amounts[key[1] == "Startall":] for key, amounts in totals.items()}

    assert by_function(breakdown(detail.sites, tables.by_site)) == by_function(functions)
    assert (but_for_starts(by_function(breakdown(detail.sizes, tables.by_size)))
            == but_for_starts(by_function(functions)))
    assert (sums(rows(tables.by_communicator), lambda row: row.member)
            == sums(functions, lambda row: row.member))


@pytest.fixture
def play(folder, mpi):
    def play(ranks, *command):
        finish(launch(mpi, ranks, *command))
        detail = last_detail()
        for scope in [detail, *detail.regions]:
            check_sums(detail, scope)
        return detail
    return play


def statements(path, offsets):
    """The statement that each return address belongs to."""
    found = []
    for place in run("addr2line", "-e", path, *(hex(offset - 1) for offset in offsets)
                     ).stdout.splitlines():
        file, last = re.match(r"(.*):(\d+)", place).groups()
        lines = Path(file).read_text().splitlines()[:int(last)]
        while lines[-2].endswith("&"):
            lines[-2:] = [lines[-2] + lines[-1]]
        found.append(lines[-1])
    return found


def comment_at(path, offset):
    return "".join(re.findall(r"/\* (\w+) \*/", *statements(path, [offset])))


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def callees(path):
    """The symbol that is called just before each address."""
    code = run("objdump", "-d", "--no-show-raw-insn", path).stdout
    return {int(after, 16): name for name, after
            in re.findall(r"<(\w+)@plt>\n(?= *([0-9a-f]+):)", code)}


def test_sites_and_sizes(play, mpi):
    path = program(mpi, "tables")
    detail = play(2, path, "sites_and_sizes")

    def sites(scope):
        found = [row for row in breakdown(detail.sites, scope.breakdowns.by_site)
                 if row.member == 0 and FUNCTIONS[row.function] in sized]
        return {comment: (calls, moved) for comment, (calls, _, moved)
                in sums(found, lambda row: comment_at(path, row.offset)).items()}

    def sizes(scope, function):
        return {row.size_class: (row.calls, row.bytes)
                for row in breakdown(detail.sizes, scope.breakdowns.by_size)
                if row.member == 0 and FUNCTIONS[row.function] == function and row.calls}

    sized, [region] = ("Irecv", "Startall", "Allreduce"), detail.regions
    assert sites(detail) == {"post": (7, 1056), "start": (3, 3 * 320), "often": (5, 5 * 32),
                             "once": (1, 800)}
    assert sites(region) == {"post": (1, 8), "once": (1, 800)}
    assert sizes(detail, "Irecv") == sizes(detail, "Isend") == {
        0: (1, 0), 1: (1, 1), 3: (1, 7), 4: (3, 24), 11: (1, 1024)}
    assert sizes(detail, "Startall") == {5: (3, 60), 9: (3, 900)}
    assert sizes(detail, "Allreduce") == {5: (5, 160), 9: (1, 800)}
    assert sizes(detail, "Waitall") == {NO_SIZE: (10, 0)}
    assert sizes(region, "Irecv") == {4: (1, 8)}


@pytest.mark.parametrize("binding", ["mpif.h", "mpi", "mpi_f08-sections"])
def test_a_fortran_site_is_the_programs_line(play, mpi, binding, folder):
    compiler, *arguments = BUILDS[binding]
    run(f"{compiler}.{mpi}", "-g", *arguments, "-o", "bindings")
    detail = play(3, "./bindings")
    assert len(detail.sites.function) > 40
    path, names = folder / "bindings", [FUNCTIONS[number] for number in detail.sites.function]
    assert (detail.modules.path, detail.modules.build_id) == ([str(path)], [build_id(path)])
    assert set(detail.sites.module) == {0}
    called = callees(path)
    for name, offset in zip(names, detail.sites.offset):
        assert re.fullmatch(f"mpi_{name.lower()}_(f08(ts)?_)?", called[offset])
    # With the modules, gfortran's own line table gives some calls the line of their procedure.
    if binding == "mpif.h":
        for name, statement in zip(names, statements(path, detail.sites.offset)):
            assert f"MPI_{name}(" in statement


def test_a_library_that_takes_anothers_place_has_its_own_sites(play, mpi):
    plugins = [PROGRAMS / f"libraries/libplugin-{copy}-{mpi}.so" for copy in (1, 2)]
    detail = play(1, program(mpi, "tables"), "plugins", *plugins)
    modules = rows(detail.modules)
    barriers = [row for row in breakdown(detail.sites, detail.breakdowns.by_site)
                if FUNCTIONS[row.function] == "Barrier"]
    assert [(modules[row.module].path, modules[row.module].build_id, row.calls) for row in barriers
            ] == [(str(path), build_id(path), calls) for calls, path in enumerate(plugins, 1)]
    assert "MPI_Barrier(" in statements(plugins[1], [barriers[1].offset])[0]


def test_members_agree_on_each_communicator(play, mpi):
    detail = play(3, program(mpi, "tables"), "communicators")
    found = defaultdict(dict)
    for row in breakdown(detail.communicators, detail.breakdowns.by_communicator):
        found[row.id, row.name, row.size][row.member] = (row.calls, row.bytes)

    def each(members, calls, moved=0):
        return dict.fromkeys(members, (calls, moved))

    # The making of a communicator counts under its parent, and a wait under its requests'.
    everyone = range(3)
    assert {key[1:]: calls for key, calls in found.items() if key[0]} == {
        ("MPI_COMM_WORLD", 3): {**each((0, 1), 7), 2: (6, 0)},
        ("pair", 2): each((0, 1), 1 + 3, 20), ("even", 2): each((0, 2), 2 + 1),
        ("odd", 1): each([1], 2 + 1), ("some", 2): each((1, 2), 3),
        ("named early", 3): each(everyone, 4), ("", 3): each(everyone, 5),
        ("bridge", 3): each(everyone, 6 + 1), ("merged", 3): each(everyone, 7),
        ("MPI_COMM_SELF", 1): each([2], 8), ("reused handle", 3): each(everyone, 9)}
    assert len(found) == 12


@pytest.mark.parametrize("seed", [1, 2])
def test_tests_in_quick_succession_keep_their_sites_communicators_and_bytes(folder, mpi, seed):
    path = program(mpi, "repeats")
    said = json.loads(finish(launch(mpi, 1, *UNYIELDING, path, seed)).stdout)
    detail = last_detail()
    check_sums(detail, detail)
    assert {comment_at(path, row.offset): row.calls
            for row in breakdown(detail.sites, detail.breakdowns.by_site)
            if FUNCTIONS[row.function].startswith("Test")} == said.pop("sites")
    assert {row.name: [row.calls, row.bytes]
            for row in breakdown(detail.communicators, detail.breakdowns.by_communicator)
            if row.name in said} == said


def test_fortran_tests_in_quick_succession_keep_their_lines(play, mpi):
    run(f"mpifort.{mpi}", ROOT / "tests/programs/bindings/two_tests.F90", "-o", "polls")
    detail = play(1, *UNYIELDING, "./polls")
    assert sorted(row.calls for row in breakdown(detail.sites, detail.breakdowns.by_site)
                  if FUNCTIONS[row.function] == "Test") == [3000, 7000]


def test_a_costly_site_gets_a_row_after_the_table_has_filled(folder, mpi):
    finish(launch(mpi, 2, program(mpi, "tables"), "late_and_costly"))
    report = query("results", "--ranks", 0)
    barriers = [row for row in report["sites"] if row["function"] == "MPI_Barrier"]
    assert sum(row["calls"] for row in barriers) == 50
    assert sum(row["calls"] for row in barriers if row["caller"]) >= 40


def test_costly_communicators_get_rows_after_the_tables_have_filled(play, mpi):
    detail = play(2, program(mpi, "tables"), "late_communicators")
    time_ns = {row.name: row.time_ns
               for row in breakdown(detail.communicators, detail.breakdowns.by_communicator)
               if row.member == 0}
    whole_ns = {FUNCTIONS[row.function]: row.time_ns
                for row in rows(detail.functions) if row.member == 0}
    assert whole_ns["Barrier"] / 2 < time_ns["blocking"] < whole_ns["Barrier"]
    assert time_ns["posted"] > whole_ns["Waitall"] / 2
    assert any("no room" in notice for notice in detail.launch.notices)


def test_a_costly_module_gets_a_row_after_the_table_has_filled(play, mpi, folder):
    paths = [shutil.copy(PROGRAMS / f"libraries/libplugin-1-{mpi}.so", folder / f"{copy}.so")
             for copy in range(140)]
    detail = play(2, program(mpi, "tables"), "late_module", *paths)
    [calls] = [row.calls for row in breakdown(detail.sites, detail.breakdowns.by_site)
               if row.member == 0 and row.module == detail.modules.path.index(str(paths[-1]))]
    assert 15 <= calls < 30


def test_short_lived_communicators_stay_bounded(play, mpi):
    detail = play(1, program(mpi, "tables"), "churn")
    found = breakdown(detail.communicators, detail.breakdowns.by_communicator)
    other = 2 + 10000 + (10000 - 511)  # MPI_Init and MPI_Finalize, the frees, and the barriers
    assert Counter((row.id != 0, row.calls) for row in found) == {
        (True, 10000): 1, (True, 1): 511, (False, other): 1}


@pytest.mark.parametrize("seed", [4, 5])
def test_the_tables_of_random_communication_add_up(play, mpi, seed):
    detail = play(2, program(mpi, "random"), seed, 100)
    assert len(detail.sites.function) > 20 and -1 not in detail.sites.module
    members = Counter(detail.breakdowns.by_communicator.key)
    assert all(members[key] <= row.size for key, row in enumerate(rows(detail.communicators))
               if row.id)
    for row in breakdown(detail.sizes, detail.breakdowns.by_size):
        if row.size_class == NO_SIZE:
            assert row.bytes == 0
        else:
            assert row.calls * (1 << row.size_class >> 1) <= row.bytes
            assert row.bytes <= 2 * row.calls * ((1 << row.size_class) - 1)


def test_totals_say_where_each_rank_is_stuck_and_for_whom(folder, mpi):
    path = program(mpi, "tables")
    job = launch(mpi, 4, path, "stuck")

    def stuck():
        return [record.totals for record in records.read("results")
                if [FUNCTIONS[function] for function in record.totals.in_call]
                == [None, "Recv", "Wait", "Test"]]
    try:
        totals = eventually(stuck, "the ranks to be stuck")[0]
    finally:
        Path("release").touch()
        finish(job)
    names = {row.id: row.name for row in rows(last_detail().communicators)}
    assert [comment_at(path, offset) for offset in totals.in_offset[1:]] == [
        "receive", "wait", "spin"]
    assert totals.in_module[0] == 0 and len(set(totals.in_module)) == 2
    assert [names[key] for key in totals.in_communicator] == ["", *["reversed"] * 3]
    assert (totals.awaited, totals.awaited_rank) == ([0, SOURCE, SOURCE, ANY_SOURCE],
                                                     [-1, 0, 0, -1])

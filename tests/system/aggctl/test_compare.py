"""aggctl compare: how sides are named and found, its formats, and its causes with real MPI."""

import csv
import io
import re
from pathlib import Path

import pytest
from pytest import approx

from harness import (AGGCTL, MPIWATCH, aggctl_json, compared, held_up_s, known_answers, mpirun,
                     program, run)
from wire import Part, write_amdahl

ETHERNET = 1


def write_run(folder, job, wall_s, number=1, nodes=1, per_node=2, host="n"):
    Path(folder).mkdir(exist_ok=True)
    for node in range(nodes):
        part = Part(job=job, ranks=range(node * per_node, (node + 1) * per_node),
                    world=nodes * per_node, node=f"{host}{node}", launch=number, processes=number,
                    start_s=1.7e9 + 1e5 * number)
        Path(folder, f"{part.id}.mpw").write_bytes(part.final(wall_s))


def walls(*arguments):
    return compared(aggctl_json("compare", *arguments), "summary", "wall_s")


@pytest.fixture
def results(folder):
    write_run("mpiwatch-1", "1", 10)
    write_run("mpiwatch-1", "1", 30, number=2)
    write_run("mpiwatch-2", "2", 20)
    write_run("other", "3", 40)
    write_run("other", "4", 50, number=2)


@pytest.mark.sanitized
def test_each_way_to_name_a_side(results):
    assert walls("1:1", "2", "other", "./mpiwatch-1/:2") == [10, 20, 50, 30]
    assert walls("1") == [10, 30]
    assert walls("other/") == [40, 50]
    assert walls("--from", "other", "4", "3:1", "./mpiwatch-2") == [50, 40, 20]
    run(AGGCTL, "import", "other", "--db", "at 12:30")
    assert walls("2", "at 12:30") == [20, 50]
    assert "1 has 2 runs; taking 1:2" in run(AGGCTL, "compare", "1", "2").stderr


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name the runs"),
    (["2"] * 27, 2, "26 at most"),
    (["2"], 1, "2 has 1 run; name a second"),
    (["1:2"], 2, "that is one run"),
    (["1:", "2"], 2, "'1:' names no run"),
    (["", "2"], 2, "names no run"),
    (["1:0", "2"], 2, "runs count from 1"),
    (["2", "1:3"], 1, "there is no run 3"),
    (["2", "9"], 1, "no results of job 9"),
    (["2", "./gone"], 1, "gone"),
    (["--from", "other", "9"], 1, "9 has 0 runs"),
    (["--from", "other", "3", "9"], 1, "there is no job '9'"),
    (["2", "2", "--format", "jsn"], 2, "did you mean 'json'"),
])
def test_refusals(results, arguments, status, message):
    done = run(AGGCTL, "compare", *arguments, status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


@pytest.mark.sanitized
def test_csv_has_the_figures_of_the_json_and_no_formula(folder):
    write_run("a", "=1+1", 10)
    write_run("b", "2", 30)
    output = run(AGGCTL, "compare", "a", "b", "--format", "csv").stdout
    records = {(row["table"], row["figure"], row["side"]): row
               for row in csv.DictReader(io.StringIO(output))}
    wall = records["summary", "wall_s", "B"]
    assert (wall["value"], wall["difference"], wall["ratio"]) == ("30", "20", "3")
    assert records["sides", "job", "A"]["value"] == "'=1+1"
    [change] = aggctl_json("compare", "a", "b")["changes"]
    assert records["changes", "verdict", "B"]["value"] == change["verdict"]


@pytest.mark.parametrize("sides", [2, 4, 6])
@pytest.mark.sanitized
def test_400_ranks_on_50_nodes_stay_readable(folder, sides):
    for number in range(1, sides + 1):
        write_run("wide", "\x1b[2J" + "long" * 12, 3600 * number, number, nodes=50, per_node=8,
                  host="計算ノード.in.a.rack.with.a.rather.long.name-")
    output = run(AGGCTL, "compare", "wide").stdout
    widths = [len(line) + sum(map(line.count, "計算ノード")) for line in output.splitlines()]
    assert max(widths) <= 100 and len(widths) < 35 * sides and "\x1b" not in output
    assert "42 of 50 rows left out" in output and "MPI throughput of a node" in output
    assert output.count("times as long as side A") == sides - 1
    assert "name-49" in run(AGGCTL, "compare", "wide", "--limit", "0").stdout


def test_text_has_no_rows_of_zeros_and_no_tables_of_one_node(folder):
    for job, wall_s in ("before", 30), ("after", 10):
        part = Part(job=job).moved(wall_s, ("eth0", ETHERNET, 0, 0))
        Path(job).mkdir()
        Path(job, "part.mpw").write_bytes(part.final(wall_s))
    output = run(AGGCTL, "compare", "before/", "after/").stdout
    assert re.search(r"^ +before +after +change\nWhole job\n +wall time +30.0 s +10.0 s", output,
                     re.M)
    assert not re.search(r" 0 B|ethernet|by node|by interconnect|left out", output)
    assert "after ran 3.0 times as fast as before;" in output
    comparison = aggctl_json("compare", "before/", "after/")
    assert compared(comparison, "interconnects", "tx_bytes", "ethernet") == [0, 0]


@pytest.mark.sanitized
def test_scaling_follows_amdahls_law_in_every_format(folder):
    sides = [write_amdahl(ranks) for ranks in (1, 9, 3)] + [write_amdahl(18, finished=False)]
    comparison = aggctl_json("compare", *sides)
    assert [[row[key] for key in ("ranks", "wall_s", "speedup", "efficiency")]
            for row in comparison["scaling"]] == [
        [1, 100, 1, 1], approx([3, 40, 2.5, 5 / 6]), approx([9, 20, 5, 5 / 9]),
        [18, None, None, None]]
    assert comparison["scaling"][2]["factors"] == approx(
        {"load_balance": 5 / 9, "communication_efficiency": 1, "computation_scalability": 1})
    assert comparison["changes"][0]["verdict"].endswith("what limits the scaling is imbalance.")

    text = run(AGGCTL, "compare", *sides).stdout
    assert re.search(r"^  n9 +9 +20.0 s +5.00 +0.56 +0.56 +1.00 +1.00$", text, re.M)
    assert f" 9 {'#' * 33}{'.' * 27} 5.00\n" in text and "Unknown for n18: " in text
    assert re.search(r"^  MPI_Recv +0 s +8.89 s +8.89 s +44.4%$", text, re.M)

    sheet = run(AGGCTL, "compare", *sides, "--format", "csv").stdout
    values = {(row["table"], row["name"], row["figure"], row["side"]): row["value"]
              for row in csv.DictReader(io.StringIO(sheet))}
    assert (values["scaling", "", "speedup", "B"], values["scaling", "", "speedup", "D"]) == (
        "5", "")
    assert float(values["scaling_functions", "MPI_Recv", "lost_s", "B"]) == approx(80 / 9)


@pytest.mark.alone
def test_real_runs_through_the_aggregator(site):
    works_ms = {"even": "200", "straggler": "200,200,200,1200", "heavier": "1200"}
    walls_s = []
    for job, work_ms in works_ms.items():
        done = run(*mpirun("openmpi"), "-n", 4, MPIWATCH, "--job", job,
                   program("openmpi", "known"), f"--work={work_ms}", "--held-up", env=site.env)
        walls_s.append(approx(max(answer["wall_s"] for answer in known_answers(done.stdout)),
                              rel=0.02, abs=held_up_s(done.stdout, "queued", "stolen")))
        site.report(job)
    comparison = site.ask("compare", *works_ms, "even")
    assert compared(comparison, "summary", "wall_s")[:3] == walls_s
    assert [change["cause"] for change in comparison["changes"]] == ["imbalance", "compute", None]
    assert comparison["functions"][0]["name"] == "MPI_Barrier"
    text = run(AGGCTL, "compare", "even", "even", env=site.env).stdout
    assert " ".join(text.split()).endswith("too little to mean anything.")

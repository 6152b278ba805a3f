"""The HTML page in Chromium, and the views that it draws. The runs are the real ones of
tests/formats, and made-up records whose figures are known exactly."""

import csv
import json
import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest
from pytest import approx

import wire
from browser import chromium
from harness import (AGGCTL, MPIWATCH, aggctl_json, finish, mpirun, pass_silence, program, run, sql,
                     start)
from stored_formats import FOLDERS
from wire import ABORTED, DETAIL, FINISHED, NS, RUNNING, TIMELINE, Part, message

REAL = FOLDERS[-1] / "results"
BINNED = {"heatmap", "matrix", "matrix_bands", "throughput", "node_throughput"}
HATCHED = "e.getAttribute('fill')?.startsWith('url') || false"
WALL_S = 40


class Ring(Part):
    """Rank r sends r + 1 kB a second to the next. The rank `slow` is never in MPI."""

    slow = None

    def __init__(self, **fields):
        super().__init__(**fields)
        self.world = fields["world"]

    def mpi_ns(self, age_s):
        return [ns * (rank != self.slow) for rank, ns in zip(self.ranks, super().mpi_ns(age_s))]

    def detail(self, age_s, state=RUNNING):
        rows = list(range(len(self.ranks)))
        instances = b"".join((rank + 1).to_bytes(8, "little") for rank in self.ranks)
        members = message(instances, self.each(0), self.each(0))
        functions = message(rows, self.each(5), self.each(10 * age_s), self.mpi_ns(age_s),
                            self.each(0), self.each(0))
        peers = message(rows, [2 * ((rank + 1) % self.world) for rank in self.ranks],
                        self.each(age_s), [1000 * (rank + 1) * age_s for rank in self.ranks])
        detail = message(self.launch, message([""], ["/bin/app"], [0]), members, functions, peers)
        body = message(age_s * NS, self.totals_table(age_s, state), b"", detail)
        return self.record(DETAIL, body, final=state != RUNNING)

    def timeline(self, *ages_s):
        ages = [age_s * 10**6 for age_s in ages_s]
        mpi = [ns // 1000 for row in zip(*map(self.mpi_ns, ages_s)) for ns in row]
        sent = [1000 * (rank + 1) * age_s for rank in self.ranks for age_s in ages_s]
        body = message(ages, self.ranks, ages * len(self.ranks), mpi, sent)
        return self.record(TIMELINE, message(ages_s[-1] * NS, None, None, None, body))


class Even(Ring):
    """All compute 80% of the time; rank 150 computes 84%, and rank 40 is late once, for 15 s."""

    setup_s = 0  # in which nobody calls MPI

    def mpi_ns(self, age_s):
        late_s = min(max(age_s - 1800, 0), 15)
        return [(max(age_s - self.setup_s, 0) - late_s * (rank == 40)) * NS // 100
                * (16 if rank == 150 else 20) for rank in self.ranks]


def write_ring(name, world, per_node, slow=None, ends=None, wall_s=WALL_S):
    """`ends` has the age and the state of the nodes that do not finish; None if never heard."""
    Path(name).mkdir()
    for node, first in enumerate(range(0, world, per_node)):
        end = (ends or {}).get(node, (wall_s, FINISHED))
        if end:
            part = Ring(job=name, world=world, node=f"n{node}",
                        ranks=range(first, min(first + per_node, world)))
            part.slow = slow
            Path(name, f"n{node}.mpw").write_bytes(
                part.detail(1) + part.timeline(end[0] // 2, end[0]) + part.detail(*end))
    return f"{name}/"


def computing_pct(rank, slow=None):
    return 100 if rank == slow else 90 - 10 * (rank % 4)


def view(source, name, *arguments):
    return aggctl_json("query", source, "--view", name, *arguments)


@pytest.fixture(scope="module")
def one_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(one_browser, folder):
    """Opens the page of an aggctl command. None may complain, fetch anything or show a bug."""
    def show(*command, **options):
        run(AGGCTL, *command, "-o", "page.html")
        one_browser.open("page.html", **options)
        assert one_browser.complaints() == []
        assert not re.search(r"NaN|undefined|\bnull\b|Infinity|\[object",
                             one_browser.one("main", "e.outerHTML"))
        return one_browser
    yield show
    assert one_browser.complaints() == []


def heat(browser, section="#heatmap"):
    """The lightness of each cell, by band and interval."""
    cells = list(map(lightness, browser.each(f"{section} .cells rect", "e.getAttribute('fill')")))
    return [cells[first:first + 40] for first in range(0, len(cells), 40)]


def tip(browser):
    return browser.each("#tip > *")


def lightness(colour):
    red, green, blue = map(int, re.findall(r"\d+", colour))
    return 0.21 * red + 0.72 * green + 0.07 * blue


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.sanitized
def test_bands_lose_no_rank_no_byte_and_no_extreme(folder, seed):
    chance = random.Random(seed)
    world = [1, 128, 129, chance.randrange(300, 900), chance.randrange(2000, 3000)][seed]
    per_node, slow = chance.randrange(4, 50), chance.randrange(world)
    source = write_ring("ring", world, per_node, slow)

    cells = view(source, "heatmap")["heatmap"]
    assert len(cells) <= 128 * 40 and sum(cell["ranks"] for cell in cells) == world * 40
    for cell in cells:
        truth = {rank: computing_pct(rank, slow)
                 for rank in range(cell["first_rank"], cell["last_rank"] + 1)}
        assert cell["compute_pct"] == approx(sum(truth.values()) / len(truth))
        assert cell["max_pct"] == approx(max(truth.values())) == truth[cell["max_rank"]]
        assert cell["min_pct"] == approx(min(truth.values())) == truth[cell["min_rank"]]

    cells = view(source, "matrix")["matrix"]
    assert sum(cell["messages"] for cell in cells) == world * WALL_S
    for cell in cells:
        senders = [rank for rank in range(cell["from_first"], cell["from_last"] + 1)
                   if cell["to_first"] <= (rank + 1) % world <= cell["to_last"]]
        assert cell["bytes"] == sum(1000 * (rank + 1) * WALL_S for rank in senders)
        assert (cell["max_from"], cell["max_to"]) == (senders[-1], (senders[-1] + 1) % world)

    report = view(source, "throughput")
    rates = [1000 * sum(range(first + 1, min(first + per_node, world) + 1))
             for first in range(0, world, per_node)]
    assert [row["bytes_per_s"] for row in report["throughput"]] == approx([sum(rates)] * 40)
    assert sum(row["nodes"] for row in report["node_throughput"]) == len(rates) * 40
    for row in report["node_throughput"]:
        own = rates[int(row["first_node"][1:]):int(row["last_node"][1:]) + 1]
        assert (row["min_bytes_per_s"], row["max_bytes_per_s"]) == approx((min(own), max(own)))
        assert rates[int(row["min_node"][1:])] == min(own)


def test_the_binned_views_are_text_and_csv_too_but_not_in_all(folder):
    source = write_ring("ring", 4, 2)
    assert not BINNED & set(view(source, "all"))
    for name, key, words in [("heatmap", "heatmap", "90.0%"), ("matrix", "matrix", "160 kB"),
                             ("throughput", "throughput", "10.0 kB/s"),
                             ("node-throughput", "node_throughput", "7.00 kB/s")]:
        ask = [AGGCTL, "query", source, "--view", name]
        assert words in run(*ask).stdout
        rows = list(csv.DictReader(run(*ask, "--format", "csv").stdout.splitlines()))
        assert [list(row) for row in rows] == [list(row) for row in view(source, name)[key]]
    text = run(AGGCTL, "report", source).stdout
    assert "Job ring" in text and "Ranks;" in text and "bands" not in text


def test_the_drawn_values_are_the_known_ones(page):
    browser = page("report", write_ring("ring", 4, 2))
    assert browser.one(".verdict") == view("ring/", "summary")["summary"]["verdict"]
    assert browser.each("#tiles b")[:3] == ["40.0 s", "25.0%", "0.83"]
    assert browser.each("#efficiency b") == ["0.75", "0.83", "0.90", "0.83"]
    assert browser.each("#efficiency .track div", "e.offsetWidth / e.parentNode.offsetWidth") == (
        approx([0.75, 0.75 / 0.9, 0.9, 0.75 / 0.9], abs=0.01))
    assert browser.one("#split .part.compute_s", "e.offsetWidth / e.parentNode.offsetWidth") == (
        approx(0.75, abs=0.01))
    rows = [band[0] for band in heat(browser)]
    assert browser.each("#heatmap .key text")[:2] == ["60%", "90%"]
    assert rows[0] > rows[1] > rows[2] > rows[3]
    assert browser.each("#matrix .cells rect", "e.hasAttribute('fill')") == [
        to == (sender + 1) % 4 for sender in range(4) for to in range(4)]
    assert {"Time after MPI_Init (s)", "Sent (kB/s)"} == set(browser.each("#throughput .title"))
    heights = dict(browser.each("#throughput text[text-anchor=end]",
                                "[e.textContent, e.y.baseVal[0].value]"))
    assert browser.one("#throughput .chart .line:not(.partial)", "e.getBBox().y") == approx(
        heights["10"], abs=0.01)

    browser.hover("#heatmap .area", 10.5 / 40, 2.5 / 4)
    assert tip(browser) == ["Rank 2, 10.0 s to 11.0 s", "computing 70.0%", "in MPI 30.0%"]
    browser.hover("#matrix .area", 0.5 / 4, 3.5 / 4)
    assert tip(browser) == ["Rank 3 to rank 0", "sent 160 kB", "messages 40"]
    browser.hover("#throughput .area", 39.5 / 40)
    assert tip(browser) == ["39.0 s to 40.0 s", "MPI payload 10.0 kB/s"]
    browser.hover("#node-throughput .area", 1.5 / 40, 0.75)
    assert tip(browser) == ["n1, 1.00 s to 2.00 s", "sent 7.00 kB/s"]
    browser.hover("#split .part.compute_s")
    assert tip(browser) == ["Compute", "mean rank 30.0 s", "share 75.0%"]
    browser.hover("h1")
    assert tip(browser) == []


def test_the_flame_graph_has_the_paths_times_and_widens_a_function(page):
    source = ["--from", REAL, "--job", "regions"]
    browser = page("report", *source)
    report = json.loads(run(AGGCTL, "query", *source, "--view=all", "--format=json").stdout)
    summary, whole = report["summary"], "document.querySelector('.flame').offsetWidth"
    shares = browser.each(".flame .mpi_s", f"e.offsetWidth / {whole}")
    assert sum(shares) == approx(summary["mpi_pct"] / 100, abs=0.02) and summary["mpi_pct"] > 5
    assert browser.one(".flame .compute_s", f"e.offsetWidth / {whole}") == approx(
        1 - summary["mpi_pct"] / 100, abs=0.01)
    browser.click(".flame .compute_s")
    assert browser.each(".flame button") == ["(outside MPI)"]
    browser.click(".flame button")
    assert browser.each(".flame button")[0] == "all"


def test_one_slow_rank_among_10000_shows_in_a_small_file(page):
    browser = page("report", write_ring("ring", 10_000, 10, slow=6173))
    assert Path("page.html").stat().st_size < 5_000_000
    rows = [band[0] for band in heat(browser)]
    assert rows.count(max(rows)) == 1
    browser.hover("#heatmap .area", 0.5, (rows.index(max(rows)) + 0.5) / len(rows))
    assert tip(browser)[1] == "busiest: rank 6173 100.0%"
    assert browser.each("#nodes td")[0] == "n617"
    assert "leaves out 700 further rows" in browser.one("#nodes")


@pytest.mark.parametrize("setup_s", [0, 900])
def test_a_rank_that_is_slow_by_little_or_briefly_shows(page, setup_s):
    part = Even(job="even", world=256, ranks=range(256))
    part.setup_s = setup_s
    Path("n1.mpw").write_bytes(
        part.detail(1) + part.timeline(900, 1800, 1815, 3600) + part.final(3600))
    browser = page("report", "./")
    if setup_s:
        browser.click("#heatmap button:nth-child(2)")
        browser.hover("#heatmap .area", 30.5 / 40, 75.5 / 128)
        assert tip(browser)[1::3] == ["busiest: rank 150 84.0%", "mean of all ranks 80.0%"]
    cells = heat(browser)
    usual = cells[0][30]
    assert {(band, interval) for band, row in enumerate(cells) for interval, cell in enumerate(row)
            if cell > usual + 50} == {(20, 20)} | {(75, i) for i in range(setup_s // 90, 40)}


def test_a_comparison_keeps_the_node_that_changed_and_one_scale(page):
    browser = page("compare", write_ring("a", 120, 1), write_ring("b", 120, 1, slow=117))
    assert browser.each("#nodes td")[:4] == ["n117", "MPI share", "20.0%", "0.0%"]
    assert "leaves out 60 further rows" in browser.one("#nodes")
    assert heat(browser, "#heatmap-A")[:117] == heat(browser, "#heatmap-B")[:117]


def test_a_node_with_no_timeline_makes_the_sum_a_partial_one(page):
    source = write_ring("ring", 2, 1, ends={1: None})
    part = Ring(job="ring", world=2, node="n1", ranks=[1])
    Path(source, "n1.mpw").write_bytes(part.detail(1) + part.final(WALL_S))
    browser = page("report", source)
    browser.hover("#throughput .area")
    assert tip(browser)[1] == "MPI payload, 1 of 2 nodes 1.00 kB/s"
    assert browser.one("#throughput .chart .line:not(.partial)", "e.getAttribute('d')") == ""


def test_short_intervals_late_in_a_run_are_told_apart(page):
    """As under --start-after 1h --max-time 1m."""
    browser = page("report", write_ring("ring", 2, 2, wall_s=3600))
    browser.hover("#heatmap .area", 39.5 / 40, 0.25)
    assert tip(browser)[0] == "Rank 0, 58m 30s to 1h 00m"
    Path("page.html").write_text(Path("page.html").read_text().replace(
        '"start_s":3510.0', '"start_s":3598.5'))
    browser.open("page.html")
    browser.hover("#heatmap .area", 39.5 / 40, 0.25)
    assert tip(browser)[0] == "Rank 0, 3598.5 s to 3600.0 s"


def test_tables_sort_by_value_and_open_out(page):
    browser = page("report", write_ring("ring", 20, 1))

    def names():
        return browser.each("#nodes td:first-child")
    assert names() == [f"n{node}" for node in range(12)]
    browser.click("#nodes .more")
    browser.click("#nodes th:first-child button")
    assert names() == [f"n{node}" for node in range(20)]
    browser.press("Enter")
    assert names() == [f"n{node}" for node in reversed(range(20))]
    assert browser.one("#nodes [aria-sort]", "e.ariaSort") == "descending"
    # As text, "4.00 s" would come before "16.0 s".
    place = browser.each("#nodes th").index("MPI") + 1
    browser.click(f"#nodes th:nth-child({place}) button")
    assert browser.each(f"#nodes td:nth-child({place})")[::5] == [
        "16.0 s", "12.0 s", "8.00 s", "4.00 s"]
    assert browser.one("#nodes [aria-sort]") == "MPI"


def test_the_keyboard_reaches_every_chart_and_reads_it(page):
    browser = page("report", write_ring("ring", 4, 2))
    reached = []
    while "functions" not in reached:
        assert len(reached) < 30
        browser.press("Tab")
        reached += browser.each(":focus:not(.chooser *)", "e.closest('section')?.id") or [None]
        if reached[-1] == "heatmap":
            browser.press("ArrowDown", "End", "ArrowRight", "ArrowLeft")
            assert tip(browser)[:2] == ["Rank 1, 38.0 s to 39.0 s", "computing 80.0%"]
            browser.press("Escape")
            assert tip(browser) == []
    assert {"split", "heatmap", "throughput", "node-throughput", "matrix"} <= set(reached)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_and_the_button(page, scheme):
    browser = page("report", write_ring("ring", 2, 2), scheme=scheme)

    def theme():
        ground, ink = (lightness(browser.one("body", f"getComputedStyle(e).{name}"))
                       for name in ("backgroundColor", "color"))
        assert abs(ground - ink) > 180
        return "light" if ground > ink else "dark"
    assert theme() == scheme
    browser.press("Tab", "Enter")
    assert theme() != scheme


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_lightness_alone_tells_traffic_from_none_and_the_parts_of_time(page, scheme):
    browser = page("report", "--from", REAL, "finished", scheme=scheme)
    some, none = ([lightness(fill) for fill in browser.each(selector, "getComputedStyle(e).fill")]
                  for selector in ("#matrix .key rect", "#matrix .nothing"))
    assert min(some) > max(none) + 40
    compute, wait, transfer = (
        lightness(browser.one(f"#split i.{part}_s", "getComputedStyle(e).backgroundColor"))
        for part in ("compute", "wait", "transfer"))
    assert compute + 40 < wait < transfer - 40


def test_what_is_not_known_is_not_drawn_as_zero(page):
    browser = page("report", write_ring("ring", 3, 1, ends={1: (20, ABORTED), 2: None}))
    assert "2 of 3 ranks" in browser.one("#facts") and browser.one(".badge") == "aborted"
    *notes, on_sites = browser.each("#notes li")
    assert notes == view("ring/", "summary")["notes"] != [] and "only 0 of 2 ranks" in on_sites
    assert browser.each("#heatmap .cells rect", HATCHED) == [False] * 60 + [True] * 20
    assert browser.each("#matrix .cells rect", HATCHED) == [False] * 6 + [True] * 3
    browser.hover("#heatmap .area", 0.9, 0.75)
    assert tip(browser)[1] == "computing not measured"


def test_lost_thinned_and_young_runs_say_so(page, site):
    link = wire.Link(wire.connect(site.folder / "ingest.sock")).greet()
    live, old, quiet, gone = (Ring(job=job, world=2, ranks=[rank], node=f"n{rank}") for job, rank
                              in [("live", 0), ("old", 0), ("lost", 0), ("lost", 1)])
    link.deliver(old.detail(1), old.timeline(20, 40), old.detail(40, FINISHED),
                 gone.detail(1), gone.timeline(10, 20), gone.detail(20),
                 quiet.detail(1), quiet.timeline(20, 40), quiet.detail(40, FINISHED))
    pass_silence(site.database)
    server = ["--server", f"unix:{site.api}"]

    browser = page("report", "lost", *server)
    assert browser.one(".badge") == "lost"
    assert browser.each("#node-throughput .cells rect", HATCHED) == [False] * 60 + [True] * 20
    browser.hover("#throughput .area", 0.9)
    assert tip(browser)[1] == "MPI payload, 1 of 2 nodes 1.00 kB/s"

    for level, charts in (1, ["matrix"]), (2, []):
        sql(f"UPDATE runs SET thinned = {level} WHERE job = 'old'", site.database)
        browser = page("report", "old", *server)
        assert "deleted to keep the store within its size" in browser.one("#notes")
        assert browser.each(".chart", "e.closest('section').id") == charts
        assert browser.each("#tiles b")[0] == "40.0 s"
        assert page("compare", "old", "lost", *server).each("#throughput-A .chart") == []
    assert "deleted" in run(AGGCTL, "query", "old", *server, "--view", "heatmap", status=1).stderr

    link = wire.Link(wire.connect(site.folder / "ingest.sock")).greet()
    link.deliver(live.detail(1))
    browser = page("report", "live", *server)
    assert "No timeline" in browser.one("#heatmap")


@pytest.mark.parametrize("arguments", [["finished"], ["aborted"], ["mpmd"], ["regions"],
                                       ["regions", "--region", "5"], ["mpmd", "--ranks", "2"]],
                         ids=" ".join)
def test_real_runs_show_what_their_json_has(page, arguments):
    browser = page("report", "--from", REAL, *arguments, width=400)
    report = aggctl_json("report", "--from", REAL, *arguments)
    assert browser.one(".verdict") == report["summary"]["verdict"]
    assert browser.one(".badge") == report["state"]
    assert len(browser.each("#findings li")) == len(report["findings"])
    for key, name in ("functions", "name"), ("programs", "program"), ("sites", "function"):
        assert browser.each(f"#{key} td:first-child") == [row[name] for row in report[key]]
    assert browser.one("html", "e.scrollWidth") <= 400


def test_hotspots_are_on_the_page_of_a_run_and_of_a_comparison(page):
    rows = aggctl_json("report", "--from", REAL, "sampled")["hotspots"]
    browser = page("report", "--from", REAL, "sampled")
    assert browser.each("#hotspots td:first-child") == [row["function"] for row in rows] != []
    browser = page("compare", "--from", REAL, "sampled", "sampled")
    assert set(browser.each("#hotspots td:first-child")) == {
        row["function"] for row in rows if row["kind"] != "mpi"}


@pytest.mark.alone
def test_a_hung_run_says_where_it_is_stuck(page, site):
    job = start(*mpirun("openmpi"), "-n", 3, MPIWATCH, "--job", "hung", program("openmpi", "hangs"),
                "absent", env=site.env)
    try:
        site.report("hung", until=lambda report: report["hang"])
        browser = page("report", "hung", "--server", f"unix:{site.api}")
    finally:
        os.killpg(job.pid, signal.SIGTERM)
        finish(job, status=None)
    assert browser.one(".badge") == "running"
    assert [row[:4] for row in browser.each(
        "#hang tbody tr", "Array.from(e.cells, cell => cell.textContent)")] == [
            ["yes", "1", "1", "MPI_Recv"], ["no", "2", "0,2", "MPI_Barrier"]]


def test_a_comparison(page):
    browser = page("compare", write_ring("a", 4, 2), write_ring("b", 4, 2, wall_s=60))
    [change] = aggctl_json("compare", "a/", "b/")["changes"]
    assert browser.one(".verdict") == change["verdict"]
    assert browser.each("#summary tbody tr:first-child td") == [
        "wall time", "40.0 s", "60.0 s", "1.50×"]
    # The mean rank computes 15 s more, at the same balance of 5/6.
    assert browser.each("#causes .meter b") == ["+2.00 s", "+0 s", "+18.0 s"]
    assert browser.each("#split .part.compute_s", "e.offsetWidth / e.parentNode.offsetWidth") == (
        approx([0.5, 0.75], abs=0.01))
    browser.hover("#heatmap-B .area", 39.5 / 40, 0.9)
    assert tip(browser)[:2] == ["Rank 3, 58.5 s to 60.0 s", "computing 60.0%"]
    assert len(page("compare", REAL).each(".side")) == 5


def test_a_comparison_of_sizes_plots_the_scaling(page):
    browser = page("compare", *map(wire.write_amdahl, (1, 3, 9)), wire.write_amdahl(18, False))
    rows = browser.each("#scaling tbody tr", "Array.from(e.cells, cell => cell.textContent)")
    assert rows[2:] == [
        ["n9", "9", "20.0 s", "5.00", "0.56", "0.56", "1.00", "1.00", "–"],
        ["n18", "18", *["–"] * 6, "n18 did not finish"]]
    one, three, nine = browser.each("#speedup .point.series0", "e.cy.baseVal.value")
    assert (one - nine) / (one - three) == approx((5 - 1) / (2.5 - 1), rel=1e-3)
    browser.hover("#speedup .area", 0.9, 0.5)
    assert tip(browser) == ["n9 on 9 ranks", "Speed-up 5.00", "Perfect scaling 9.00"]


@pytest.mark.alone
def test_a_run_that_ended_before_its_window_has_no_figures(page):
    run(AGGCTL, "run", "--dir", "out", "--start-after", "1h", "--", *mpirun("openmpi"), "-n", 2,
        program("openmpi", "known"), "--work=1", "--rounds=1")
    browser = page("report", "out/")
    assert browser.each("#tiles b")[:4] == ["–"] * 4 and browser.each("#notes li")
    assert browser.each(".part, .track, .chart") == []


@pytest.mark.alone
def test_users_text_stays_text_in_a_capped_run(page):
    label = b"</script><!--<script>\"'&lt;<img src=x onerror=alert(1)>\x1b\xff\xe2\x80\xae\xc3\xa9"
    shown = "</script><!--<script>\"'&lt;<img src=x onerror=alert(1)>\\x1B\\xFF\\xE2\\x80\\xAEé"
    run(AGGCTL, "run", "--dir", "out", "--job", "</title><b>", "--label", label, "--max-time",
        "0.1s", "--", *mpirun("openmpi"), "-n", 1, MPIWATCH, "--name", label,
        program("openmpi", "known"), "--work=50", "--rounds=12")
    browser = page("report", "out/")
    assert browser.one("h1") == f"Job </title><b> {shown}"
    assert browser.evaluate("document.title").startswith("Job </title><b>")
    assert browser.one("#programs td:first-child") == shown
    assert browser.each(".badge") == ["finished", "capped by time"]
    assert (browser.each("img"), len(browser.each("script"))) == ([], 2)
    browser = page("compare", "out/", "out/")
    assert shown in browser.each(".side")[0] and browser.each("img") == []


def test_a_host_name_stays_text_in_the_charts_and_their_tables(page):
    name = "=1+1\x1b[2J<img src=x>"
    part = Ring(job="host", world=2, node=name)
    Path("n1.mpw").write_bytes(part.detail(1) + part.timeline(20, 40) + part.final(40))
    browser = page("report", "./")
    browser.hover("#node-throughput .area", 0.5 / 40)
    assert tip(browser)[0].startswith("=1+1\\x1B[2J<img src=x>, ") and browser.each("img") == []
    ask = [AGGCTL, "query", "./", "--view", "node-throughput"]
    assert "\x1b" not in run(*ask).stdout
    row = next(csv.DictReader(run(*ask, "--format", "csv").stdout.splitlines()))
    assert [value[:5] for value in row.values() if "1+1" in value] == ["'=1+1"] * 4


def test_the_policy_lets_nothing_else_run_or_load(one_browser, folder):
    run(AGGCTL, "report", write_ring("ring", 2, 2), "-o", "page.html")
    Path("more.js").write_text("window.ran = true")
    Path("page.html").write_text(Path("page.html").read_text().replace(
        "</body>", "<script>window.ran = true</script><script src=more.js></script></body>"))
    one_browser.open("page.html")
    assert one_browser.one("h1") == "Job ring"
    assert one_browser.evaluate("window.ran") is None
    assert "Content Security Policy" in json.dumps(one_browser.complaints())


@pytest.mark.sanitized
def test_a_failure_destroys_nothing(folder):
    report = [AGGCTL, "report", write_ring("ring", 64, 64)]
    Path("old.html").write_text("the last page")
    Path("old.html").chmod(0o640)
    shutil.copy("ring/n0.mpw", "runs.db")
    os.symlink("old.html", "link")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    assert "no job" in run(*report, "--job", "7", "-o", "old.html", status=1).stderr
    assert "not an HTML page" in run(*report, "-o", "runs.db", status=1).stderr
    assert "is a folder" in run(*report, "-o", "ring", status=1).stderr
    assert "No such file" in run(*report, "-o", "absent/new.html", status=1).stderr
    assert "No space" in run(*report, "-o", "/dev/full", status=1).stderr
    assert "-o writes HTML" in run(*report, "-o", "new.html", "--format", "csv", status=2).stderr
    assert "cannot write old.html: File too large" in run(
        "prlimit", "--fsize=400000", *report, "-o", "old.html", status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before

    run(*report, "-o", "link")
    assert Path("link").is_symlink() and Path("old.html").stat().st_mode & 0o777 == 0o640
    assert Path("old.html").read_text() == run(*report, "-o", "-").stdout

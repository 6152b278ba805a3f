"""aggctl trace, and the page's timeline. What OTF2's own readers, a JSON parser and Chromium find
is held against what tests/programs/exported.c says that it did."""

import json
import re
import resource
import signal
from collections import Counter, defaultdict
from pathlib import Path

import otf2
import pytest
from otf2 import events

from browser import chromium
from harness import (AGGCTL, MPIWATCH, PROGRAMS, ROOT, aggctl_json, eventually, finish, mpirun,
                     program, run, start)
from stored_formats import FOLDERS

SOURCE = (ROOT / "tests/programs/exported.c").read_text().splitlines()
JOB = '<b>"j\\ob'
FEW = '</script>"few\\\t\\xFF'
RANKS = 3


def line_of(comment):
    [line] = [number for number, text in enumerate(SOURCE, 1) if f"/* {comment} */" in text]
    return line


def launch(ranks, scenario, *options):
    return [*mpirun("openmpi"), "-n", ranks, MPIWATCH, *options, program("openmpi", "exported"),
            scenario]


class Traced:
    def __init__(self, folder):
        self.results = folder / "results"
        output = run(*launch(RANKS, "everything", "--trace", "--job", JOB, "--dir", self.results),
                     env={"OMPI_MCA_osc": "sm"}).stdout
        self.messages = Counter(tuple(map(int, line.split()[1:])) for line in output.splitlines())
        assert self.messages.total() == 7 * RANKS + 2

    def export(self, name, *options, **more):
        return run(AGGCTL, "trace", self.results, "-o", name, *options, **more)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return Traced(tmp_path_factory.mktemp("traced"))


def generate(name, ranks, count):
    Path(name).mkdir()
    run(PROGRAMS.parent / "bench/traced", "--ranks", ranks, "--events", count, cwd=name)
    return f"{name}/"


def read_otf2(path):
    """Each rank's events, once the strictest of OTF2's tools has nothing to say of them."""
    for options in ["--silent"], ["--show-all"]:
        assert run("otf2-print", "--warnings-as-errors", *options, path).stderr == ""
    found = defaultdict(list)
    with otf2.reader.open(path) as trace:
        for location, event in trace.events:
            found[int(location.group.name.split()[1])].append((location.name, event))
    return found


def of_type(found, *types):
    return [(rank, event) for rank in sorted(found) for _, event in found[rank]
            if isinstance(event, types)]


def attributes(event):
    return {key.name: value for key, value in (event.attributes or {}).items()}


def test_otf2_has_exactly_the_messages_that_were_sent(traced, folder, capfd):
    traced.export("new/folder/run.otf2")
    found = read_otf2("new/folder/run.otf2")
    assert capfd.readouterr().err == ""
    assert Counter((rank, e.receiver, e.msg_tag, e.msg_length) for rank, e in
                   of_type(found, events.MpiSend, events.MpiIsend)) == traced.messages
    assert Counter((e.sender, rank, e.msg_tag, e.msg_length) for rank, e in
                   of_type(found, events.MpiRecv, events.MpiIrecv)) == traced.messages

    def requests(*types):
        return Counter((rank, event.request_id) for rank, event in of_type(found, *types))
    begun = requests(events.MpiIsend, events.MpiIrecvRequest, events.NonBlockingCollectiveRequest)
    assert begun == requests(events.MpiIsendComplete, events.MpiIrecv, events.MpiRequestCancelled,
                             events.NonBlockingCollectiveComplete)
    assert set(begun.values()) == {1} and len(begun) == 12 * RANKS
    assert {thread for thread, event in found[0] if getattr(event, "msg_tag", 0) == 50} == {
        "thread 1"}


@pytest.mark.sanitized
def test_otf2_has_lines_waits_collectives_windows_and_gaps(traced, folder):
    traced.export("run.otf2")
    found = read_otf2("run.otf2")
    enter, leave = [event for rank, event in of_type(found, events.Enter, events.Leave)
                    if rank == 0 and event.region.name == "MPI_Recv"]
    source = attributes(enter)["SOURCE_CODE_LOCATION"]
    assert (Path(source.file).name, source.line_number) == ("exported.c", line_of("late"))
    assert attributes(leave)["cause"] == 1
    assert 0 < attributes(leave)["wait_ns"] <= leave.time - enter.time

    broadcasts = [(rank, e) for rank, e in of_type(found, events.MpiCollectiveEnd)
                  if e.collective_op == otf2.CollectiveOp.BCAST]
    assert [(rank, e.root, e.communicator.name) for rank, e in broadcasts] == [
        (1, 2, FEW), (2, 2, FEW)]
    assert [member.group.name for member in broadcasts[0][1].communicator.group.members] == [
        "rank 1", "rank 2"]
    everyone = range(RANKS)
    assert [(rank, e.remote, e.bytes) for rank, e in of_type(found, events.RmaPut)] == [
        (rank, (rank + 1) % RANKS, 24) for rank in everyone]
    assert [(rank, e.remote, e.bytes) for rank, e in of_type(found, events.RmaGet)] == [
        (rank, (rank - 1) % RANKS, 16) for rank in everyone]
    assert [e.bytes_sent for _, e in of_type(found, events.RmaAtomic)] == [8] * RANKS
    for kind, each in [(events.RmaGroupSync, 4), (events.RmaRequestLock, 1),
                       (events.RmaReleaseLock, 1), (events.RmaCollectiveEnd, 3)]:
        assert len(of_type(found, kind)) == each * RANKS, kind
    off, on = [event.time for thread, event in found[0]
               if thread == "thread 0" and isinstance(event, events.MeasurementOnOff)]
    assert on - off >= 50e6


def read_json(text):
    """The calls, and each flow with the two calls that enclose its ends."""
    every = json.loads(text)["traceEvents"]
    calls = [event for event in every if event["ph"] == "X"]

    def enclosing(end):
        [call] = [call for call in calls if call["tid"] == end["tid"]
                  and 0 < end["ts"] - call["ts"] < call["dur"]
                  and not call["name"].endswith("(polls)")]
        return call
    starts, ends = ({event["id"]: event for event in every if event["ph"] == phase}
                    for phase in "sf")
    assert starts.keys() == ends.keys()
    assert all(starts[flow]["ts"] <= ends[flow]["ts"] for flow in starts)
    return calls, [(enclosing(starts[flow]), enclosing(ends[flow])) for flow in starts]


def operations(call, name):
    return [each for each in call["args"].get("ops", [call["args"]]) if each.get("op") == name]


@pytest.mark.sanitized
def test_json_has_an_arrow_for_each_message(traced, folder):
    calls, arrows = read_json(traced.export("-").stdout)
    found = Counter()
    for sender, receiver in arrows:
        [sent] = operations(sender, "send")
        assert sent["peer"] == receiver["pid"]
        assert (sender["pid"], sent["tag"], sent["bytes"]) in {
            (each["peer"], each["tag"], each["bytes"]) for each in operations(receiver, "receive")}
        found[sender["pid"], sent["peer"], sent["tag"], sent["bytes"]] += 1
    assert found == traced.messages
    [late] = [call for call in calls if (call["pid"], call["name"]) == (0, "MPI_Recv")]
    assert late["args"]["site"].startswith(f"exported.c:{line_of('late')}")
    assert late["args"]["cause"] == 1 and 0 < late["args"]["wait_us"] <= late["dur"]
    assert {call["args"]["comm"] for call in calls if call["name"] == "MPI_Bcast"} == {FEW}
    assert {call["name"] for call in calls if call["cat"] == "gap"} == {"gap: paused"}

    middle_ms = round((late["ts"] + late["dur"] / 2) / 1000)
    part = traced.export("-", "--start", f"{middle_ms}ms", "--end", f"{middle_ms + 1}ms").stdout
    within = [event for event in json.loads(part)["traceEvents"] if event["ph"] == "X"]
    assert (0, "MPI_Recv") in {(call["pid"], call["name"]) for call in within}
    assert len(within) <= RANKS


@pytest.mark.sanitized
def test_the_summary_says_what_the_trace_holds(traced):
    summary = aggctl_json("trace", traced.results)
    assert (summary["job"], summary["last_calls"]) == (JOB, None)
    assert summary["late_ranks"][0]["rank"] == 1
    text = run(AGGCTL, "trace", traced.results).stdout
    assert re.search(rf"^Messages +{traced.messages.total()} matched$", text, re.M)
    assert re.search(r"^Gaps +\d \(paused\)$", text, re.M)
    assert re.search(r"^Waited for +rank 1 ", text, re.M)
    part = aggctl_json("trace", traced.results, "--start", "1h")
    assert not any(part["trace"][key] for key in (
        "calls", "events", "gaps", "matched_messages", "matched_collectives"))


@pytest.mark.sanitized
def test_a_run_that_died_shows_its_last_calls(folder):
    run(*launch(2, "dies", "--trace=last", "--dir", "results"), status=None)

    def probe():
        summary = aggctl_json("trace", "results/")
        return summary["state"] == "aborted" and len(summary["last_calls"]) == 2 and summary
    waiter, killed = eventually(probe, "the run's end")["last_calls"]
    assert [(call["function"], call["with"], call["line"], call["returned"])
            for call in killed["calls"][1:]] == [
        ("MPI_Ssend", f"to 0, tag {tag}", line_of("sends"), True) for tag in range(3)]
    last = waiter["calls"][-1]
    assert (last["function"], last["line"], last["returned"]) == (
        "MPI_Recv", line_of("awaits"), False)
    text = run(AGGCTL, "trace", "results/", "--last", 2, "--ranks", 0).stdout
    assert f"last seen in MPI_Recv at exported.c:{line_of('awaits')}" in text
    assert "from 1, tag 2" in text and "tag 1" not in text and "MPI_Ssend" not in text
    run(AGGCTL, "trace", "results/", "-o", "run.otf2")
    assert len(of_type(read_otf2("run.otf2"), events.MpiRecv)) == 3


@pytest.mark.timed
def test_a_window_of_a_running_job_is_exported(site):
    job = start(*launch(2, "goes_on", "--job", "live"), env=site.env)
    try:
        site.report("live", until=lambda report: report["coverage"]["ranks_seen"] == 2)
        assert "--for" in run(AGGCTL, "trace", "live", env=site.env, status=1).stderr
        run(AGGCTL, "trace", "live", "--for", "300ms", "-o", "run.json", env=site.env)
    finally:
        Path("stop").touch()
        finish(job)
    every = json.loads(Path("run.json").read_text())["traceEvents"]
    calls = [event for event in every if event["name"] == "MPI_Sendrecv"]
    assert {call["pid"] for call in calls} == {0, 1}
    assert max(call["ts"] for call in calls) - min(call["ts"] + call["dur"] for call in calls) < 3e5
    assert any(event["ph"] == "f" for event in every)
    site.report("live")
    refusal = run(AGGCTL, "trace", "live", "--for", "1s", env=site.env, status=1).stderr
    assert "has ended" in refusal and refusal.count("\n") == 1


@pytest.mark.timed
def test_a_window_leaves_out_the_last_calls_that_were_kept_before_it(site):
    job = start(*launch(2, "goes_on", "--job", "live", "--trace=last"), env=site.env)
    try:
        site.report("live", until=lambda report: report["coverage"]["ranks_seen"] == 2)
        said = run(AGGCTL, "trace", "live", "--for", "100ms", "--format", "json", env=site.env)
    finally:
        Path("stop").touch()
        finish(job)
    trace = json.loads(said.stdout)["trace"]
    assert 0 < trace["events"] <= 1.5 * trace["calls"] + 4
    assert trace["matched_messages"] <= trace["calls"] / 2 + 4


@pytest.mark.parametrize("options, status, words", [
    ([], 1, "has no trace"), (["-o", "made/run.json"], 1, "has no trace"),
    (["-o", "run.html"], 2, "aggctl report"), (["-o", "run.json", "--last", 3], 2, "--last"),
    (["--start", "2s", "--end", "1s"], 2, "later"), (["--ranks", "x"], 2, "--ranks")])
def test_a_refusal_is_one_line(folder, options, status, words):
    done = run(AGGCTL, "trace", FOLDERS[-1] / "results", *options, status=status)
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert (done.stdout, list(folder.iterdir())) == ("", [])


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.mark.sanitized
def test_only_an_earlier_export_is_replaced(traced, folder):
    for name in ["a b.otf2", "run.json"] * 2:
        traced.export(name)
    assert {path.name for path in folder.iterdir()} == {"a b", "a b.def", "a b.otf2", "run.json"}
    read_otf2("a b.otf2")
    Path("mine").mkdir()
    for name in "a b/notes.txt", "own.json", "own.otf2", "other.def":
        Path(name).write_text('{"traceEvents": []}')
    before = contents(folder)
    for name in "a b.otf2", "own.json", "own.otf2", "other.otf2", "mine.otf2":
        assert "exists and is not" in traced.export(name, status=1).stderr
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["out/run.json", "out/run.otf2"])
def test_a_failed_or_interrupted_export_leaves_the_last_one(traced, folder, name):
    traced.export(name)
    before = contents("out")
    large = generate("large", 4, 400_000)
    for results, most_bytes in (traced.results, 500), (large, 2_000_000):
        done = run(AGGCTL, "trace", results, "-o", name, status=1, preexec_fn=lambda: (
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))))
        assert done.stderr.count("\n") == 1 and "large" in done.stderr
        assert contents("out") == before
    export = start(AGGCTL, "trace", large, "-o", name)
    eventually(lambda: list(Path("out").glob("*.unfinished-*")) or export.poll() is not None,
               "the export to begin")
    export.terminate()
    finish(export, status=None)
    assert not list(Path("out").glob("*.unfinished-*"))
    if contents("out") != before:  # it was done before the signal came
        assert export.returncode in (0, -signal.SIGTERM)
        run(*(["jq", "empty"] if name.endswith("json") else ["otf2-print", "--silent"]), name)


def test_otf2_of_more_ranks_than_descriptors(folder):
    results = generate("many", 200, 20_000)
    run(AGGCTL, "trace", results, "-o", "run.otf2",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
    listing = run("otf2-print", "--warnings-as-errors", "run.otf2").stdout
    matched = aggctl_json("trace", results)["trace"]["matched_messages"]
    assert len(re.findall(r"^MPI_I?RECV ", listing, re.M)) == matched > 0


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def open_timeline(browser, *arguments, **options):
    run(AGGCTL, "report", *arguments, "-o", "page.html")
    browser.open("page.html", **options)
    eventually(lambda: any(browser.each("#in-view")), "the timeline")
    browser.evaluate("document.querySelector('#trace canvas').focus()")


def in_view(browser):
    browser.await_frame()
    return browser.one("#in-view")


def tip_of(browser):
    return browser.one("#tip strong"), dict(zip(browser.each("#tip span"), browser.each("#tip b")))


def colour_at(browser, point):
    return browser.one("#trace canvas", f"""{{
        const box = e.getBoundingClientRect();
        const pixel = e.getContext("2d").getImageData({point[0]} - box.x, {point[1]} - box.y, 1, 1);
        return pixel.data.slice(0, 3).join();
    }}""")


def test_the_timeline_zooms_from_the_run_to_one_message(traced, folder, browser):
    open_timeline(browser, traced.results)
    whole = in_view(browser)
    assert whole.endswith(f"· {traced.messages.total()} messages")
    assert {"Wait", "Gap in the trace", "→Message"} <= set(browser.each("#trace .legend li"))
    assert browser.each("#left-out") == [] and browser.one("h1").startswith(f"Job {JOB}")

    browser.press(*["p"] * 80, "n", "n", "Enter")  # MPI_Init, a barrier, then the receive
    title, facts = tip_of(browser)
    assert (title, facts["caused by"]) == ("MPI_Recv", "rank 1")
    assert facts["at"].startswith(f"exported.c:{line_of('late')}")
    assert facts["from rank 1"].startswith("1.23 kB, tag 1,")
    browser.press("Escape")
    point = browser.hover("#trace canvas", down=0.05)
    assert tip_of(browser) == (title, facts)
    assert colour_at(browser, point) == "238,154,28"

    fitted = in_view(browser)
    browser.mouse("mouseWheel", *point, deltaX=0, deltaY=-600)
    eventually(lambda: in_view(browser) != fitted, "the wheel to zoom")
    zoomed = in_view(browser)
    assert zoomed.endswith("· 0 messages")
    browser.mouse("mousePressed", *point, button="left", clickCount=1)
    browser.mouse("mouseMoved", point[0] - 300, point[1], button="left", buttons=1)
    browser.mouse("mouseReleased", point[0] - 300, point[1], button="left")
    length, start_s = in_view(browser).split(" s ·")[0].split(" from ")
    assert zoomed.startswith(length) and float(start_s) > float(zoomed.split()[3])
    browser.press("Home")
    assert in_view(browser) == whole

    open_timeline(browser, traced.results, "--ranks", "1-2", scheme="dark")
    between = sum(count for (*ends, _, _), count in traced.messages.items() if 0 not in ends)
    assert in_view(browser).endswith(f"· {between} messages")
    assert browser.complaints() == []


def test_the_page_of_a_larger_trace_says_what_it_leaves_out(folder, browser):
    results = generate("large", 4, 1_900_000)
    open_timeline(browser, results)
    calls = aggctl_json("trace", results)["trace"]["calls"]
    assert calls > 2**20 and f"has {calls:,} calls" in browser.one("#left-out")
    browser.hover("#trace canvas", across=0.97, down=0.1)
    assert re.fullmatch(r"\d+ calls, summed", tip_of(browser)[0])
    browser.click("[aria-label='Single calls']")
    browser.hover("#trace canvas", down=0.1)
    assert tip_of(browser)[0].startswith("MPI_")
    assert browser.complaints() == []

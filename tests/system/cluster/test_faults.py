"""After any fault, the stored totals equal the program's own, or the report says what is missing.

FAULT_SEEDS chooses the rounds, such as 0-199 or 7,31, and FAULT_AT_ONCE how many run together.
"""

import os
import queue
import re
import shutil
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import wire
from faults import FAULTS, HEAD, NEW_LIFE, Round, plan_of, start_job
from harness import PROGRAMS, by, finish, run, sql
from rig import install

USUAL_SEEDS = "1,8,47,52,77,113,195"
OUTAGE_LINES = [("cannot deliver", "delivering to"), ("records wait in memory", "records again"),
                ("cannot store", "storing again")]


def numbers_in(ranges):
    bounds = [[int(bound) for bound in span.split("-")] for span in ranges.split(",")]
    return [number for span in bounds for number in range(span[0], span[-1] + 1)]


def noted(report, pattern):
    matches = [match for note in report["notes"] if (match := re.search(pattern, note))]
    return matches[0].groups() if matches else None


def check_ranks(round_, report):
    for rank in report["ranks"]:
        counts = round_.own_counts[rank["rank"]]
        stored, made = rank["sent_bytes"], counts["sent_bytes"]
        assert rank["state"] in ("finished", "lost")
        assert stored == made if rank["state"] == "finished" else stored <= made
        assert rank["wall_s"] <= 1.05 * round_.lasted_s
        assert rank["state"] == "lost" or rank["wall_s"] >= 0.95 * counts["wall_s"]


def check_calls(round_, report):
    """Only lost ranks may fall short, and none may count more than it made."""
    least, most = Counter(), Counter()
    for rank in report["ranks"]:
        calls = round_.own_counts[rank["rank"]]["calls"]
        most.update(calls)
        least.update(calls if rank["state"] == "finished" else {})
    stored = {row["name"]: row["calls"] for row in report["functions"]}
    rows = dict(sql("SELECT name, calls FROM functions", round_.database))
    for name in most:
        assert stored.get(name, 0) <= most[name]
        assert stored.get(name, 0) >= least[name] or (
            round_.has_torn and noted(report, "tables (.*) older than"))
    assert rows == stored


def check_admissions(round_, report):
    """Returns how the run came out."""
    ranks = by("rank", report["ranks"])
    absent = [rank for rank in range(4) if rank not in ranks]
    lost = [number for number, rank in ranks.items() if rank["state"] == "lost"]
    assert not round_.must_be_whole() & {*absent, *lost}
    assert (report["runs"], report["state"]) == (1, "lost" if lost else "finished")
    assert report["coverage"]["ranks_seen"] == len(ranks) == len(report["ranks"])
    missing = noted(report, r"(\d) of 4 ranks reported.*?\(([-,\d]+)\)")
    assert (missing and (int(missing[0]), numbers_in(missing[1]))) == (
        (len(ranks), absent) if absent else None)
    assert noted(report, r"figures of (\d) ranks? stop") == ((str(len(lost)),) if lost else None)
    return "lost" if lost else "partial" if absent else "whole"


def check_logs(round_):
    for member in round_.members.values():
        for life in member.log.read_text().split(NEW_LIFE):
            for down, up in OUTAGE_LINES:
                said = re.findall(f"{down}|{up}", life)
                assert said == ([down, up] * len(said))[:len(said)]


def check_clock(round_):
    """That the fault was one."""
    before_s = time.time()
    now_s = wire.get(round_.api, "/v1/status")["now_unix_s"] - round_.members[HEAD].ahead_s
    assert before_s - 1 <= now_s <= time.time() + 1


def check(round_, bare):
    assert round_.outcome.returncode == bare.returncode
    assert sorted(round_.outcome.stdout.splitlines()) == sorted(bare.stdout.splitlines())
    # The launcher has warnings of its own, which name our folder.
    assert not re.search("mpiwatch(?!-test)", round_.outcome.stderr)
    round_.drain()
    check_logs(round_)
    check_clock(round_)
    report = round_.report()
    assert sql("PRAGMA integrity_check", round_.database) == [("ok",)]
    if not report:
        assert not round_.must_be_whole()
        return "absent"
    check_ranks(round_, report)
    check_calls(round_, report)
    return check_admissions(round_, report)


def account_of(round_, names, steps):
    return "\n".join([
        f"seed {round_.seed}: {', '.join(names)}",
        *(f"{at_s:6.2f} {action.__name__} {arguments}" for at_s, action, *arguments in steps),
        *(f"{log.parent.name}:\n{log.read_text()}" for log in round_.folder.glob("*/log")),
        traceback.format_exc()])


def test_the_usual_seeds_cover_every_fault():
    assert {name for seed in numbers_in(USUAL_SEEDS) for name in plan_of(seed)[0]} == set(FAULTS)


def test_no_fault_gives_a_wrong_total_or_disturbs_the_job(folder):
    seeds = numbers_in(os.environ.get("FAULT_SEEDS", USUAL_SEEDS))
    at_once = int(os.environ.get("FAULT_AT_ONCE", 12))
    binaries = install(folder)
    shutil.copy(PROGRAMS / "openmpi/counted_ring", binaries)
    run(binaries / "aggctl", "certs", "--dir", "certs", "--aggregator", "node1")
    (folder / "end").touch()
    bare = finish(start_job(folder, binaries))
    assert bare.stdout.count("got 0 wrong") == 4
    slots = queue.Queue()
    for slot in range(at_once):
        slots.put(slot)

    def play(seed):
        slot = slots.get()
        round_ = Round(seed, slot, folder / str(seed), binaries, folder / "certs")
        names, steps = plan_of(seed)
        try:
            round_.set_up()
            round_.play(steps)
            outcome = check(round_, bare)
            round_.members[HEAD].stop()
            return outcome
        except Exception:
            print(account_of(round_, names, steps), flush=True)
            return "failed"
        finally:
            round_.tear_down()
            slots.put(slot)

    with ThreadPoolExecutor(at_once) as pool:
        outcomes = dict(zip(seeds, pool.map(play, seeds)))
    print("faults:", dict(Counter(name for seed in seeds for name in plan_of(seed)[0])))
    print("runs:", dict(Counter(outcomes.values())))
    assert not [seed for seed, outcome in outcomes.items() if outcome == "failed"]

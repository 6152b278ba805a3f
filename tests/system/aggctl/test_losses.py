"""aggctl jobs --by, against sums worked out here from what the stand-in ranks are known to do."""

import csv
import io
import json
import random
import time
from collections import defaultdict

import pytest

import wire
from harness import AGGCTL, aggctl_json, by, known_answers, mpirun, pass_silence, program, run, sql
from head import ODD_TEXT, head_fixture  # noqa: F401
from wire import NS, Part

DAY_S = 86400
FIGURES = ["runs", "core_s", "measured_core_s", "mpi_lost_core_s", "imbalance_lost_core_s"]


def figures(row):
    return pytest.approx([row[key] for key in FIGURES])


class Altered(Part):
    """`columns` replace those of the totals, by number; `more` is added to each record."""

    def __init__(self, columns=(), more=b"", **fields):
        super().__init__(**fields)
        self.columns, self.more = dict(columns), more

    def totals_table(self, age_s, state):
        columns = {**wire.fields(super().totals_table(age_s, state)), **self.columns}
        return b"".join(wire.field(*column) for column in columns.items())

    def record(self, kind, body, final=False):
        return super().record(kind, body + self.more, final)


@pytest.mark.sanitized
def test_the_definitions(head):
    """For 100 s, two ranks spend 10 s and 20 s in MPI: 10 s each, and 10 s of imbalance."""
    teams = wire.field(10, wire.message([4, 8], *[[0, 0]] * 4))
    head.store(
        Part("plain").final(100),
        Altered(more=teams, job="openmp").final(100),
        Altered({10: [390 * NS, 60 * NS]}, job="threads").final(100),
        Altered({3: [1000 * NS] * 2, 14: [1, 1]}, job="capped").final(100),
        Altered({3: [400 * NS] * 2, 18: [300 * NS] * 2}, job="paused").final(100),
        Part("partial", world=8).final(100),
        Part("alone", ranks=[0], world=1).final(100),
        Altered({7: [900, 900]}, job="multiple").final(100),
        Part("running").detail(100))
    answer = head.ask("jobs", "--by", "job")
    rows = by("job", answer["rows"])
    assert {job: figures(row) for job, row in rows.items()} == {
        "plain": [1, 200, 200, 20, 10], "openmp": [1, 1200, 1200, 120, 80],
        "threads": [1, 500, 500, 50, 10], "capped": [1, 2000, 200, 20, 10],
        "paused": [1, 800, 200, 20, 10], "partial": [1, 800, 200, 20, 10],
        "alone": [1, 100, 100, 10, 0], "multiple": [1, 200, 0, None, None]}
    assert (list(rows)[0], list(rows)[-1]) == ("openmp", "multiple")
    capped = rows["capped"]
    assert (capped["lost_pct"], capped["measured_pct"]) == pytest.approx((15, 10))
    assert "lost more than is shown" in head.aggctl("jobs", "--by", "job", "-j", "capped").stdout
    assert "easured" not in head.aggctl("jobs", "--by", "job", "-j", "plain").stdout


def make_runs(dice, count):
    now_s = time.time()
    for launch in range(count):
        uid, ranks, age_s = dice.randrange(4), dice.choice([1, 2, 4]), dice.randrange(1, 10**6)
        facts = {"job": str(dice.randrange(count // 2)), "uid": uid, "user": f"user{uid}",
                 "account": dice.choice(["ice", "ICE", "sea", ""]),
                 "partition": dice.choice(["short", "long"]), "job_name": dice.choice("ab"),
                 "application": dice.choice(["lmp", "gmx", "wrf"]),
                 "state": dice.choice(["finished"] * 3 + ["aborted"]),
                 "hours_ago": dice.randrange(80 * 24) + 0.5, "runs": 1,
                 "core_s": ranks * age_s, "measured_core_s": ranks * age_s,
                 "mpi_lost_core_s": ranks * age_s / 10,
                 "imbalance_lost_core_s": sum(range(ranks)) * age_s / 10}
        part = Part(facts["job"], range(ranks), ranks, uid=uid, user=facts["user"], launch=launch,
                    start_s=now_s - 3600 * facts["hours_ago"], batch=facts)
        part.executable = facts["application"]
        yield facts, part.detail(age_s, wire.ABORTED if facts["state"] == "aborted" else 1)


def check_ranking(runs, group, sort, limit, filters):
    def key_of(row):
        return (row["job"], row["uid"]) if group == "job" else (row[group] or "").lower()

    def cost_of(row):
        return sum(row[f"{kind}_lost_core_s"] for kind in ("mpi", "imbalance")
                   if sort in (kind, "lost"))

    def passes(facts, name, value):
        if name == "since":
            return facts["hours_ago"] < int(value[:-1])
        return facts[name].lower() == value
    sums = defaultdict(lambda: dict.fromkeys(FIGURES, 0))
    for facts in runs:
        if all(passes(facts, *condition) for condition in filters.items()):
            for figure in FIGURES:
                sums[key_of(facts)][figure] += facts[figure]
    target = f"/v1/losses?by={group}&sort={sort}&limit={limit}" + "".join(
        f"&{name}={value}" for name, value in filters.items())
    answer = wire.get("api.sock", target)
    assert [cost_of(row) for row in answer["rows"]] == pytest.approx(
        sorted(map(cost_of, sums.values()), reverse=True)[:limit or None], abs=1e-3), target
    for row in answer["rows"]:
        assert [row[key] for key in FIGURES] == pytest.approx(
            list(sums[key_of(row)].values()), abs=1e-3), target
    assert answer["more"] == (0 < limit < len(sums)), target
    assert answer["all"]["runs"] == sum(row["runs"] for row in sums.values()), target


def test_any_ranking_is_the_sum_of_the_runs_that_match_also_after_eviction(head):
    dice = random.Random(8)
    runs, records = zip(*make_runs(dice, 200))
    head.store(*records)
    for _ in range(2):
        for _ in range(150):
            choices = {"since": f"{dice.randrange(1, 90 * 24)}h", "user": "user1", "job": "7",
                       "account": "ice", "partition": "long", "job_name": "a",
                       "state": dice.choice(["finished", "aborted"])}
            check_ranking(runs, dice.choice(["job", "job", "user", "account", "application"]),
                          dice.choice(["lost", "mpi", "imbalance"]), dice.choice([0, 1, 2, 5]),
                          {name: value for name, value in choices.items()
                           if dice.random() < (0.6 if name == "since" else 0.15)})
        head.evict("job_name = 'b'")
        runs = [facts for facts in runs if facts["job_name"] != "b"]
    head.evict("true")
    assert sql("SELECT 1 FROM period_losses UNION ALL SELECT 1 FROM job_losses") == []


def test_a_run_that_changes_after_its_end_counts_once(head):
    first = Part(ranks=[0], batch={"account": "a"}, user="0")
    head.store(first.detail(60))
    pass_silence("runs.db")
    assert figures(head.ask("jobs", "--by", "user")["all"]) == [1, 120, 60, 6, 0]
    late = Part(ranks=[1], node="n2", batch={"account": "b"})
    head.store(late.final(100), first.final(100))
    [row] = head.ask("jobs", "--by", "account")["rows"]
    assert (row["account"], figures(row)) == ("b", [1, 200, 200, 20, 10])
    assert head.ask("jobs", "--by", "job", "--state", "lost")["rows"] == []


def test_a_user_ranks_only_their_own(head):
    head.store(*(Part(str(job), uid=uid, user=f"u{uid}").final(10 * uid + job)
                 for uid in (5, 6) for job in range(12)))
    token = head.token("five", "--user", "5")
    for options in (["job", "--limit", "1"], ["job"], ["user"], ["account"], ["application"]):
        answer = json.loads(head.aggctl("jobs", "--format", "json", "--by", *options,
                                        token=token).stdout)
        assert answer["all"]["core_s"] == pytest.approx(2 * sum(range(50, 62)))
        assert {row.get("uid", 5) for row in answer["rows"]} == {5}
    assert "No run" in head.aggctl("jobs", "--by", "job", "--user", "6", token=token).stdout


@pytest.mark.sanitized
def test_text_stays_text_and_bad_choices_are_named(head):
    head.store(Part(batch={"account": ODD_TEXT}).final(36000))
    assert head.ask("jobs", "--by", " Account")["rows"][0]["account"] == ODD_TEXT
    text = head.aggctl("jobs", "--by", "account").stdout
    assert "\x1b" not in text and len(text.splitlines()) == 4
    assert text.split()[-6:] == ["3.00", "2.00", "1.00", "15.0%", "20.0", "1"]
    [row] = csv.DictReader(io.StringIO(head.aggctl("jobs", "--by", "job", "--format=csv").stdout))
    assert row["account"].startswith("'=") and float(row["lost_core_s"]) == 10800
    for options, words in [(["node"], "job, user, account or application"),
                           (["job", "--sort", "wall"], "lost, mpi or imbalance"),
                           (["job", "--state", "running"], "once a run has ended")]:
        assert words in head.aggctl("jobs", "--by", *options, status=2).stderr


@pytest.mark.alone
def test_a_real_run_loses_what_its_ranks_measured(folder):
    done = run(AGGCTL, "run", "--dir", "results", "--", *mpirun("openmpi"), "-n", 2,
               program("openmpi", "known"), "--work=300,100", "--rounds=2")
    assert len(known_answers(done.stdout)) == 2
    ranks = aggctl_json("query", "--from", "results", "--view", "ranks")["ranks"]
    [row] = aggctl_json("jobs", "results", "--by", "application")["rows"]
    computing = [rank["compute_s"] for rank in known_answers(done.stdout)]
    assert row["application"] == "known"
    assert row["lost_core_s"] == pytest.approx(sum(rank["mpi_s"] for rank in ranks))
    assert row["imbalance_lost_core_s"] == pytest.approx(max(computing) - min(computing),
                                                         abs=0.1 * row["core_s"])

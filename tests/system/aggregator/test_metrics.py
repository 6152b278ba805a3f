"""/metrics, the alerts and the dashboard, with Debian's Prometheus and promtool."""

import json
import random
import re
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

import manual
import wire
from harness import (MPIWATCH, ROOT, Daemon, Site, eventually, finish, mpirun, pass_silence,
                     program, run, spare_port, sql, start)
from head import ODD_TEXT, head_fixture  # noqa: F401
from wire import Part

MONITORING = ROOT / "deploy/monitoring"
ETHERNET, INFINIBAND = 1, 2
CURL = ["curl", "--silent", "--show-error", "--noproxy", "*"]


def page():
    return subprocess.check_output([*CURL, "--fail", "--unix-socket", "api.sock",
                                    "localhost/metrics"]).decode()


def scrape():
    samples = [line.rsplit(" ", 1) for line in page().split("\n") if line.startswith("mpiwatch_")]
    assert len(dict(samples)) == len(samples)
    return {name.removeprefix("mpiwatch_"): float(value) for name, value in samples}


def sent():
    return scrape().get('node_transmit_bytes_total{node="n1",interconnect="infiniband"}', 0)


def of_partition(name):
    samples = scrape()
    return [samples[f'{figure}_total{{partition="{name}"}}']
            for figure in ("ended_runs", "core_seconds", "measured_core_seconds",
                           "mpi_lost_core_seconds", "imbalance_lost_core_seconds")]


class Job:
    """On a node whose ports have sent `port(t)` bytes, t seconds after a day ago."""

    zero_s = int(time.time()) - 86400

    def __init__(self, start_s, port=lambda t: 1000 * t, cap_s=10**9):
        self.start_s, self.port, self.cap_s = start_s, port, cap_s
        self.part = Part(f"at{start_s}", start_s=self.zero_s + start_s)

    def at(self, t, kind="totals"):
        until_s = min(t, self.cap_s)
        moved = self.port(until_s) - self.port(self.start_s)
        self.part.moved(until_s - self.start_s, ("ib0", INFINIBAND, moved // 2, moved),
                        ("eth0", ETHERNET, 7, 7), ("ib1", INFINIBAND, moved - moved // 2, moved))
        return getattr(self.part, kind)(t - self.start_s)


@pytest.mark.sanitized
def test_two_jobs_on_a_node_count_its_bytes_once_through_restarts_replays_and_eviction(head):
    first, second = Job(0), Job(2)
    early = [first.at(1, "detail"), second.at(3, "detail"), first.at(6), second.at(8)]
    head.store(*early)
    assert sent() == 6000
    head.restart()
    assert sent() == 6000
    head.store(*early, first.at(10, "final"), second.at(13))
    assert sent() == 13000
    head.store(second.at(20, "final"))
    later = Job(100)
    head.store(later.at(105, "detail"), later.at(110, "final"))
    head.evict("true")
    head.store(*early)
    samples = scrape()
    assert sent() == 30000
    assert samples['node_receive_bytes_total{node="n1",interconnect="infiniband"}'] == 60000
    assert samples["deleted_runs_total"] == 3 and of_partition("(none)")[:2] == [3, 76]


def test_another_job_carries_on_when_the_one_that_counts_is_capped_or_silent(head):
    def bursts(t):
        return 1000 * t * t
    capped, other, third = Job(0, bursts, cap_s=10), Job(5, bursts), Job(30, bursts)
    head.store(capped.at(5, "detail"), capped.at(10), other.at(10, "detail"),
               *(job.at(t) for t in range(15, 45, 5) for job in (capped, other)))
    assert sent() == bursts(40)
    head.store(third.at(40, "detail"))
    pass_silence("runs.db")
    head.store(third.at(45))
    assert sent() == bursts(45)


def test_a_burst_that_two_jobs_report_at_different_times_counts_once(head):
    first, second = (Job(start_s, lambda t: 10**6 * (t > 4)) for start_s in (0, 2))
    head.store(first.at(1, "detail"), second.at(3, "detail"), first.at(5), second.at(8),
               first.at(9, "final"), second.at(12, "final"))
    assert sent() == 10**6


@pytest.mark.alone
def test_two_real_jobs_on_a_node_count_its_port_once(folder):
    def write(name, value):
        path = folder / "sys/class/net/eth0" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Path("draft").write_text(f"{value}\n")
        Path("draft").rename(path)

    def has_seen(tx_bytes):
        return lambda report: [port["tx_bytes"] for node in report["nodes"]
                               for port in node["ports"]] == [tx_bytes]
    for name, value in {"type": 1, "operstate": "up", "device/uevent": "", "speed": 100000,
                        "statistics/tx_bytes": 500, "statistics/rx_bytes": 0}.items():
        write(name, value)
    site = Site(folder)
    site.agent.command += ["--sysfs", folder / "sys", "--node", "n1"]
    jobs = []
    try:
        site.aggregator.start()
        site.agent.start()
        for job in "ab":
            jobs.append(start(*mpirun("openmpi"), "-n", 1, MPIWATCH, "--job", job,
                              program("openmpi", "known"), "--hold=go", env=site.env))
            site.report(job, until=has_seen(0))
        write("statistics/tx_bytes", 500 + 10**6)
        for job in "ab":
            site.report(job, until=has_seen(10**6))
        Path("go").touch()
        for job in "ab":
            site.report(job)
        samples = scrape()
    finally:
        Path("go").touch()
        for job in jobs:
            finish(job)
        site.stop()
    assert samples['node_transmit_bytes_total{node="n1",interconnect="ethernet"}'] == 10**6


def test_counting_goes_on_after_a_node_sets_its_clock_back(head):
    ahead, right = Job(3 * 86400), Job(0)
    head.store(ahead.at(3 * 86400 + 5, "final"), right.at(5, "final"))
    assert sent() == 10000


@pytest.mark.parametrize("seed", range(3))
def test_any_overlap_of_jobs_gives_the_bytes_of_the_time_that_they_cover(head, seed):
    dice, events, covered = random.Random(seed), [], set()
    for start_s in dice.sample(range(200), 10):
        job, end_s = Job(start_s), start_s + dice.randrange(2, 50)
        covered.update(range(start_s, end_s))
        events += [(t, job.at(t, "detail" if t == start_s + 1 else "totals"))
                   for t in range(start_s + 1, end_s, 5)] + [(end_s, job.at(end_s, "final"))]
    records, counts = [record for _, record in sorted(events)], []
    for at in range(0, len(records), 5):
        head.store(*records[max(at - 3, 0):at + 5])
        counts.append(sent())
    assert counts == sorted(counts) and counts[-1] == pytest.approx(1000 * len(covered), abs=20)


@pytest.mark.sanitized
def test_core_seconds_count_a_run_once_and_partitions_are_bounded(head):
    part = Part(batch={"partition": "short"})
    head.store(part.detail(60))
    pass_silence("runs.db")
    assert of_partition("short") == pytest.approx([1, 120, 120, 12, 6])
    head.store(part.final(100))
    head.restart()
    assert of_partition("short") == pytest.approx([1, 200, 200, 20, 10])
    head.store(*(Part(str(n), launch=1, batch={"partition": f"p{n}"}).final(1) for n in range(230)))
    assert sum(name.startswith("ended_runs") for name in scrape()) == 201
    assert of_partition("(other)")[:2] == [31, 62]
    head.store(Part("large", batch={"partition": "large"}).final(50))
    assert sum(name.startswith("ended_runs") for name in scrape()) == 201
    assert [of_partition(name)[1] for name in ("large", "short", "(other)")] == [100, 200, 62]
    head.store(Part("boast", world=1000, batch={"partition": "boast"}).final(1))
    assert of_partition("(other)")[:2] == [32, 1062]
    sql("UPDATE partitions SET used_s = used_s - 31 * 86400 WHERE name GLOB 'p*'")
    head.store(Part("new", batch={"partition": "new"}).final(1))
    assert (of_partition("new")[0], of_partition("short")[0]) == (1, 1)


def test_no_second_is_lost_twice_when_a_late_node_shows_it_to_be_imbalance(head):
    """Alone, rank 3 loses its 40 s to MPI. Beside rank 0, which loses 10, 30 are imbalance."""
    head.store(Part(ranks=[3], world=4).final(100))
    assert of_partition("(none)")[3:] == pytest.approx([40, 0])
    head.store(Part(ranks=[0], world=4, node="n2").final(100))
    assert head.ask("jobs", "--by", "job")["all"]["lost_core_s"] == pytest.approx(50)
    assert of_partition("(none)") == pytest.approx([1, 400, 200, 40, 10])


@pytest.mark.sanitized
def test_agents_health(head):
    link = head.link()
    link.stream.sendall(wire.frame(wire.HELLO, wire.message(
        "n1", "test", time.time_ns(), 64, 5000, 3 * wire.NS, 7, 2)))
    link.deliver(wire.frame(wire.TOTALS, b"\xff", part=1))

    def health():
        return {name[6:-11]: value for name, value in scrape().items()
                if name.startswith("agent_") and "clock" not in name}
    counts = {"lost_records_total": 7, "refused_ranks_total": 2, "refused_records_total": 1}
    assert health() == {"connected": 1, "ranks": 64, "spool_bytes": 5000, "lag_seconds": 3,
                        **counts}
    link.stream.close()
    eventually(lambda: health() == {"connected": 0, **counts}, "the agent to be gone")


@pytest.mark.sanitized
def test_the_token_opens_metrics_and_nothing_else(head):
    def status(token, target, method="GET"):
        return int(run(*CURL, "--cacert", "certs/ca.pem", "-X", method, "-o", "/dev/null", "-w",
                       "%{http_code}", "-H", f"Authorization: Bearer {token}",
                       head.url + target).stdout)
    token = head.token("scraper", "--metrics")
    assert head.ask("token", "list")["tokens"][0]["scope"] == "metrics"
    head.restart()
    assert status(token, "/metrics") == status(head.token("all", "--all"), "/metrics") == 200
    paths = re.findall(r"/v1/\w+", wire.get("api.sock", "/", 404)["error"])
    assert len(paths) >= 6 and {status(token, path) for path in paths} == {403}
    assert status(token, "/v1/tokens?name=x&scope=all", "POST") == 403
    assert status(head.token("five", "--user", "5"), "/metrics") == 403
    head.aggctl("token", "issue", "both", "--metrics", "--all", status=2)
    head.aggctl("token", "revoke", "scraper")
    assert status(token, "/metrics") == 401


def test_promtool_accepts_the_rules_and_each_fires_when_it_should():
    run("promtool", "check", "rules", "--lint-fatal", MONITORING / "alerts.yml")
    cases = ROOT / "tests/system/aggregator/alerts_test.yml"
    run("promtool", "test", "rules", cases)
    assert (set(re.findall(r"alert: (\w+)", (MONITORING / "alerts.yml").read_text()))
            == set(re.findall(r"- alertname: (\w+)", cases.read_text())))


@pytest.fixture
def prometheus(head):
    """With the configuration that is installed. Yields a function that asks its API."""
    Path("token").write_text(head.token("prometheus", "--metrics") + "\n")
    text = (MONITORING / "prometheus.yml").read_text()
    for site, ours in {"/usr/share/mpiwatch": str(ROOT / "deploy"), "/etc/mpiwatch": "certs",
                       "/etc/prometheus/mpiwatch.token": "token", "30s": "1s",
                       "head:7421": f"127.0.0.1:{head.port}"}.items():
        assert site in text
        text = text.replace(site, ours)
    Path("prometheus.yml").write_text(text)
    address = f"127.0.0.1:{spare_port()}"

    def ask(path, **parameters):
        answer = json.loads(run(*CURL, f"http://{address}/api/v1/{path}?"
                                + urllib.parse.urlencode(parameters)).stdout)
        assert answer["status"] == "success", answer
        return answer["data"]
    daemon = Daemon(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                     f"--web.listen-address={address}"], "prometheus.log",
                    lambda: run(*CURL, "--fail", f"http://{address}/-/ready",
                                status=None).returncode == 0).start()
    yield ask
    daemon.kill()


def test_prometheus_scrapes_it_and_answers_every_query_of_the_dashboard(head, prometheus):
    def query(expression):
        return prometheus("query", query=expression)["result"]
    link, jobs = head.link(ODD_TEXT), iter(range(10**6))

    def answer_after_a_run(expression):
        job = next(jobs)
        part = Part(str(job), node=ODD_TEXT, start_s=Job.zero_s + job,
                    batch={"partition": ODD_TEXT})
        link.deliver(part.moved(1, ("ib0", INFINIBAND, 1000, 1000)).final(1))
        return query(expression)
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(expressions) > 10
    for expression in expressions:
        plain = re.sub(r"\$__(rate_interval|range)", "5m", expression).replace("$instance", ".*")
        rows = eventually(lambda: answer_after_a_run(plain), plain)
        assert all(float(row["value"][1]) >= 0 for row in rows), plain
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)",
                                 dashboard["templating"]["list"][1]["query"]).groups()
    assert prometheus(f"label/{label}/values", **{"match[]": metric}) == [f"127.0.0.1:{head.port}"]

    for name, label in [("agent_connected", "node"), ("node_transmit_bytes_total", "node"),
                        ("core_seconds_total", "partition")]:
        rows = eventually(lambda: answer_after_a_run(f"mpiwatch_{name}"), name)
        assert [row["metric"][label] for row in rows] == [ODD_TEXT]
    [group] = prometheus("rules")["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"mpiwatch_\w+", rule["query"])}
    served = set(re.findall(r"^# TYPE (\w+)", page(), re.M))
    assert used and used <= served <= set(prometheus("label/__name__/values"))
    assert served == set(re.findall(r"`(mpiwatch_\w+)`", manual.page("monitoring.md")))
    finish(start("promtool", "check", "metrics", stdin=subprocess.PIPE), stdin=page())

"""What an aggregator goes through under a simulated cluster, one trial after another."""

import sys
import time

import harness
import history
from simulation import Cluster, median_s, seconds_until

LARGE_JOB = 1
WAL_SHARE_BYTES = 256 * 2**20
ROOM_IN_WALS = 0.45  # eviction starts at a half, and records wait at a third
LISTINGS = [[], ["--state", "running"], ["--state", "finished"], ["--sort", "mpi"],
            ["--user", "user1007"], ["--account", "project7"], ["--since", "7d"],
            *(["--by", group] for group in ("job", "user", "account", "application")),
            ["--by", "user", "--since", "30d"], ["--by", "application", "--since", "200d"],
            ["--by", "job", "--since", "7d"], ["--by", "job", "--user", "user1007"],
            ["--by", "job", "--account", "project7"], ["--by", "job", "--sort", "imbalance"],
            ["--by", "job", "--state", "aborted"], ["--by", "job", "--partition", "queue1"],
            ["--by", "job", "--since", "1d"]]


def show_service(score, readings):
    """A record that is still waiting counts with its time so far."""
    score.show("slowest acknowledgement, s", max(readings["slowest_ack_s"], readings["lag_s"]), 1)
    score.show("oldest totals, s", readings["oldest_totals_s"], 15)
    score.show("most that the simulated agents were late, s", readings["latest_record_s"])


def steady(cluster, seconds, score):
    score.heading(f"{cluster.nodes:,} nodes of 64 ranks, for {seconds:g} s")
    readings = cluster.during(lambda: time.sleep(seconds))
    score.show("aggregator's CPU, cores", readings["cores"], 0.7)
    show_service(score, readings)
    score.show("records a second", readings["records"] / readings["seconds"])
    score.show("received, MB/s", readings["bytes"] / readings["seconds"] / 1e6)
    score.show("written to disk, TB a day", readings["written_per_s"] * 86400 / 1e12)


def queries(cluster, seconds, score):
    aggregator = cluster.aggregator
    score.heading(f"aggctl under that load, with {aggregator.get('/v1/jobs')['total']:,} runs")
    for options in LISTINGS:
        score.show(" ".join(["jobs", *options]) + ", s", aggregator.aggctl_s("jobs", *options), 0.1)
    scrape = ["curl", "-fsSo", "/dev/null", "--unix-socket", aggregator.api, "localhost/metrics"]
    score.show("a scrape of /metrics, s", median_s(lambda: harness.run(*scrape)), 1)
    score.show("query of an old run, s", aggregator.aggctl_s("query", "--job", history.FIRST_JOB),
               0.1)
    score.show(f"summary of a running {cluster.large_ranks:,}-rank run, s",
               aggregator.aggctl_s("query", "--job", LARGE_JOB), 2)


def large_end(cluster, seconds, score):
    def end():
        cluster.tell("end")
        waited_s = seconds_until(lambda: cluster.aggregator.has_settled(LARGE_JOB), "its summary")
        score.show("until its rows are written, s", waited_s)
        time.sleep(seconds / 4)

    score.heading(f"the {cluster.large_ranks:,}-rank run ends, and another starts")
    readings = cluster.during(end)
    show_service(score, readings)
    score.show("aggregator's CPU, cores", readings["cores"])
    score.show("summary of the finished run, s",
               cluster.aggregator.aggctl_s("query", "--job", LARGE_JOB), 0.1)


def eviction(cluster, seconds, score):
    """A lower age deletes 1% of the old runs. The size follows the store down, so that it is always
    as tight as a full one, until the large run has only its summary left."""
    aggregator = cluster.aggregator

    def deleted():
        return aggregator.value("SELECT deleted_runs FROM store")

    def tighten():
        used_bytes = aggregator.value("SELECT (page_count - freelist_count) * page_size FROM"
                                      " pragma_page_count, pragma_freelist_count, pragma_page_size")
        size = max(used_bytes + WAL_SHARE_BYTES * (1 + ROOM_IN_WALS),
                   used_bytes / (1 - (1 + ROOM_IN_WALS) / 10))
        aggregator.reload(f"max-age = {history.SPAN_S * 99 // 100}s\nmax-size = {size:.0f}B\n")
        time.sleep(seconds / 40)
        thinned = aggregator.value(f"SELECT max(thinned) FROM runs WHERE job = '{LARGE_JOB}'")
        has_smaller_wal = size < 4 * WAL_SHARE_BYTES  # and so is never tight
        return deleted() >= cluster.nodes - 1 and (thinned == 2 or has_smaller_wal)

    def evict():
        score.show("for, s", seconds_until(tighten, "old runs to go"))

    score.heading("old runs are evicted")
    show_service(score, cluster.during(evict))
    score.show("runs deleted", deleted())
    score.show("ranks of the ended runs that were thinned", aggregator.value(
        f"SELECT total(world_size) FROM runs WHERE closed AND job + 0 < {history.FIRST_JOB}"))
    score.show("aggregator's peak memory so far, GiB", aggregator.peak_gib(), 2)
    aggregator.reload("")


def storm(cluster, seconds, score):
    score.heading(f"the aggregator is killed for {seconds / 4:g} s, and all nodes reconnect")
    cluster.aggregator.kill()
    time.sleep(seconds / 4)
    cluster.aggregator.start()
    readings = cluster.during(lambda: seconds_until(cluster.is_caught_up, "the nodes"))
    score.show("caught up after, s", readings["seconds"], 120)
    score.show("aggregator's CPU, cores", readings["cores"])
    score.show("aggregator's peak memory, GiB", cluster.aggregator.peak_gib(), 2)


def saturation(cluster, seconds, score):
    """Time runs faster, so that each link carries the records of several nodes."""
    score.heading("more nodes, by speeding up time")
    for speed in (2, 3, 4, 6):
        cluster.tell(f"speed {speed}")
        readings = cluster.during(lambda: time.sleep(seconds / 4))
        label = f"as {speed * cluster.nodes:,} nodes"
        score.show(f"{label}: aggregator's CPU, cores", readings["cores"])
        score.show(f"{label}: furthest behind after {seconds / 4:g} s, s", readings["lag_s"])
        if readings["lag_s"] > 2:
            break


def audit(cluster, seconds, score):
    runs, wrong = cluster.audit()
    score.heading(f"after all that, {runs:,} runs against what the agents made")
    score.show("runs that differ in ranks, calls, bytes sent or bytes of records", len(wrong), 0)
    score.show("records refused", cluster.tell("read")["refused"], 0)


def under_load(folder, arguments, score):
    cluster = Cluster(folder, arguments.nodes, 10 * arguments.nodes, arguments.padding)
    history.fill(cluster.aggregator.database, folder / "old", 100 * arguments.nodes)
    try:
        cluster.start()
        seconds_until(cluster.is_caught_up, "the nodes to come up")
        time.sleep(arguments.seconds / 10)
        for trial in (steady, queries, large_end, eviction, storm, saturation, audit):
            trial(cluster, arguments.seconds, score)
    finally:
        print(cluster.aggregator.log.read_text(), end="", file=sys.stderr)
        cluster.stop()

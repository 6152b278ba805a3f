"""What one run costs among many others, against what it costs alone."""

import json
import statistics
import time

import harness
import wire
from simulation import Aggregator

ROUNDS = 7


def write_runs(folder, job, count, nodes=1):
    folder.mkdir(parents=True)
    for run in range(count):
        for rank in range(nodes):
            part = wire.Part(job=job, ranks=[rank], world=nodes, node=f"n{rank}", launch=run + 1,
                             invocation=run + 1, start_s=1e9 + run / 10, batch={"raw_job": job})
            (folder / f"n{rank}-{run:016x}.mpw").write_bytes(part.final(1 + run % 7))
    return folder


def interleaved_s(*actions):
    """The median time of each."""
    samples = [[] for _ in actions]
    for _ in range(ROUNDS):
        for action, times in zip(actions, samples):
            start = time.monotonic()
            action()
            times.append(time.monotonic() - start)
    return map(statistics.median, samples)


def compare(score, label, alone, among, most):
    alone_s, among_s = interleaved_s(alone, among)
    score.show(f"{label}, s", among_s)
    score.show("  times what it takes alone", among_s / alone_s, most)


def aggctl(*arguments, **options):
    return lambda: harness.run(harness.AGGCTL, *arguments, **options)


def of_a_launch(folder, runs, score):
    def launch(results):
        return aggctl("run", "--job", "1", "--dir", results, "--", *harness.mpirun("mpich"),
                      "-n", 1, harness.program("mpich", "known"))

    compare(score, f"aggctl run, into a folder of {runs} runs", launch(folder / "empty"),
            launch(write_runs(folder / "full", "1", runs)), 1.5)


def of_folders(folder, count, score):
    for job in range(count):
        write_runs(folder / f"many/mpiwatch-{job}", str(job), 1)
    write_runs(folder / "one/mpiwatch-0", "0", count)
    compare(score, f"aggctl jobs over {count} folders, not one", aggctl("jobs", cwd=folder / "one"),
            aggctl("jobs", cwd=folder / "many"), 3)


def of_a_site(folder, runs, at_once, score):
    for job, count in ("1", runs), ("2", 7):
        aggctl("import", write_runs(folder / job, job, count), "--db", folder / "runs.db")()
    aggregator = Aggregator(folder, [f"unix:{folder}/ingest.sock"]).start()
    query = ["query", "--run", 7, "--format", "json", "--server", f"unix:{aggregator.api}"]
    try:
        compare(score, f"aggctl query --run 7, of {runs} runs", aggctl(*query, "2"),
                aggctl(*query, "1"), 1.5)
        score.show("  its answer, kB",
                   len(json.dumps(aggregator.get("/v1/query?job=1&run=7"))) / 1e3, 100)
        callers = [harness.start(harness.AGGCTL, *query, "1") for _ in range(at_once)]
        score.show(f"failures among {at_once} such queries at once",
                   sum(not caller.communicate()[0] for caller in callers), 0)
    finally:
        aggregator.stop()


def of_many_runs(folder, arguments, score):
    score.heading("ensembles")
    nodes = max(arguments.nodes, 100)
    of_a_launch(folder, nodes * 3 // 10, score)
    of_folders(folder, nodes // 5, score)
    of_a_site(folder, nodes * 2, nodes * 12 // 1000, score)

"""Fills a database with old runs, as retention leaves them: thinned to their summaries."""

import contextlib
import os
import sqlite3

import harness
from simulation import write_results

FIRST_JOB = 10**9
SPAN_S = 300 * 86400

# The rows of `runs`, `jobs` and the sums of losses are what a listing or a search reads. All other
# tables are reached by a run's id, so only the run that is copied has rows there.
COPY = """
INSERT INTO runs ({names}) WITH RECURSIVE copies (n) AS
    (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < :count)
SELECT {values} FROM copies, (SELECT * FROM runs WHERE id = 1)"""
CORE_S = "1.0 * (1 << n % 12) * (n * 7919 % 86400)"
VARIED = {
    "job": f"{FIRST_JOB} + n", "raw_job": f"{FIRST_JOB} + n", "launch": "random()",
    "uid": "1000 + n % 200", "user": "'user' || (1000 + n % 200)",
    "account": "'project' || (n % 50)", "job_name": "'case' || (n % 5000)",
    "state": "iif(n % 20, 'finished', 'aborted')", "thinned": "2", "closed": "1",
    "timeline_bytes": "0", "table_bytes": "0",
    "started_unix_s": f"started_unix_s - {SPAN_S} * (1 - 1.0 * n / :count)",
    "settled_s": f"-{SPAN_S} * (1 - 1.0 * n / :count)", "world_size": "1 << n % 12",
    "wall_s": "n * 7919 % 86400", "mpi_pct": "n * 7907 % 9973 / 100.0",
    "load_balance": "1 - n * 7901 % 9973 / 20000.0", "key": "random()", "revision": "n",
    "programs": "'app' || (n % 200 + n / 200 % 3)", "partition": "'queue' || (n % 4)",
    "core_s": CORE_S, "measured_core_s": CORE_S,
    "mpi_lost_core_s": f"{CORE_S} * (n * 7907 % 9973) / 20000",
    "imbalance_lost_core_s": f"{CORE_S} * (n * 7901 % 9973) / 20000"}


def fill(database, folder, count):
    """Only the job FIRST_JOB can be queried."""
    harness.run(harness.AGGCTL, "import", write_results(folder, "--ranks", 64), "--db", database)
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                            "PRAGMA cache_size = -1000000; PRAGMA threads = 2; DELETE FROM jobs;"
                            f"UPDATE runs SET job = {FIRST_JOB}, raw_job = {FIRST_JOB};"
                            "DELETE FROM job_losses; DELETE FROM period_losses;"
                            "UPDATE parts SET wire_id = id")
        names = [row[1] for row in store.execute("PRAGMA table_info(runs)") if row[1] != "id"]
        indexes = store.execute("SELECT name, sql FROM sqlite_master WHERE type = 'index'"
                                " AND tbl_name IN ('runs', 'job_losses') AND sql NOT NULL"
                                ).fetchall()
        store.executescript("".join(f"DROP INDEX {name};" for name, _ in indexes))
        store.execute(COPY.format(names=", ".join(names),
                                  values=", ".join(VARIED.get(name, name) for name in names)),
                      {"count": count - 1})
        store.execute("INSERT INTO loss_updates SELECT id, 1 FROM runs")
        store.executescript(";".join(sql for _, sql in indexes))
        store.execute("INSERT INTO jobs SELECT job, uid, 1, 1 FROM runs")
    with database.open() as file:
        os.fsync(file)

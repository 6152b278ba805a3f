"""The API and the SQL tables as the manual gives them: whole, and with examples that work."""

import json
import re
from pathlib import Path

import pytest

import manual
import wire
from harness import eventually, run, sql
from head import head_fixture  # noqa: F401
from wire import Part

PRIVATE_COLUMNS = {"own_run", "launch", "invocation", "node_started_unix_s", "closed",
                   "timeline_bytes", "table_bytes", "summary_bytes", "settled_s"}


@pytest.fixture
def site(head):
    """An hour each: job 1234 loses 0.4 core-hours to MPI and 0.6 to imbalance; 99, 0.2 and 0.1."""
    head.store(*(Part("1234", ranks, 4, node, batch={"account": "ice"}).final(3600)
                 for node, ranks in [("n1", [0, 1]), ("n2", [2, 3])]))
    head.store(Part("99", user="bob", batch={"account": "sea"}).final(3600))
    eventually(lambda: not head.ask("status")["agents"][0]["connected"], "the link to close")
    return head


def test_the_examples_of_the_api(site):
    env = {"MPIWATCH_TOKEN": site.token("all", "--all"), "no_proxy": "*"}
    outputs = []
    for script in manual.examples("api.md", "sh"):
        for theirs, ours in {"/run/mpiwatch-aggregator/": "", "/etc/mpiwatch": "certs",
                             "https://head:7421": site.url}.items():
            script = script.replace(theirs, ours)
        outputs.append(run("bash", "-eo", "pipefail", "-c", script, env=env).stdout.splitlines())
    assert outputs == [["0"], ["1234", "ice\t1", "sea\t0.3", "n1", "99", "mpiwatch_stored_runs 2"],
                       []]
    token = Path("scraper.token").read_text().strip()
    assert "only /metrics" in site.aggctl("jobs", token=token, status=1).stderr


def test_the_examples_of_sql(site):
    firsts = [list(json.loads(run("sqlite3", "-readonly", "-json", "runs.db", query).stdout)[0]
                   .values()) for query in manual.examples("sql.md", "sql")]
    assert firsts == [["ada", "app", 1, pytest.approx(0.6)],
                      [sql("SELECT name FROM functions")[0][0], 216000, pytest.approx(1.3)],
                      ["n1", 1, pytest.approx(0.85 / 0.75)], [1, 0, "n1", 3240]]


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def test_every_path_parameter_and_key_is_documented(site):
    site.token("one", "--all")
    paths = re.findall(r" (/[\w/]+)", wire.get("api.sock", "/", 404)["error"])
    assert set(paths) == set(re.findall(r"^\| \[`(/[\w/]+)`", manual.page("api.md"), re.M))
    shared = manual.quoted(manual.page("api.md").split("*batch* stands")[1].split("\n\n")[0])
    for path in set(paths) - {"/metrics"}:
        documented = manual.quoted(manual.section("api.md", path)) | shared
        refusal = wire.get("api.sock", f"{path}?nonsense=1", 400)["error"]
        assert set(re.findall(r"\w+", refusal.split("; use ")[1])) - {"or", "none"} <= documented
        if path == "/v1/export":
            documented |= manual.quoted(manual.section("sql.md", "runs"))
        if path not in ("/v1/query", "/v1/project"):  # which have tests of their own
            target = path + ("?job=1234&run=1" if path == "/v1/trace" else "")
            assert keys_of(wire.get("api.sock", target)) <= documented, path


def test_every_table_and_column_is_documented(site):
    def listed(heading):
        return manual.quoted("".join(re.findall(r"^\|(.*?)\|", manual.section("sql.md", heading),
                                                re.M)))
    tables = {name for name, in sql("SELECT name FROM sqlite_master WHERE type = 'table'"
                                    " AND name NOT LIKE 'sqlite%'")}
    assert tables - listed("Private") == {"runs", "nodes", "ranks", "functions"}
    for table in tables - listed("Private"):
        assert listed(table) == {name for name, in sql(
            f"SELECT name FROM pragma_table_info('{table}') WHERE name NOT LIKE 'counted%'")
        } - PRIVATE_COLUMNS
    assert set(wire.get("api.sock", "/v1/export")["runs"][0]) == listed("runs") - {"id", "thinned"}

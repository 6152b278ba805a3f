"""aggctl's usage, rendering and requests, against a stand-in aggregator with fixed answers."""

import csv
import io
import json
import os
import re
import shutil
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import AGGCTL, run

pytestmark = pytest.mark.sanitized

COMMANDS = ["run", "query", "jobs", "import", "backup", "status", "certs"]
VIEWS = ["summary", "functions", "ranks", "nodes", "programs", "interconnects", "ports", "peers",
         "timeline", "program-peers", "node-interconnects", "settings", "findings", "all"]
VERDICT = "Load imbalance limits this run: the others wait for rank 3 on node2."


def canned_report(text="ocean", ranks=4):
    times = {"wall_s": 3.0, "mpi_s": 1.5, "compute_s": 1.5, "mpi_pct": 50.0, "load_balance": 0.5,
             "sent_bytes": 60100000, "sent_bytes_per_s": 60100000 / 3}
    wire = {"kind": "ethernet", "tx_bytes": 63000000, "rx_bytes": 63000000,
            "tx_bytes_per_s": 21e6, "peak_tx_bytes_per_s": 118e6, "utilization": None}
    functions = ["Init", "Barrier", "Send", "Wait", "Allreduce", "Irecv", "Bcast"]
    return {
        "job": "1234", "run": 1, "runs": 1, "run_list": [], "state": "finished", "label": text,
        "started_unix_s": 1800000000.5, "notes": [],
        "findings": [{"advice": "Spread the work.", "text": "Imbalance."},
                     {"cause": "start-up", "cost_s": 0.31, "text": "Start-up is slow."}],
        "coverage": {"world_size": ranks, "ranks_expected": ranks, "ranks_seen": ranks,
                     "ranks_selected": ranks,
                     "nodes": 2, "covered_s": 3.0, "cap": None},
        "summary": {**times, "startup_s": 0.31, "slowest_rank": 3, "slowest_node": "node2",
                    "slowest_compute_s": 3.0, "parallel_efficiency": 0.5, "verdict": VERDICT,
                    "communication_efficiency": 1.0, "load_balance_over_time": 0.5,
                    "interconnect": "ethernet", "node_sent_bytes_per_s": 10e6,
                    "off_node_bytes": 60000000, "on_node_bytes": 0, "unrouted_bytes": 100000},
        "functions": [{"name": f"MPI_{name}", "calls": 2034, "time_s": 6 / 2**place,
                       "mpi_time_pct": 100 / 2**place if place else None, "sent_bytes": 0,
                       "received_bytes": 0} for place, name in enumerate(functions)],
        "ranks": [{**times, "rank": rank, "node": text, "program": text + str(rank % 2),
                   "wait_s": None, "in_call": "MPI_Neighbor_alltoallw", "in_call_s": 61.0}
                  for rank in range(ranks)],
        "nodes": [{**times, "node": text, "ranks": ranks, "interconnects": [wire],
                   "ports": [{**wire, "name": "eth1"}]}],
        "network_settings": {"UCX_TLS": text},
        "program_peers": [{"from": text, "to": None, "messages": 7, "bytes": 56}],
        "programs": [{**times, "program": text, "ranks": ranks}],
        "interconnects": [wire],
        "peers": [{"from": 0, "to": None, "messages": 7, "bytes": 56}],
        "timeline": [{"start_s": 0.0, "end_s": 0.1, "mpi_pct": 12.5}],
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked = dict(parse_qsl(urlsplit(self.path).query))
        answer = self.server.answer
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response_only(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class StandIn(socketserver.UnixStreamServer):
    status, answer, asked = 200, None, None

    def aggctl(self, *arguments, env=None, **options):
        env = {"MPIWATCH_SERVER": f"unix:{self.server_address}", "TZ": "UTC", "LC_ALL": "C",
               **(env or {})}
        return run(AGGCTL, *arguments, env=env, encoding="utf-8", **options)


@pytest.fixture
def api(folder):
    with StandIn(str(folder / "api.sock"), Handler) as server:
        server.answer = canned_report()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def records(text):
    return list(csv.DictReader(io.StringIO(text), strict=True))


def one_line(done, *words):
    assert not done.stdout and done.stderr.count("\n") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_is_listed_and_has_help_with_an_example(command):
    assert f"\n  {command} " in run(AGGCTL, "help").stdout
    text = run(AGGCTL, command, "--help").stdout
    assert f"Example:\n  aggctl {command}" in text and "--format" in text
    assert max(map(len, text.splitlines())) <= 100
    assert run(AGGCTL, "help", command).stdout == text


def test_alone_it_shows_its_commands():
    assert run(AGGCTL, status=2).stderr == run(AGGCTL, "--help").stdout
    assert re.fullmatch(r"mpiwatch \d+\.\d+\.\d+\n", run(AGGCTL, "--version").stdout)


@pytest.mark.parametrize("arguments, status, advice", [
    ("qeury", 2, "did you mean 'query'"),
    ("help frobnicate", 2, "choose run, query"),
    ("--job 1 query", 2, "command comes before"),
    ("query --veiw ranks", 2, "--view"),
    ("query --view rank", 2, "did you mean 'ranks'"),
    ("query --format yaml", 2, "text, json, csv or folded"),
    ("query 1 2", 2, "give one"),
    ("query --from . --server unix:x", 2, "not both"),
    ("query --server https://localhost:1/v1?token=x", 2, "no user, path or query"),
    ("query --server /x.sock", 2, "unix:PATH"),
    ("query --server unix:x.sock", 1, "start mpiwatch-aggregatord"),
    ("query 77", 1, "no results of job 77"),
    ("query", 1, "--from PATH"),
    ("query ./nothing", 1, "./nothing"),
    ("jobs", 1, "--from PATH"),
    ("jobs --sort size", 2, "choose start"),
    ("status", 1, "cannot reach the aggregator"),
    ("import results", 2, "--db FILE"),
    ("run", 2, "give a command"),
])
def test_bad_input_gets_one_line(folder, arguments, status, advice):
    one_line(run(AGGCTL, *arguments.split(), status=status), advice)


def test_the_summary(api):
    assert api.aggctl("query").stdout == f"""\
Job 1234 (ocean): finished, 4 ranks on 2 nodes, ocean, started 2027-01-15 08:00

  Wall time     3.00 s, after 310 ms of start-up
  Mean rank     1.50 s computing, 1.50 s in MPI (50.0%)
  Load balance  0.50; the slowest is rank 3 on node2, computing for 3.00 s
  Efficiency    0.50 parallel, 1.00 communication, 0.50 balance over time
  Throughput    20.0 MB/s of payload, 10.0 MB/s a node; 60.0 MB off node, 100 kB unrouted
  Interconnect  ethernet; its ports sent 21.0 MB/s on the wire, at most 118 MB/s
  Coverage      4 of 4 ranks for 3.00 s

  Function       Calls  Time of all ranks  Of MPI time  Sent  Received
  MPI_Barrier    2,034             3.00 s        50.0%   0 B       0 B
  MPI_Send       2,034             1.50 s        25.0%   0 B       0 B
  MPI_Wait       2,034             750 ms        12.5%   0 B       0 B
  MPI_Allreduce  2,034             375 ms         6.2%   0 B       0 B
  MPI_Irecv      2,034             188 ms         3.1%   0 B       0 B
  and 1 more: --view functions

{VERDICT} Spread the work.
Also: start-up (310 ms); see --view findings.
"""


def test_the_summary_of_a_capped_run_on_an_unknown_network(api):
    api.answer["coverage"] |= {"cap": "time", "window_start_s": 2.0}
    api.answer["summary"] |= {"elapsed_s": 9.0, "interconnect": None,
                              "interconnect_reason": "Both were busy."}
    text = api.aggctl("query").stdout
    assert "3.00 s collected, of 9.00 s elapsed\n" in text
    assert "for 3.00 s, from 2.00 s after MPI_Init, until the cap on time\n" in text
    assert "cannot be told; ethernet ports sent 21.0 MB/s. Both were busy.\n" in text


def test_errors_get_a_column_only_where_there_are_some(api):
    api.answer["interconnects"][0]["errors"] = 0
    assert "Errors" not in api.aggctl("query", "--view", "interconnects").stdout
    api.answer["interconnects"][0]["errors"] = 3
    text = api.aggctl("query", "--view", "interconnects").stdout
    assert "Errors" in text and "UCX_TLS" in text and "interconnect is ethernet" in text
    assert api.asked["view"] == "summary,nodes"


def test_the_timeline_shows_where_it_covers_fewer_ranks(api):
    api.answer["timeline"] = [{"start_s": 0.0, "ranks": 4}, {"start_s": 1.0, "ranks": 3}]
    rows = [line.split() for line in api.aggctl("query", "--view", "timeline").stdout.splitlines()]
    assert (rows[-3][2], rows[-2][3], rows[-1][3]) == ("Ranks", "4", "3")


def test_all_has_the_other_findings(api):
    assert api.aggctl("query", "--view", "all").stdout.endswith("\nAlso: Start-up is slow.\n")


def test_a_verdict_that_states_no_finding_has_none_of_their_advice(api):
    api.answer["summary"]["verdict"] = "The run is healthy."
    api.answer["findings"] = [{"cause": "load imbalance", "cost_s": 0.15, "advice": "Spread it.",
                               "text": "Load imbalance costs 150 ms (5% of the run). Spread it."}]
    assert api.aggctl("query").stdout.endswith(
        "\nThe run is healthy.\nAlso: load imbalance (150 ms); see --view findings.\n")


def test_findings_are_numbered(api):
    text = api.aggctl("query", "--view", "findings").stdout
    assert text.endswith("\n1. Imbalance.\n\n2. Start-up is slow.\n")


def test_the_table_gives_way_to_keep_the_summary_on_one_screen(api):
    outlier = {"rank": 3, "node": "node2", "compute_s": 3.0, "median_compute_s": 1.0}
    api.answer["outlier_ranks"] = {"count": 1201, "top": [outlier]}
    api.answer["outlier_nodes"] = {"count": 1, "top": [outlier]}
    api.answer["summary"].update(load_balance_between_nodes=0.75, load_balance_within_nodes=0.667,
                                 balance_interval_s=3.2)
    for notes in range(6):
        api.answer["notes"] = ["A note."] * notes
        lines = api.aggctl("query").stdout.splitlines()
        assert len(lines) <= 22 and max(map(len, lines)) <= 100, lines
    text = " ".join(" ".join(lines).split())
    assert "0.75 between nodes, 0.67 within them" in text and "(in steps of 3.20 s)" in text
    assert ("Outliers node node2 (3.00 s, median 1.00 s); rank 3 (3.00 s, median 1.00 s) and "
            "1,200 more") in text

    api.answer["notes"] = ["A note."] * 8
    lines = api.aggctl("query").stdout.splitlines()
    assert len(lines) <= 22 and not [line for line in lines if "Outliers" in line]


def test_each_program_shows_its_balance_over_time(api):
    api.answer["programs"][0].update(load_balance=0.75, load_balance_over_time=0.25)
    lines = api.aggctl("query", "--view", "programs").stdout.splitlines()
    assert lines[-1].split() == ["ocean", "0.75", "0.25"]


def test_programs_take_the_room_of_functions(api):
    api.answer["programs"] *= 3
    text = api.aggctl("query").stdout
    assert text.count("\n  ocean ") == 3 and text.count("\n") <= 24
    assert "  Of MPI time   MPI_Barrier 50.0%, MPI_Send 25.0%, MPI_Wait 12.5%\n" in text


@pytest.mark.parametrize("view", VIEWS)
def test_partial_data_never_looks_whole(api, view):
    api.answer["coverage"].update(world_size=8, ranks_expected=8)
    api.answer["notes"] = ["4 of 8 ranks reported."]
    assert "4 of 8 ranks on 2 nodes" in api.aggctl("query", "--view", view).stdout
    assert "4 of 8 ranks" in api.aggctl("query", "--view", view, "--format", "csv").stderr


@pytest.mark.parametrize("view", VIEWS)
def test_users_text_stays_text(api, view):
    api.answer = canned_report('=cmd|"x",\x1b[2J\u202e\n' + "long" * 60)
    lines = api.aggctl("query", "--view", view).stdout.splitlines()
    assert all(line.isprintable() and len(line) <= 100 for line in lines)
    rows = records(api.aggctl("query", "--view", view.upper(), "--format", "CSV").stdout)
    assert rows and all(None not in (*row, *row.values()) for row in rows)
    assert not any(value.startswith("=") for row in rows for value in row.values())


def test_json_and_csv_are_whole_and_unrounded(api):
    api.answer = canned_report(ranks=1000)
    assert json.loads(api.aggctl("query", "--format", "Json").stdout) == api.answer
    ranks = records(api.aggctl("query", "--view", "ranks", "--format", "csv").stdout)
    assert len(ranks) == 1000 and ranks[7]["wait_s"] == ""
    (summary,) = records(api.aggctl("query", "--format", "csv").stdout)
    assert float(summary["sent_bytes_per_s"]) == 60100000 / 3
    assert {"view": "ports", "row": "0", "field": "name", "value": "eth1"} in records(
        api.aggctl("query", "--view", "all", "--format", "csv").stdout)


def test_a_long_table_is_cut_and_says_so(api):
    api.answer = canned_report(ranks=10000)
    assert "9,950 of 10,000 rows left out" in api.aggctl("query", "--view", "ranks").stdout
    assert api.aggctl("query", "--view", "ranks", "--limit", 0).stdout.count("ocean1") == 5000


def test_parameters_arrive_as_typed_and_past_any_proxy(api, folder):
    asked = {"job": "ƒ2a&run=9 +%#", "run": "2", "ranks": "0-3,7", "node": "a b", "program": "c/d"}
    proxy = f"socks5h://localhost{folder}/proxy.sock"
    api.aggctl("query", *(f"--{name}={value}" for name, value in asked.items()),
               env={"http_proxy": proxy, "ALL_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""})
    assert api.asked == {**asked, "view": "summary"}


@pytest.mark.parametrize("arguments, env, job", [
    ([], {}, None),
    (["1234.0"], {}, "1234.0"),
    (["55"], {}, "55"),
    ([], {"SLURM_JOB_ID": 9}, "9"),
    (["-j", "8"], {"SLURM_JOB_ID": 9}, "8"),
    ([], {"SLURM_JOB_ID": 9, "SLURM_ARRAY_JOB_ID": 5, "SLURM_ARRAY_TASK_ID": 4}, "5_4"),
])
def test_which_job_is_meant(api, folder, arguments, env, job):
    (folder / "55").mkdir()
    api.aggctl("query", *arguments, env=env)
    assert api.asked.get("job") == job


@pytest.mark.parametrize("http, answer, status, said", [
    (404, {"error": "no job\n7"}, 1, r"no job\x0A7"),
    (400, {"error": "bad ranks"}, 2, "bad ranks"),
    (200, b"<html>", 1, "does not answer as an aggregator"),
])
def test_refusals(api, http, answer, status, said):
    api.status, api.answer = http, answer
    one_line(api.aggctl("query", status=status), said)


@pytest.mark.skipif(os.geteuid() != 0, reason="a private /etc needs root")
def test_the_sites_configuration_names_the_server(api, folder):
    (folder / "etc/mpiwatch").mkdir(parents=True)

    def query_with(text, status):
        (folder / "etc/mpiwatch/aggctl.conf").write_text(text)
        return run("unshare", "--mount", "sh", "-c", 'mount --bind etc /etc && exec "$0" query',
                   AGGCTL, env={"MPIWATCH_SERVER": ""}, status=status)
    assert "Job 1234" in query_with(f"Server = unix:{api.server_address}\r\n", 0).stdout
    one_line(query_with("sever = x\n", 2), "aggctl.conf line 1", "did you mean 'server'")


def test_a_silent_server_times_out(folder):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind("silent.sock")
        silent.listen()
        one_line(run(AGGCTL, "status", "--server", "unix:silent.sock", "--timeout", "100ms",
                     status=1), "did not answer", "--timeout")


def test_a_socket_that_is_not_ours(api, folder):
    os.chmod(api.server_address, 0)
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    one_line(run(shutil.copy(AGGCTL, folder), "status", "--server", f"unix:{api.server_address}",
                 status=1, **user), "Permission denied", "owner")


@pytest.mark.parametrize("arguments", ["--version", "query --help", "query", "query --format csv",
                                       "query --format json"])
def test_a_failed_write_is_a_failure(api, arguments):
    with open("/dev/full", "w") as full:
        one_line(api.aggctl(*arguments.split(), stdout=full, status=1), "No space left")


def test_jobs_are_cut_in_text_only(api):
    api.answer = {"total": 70, "jobs": [{"job": "12345678[1000].pbs-server-01", "run": 1,
                                         "programs": "p" * 80, "label": "l" * 80}]}
    text = api.aggctl("jobs", "--since", "7d", "--sort", "MPI").stdout
    assert api.asked == {"since": "7d", "sort": "mpi", "limit": "50"}
    assert "12345678[1000].pbs-server-01" in text and "69 of 70 rows left out" in text
    api.aggctl("jobs", "--format", "csv")
    assert api.asked["limit"] == "0"


def test_status_never_cuts_off_an_agent_in_trouble(api):
    agents = [{"node": f"node{number}", "connected": number != 98,
               "lost_records": int(number == 99)} for number in range(100)]
    api.answer = {"version": "1", "store": {"runs": 1, "running": 0, "disk_bytes": 4096},
                  "agents": agents}
    text = api.aggctl("status", "--limit", 3).stdout
    assert "99 of 100 agents connected" in text
    assert re.findall(r"node\d+", text) == ["node98", "node99", "node0"]

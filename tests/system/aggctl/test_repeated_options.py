"""What is given twice is combined or refused, and never cut down to one."""

import http.client
import json
import re
import ssl
from pathlib import Path

import pytest

import wire
from harness import AGENTD, AGGCTL, AGGREGATORD, MPIWATCH, run
from head import head_fixture  # noqa: F401
from wire import Part

# Two good values of each kind that is checked while the options are read.
VALUES = {"DURATION": ("1h", "2h"), "TIME": ("1s", "2s"), "SIZE": ("1G", "2G")}
COMBINED = {"--ranks", "--expect", "--speedup", "--api"}


def refusal(*command):
    [line] = run(*command, status=2).stderr.splitlines()
    return line


def test_every_option_of_one_value_refuses_a_second(folder):
    names = re.findall(r"^  (\w+)  ", run(AGGCTL, "--help").stdout, re.M)
    commands = [[MPIWATCH], [AGENTD], [AGGREGATORD], *([AGGCTL, name] for name in names)]
    tried = set()
    for command in commands:
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)(?: |\[=)([^ \n]+)",
                             run(*command, "--help").stdout, re.M)
        for option, kind in options:
            if option not in COMBINED and "," not in kind:
                first, second = VALUES.get(kind, ("1", "2"))
                assert f"{option} is given twice, as '{first}' and as '{second}'" in refusal(
                    *command, f"{option}={first}", f"{option}={second}"), command
                tried.add(option)
    assert {"--user", "--max-age", "--hotspots", "--spool", "--limit", "--output"} <= tried
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("words", ["query -j 1 --job 2", "query --vi ranks --view=nodes",
                                   "backup --db a --from b copy"])
def test_another_spelling_is_the_same_option(folder, words):
    assert "is given twice" in refusal(AGGCTL, *words.split())


def test_no_token_is_issued_for_one_of_two_users(head):
    head.aggctl("token", "issue", "both", "--user", "1001", "--user", "1002", status=2)
    head.token("same", "--user", "1001", "--user", "1001")
    assert [(row["name"], row["uid"]) for row in head.ask("token", "list")["tokens"]] == [
        ("same", 1001)]


def test_lists_of_ranks_are_joined(head):
    head.store(Part("1", [0, 1, 2, 3], 4).final(10))
    report = head.ask("query", "1", "--view", "ranks", "--ranks", "3", "--ranks=0", "--ranks", "1")
    assert sorted(row["rank"] for row in report["ranks"]) == [0, 1, 3]


def test_a_certificate_has_the_hosts_of_each_option(folder):
    run(AGGCTL, "certs", "--dir", ".", "--aggregator", "head,10.0.0.1", "--aggregator", "head-ib")
    names = run("openssl", "x509", "-in", "aggregator.pem", "-noout", "-ext", "subjectAltName")
    assert names.stdout.splitlines()[1].strip() == "DNS:head, IP Address:10.0.0.1, DNS:head-ib"


@pytest.mark.parametrize("daemon, key", [(AGENTD, "max-spool"), (AGGREGATORD, "max-size")])
def test_a_key_is_refused_the_second_time_even_under_a_flag(folder, daemon, key):
    Path("site.conf").write_text(f"{key} = 1G\n[more]\n{key.upper().replace('-', '_')} = 2G\n")
    assert re.search("line 3: .* already set on line 1",
                     refusal(daemon, "--config", "site.conf", f"--{key}", "3G"))


def test_a_request_is_refused_for_a_second_parameter_or_credential(head):
    for target in "/v1/jobs?user=a&USER=b", "/v1/query?ranks=0&ranks=1":
        assert "is given twice" in wire.get("api.sock", target, 400)["error"]
    connection = http.client.HTTPSConnection(
        "127.0.0.1", head.port, context=ssl.create_default_context(cafile="certs/ca.pem"))
    connection.putrequest("GET", "/v1/jobs")
    connection.putheader("Authorization", "Bearer " + head.token("all", "--all"))
    connection.putheader("authorization", "Bearer " + head.token("one", "--user", "1001"))
    connection.endheaders()
    response = connection.getresponse()
    assert (response.status, json.load(response)["error"]) == (
        400, "the Authorization header is given twice")
    connection.close()


def test_lists_of_expected_nodes_are_joined(head):
    done = head.aggctl("status", "--expect", "n[1-2]", "--expect", "gpu7", status=1)
    assert done.stdout.startswith("0 of 3 expected agents")


@pytest.mark.parametrize("first, second", [("unix:a", "unix:b"), ("127.0.0.1:1", "127.0.0.1:2")])
def test_a_second_api_of_one_kind_is_refused(folder, first, second):
    Path("site.conf").write_text(f"api = {first}\napi = {second}\n")
    assert "line 2: api is given twice" in refusal(AGGREGATORD, "--config", "site.conf")
    assert "--api is given twice" in refusal(
        AGGREGATORD, "--config", "/dev/null", "--api", first, "--api", second)


def test_a_flag_overrides_the_files_api_of_its_kind(head):
    Path("head.conf").write_text("api = unix:other.sock\n")
    head.restart()
    assert head.ask("jobs")["jobs"] == [] and not Path("other.sock").exists()

"""Who sees what: real uids, a real munged, and the Unix socket beside HTTPS."""

import contextlib
import grp
import http.client
import http.server
import json
import os
import pwd
import select
import shutil
import signal
import socket
import sqlite3
import ssl
import threading
from pathlib import Path

import pytest

import harness
import wire
from harness import (AGGCTL, AGGREGATORD, Daemon, eventually, finish, lasting_files, run, serves,
                     spare_port, start)
from users import ADA, ADMINS, BOB, EVE, acting_as, needs_root
from wire import Part

pytestmark = pytest.mark.sanitized


def user(uid, *groups):
    return {"user": uid, "group": uid, "extra_groups": list(groups)}


def one_line(done, *words):
    assert done.stdout == "" and len(done.stderr.splitlines()) == 1, done
    assert [word for word in words if word not in done.stderr] == [], done.stderr


class Head:
    """An aggregator with both of its APIs, under umask 0."""

    def __init__(self, folder):
        self.folder, self.aggctl_path = folder, shutil.copy(AGGCTL, folder)
        self.port = spare_port()
        self.servers = {"unix": "unix:api.sock", "https": f"https://127.0.0.1:{self.port}"}
        self.env = {"MPIWATCH_TLS_CA": "certs/ca.pem", "MPIWATCH_MUNGE_SOCKET": folder / "munge"}
        run(AGGCTL, "certs", "--dir", "certs", "--aggregator", "127.0.0.1", umask=0)
        self.configure(ADMINS)
        self.daemon = Daemon(
            ["sh", "-c", 'umask 0; exec prlimit --nofile=256 "$@"', "sh", AGGREGATORD,
             "--config", "head.conf", "--db", "store/runs.db", "--ingest", "unix:ingest.sock",
             "--api", f"127.0.0.1:{self.port}", "--api", "unix:api.sock"],
            "head.log", lambda: serves("api.sock"))

    def configure(self, group, certs="certs"):
        Path("head.conf").write_text(
            f"admin-group = {group}\nmunge-socket = {self.folder}/munge\ntls-ca = {certs}/ca.pem\n"
            f"tls-cert = {certs}/aggregator.pem\ntls-key = {certs}/aggregator.key\n")

    def reload(self, *settings):
        self.aggctl("status")
        self.configure(*settings)
        self.daemon.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in self.daemon.log.read_text(), "the reload")

    def store(self, *parts, ended=True):
        link = wire.Link(wire.connect("ingest.sock")).greet()
        for part in parts:
            assert link.deliver(part.final(3) if ended else part.detail(3)).refused == 0

    def aggctl(self, *arguments, door="unix", env=None, **options):
        return run(self.aggctl_path, *arguments, "--server", self.servers.get(door, door),
                   env={**self.env, **(env or {})}, **options)

    def ask(self, *arguments, **options):
        return json.loads(self.aggctl(*arguments, "--format", "json", **options).stdout)

    def jobs(self, *arguments, **options):
        answer = self.ask("jobs", *arguments, **options)
        assert answer["total"] == len(answer["jobs"])
        return sorted((row["job"], row["run"], row["user"]) for row in answer["jobs"])

    def bearer(self, *arguments):
        token = self.aggctl("token", "issue", *arguments).stdout.strip()
        return {"door": "https", "env": {"MPIWATCH_TOKEN": token}}

    def connect(self, certificate=()):
        context = ssl.create_default_context(cafile="certs/ca.pem")
        if certificate:
            context.load_cert_chain(*certificate)
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=harness.PATIENCE_S,
                                           context=context)

    def get(self, authorization=None, connection=None, target="/v1/jobs"):
        connection = connection or self.connect()
        connection.request("GET", target,
                           headers={"Authorization": authorization} if authorization else {})
        response = connection.getresponse()
        return response.status, json.load(response).get("error")


@pytest.fixture
def head(folder):
    head = Head(folder)
    head.daemon.start()
    yield head
    head.daemon.stop()


@contextlib.contextmanager
def munged(path):
    Path(f"{path}.key").write_bytes(os.urandom(128))
    Path(f"{path}.key").chmod(0o600)
    daemon = Daemon([shutil.which("munged", path="/usr/sbin:/usr/bin"), "--foreground", "--force",
                     f"--socket={path}", *(f"--{kind}-file={path}.{kind}"
                                           for kind in ("key", "pid", "seed"))],
                    f"{path}.log", lambda: serves(path)).start()
    try:
        yield daemon
    finally:
        daemon.kill()


@pytest.fixture
def munge(folder):
    with munged(folder / "munge") as daemon:
        yield daemon


def credential(payload="mpiwatch-api", *options, through="munge"):
    return "MUNGE " + run("munge", "-S", through, "-s", payload, *options).stdout.strip()


def store_examples(head):
    head.store(Part("7", uid=BOB, user="bob", launch=1, step="4", invocation=0xb0b),
               Part("7", uid=ADA, launch=2), Part("7", uid=BOB, user="bob", launch=3),
               Part("7", uid=ADA, launch=4), Part("8", uid=BOB, user="bob"))


ADAS = [("7", 1, "ada"), ("7", 2, "ada")]
ALL = [("7", 1, "bob"), ("7", 2, "ada"), ("7", 3, "bob"), ("7", 4, "ada"), ("8", 1, "bob")]


@needs_root
@pytest.mark.parametrize("door", ["unix", "https"])
def test_a_user_sees_their_own_jobs_and_administrators_all(head, munge, door):
    store_examples(head)
    assert head.jobs(door=door, **user(ADA)) == ADAS
    assert head.jobs(door=door, **user(EVE)) == []
    assert head.jobs(door=door) == head.jobs(door=door, user=EVE, group=ADMINS) == ALL
    report = head.ask("query", "7", "--run", 2, door=door, **user(ADA))
    assert (report["user"], report["run"], report["runs"]) == ("ada", 2, 2)
    assert [row["run"] for row in report["run_list"]] == [1, 2]
    one_line(head.aggctl("token", "list", door=door, status=1, **user(ADA)), "only root")


@needs_root
def test_supplementary_groups_count_and_the_group_is_reloaded(head):
    store_examples(head)
    assert head.jobs(**user(EVE, 7, ADMINS)) == ALL
    head.reload("no-such-group")
    assert head.jobs(**user(EVE, 7, ADMINS)) == []
    assert "cannot find the admin-group 'no-such-group'" in head.daemon.log.read_text()


@needs_root
def test_over_https_the_directory_gives_the_groups(head, munge):
    store_examples(head)
    nobody = pwd.getpwnam("nobody")
    head.reload(grp.getgrgid(nobody.pw_gid).gr_name)
    assert head.jobs(door="https", user=nobody.pw_uid, group=EVE) == ALL
    assert head.jobs(door="https", **user(EVE)) == []


@needs_root
def test_the_daemons_own_user_sees_all_but_only_on_its_machine(folder, munge):
    head = Head(folder)
    for path in folder, Path("certs"), Path("certs/aggregator.key"):
        os.chown(path, EVE, EVE)
    head.daemon.command = ["setpriv", f"--reuid={EVE}", f"--regid={EVE}", "--clear-groups",
                           shutil.copy(AGGREGATORD, folder), "--config", "head.conf", "--db",
                           "runs.db", "--ingest", "unix:ingest.sock", "--api", "unix:api.sock",
                           "--api", f"127.0.0.1:{head.port}"]
    head.daemon.start()
    try:
        store_examples(head)
        assert (head.jobs(**user(EVE)), head.jobs(**user(ADA))) == (ALL, ADAS)
        assert head.jobs(door="https", **user(EVE)) == []
        one_line(head.aggctl("token", "list", door="https", status=1, **user(EVE)), "only root")
    finally:
        head.daemon.stop()


@pytest.mark.parametrize("lines, flags, said", [
    ("api = oops\napi = unix:a\n", [], "line 1: api: 'oops'"),
    ("api = unix:a\napi = oops\n", ["--api", "unix:b"], "line 2: api: 'oops'"),
    ("api = unix:a\n", ["--api", "oops"], "--api: 'oops'"),
])
def test_the_bad_one_of_several_apis_is_named(folder, lines, flags, said):
    Path("head.conf").write_text(lines)
    one_line(run(AGGREGATORD, "--config", "head.conf", *flags, status=2), said)


def test_only_ones_own_run_is_said_to_have_expired(head):
    ada = head.bearer("t", "--user", ADA)
    head.store(Part("7", uid=ADA, launch=1), Part("7", uid=BOB), Part("7", uid=BOB, launch=2))
    head.store(Part("7", uid=ADA, launch=3), ended=False)
    head.reload(f"{ADMINS}\nmax-age = 1s")
    eventually(lambda: head.jobs() == [("7", 4, "ada")], "the ended runs to expire")
    assert head.jobs(**ada) == [("7", 2, "ada")]
    one_line(head.aggctl("query", "7", "--run", 1, status=1, **ada), "has expired")
    one_line(head.aggctl("query", "7", "--run", 3, status=1, **ada), "there is no run 3")


def test_other_users_runs_change_no_answer(head):
    ada = head.bearer("t", "--user", ADA)
    questions = ["query", "query 7", "query 8", "query 7.4", "query 7 --run 2", "query 7 --run 3",
                 "query 8 --run 1", "query 9", "compare 7 8", "jobs", "jobs --user bob",
                 f"jobs --user {BOB}", "jobs --state running", "jobs --sort mpi",
                 "project --ignore-mpi", "project 8 --balanced", "project 7 --run 2 --speedup f=2"]
    targets = ["query?invocation=b0b", "jobs?invocation=b0b", "jobs?job=8", "jobs?job=7.4",
               "query?job=7&view=page", "query?job=8&view=heatmap,matrix,throughput"]

    def answers():
        store = head.ask("status", **ada)["store"]
        said = [head.aggctl(*words.split(), "--format", "json", status=None, **ada)
                for words in questions]
        return ([(done.returncode, done.stdout, done.stderr) for done in said],
                [head.get("Bearer " + ada["env"]["MPIWATCH_TOKEN"], target="/v1/" + target)
                 for target in targets], store["runs"], store["running"])

    head.store(Part("7", uid=ADA, launch=2))
    eventually(lambda: head.ask("query", "7")["coverage"]["collected_bytes"], "the summary")
    alone = answers()
    assert alone[0][1][0] == 0 and "there is no job '8'" in alone[0][2][2]
    head.store(Part("7", uid=BOB, user="bob", launch=2, step="4", invocation=0xb0b),
               Part("7", uid=BOB, user="bob"), Part("8", uid=BOB, user="bob"))
    head.store(Part("9", uid=BOB, user="bob"), ended=False)
    assert answers() == alone


def test_a_munge_credential_serves_once_here_and_briefly(head, munge, folder):
    brief, fresh = credential("mpiwatch-api", "--ttl", 1), credential()
    assert head.get(fresh) == (200, None)
    with munged(folder / "other"):
        foreign = credential(through="other")
    for authorization, words in [
            (fresh, "Replayed"), (credential("slurm"), "another service"),
            (credential("mpiwatch-api2"), "another service"), (foreign, "same MUNGE key"),
            ("MUNGE nonsense", "refused"), ("Basic eDp5", "say who"), (None, "say who")]:
        status, error = head.get(authorization)
        assert status == 401 and words in error
    eventually(lambda: "Expired" in str(head.get(brief)[1]), "expiry")
    for words in "issue t --all", "list", "revoke t":
        head.aggctl("token", *words.split(), door="https")


def test_a_stuck_munged_holds_up_neither_ingest_nor_the_unix_socket(head, munge):
    callers = [(head.connect(), credential()) for _ in range(4)]
    for connection, _ in callers:
        connection.connect()
    munge.process.send_signal(signal.SIGSTOP)
    for connection, authorization in callers:
        connection.request("GET", "/v1/jobs", headers={"Authorization": authorization})
    head.store(Part("1"))
    assert head.jobs() == [("1", 1, "ada")]
    head.reload(ADMINS)
    munge.process.send_signal(signal.SIGCONT)
    assert {connection.getresponse().status for connection, _ in callers} <= {200, 503}


def test_without_munge_the_way_to_a_token_is_named(head):
    one_line(head.aggctl("jobs", door="https", status=1), "MUNGE", "MPIWATCH_TOKEN")
    status, error = head.get("MUNGE MUNGE:abc:")
    assert status == 503 and "token" in error


def test_tokens_are_issued_kept_hashed_and_revoked_at_once(head):
    store_examples(head)
    ada, board = head.bearer("ada", "--user", ADA), head.bearer("board", "--all")
    secrets = [bearer["env"]["MPIWATCH_TOKEN"] for bearer in (ada, board)]
    one_line(head.aggctl("token", "issue", "more", "--all", status=1, **board), "token")
    assert head.get(f"Bearer {secrets[1]}", target="/v1/tokens")[0] == 403
    assert head.get(target=f"/v1/jobs?token={secrets[1]}")[0] == 401
    head.daemon.kill()
    head.daemon.start()
    assert (head.jobs(**ada), head.jobs(**board)) == (ADAS, ALL)
    assert head.ask("query", **board)["job"] == "8"
    listed = head.ask("token", "list")["tokens"]
    assert [(row["name"], row["scope"], row["uid"]) for row in listed] == [
        ("ada", "user", ADA), ("board", "all", None)]
    kept = b"".join(path.read_bytes() for path in [*lasting_files("store"), head.daemon.log])
    kept += (json.dumps(listed) + head.aggctl("token", "list").stdout).encode()
    assert not any(secret[-32:].encode() in kept for secret in secrets)

    connection = head.connect()
    assert head.get(f"bearer {secrets[0]}", connection) == (200, None)
    head.aggctl("token", "revoke", "ada")
    assert head.get(f"Bearer {secrets[0]}", connection)[0] == 401
    head.daemon.kill()
    head.daemon.start()
    one_line(head.aggctl("jobs", status=1, **ada), "revoked")
    assert head.jobs(**board) == ALL


def test_a_token_in_a_file_and_wrong_uses(head):
    token = head.bearer("t", "--all")["env"]["MPIWATCH_TOKEN"]
    Path("token").write_text(f"\ufeff{token}\r\n")
    Path("token").chmod(0o644)
    from_file = {"door": "https", "env": {"MPIWATCH_TOKEN_FILE": "token"}}
    one_line(head.aggctl("jobs", status=1, **from_file), "chmod 600")
    Path("token").chmod(0o600)
    assert head.jobs(**from_file) == []
    for env in {"MPIWATCH_TOKEN": token + "\r\nX: y"}, {"MPIWATCH_TOKEN_FILE": token}:
        done = head.aggctl("jobs", door="https", env=env, status=1)
        one_line(done, "MPIWATCH_TOKEN")
        assert token not in done.stderr
    for words, status, advice in [
            ("issue t --all", 1, "already"), ("issue u", 2, "--all"), ("revoke u", 1, "no token"),
            ("issue u --user no-such-user", 1, "uid"), ("issue a/b --all", 2, "letters"),
            ("list x", 2, "no name"), ("", 2, "issue, list or revoke")]:
        one_line(head.aggctl("token", *words.split(), status=status), advice)


def test_a_nodes_certificate_does_not_open_the_api(head):
    for target in "/v1/jobs", "/v1/query", "/v1/status", "/v1/tokens":
        connection = head.connect(("certs/agent.pem", "certs/agent.key"))
        assert head.get(None, connection, target)[0] == 401


def test_a_reload_brings_a_new_certificate(head):
    token = head.bearer("t", "--all")["env"]
    run(AGGCTL, "certs", "--dir", "new", "--aggregator", "127.0.0.1")
    head.reload(ADMINS, "new")
    head.aggctl("jobs", door="https", env=token, status=1)
    head.aggctl("jobs", door="https", env={**token, "MPIWATCH_TLS_CA": "new/ca.pem"})


@contextlib.contextmanager
def stand_in(stem, location):
    """An HTTPS server that redirects, and keeps the credentials that it is sent."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.heard.append(self.headers["Authorization"])
            self.send_response(307)
            self.send_header("Location", location)
            self.send_header("Content-Length", "0")
            self.end_headers()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{stem}.pem", f"{stem}.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.socket = [], context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize("stem, host, heard, words", [
    ("theirs/aggregator", "127.0.0.1", 0, "did not prove"),
    ("certs/aggregator", "localhost", 0, "did not prove"),
    ("certs/agent", "127.0.0.1", 0, "did not prove"),
    ("certs/aggregator", "127.0.0.1", 1, "HTTP 307"),
])
def test_aggctl_trusts_only_the_sites_aggregator(head, stem, host, heard, words):
    token = head.bearer("t", "--all")["env"]
    run(AGGCTL, "certs", "--dir", "theirs", "--aggregator", "127.0.0.1")
    trusting = {"SSL_CERT_FILE": "theirs/ca.pem", "CURL_CA_BUNDLE": "theirs/ca.pem"}
    with stand_in(stem, head.servers["https"] + "/v1/jobs") as server:
        one_line(head.aggctl("jobs", door=f"https://{host}:{server.server_port}",
                             env={**token, **trusting}, status=1), words)
        assert len(server.heard) == heard


@needs_root
def test_the_systems_cas_are_not_trusted(head):
    token = head.bearer("t", "--all")["env"]
    run(AGGCTL, "certs", "--dir", "theirs", "--aggregator", "127.0.0.1")
    Path("system").mkdir()
    shutil.copy("theirs/ca.pem", "system/ca-certificates.crt")
    run("openssl", "rehash", "system")
    with stand_in("theirs/aggregator", "/") as server:
        one_line(run("unshare", "--mount", "sh", "-c",
                     'mount --bind system /etc/ssl/certs && exec "$@"', "sh", AGGCTL, "jobs",
                     "--server", f"https://127.0.0.1:{server.server_port}",
                     env={**head.env, **token}, status=1), "did not prove")
        assert server.heard == []


@needs_root
def test_a_login_node_needs_only_the_servers_name_and_the_ca(head, munge):
    store_examples(head)
    Path("etc/mpiwatch").mkdir(parents=True)
    Path("run/munge").mkdir(parents=True)
    os.link("munge", "run/munge/munge.socket.2")
    shutil.copy("certs/ca.pem", "etc/mpiwatch")
    Path("etc/mpiwatch/aggctl.conf").write_text(f"server = {head.servers['https']}/\n")
    done = run("unshare", "--mount", "sh", "-c",
               'mount --bind etc /etc && mount --bind run /run && exec "$@"', "sh",
               "setpriv", f"--reuid={BOB}", f"--regid={BOB}", "--clear-groups", head.aggctl_path,
               "query", "--format", "json", env={"MPIWATCH_SERVER": ""})
    assert json.loads(done.stdout)["job"] == "8"


@needs_root
def test_idle_connections_cost_only_their_own_user(head):
    seats = 256 // 8
    with acting_as(ADA):
        patient = wire.connect("api.sock")
    with acting_as(EVE):
        idle = [wire.connect("api.sock") for _ in range(300)]
    eventually(lambda: len(select.select(idle, [], [], 0)[0]) > len(idle) - seats, "evictions")
    assert head.ask("status")["turned_away"]["connections"] >= len(idle) - seats
    patient.sendall(b"GET /v1/jobs HTTP/1.0\r\n\r\n")
    assert b" 200 " in patient.recv(100)
    assert head.jobs(**user(BOB)) == head.jobs(**user(EVE)) == []
    head.store(Part())


def test_idle_connections_do_not_close_https(head):
    bearer = head.bearer("t", "--all")
    idle = [socket.create_connection(("127.0.0.1", head.port)) for _ in range(300)]
    assert head.jobs(**bearer) == []
    assert len(select.select(idle, [], [], 0)[0]) > 200


@needs_root
def test_nobody_joins_anothers_run_and_no_file_is_open_to_all(head, folder):
    """One mpiexec starts a rank for each of two users: one job id, launch and size."""
    for path in harness.HOOK, harness.program("mpich", "known"):
        shutil.copy(path, folder)
    agent = Daemon(["sh", "-c", 'umask 0; exec "$@"', "sh", harness.AGENTD, "--config", os.devnull,
                    "--socket", folder / "agent.sock", "--spool", "spool",
                    "--aggregator", "unix:ingest.sock"],
                   "agent.log", lambda: serves("agent.sock", socket.SOCK_SEQPACKET)).start()
    try:
        head.bearer("t", "--all")
        ranks = [["-n", 1, "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "env",
                  f"LD_PRELOAD={folder}/{harness.HOOK.name}", "./known", "--messages=3"]
                 for uid in (ADA, EVE)]
        finish(start(*harness.mpirun("mpich"), *ranks[0], ":", *ranks[1], env={
            "MPIWATCH_SOCKET": folder / "agent.sock", "MPIWATCH_JOB": "7",
            "MPIR_CVAR_NOLOCAL": 1, "UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo",
            "KNOWN_SETTLE_MS": 200}))
        eventually(lambda: len(head.jobs()) == 2, "both runs")
        for rank, uid in enumerate([ADA, EVE]):
            report = head.ask("query", "7", "--view", "ranks", **user(uid))
            assert (report["run"], report["runs"], report["coverage"]["world_size"]) == (1, 1, 2)
            assert [row["rank"] for row in report["ranks"]] == [rank]
        with contextlib.closing(sqlite3.connect("file:store/runs.db?mode=ro", uri=True)) as store:
            assert store.execute("SELECT count(DISTINCT launch) FROM runs").fetchone() == (1,)
        private = [*Path("certs").glob("*.key"), Path("store"), *lasting_files("store"),
                   Path("spool"), *Path("spool").rglob("*"), Path("ingest.sock")]
        assert [path for path in private if path.stat().st_mode & 0o007] == []
    finally:
        agent.stop()

"""Both daemons under a real systemd, installed in a prefix as the manual says."""

import json
import re
import shutil

import pytest

import manual
from booted import boot
from harness import BUILD, by, eventually, finish, program, run

UNITS = ["mpiwatch-agentd", "mpiwatch-aggregatord"]
OTHER_PORT = """
    [Socket]
    ListenStream=
    ListenStream=127.0.0.1:7500
    ListenStream=/run/mpiwatch-aggregator/api.sock
"""


@pytest.fixture(scope="module")
def machine():
    from_source, services = manual.commands("install.md", "A prefix")

    def fill(root):
        install = from_source.splitlines()[-1].replace(" build ", ' "$0" ')
        run("sh", "-c", install, BUILD, env={"DESTDIR": root})
        shutil.copy(program("mpich", "known"), root / "usr/local/bin")

    with boot(fill) as machine:
        machine.shell("umask 077; " + services + manual.commands("deploy.md", "Set up")[0])
        yield machine


def test_the_manual_gives_the_commands_that_are_tested():
    assert [line for line in OTHER_PORT.splitlines() if line not in manual.page("service.md")] == []


def test_aggctls_file_is_read_as_windows_saves_it_or_names_its_line(machine):
    def status(server, code):
        return machine.shell(
            "file=/etc/mpiwatch/aggctl.conf; trap 'rm $file' EXIT; "
            rf"printf '\xef\xbb\xbf# site\r\n Server = {server} \r\n' >$file; aggctl status 2>&1",
            code)
    assert "/run/elsewhere.sock" in status("unix:/run/elsewhere.sock", 1)
    assert "/etc/mpiwatch/aggctl.conf line 2: server: " in status("head", 2)


def test_a_users_job_is_collected_by_unprivileged_daemons(machine):
    finish(machine.launch("first", "--messages=100 --work=200"))
    report = machine.report("first")
    assert (report["state"], report["user"]) == ("finished", "5000")
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 200
    users = [machine.shell(f"ps -o user:20= -p {machine.show(unit, 'MainPID')}").strip()
             for unit in UNITS]
    assert users == ["mpiwatch-agent", "mpiwatch"]
    assert machine.shell("find /etc/mpiwatch/*.key /var/lib/mpiwatch* -perm /o+r") == ""


def test_a_trace_is_stored_from_inside_the_sandbox(machine):
    finish(machine.launch("traced --trace", "--messages=100"))
    machine.report("traced")
    kept = "find /var/lib/mpiwatch-aggregator/runs.db-traces ! -empty -printf '%y %m %u,'"
    eventually(lambda: machine.shell(kept, None) == "d 700 mpiwatch,f 600 mpiwatch,", "the trace")


def test_users_reach_both_sockets_of_the_api(machine):
    finish(machine.launch("mine", "--messages=1"))
    machine.report("mine")
    ask = "aggctl query mine --server"
    for uid, status in (5000, 0), (5001, 1):
        machine.shell(f"setpriv --reuid={uid} --regid={uid} --clear-groups {ask} "
                      "unix:/run/mpiwatch-aggregator/api.sock", status)
        machine.shell(f"MPIWATCH_TOKEN=$(aggctl token issue t{uid} --user {uid}) {ask} "
                      "https://head", status)


@pytest.mark.parametrize("unit", UNITS)
def test_the_units_are_sound_and_sandboxed(machine, unit):
    assert machine.shell(f"systemd-analyze verify --recursive-errors=no {unit}.service "
                         f"{unit}.socket 2>&1") == ""
    verdict = machine.shell(f"systemd-analyze security {unit}.service")
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", verdict)[1]) <= 2.0
    assert [machine.show(unit, name) for name in ("Type", "PrivateUsers", "PrivateNetwork")] == [
        "notify", "no", "no"]


@pytest.mark.parametrize("unit", UNITS)
def test_the_sandbox_hides_none_of_the_kernels_settings(machine, unit):
    """OpenSSL looks for /proc/sys/crypto/fips_enabled, which not every kernel has."""
    machine.shell(f"systemctl start {unit}")
    look = "sh -c 'ls /proc/sys /proc/sys/kernel; cat /proc/sys/kernel/osrelease'"
    inside = f"nsenter -t {machine.show(unit, 'MainPID')} -m -S 5000 -G 5000"
    assert machine.shell(f"{inside} {look}") == machine.shell(look)


@pytest.mark.parametrize("job, fault", [
    ("restart", "systemctl restart mpiwatch-agentd mpiwatch-aggregatord; kill -9 $ranks"),
    ("crash", "systemctl kill -s KILL mpiwatch-agentd; kill -9 $ranks"),
])
def test_a_restart_loses_no_rank(machine, job, fault):
    """Neither rank makes another call, so neither can offer itself to the new agent."""
    running = machine.launch(job, "--messages=100 --hold=/never")
    machine.report(job, until=lambda report: any(
        rank["in_call"] == "MPI_Recv" for rank in report["ranks"]) and len(report["ranks"]) == 2)
    assert machine.show("mpiwatch-agentd", "NFileDescriptorStore") == "4"
    pids = " ".join(re.search(r"pid=(\d+)", running.stdout.readline())[1] for _ in range(2))
    machine.shell(f"ranks='{pids}'; {fault} || true")
    finish(running, status=None)
    report = machine.report(job)
    assert (report["state"], report["runs"]) == ("aborted", 1)
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 200
    eventually(lambda: machine.show("mpiwatch-agentd", "NFileDescriptorStore") == "0",
               "the store to empty")


def test_the_names_of_a_full_store_fit_the_agents_environment(machine):
    """systemd passes them in one variable, and the kernel starts nothing with one over 128 KiB."""
    most = int(machine.show("mpiwatch-agentd", "FileDescriptorStoreMax"))
    names = [f"rank.{2**32 - 2}.{2**22}.{2**48}"] * most + ["mpiwatch-agentd.socket"]
    run("true", env={"LISTEN_FDNAMES": ":".join(names)})


def test_a_job_starts_stopped_daemons_through_their_sockets(machine):
    machine.shell("systemctl stop mpiwatch-agentd.service mpiwatch-aggregatord.service")
    finish(machine.launch("activated", "--messages=3"))
    assert by("name", machine.report("activated")["functions"])["MPI_Send"]["calls"] == 6


def test_the_aggregator_moves_to_another_port(machine):
    unit = "mpiwatch-aggregatord.socket"
    drop_in = f"/run/systemd/system/{unit}.d"
    apply = f"systemctl daemon-reload; systemctl reset-failed; systemctl restart {unit}"
    machine.shell(f"mkdir {drop_in}; echo '{OTHER_PORT}' >{drop_in}/port.conf; {apply}")
    try:
        machine.shell("aggctl status; : </dev/tcp/127.0.0.1/7500")
        machine.shell(": </dev/tcp/127.0.0.1/7420", status=1)
    finally:
        machine.shell(f"rm -r {drop_in}; {apply}")


@pytest.mark.parametrize("unit", UNITS)
def test_a_reload_keeps_the_process(machine, unit):
    machine.shell(f"systemctl start {unit}")
    pid = machine.show(unit, "MainPID")
    machine.shell(f"systemctl reload {unit}")
    eventually(lambda: machine.show(unit, "StatusText") == "reloaded the configuration", "it")
    assert (machine.show(unit, "MainPID"), machine.show(unit, "ActiveState")) == (pid, "active")


def test_a_reload_without_the_file_keeps_its_limits(machine):
    unit, file = "mpiwatch-aggregatord", "/etc/mpiwatch/aggregatord.conf"
    machine.shell(f"echo 'max-size = 1T' >{file}; systemctl reset-failed; "
                  f"systemctl restart {unit}; rm {file}; systemctl reload {unit}")
    eventually(lambda: "file has gone" in machine.show(unit, "StatusText"), "the refusal")
    status = json.loads(machine.shell("aggctl status --format json"))
    assert status["retention"]["max_bytes"] == 1e12


@pytest.mark.parametrize("unit", UNITS)
def test_the_watchdog_is_fed_and_replaces_a_stuck_daemon(machine, unit):
    drop_in = f"/run/systemd/system/{unit}.service.d"
    machine.shell(f"mkdir {drop_in}; "
                  f"printf '[Service]\\nWatchdogSec=2\\nWatchdogSignal=KILL\\nRestartSec=0\\n' "
                  f">{drop_in}/quick.conf; systemctl daemon-reload; "
                  f"systemctl reset-failed; systemctl restart {unit}")
    pid, fed = machine.show(unit, "MainPID"), set()
    eventually(lambda: fed.add(machine.show(unit, "WatchdogTimestampMonotonic")) or len(fed) > 2,
               "the watchdog to be fed")
    assert machine.show(unit, "MainPID") == pid
    machine.shell(f"kill -STOP {pid}")
    eventually(lambda: machine.show(unit, "MainPID") not in (pid, "0"), "a new process")
    machine.shell(f"rm -r {drop_in}; systemctl daemon-reload; systemctl restart {unit}")


@pytest.mark.parametrize("place, advice", [
    ("/root/mpiwatch", "sandbox hides"), ("/srv/100%", "plainer path"),
    ("/srv/closed/mpiwatch", "cannot enter /srv/closed;")])
def test_a_prefix_that_the_daemons_cannot_use_is_refused(machine, place, advice):
    machine.shell(f"install -d -m 700 /srv/closed; mkdir -p {place}/bin; "
                  f"cp -a /opt/mpiwatch/share {place}")
    assert advice in machine.shell(f"{place}/share/mpiwatch/setup-services 2>&1", status=1)
    assert "/opt/mpiwatch/bin/" in machine.show("mpiwatch-agentd", "ExecStart")


@pytest.mark.parametrize("kind", ["service", "socket"])
def test_a_unit_that_was_linked_is_copied_and_one_that_is_masked_stays_so(machine, kind):
    setup = "systemctl reset-failed; /opt/mpiwatch/share/mpiwatch/setup-services"
    shipped = f"/opt/mpiwatch/lib/systemd/system/mpiwatch-agentd.{kind}"
    copy = f"/etc/systemd/system/mpiwatch-agentd.{kind}"
    before = machine.shell(f"cat {shipped} {copy}")
    machine.shell(f"ln -sf /dev/null {copy}; {setup}")
    mask = machine.shell(f"readlink -f {copy}")
    machine.shell(f"ln -sf {shipped} {copy}; {setup}")
    assert (mask, machine.shell(f"cat {shipped} {copy}")) == ("/dev/null\n", before)


def test_the_services_follow_a_moved_prefix_and_can_be_removed(machine):
    setup = "'/srv/my tools/share/mpiwatch/setup-services'"
    machine.shell("mkdir -p /srv; mv /opt/mpiwatch '/srv/my tools'; systemctl reset-failed")
    try:
        machine.shell(setup)
        for unit in UNITS:
            command = machine.shell(f"cat /proc/{machine.show(unit, 'MainPID')}/cmdline")
            assert command == f"/srv/my tools/bin/{unit}\0"
        machine.shell(f"{setup} --remove; {setup} --remove; test -e /etc/mpiwatch/agent.key")
        assert [machine.show(unit, "ActiveState") for unit in UNITS] == ["inactive"] * 2
        assert machine.shell("find /etc/sys* /etc/tmpfiles.d -name 'mpiwatch*'") == ""
    finally:
        machine.shell("mv '/srv/my tools' /opt/mpiwatch; "
                      "/opt/mpiwatch/share/mpiwatch/setup-services; "
                      f"systemctl enable --now {' '.join(UNITS)}")

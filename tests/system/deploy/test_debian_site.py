"""A site of two machines, set up from the Debian packages with the commands of the manual."""

import json
import re
import shlex
import shutil
import time

import pytest

import manual
from booted import AS_USER, boot
from harness import BUILD, eventually, program, run
from installed import STUBS, build, check_main_job, check_stubs, scratch_machine, tasks_starting

UNITS = ["mpiwatch-agentd", "mpiwatch-aggregatord"]
# What the site had before: a user, and MUNGE with one key.
SITE = """
    printf '127.0.0.1 localhost\\n10.0.0.1 head\\n10.0.0.2 node1\\n' >/etc/hosts
    echo ada:x:5000:5000::/tmp:/bin/sh >>/etc/passwd
    install -d /run/munge /var/lib/munge
    install -D -m 600 <(printf %064d 7) /etc/munge/munge.key
    systemd-run --quiet munged --foreground
    until munge -n >/dev/null 2>&1; do sleep 0.05; done
"""
# There is no sshd, so this prints the commands with which the node receives the files.
SCP = """scp() {
    to=${*: -1}
    for file in "${@:1:$#-1}"; do
        printf 'base64 -d <<<%q >%q\\n' "$(base64 "$file")" "${to#node1:}${file##*/}"
    done
}
"""


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debs")
    build("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return [*folder.glob("mpiwatch_*.deb"), *folder.glob("mpiwatch-aggregator_*.deb")]


@pytest.fixture
def image(folder):
    yield from scratch_machine(folder)


def fill_with(debs):
    def fill(root):
        for name in ("build", "etc/apt/apt.conf.d", "var/cache/apt", "var/lib/apt/lists",
                     "var/lib/dpkg/info", "var/lib/dpkg/updates", "var/log/apt"):
            (root / name).mkdir(parents=True)
        shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
        (root / "etc/apt/apt.conf.d/answer").write_text('APT::Get::Assume-Yes "true";\n')
        for deb in debs:
            shutil.copy(deb, root / "build")
            listing = run("dpkg-deb", "-c", deb).stdout
            for name in re.findall(r"^d.* \./(usr/.*)", listing, re.M):
                (root / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(program("openmpi", "known"), root / "usr/local/app")
    return fill


def connect(head, node):
    run("nsenter", "-t", head.init, "-n", "ip", "link", "add", "eth0", "type", "veth",
        "peer", "name", "eth0", "netns", node.init)
    for number, machine in enumerate([head, node], 1):
        machine.shell(f"ip address add 10.0.0.{number}/24 dev eth0; ip link set eth0 up" + SITE)


@pytest.fixture(scope="module")
def machines(debs):
    _, on_head, on_nodes = manual.commands("install.md", "Debian")
    [set_up] = manual.commands("deploy.md", "Set up")
    copy, enable = manual.commands("deploy.md", "Add the nodes")
    with boot(fill_with(debs)) as head, boot(fill_with(debs), "node1") as node:
        connect(head, node)
        head.shell(f"umask 077; cd /build; {on_head}{set_up}")
        node.shell(f"umask 077; cd /build; {on_nodes}{head.shell(SCP + copy)}{enable}")
        yield head, node


def check_first_job(machine, variables, report):
    """On a busy machine the query may come before the job's records, so it is repeated."""
    [script] = manual.commands("deploy.md", "Run a first job")

    def as_user(lines, **options):
        return machine.shell(f"cd /usr/local; HOME=/tmp OMPI_MCA_rmaps_base_oversubscribe=1 "
                             f"{variables} {AS_USER} sh -ec {shlex.quote(lines)}", **options)
    job, query = script.splitlines()
    as_user(job)
    eventually(lambda: re.search(report, as_user(query, status=None), re.S), "the report")


def test_the_first_job_is_reported_on_the_head(machines):
    head, _ = machines
    check_first_job(head, "", "finished, 2 ranks on 1 node, app.* on head")


def test_a_batch_script_on_a_node_queries_its_own_job(machines):
    _, node = machines
    check_first_job(node, "SLURM_JOB_ID=1234", "Job 1234: finished, 2 ranks on 1 node.* on node1")
    node.shell("test ! -e /usr/bin/mpiwatch-aggregatord")
    assert node.shell("stat -c '%G %a' /etc/mpiwatch/agent.key") == "mpiwatch-agent 640\n"


def test_both_agents_are_monitored(machines):
    head, _ = machines
    [monitor] = manual.commands("deploy.md", "Monitor")
    eventually(lambda: head.shell(f"{monitor.strip()},node1", status=None).startswith("2 of 2"),
               "the agents")
    assert head.shell(monitor).startswith("1 of 1 expected agent")


def test_the_certificates_are_renewed_without_a_restart(machines):
    head, node = machines

    def ends():
        status = json.loads(head.shell("aggctl status --format json"))
        return [holder["certificate_expires_unix_s"] for holder in (status, *status["agents"])]
    before = eventually(lambda: len(ends()) == 3 and ends(), "the agents")
    pids = [head.show(unit, "MainPID") for unit in UNITS]
    eventually(lambda: time.time() + 5 * 365 * 24 * 3600 > max(before) + 2, "a later second")
    renew, copy, reload = manual.commands("deploy.md", "Renew the certificates")
    head.shell(renew)
    node.shell(head.shell(SCP + copy) + reload)
    eventually(lambda: min(ends()) > max(before), "the new certificates")
    assert [head.show(unit, "MainPID") for unit in UNITS] == pids


def test_no_task_fails_or_complains_while_a_node_loses_the_package(machines):
    _, node = machines
    remove, tidy = manual.commands("install.md", "Removing")
    with tasks_starting(node.start):
        node.shell(remove)
    assert node.show("mpiwatch-agentd", "ActiveState") == "inactive"
    check_stubs(node.shell)
    node.shell("test -e /etc/mpiwatch/agent.key; apt purge mpiwatch")
    assert node.shell("ls /etc/mpiwatch").split() == ["agentd.conf", "aggctl.conf", "ca.pem"]
    check_stubs(node.shell)
    assert node.shell(f"{tidy} dpkg-divert --list; find /usr/lib /usr/share/mpiwatch -maxdepth 1 "
                      "-path '*mpiwatch*' ! -type d") == ""


def test_the_debs_install_in_an_image_run_and_leave_the_data(folder, image, debs):
    node, aggregator = (shutil.copy(deb, folder) for deb in debs)
    assert "libsqlite3-0 (>=" in run("dpkg-deb", "-f", node, "Depends").stdout
    assert "bin/mpiwatch-aggregatord" not in run("dpkg-deb", "-c", node).stdout
    assert {"prometheus.yml", "alerts.yml", "dashboard.json"} == set(re.findall(
        r"usr/share/mpiwatch/monitoring/(\S+)", run("dpkg-deb", "-c", aggregator).stdout))

    def shell(script):
        return run(*image, "bash", "-ec", script).stdout

    shell("install -D -m 600 /dev/null /etc/mpiwatch/privkey.pem")
    shell(f"install -D /dev/null /etc/mpiwatch/agent.key; dpkg -i {node}")
    assert shell("stat -c %a /etc/mpiwatch/privkey.pem") == "600\n"
    assert shell("stat -c '%G %a' /etc/mpiwatch/agent.key") == "mpiwatch-agent 640\n"
    shell(f"dpkg -i {aggregator}; id mpiwatch")
    shell("systemctl enable mpiwatch-agentd mpiwatch-aggregatord")
    assert shell("grep -h ^ExecStart= /usr/lib/systemd/system/mpiwatch-*.service").split() == [
        'ExecStart="/usr/bin/mpiwatch-agentd"', 'ExecStart="/usr/bin/mpiwatch-aggregatord"']
    check_main_job("/usr", folder, image, "openmpi")

    enabled = "find /etc/systemd/system -name 'mpiwatch*' -type l"
    shell(f"dpkg -i {node} {aggregator}")
    assert len(shell(enabled).split()) == 4
    shell("install -D /dev/null /var/lib/mpiwatch-aggregator/runs.db")
    shell("touch /etc/mpiwatch/aggregator.key")
    shell("dpkg -P mpiwatch-aggregator mpiwatch; test ! -e /usr/bin/aggctl")
    shell("ls /var/lib/mpiwatch-aggregator/runs.db")
    assert (shell(enabled), shell("ls /etc/mpiwatch")) == ("", "privkey.pem\n")
    check_stubs(shell)

    shell(f"dpkg -i {node}")
    assert shell(STUBS[0]) == "export LD_PRELOAD=/usr/lib/libmpiwatch.so\n"
    assert "MPI_Send" in shell("nm -D /usr/lib/libmpiwatch.so")

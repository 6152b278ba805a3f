"""The tarball and the RPMs of deploy/portable/build."""

import os
import platform
import re
import shutil
import sys

import pytest

import manual
from harness import BUILD, ROOT, run, start
from installed import build, check_main_job, check_stubs, scratch_machine, tasks_starting

OUT = BUILD / "portable"
TOOLCHAIN = os.path.realpath(os.environ.get("MPIWATCH_TOOLCHAIN", OUT / "toolchain"))
GLIBC = re.compile(r"(lib(c|m|dl|rt|pthread|resolv)|ld-linux-x86-64)\.so\.\d")
OLD_KERNEL = [sys.executable, ROOT / "tests/system/support/old_kernel.py"]
# Stands in for the systemctl of Enterprise Linux 7.
OLD_SYSTEMCTL = '#!/bin/sh\n[ "$1" != --version ] || echo systemd 219\n'
YUM = 'yum() { rpm -U --replacepkgs --nodeps --force-debian "${@:2}"; }'


@pytest.fixture(scope="module")
def tarball():
    if platform.machine() != "x86_64" or not shutil.which("micromamba"):
        pytest.skip("the portable build needs x86-64, and micromamba on PATH")
    build(ROOT / "deploy/portable/build", OUT)
    [path] = OUT.glob("*.tar.gz")
    return path


@pytest.fixture
def tree(tarball, folder):
    run("tar", "-xf", tarball)
    [unpacked] = folder.glob("mpiwatch-*")
    return unpacked.rename(folder / "my tools")


@pytest.fixture
def machine(folder):
    yield from scratch_machine(folder)


def binaries(tree):
    found = [path for path in tree.rglob("*")
             if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    assert {"aggctl", "libmpiwatch.so", "libcrypto.so.3"} <= {path.name for path in found}
    return found


def dynamic(path, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run("readelf", "-d", path).stdout)


def test_no_file_needs_more_than_glibc_2_17(tree):
    bundled = {path.name for path in (tree / "lib/mpiwatch").iterdir()}
    for path in binaries(tree):
        for version in re.findall(r"Name: GLIBC_(\S+)", run("readelf", "-V", path).stdout):
            assert [int(part) for part in version.split(".")] <= [2, 17], path
        assert [name for name in dynamic(path, "NEEDED")
                if name not in bundled and not GLIBC.fullmatch(name)] == [], path


def test_nothing_looks_outside_the_tree(tree):
    for path in binaries(tree):
        assert TOOLCHAIN.encode() not in path.read_bytes(), path
        for entry in dynamic(path, "R(?:UN)?PATH"):
            assert re.fullmatch(r"\$ORIGIN[^:]*", entry), path


def test_munge_is_sought_where_the_system_has_it(tree):
    library = tree / "lib/mpiwatch/libmunge.so.2"
    assert b"\0/var/run/munge/munge.socket.2\0" in library.read_bytes()


def test_a_job_gets_none_of_our_libraries(tree):
    for path in tree / "bin/mpiwatch", *tree.glob("lib/libmpiwatch*.so"):
        assert dynamic(path, "R(?:UN)?PATH") == []
        assert all(GLIBC.fullmatch(name) for name in dynamic(path, "NEEDED"))
    assert {path.name for path in tree.glob("lib/*.so*")} == {
        "libmpiwatch.so", "libmpiwatch-openmp.so"}


def test_each_library_has_its_licence(tree):
    licences = tree / "share/doc/mpiwatch/licenses"
    names = {line.split()[0] for line in (licences / "CONTENTS").read_text().splitlines()}
    assert {"openssl", "inih", "libsystemd0", "libevent", "otf2"} <= names
    assert [name for name in names - {"libsqlite"} if not any((licences / name).iterdir())] == []


def test_the_moved_tarball_runs_on_the_oldest_kernel(tree, folder):
    probe = run(*OLD_KERNEL, sys.executable, "-c", "import os; os.pidfd_open(1)", status=1)
    assert "not implemented" in probe.stderr
    check_main_job(tree, folder, OLD_KERNEL)
    run(*OLD_KERNEL, tree / "bin/aggctl", "certs", "--dir", "certs", "--aggregator", "head")
    run("openssl", "verify", "-CAfile", "certs/ca.pem", "certs/agent.pem")


def test_the_modulefile_finds_the_moved_tree(tree):
    script = 'eval "$(modulecmd bash load mpiwatch)"; command -v aggctl'
    found = run("bash", "-ec", script, env={"MODULEPATH": tree / "modulefiles"})
    assert found.stdout == f"{tree}/bin/aggctl\n"


def test_the_rpms_hold_the_same_binaries_and_suit_an_old_systemd(tree, folder, machine):
    def shell(script):
        return run(*machine, "bash", "-ec", script).stdout

    for path in OUT.glob("*.rpm"):
        shutil.copy(path, folder)
    (folder / "systemctl").write_text(OLD_SYSTEMCTL)
    shell("install systemctl $(command -v systemctl); rm $(command -v systemd-sysusers)")
    on_head, on_nodes = manual.commands("install.md", "Enterprise Linux")
    shell(f"{YUM}; {on_nodes} test ! -e /usr/bin/mpiwatch-aggregatord")
    shell("touch /etc/mpiwatch/{agent.key,aggregator.key,agentd.conf}")
    shell(f"{YUM}; {on_head} id mpiwatch; id mpiwatch-agent; test -e /etc/mpiwatch/agent.key")
    shell("rpm -V --nodeps mpiwatch mpiwatch-aggregator")
    for path in binaries(tree):
        run(*machine, "cmp", path, "/usr" / path.relative_to(tree))
    check_main_job("/usr", folder, machine)

    drop_ins = "/etc/systemd/system/mpiwatch-*.service.d"
    shell(f"sed -n 's/^ExecStartPre=//p' {drop_ins}/old-systemd.conf | sh -e")
    with tasks_starting(lambda script: start(*machine, "bash", "-ec", script)):
        shell(f"{YUM}; {on_head}")
        shell("rpm -e --nodeps --force-debian mpiwatch mpiwatch-aggregator")
    shell("test ! -e /usr/bin/aggctl")
    assert shell("ls /etc/mpiwatch") == "agentd.conf\n"
    check_stubs(shell)
    owners = shell("stat -c %U /var/lib/mpiwatch-{agent,aggregator}")
    assert owners.split() == ["mpiwatch-agent", "mpiwatch"]
    assert shell(f"find {drop_ins} -type f") == ""

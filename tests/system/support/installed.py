"""The main job, run with an installed copy of the programs."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, Site, by, eventually, finish, has_ended, mpirun, run, start

AS_USER = [] if os.geteuid() else ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
STUBS = ["/usr/share/mpiwatch/task-prolog", "/usr/lib/libmpiwatch.so",
         "/usr/lib/libmpiwatch-openmp.so"]
OVERLAY = """
    mount -t tmpfs layers "$1"
    cd "$1"
    mkdir changes work root
    mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work overlay root
    mount --rbind /dev root/dev
    mount --rbind /sys root/sys
    mount -t proc proc root/proc
    mount -t tmpfs -o mode=755 run root/run
    mount -t tmpfs tmp root/tmp
    [ ! -d "root$3" ] || mount -t tmpfs checkout "root$3"
    mkdir -p "root$2"
    mount --bind "$2" "root$2"
    exec chroot root sh -c 'echo ready; exec cat'
"""


def build(*command):
    """Runs a command that may take longer than the harness waits."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr


def scratch_machine(folder):
    """Yields the words that run a command on an overlay of this machine, without the checkout."""
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("needs root, to install packages in a mount namespace")
    (folder / "layers").mkdir()
    holder = start("unshare", "--mount", "sh", "-ec", OVERLAY, "overlay", folder / "layers", folder,
                   ROOT, stdin=subprocess.PIPE)
    try:
        assert holder.stdout.readline() == "ready\n", holder.stderr.read()
        yield ["nsenter", "-t", holder.pid, "--mount", "--root", "env", "-C", folder]
    finally:
        finish(holder, status=None)


@contextlib.contextmanager
def tasks_starting(start_script):
    """Keeps doing what Slurm and a running job do for a task. None may fail or complain."""
    prolog, *libraries = STUBS
    tasks = start_script(f"""echo started
        while :; do {prolog} >/dev/null; LD_PRELOAD={':'.join(libraries)} /bin/true; done""")
    try:
        assert tasks.stdout.readline() == "started\n"
        yield
        has_failed = tasks.poll() is not None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(tasks.pid, signal.SIGKILL)
        complaints = finish(tasks, status=None).stderr
    assert (has_failed, complaints) == (False, "")


def check_stubs(shell):
    """After a removal, what Slurm and jobs still name is silent, and has none of our code."""
    prolog, *libraries = STUBS
    task = f"env LD_PRELOAD={':'.join(libraries)} sh -ec '{prolog} --users=ada; echo ran' 2>&1"
    assert shell(f"{' '.join(AS_USER)} {task}") == "ran\n"
    symbols = shell(f"nm -D {' '.join(libraries)}")
    assert "MPI_" not in symbols and "GOMP_" not in symbols


def check_report(report):
    assert (report["state"], report["coverage"]["ranks_seen"]) == ("finished", 2)
    assert by("name", report["functions"])["MPI_Send"]["calls"] == 200


def check_main_job(prefix, folder, before=(), mpi="mpich"):
    """As an ordinary user: with nothing running, then through the daemons."""
    home = folder / "home"
    home.mkdir()
    home.chmod(0o777)
    known = [shutil.copy(PROGRAMS / mpi / "known", home), "--messages=100"]
    user = [*before, *AS_USER, "env", "-C", home, f"HOME={home}"]
    programs = Path(prefix) / "bin"

    def query(*arguments, **options):
        text = run(*user, programs / "aggctl", "query", "--view", "all", "--format", "json",
                   *arguments, **options).stdout
        return text and json.loads(text)

    launch = [*mpirun(mpi), "-n", 2]
    done = run(*user, programs / "aggctl", "run", "--job", "alone", "--", *launch, *known)
    assert "Job alone: finished, 2 ranks" in done.stderr
    check_report(query("alone"))

    site = Site(home)
    try:
        for daemon in site.aggregator, site.agent:
            daemon.command[:1] = [*user, programs / daemon.command[0].name]
            daemon.start()
        run(*user, *launch, programs / "mpiwatch", "--job", "site", *known, env=site.env)
        eventually(lambda: (seen := query("site", env=site.env, status=None)) and has_ended(seen),
                   "the job")
        assert not (home / "mpiwatch-site").exists()
        check_report(query("site", env=site.env))
    finally:
        site.stop()

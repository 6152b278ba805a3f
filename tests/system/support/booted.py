"""Machines that run a real systemd, in namespaces (tests/rig/systemd)."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, eventually, finish, has_ended, run, start

AS_USER = "setpriv --reuid=5000 --regid=5000 --clear-groups"


class Machine:
    def __init__(self, init):
        self.init = init

    def start(self, script):
        return start("nsenter", "-t", self.init, "-a", "-r", "-w", "env", "-i",
                     "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "/bin/bash", "-ec", script)

    def shell(self, script, status=0):
        return finish(self.start(script), status).stdout

    def launch(self, job, arguments):
        return self.start(f"{AS_USER} mpiexec.mpich -n 2 mpiwatch --job {job} known {arguments}")

    def report(self, job, until=has_ended):
        def probe():
            text = self.shell(f"aggctl query {job} --view all --format json", status=None)
            return text and until(json.loads(text)) and json.loads(text)
        return eventually(probe, f"job {job}")

    def show(self, unit, name):
        return self.shell(f"systemctl show --value -p {name} {unit}").strip()


@contextlib.contextmanager
def boot(fill, host="head"):
    """`fill` is first given the machine's empty root folder."""
    if os.geteuid() != 0 or run("unshare", "--user", "--cgroup", "true", status=None).returncode:
        pytest.skip("needs root, to boot systemd in namespaces")
    with contextlib.ExitStack() as undo:
        root = Path(tempfile.mkdtemp()) / "root"
        undo.callback(shutil.rmtree, root.parent)
        (root / "usr/local/bin").mkdir(parents=True)
        fill(root)
        run("chmod", "-R", "a+rX", root.parent)
        rig = start(ROOT / "tests/rig/systemd", root, host, stdin=subprocess.PIPE)
        undo.callback(finish, rig, status=None)
        init = rig.stdout.readline().strip()
        assert init, rig.stderr.read()
        yield Machine(init)

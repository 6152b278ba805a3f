"""A daemon says when its TLS does not follow the kernel's FIPS mode, which is simulated."""

import os
import socket
from pathlib import Path

import pytest

from harness import AGENTD, AGGCTL, AGGREGATORD, Daemon, run, serves, spare_port

WITH_FLAG = """mount -t tmpfs settings /proc/sys
               mkdir /proc/sys/crypto
               echo "$0" >/proc/sys/crypto/fips_enabled
               exec "$@" """


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("role", ["agent", "aggregator"])
def test_the_log_says_that_tls_is_outside_fips_mode(folder, role, flag):
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("needs root, to set the flag in a mount namespace")
    run(AGGCTL, "certs", "--dir", ".", "--aggregator", "127.0.0.1")
    address = f"127.0.0.1:{spare_port()}"
    command, kind = {
        "agent": ([AGENTD, "--aggregator", address, "--socket", "own.sock", "--spool", "spool"],
                  socket.SOCK_SEQPACKET),
        "aggregator": ([AGGREGATORD, "--ingest", address, "--api", "unix:own.sock", "--db", "db"],
                       socket.SOCK_STREAM)}[role]
    Daemon(["unshare", "--mount", "sh", "-ec", WITH_FLAG, flag, *command, "--config", os.devnull,
            "--tls-ca", "ca.pem", "--tls-cert", f"{role}.pem", "--tls-key", f"{role}.key"],
           "log", lambda: serves("own.sock", kind)).start().stop()
    assert Path("log").read_text().count("the kernel is in FIPS mode, but TLS") == flag

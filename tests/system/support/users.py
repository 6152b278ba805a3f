"""Other users, for tests that run as root."""

import contextlib
import os

import pytest

ADA, BOB, EVE, ADMINS = 5001, 5002, 5003, 5100
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")


@contextlib.contextmanager
def acting_as(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)

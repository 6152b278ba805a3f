import shutil
import tempfile
import time
import warnings
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

pytest.register_assert_rewrite("harness", "waits", "diagnosis")

import disturbance  # noqa: E402
import harness  # noqa: E402
import other_mpis  # noqa: E402

# These take longest, so they start first, and the workers end together.
SLOWEST_FILES = {"test_packages.py", "test_debian_site.py", "test_caps.py", "test_aggregator.py",
                 "test_endurance.py", "test_layers.py", "test_counts.py", "test_guest.py"}


def pytest_collection_modifyitems(items):
    """With the other MPIs only the tests that take an MPI run, and some run only with them."""
    def wanted(item):
        if "other_mpis" in item.path.name:
            return other_mpis.FOLDER
        return not other_mpis.FOLDER or "mpi" in item.fixturenames
    items[:] = sorted(filter(wanted, items), key=lambda item: item.path.name not in SLOWEST_FILES)


def is_of_a_figure(failed):
    """The harness itself fails on a crash, a wrong exit status or a sanitizer's report."""
    return ([report.when for report in failed] == ["call"]
            and failed[0].longrepr.reprcrash.path != harness.__file__)


def pytest_runtest_protocol(item, nextitem):
    """A test that compares times needs a machine that keeps running. If it fails while something
    takes the cores, that says nothing of the product: the failure is listed, and it runs again."""
    is_alone = bool(item.get_closest_marker("alone"))
    if not (is_alone or item.get_closest_marker("timed")):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    until_s = time.monotonic() + harness.PATIENCE_S / 2
    while True:
        with disturbance.Watch(is_alone) as watch:
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failed = [report for report in reports if report.failed]
        if not (is_of_a_figure(failed) and watch.found) or time.monotonic() > until_s:
            break
        warnings.warn(f"run again: {watch.found}, and it gave {failed[0].longrepr.reprcrash}")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture(autouse=True, scope="module")
def release_ports():
    yield
    while harness.HELD_PORTS:
        harness.HELD_PORTS.pop().close()


@pytest.fixture
def folder(monkeypatch):
    """A fresh working folder, with a path short enough for Unix sockets."""
    path = Path(tempfile.mkdtemp(prefix="mpiwatch-test-"))
    path.chmod(0o755)
    monkeypatch.chdir(path)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def site(folder):
    site = harness.Site(folder)
    try:
        site.aggregator.start()
        site.agent.start()
        yield site
    finally:
        site.stop()


@pytest.fixture(params=harness.MPIS)
def mpi(request):
    return request.param

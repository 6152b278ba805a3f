import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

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

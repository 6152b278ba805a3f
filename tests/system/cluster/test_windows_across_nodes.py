"""A window from a job on two nodes that was started without --trace."""

import json
import signal

import pytest

from harness import AGGCTL, eventually, finish, run, start
from rig import User, mpirun_across
from trace_files import ENDLESS, MOST_SENDS, WINDOW, until_done, window_sends


def check_window(aggctl, output):
    def is_running():
        text = finish(aggctl("query", 1, "--format", "json"), None).stdout
        return text and json.loads(text)["coverage"]["ranks_seen"] == 2
    eventually(is_running, "both nodes")
    assert "did not answer" not in finish(aggctl("trace", 1, "--for", WINDOW, "-o", output)).stderr
    fewest, most = window_sends(output)
    assert 0 < fewest <= most <= MOST_SENDS


@pytest.mark.timed
def test_at_a_site_and_with_a_node_that_does_not_answer(cluster):
    with until_done(start(*mpirun_across("openmpi"), "-n", 2, cluster.bin / "mpiwatch", "--job", 1,
                          cluster.bin / "known.openmpi", *ENDLESS, env=cluster.env)):
        check_window(lambda *words: start(AGGCTL, *words, env=cluster.env), "window.json")
        cluster.agents["node2"].stop()
        said = run(AGGCTL, "trace", 1, "--for", WINDOW, "-o", "half.json", env=cluster.env).stderr
        assert "Rank 1 did not answer" in said and len(window_sends("half.json")) == 1


@pytest.mark.timed
def test_in_a_folder(folder):
    user = User(folder, clean_env=True)
    try:
        with until_done(user.start(*user.mpirun("openmpi"), "-n", 2, user.mpiwatch, "--job", 1,
                                   user.bin / "known.openmpi", *ENDLESS)):
            check_window(lambda *words: user.start(user.aggctl, *words), user.home / "window.json")
    finally:
        user.signal_all(signal.SIGKILL)

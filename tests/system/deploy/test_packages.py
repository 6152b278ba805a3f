"""Building and installing from source, the man pages and the completion."""

import re
import shutil

import pytest

import manual
from harness import AGGCTL, BUILD, ROOT, run
from installed import build, check_main_job

PAGES = {"aggctl": 1, "mpiwatch": 1, "mpiwatch-agentd": 8, "mpiwatch-aggregatord": 8}
COMPLETE = """
    source "$0"
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _mpiwatch "$1" "${@: -1}" "${@: -2:1}"
    echo "${COMPREPLY[*]}"
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path


def test_a_clone_builds_as_the_manual_says_and_runs_without_its_sources(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone = folder / "a clone"
    run("git", "-c", "safe.directory=*", "clone", ROOT, clone)
    shell = ["env", "-C", clone, "CMAKE_BUILD_TYPE=None", "CMAKE_BUILD_PARALLEL_LEVEL=2"]
    build(*shell, f"DESTDIR={folder}", "sh", "-ec", manual.commands("install.md", "A prefix")[0])
    build(*shell, "sh", "-ec", manual.commands("install.md", "Debian")[0])
    assert len(list(clone.glob("build/mpiwatch*.deb"))) == 2
    shutil.rmtree(clone)
    check_main_job(folder / "opt/mpiwatch", folder)


@pytest.mark.parametrize("name", PAGES)
def test_a_man_page_holds_all_of_the_help(prefix, name):
    page = run("man", "--warnings", PAGES[name], name,
               env={"LC_ALL": "C", "MANWIDTH": 1000, "MANPATH": prefix / "share/man"})
    assert page.stderr == ""
    helps = [run(prefix / "bin" / name, "--help").stdout]
    if name == "aggctl":
        commands = re.findall(r"^  (\w+)  ", helps[0], re.MULTILINE)
        assert "query" in commands
        helps += [run(AGGCTL, "help", command).stdout for command in commands]
    text = " ".join(page.stdout.split())
    lines = [" ".join(line.removeprefix("Usage:").split()) for line in "".join(helps).splitlines()
             if not re.fullmatch(r"\w+:", line)]
    assert [line for line in lines if line not in text] == []


@pytest.mark.parametrize("line, offers", [
    ("aggctl qu", "query"),
    ("aggctl help comp", "compare"),
    ("aggctl query --vi", "--view"),
    ("aggctl report --ou", "--output"),
    ("aggctl query --format ", "text json csv folded"),
    ("aggctl jobs --format ", "text json csv"),
    ("aggctl query --format = j", "json"),
    ("aggctl query --view node",
     "nodes node-counters node-interconnects node-peers node-throughput"),
    ("aggctl jobs --by ", "job user account application"),
    ("aggctl export --c", "--cursor"),
    ("aggctl token issue x --m", "--metrics"),
    ("aggctl query --from ", ""),
    ("aggctl run -- mpirun --", ""),
    ("aggctl nonsense --", ""),
    ("mpiwatch --max-", "--max-time --max-bytes"),
    ("mpiwatch --jo", "--job"),
    ("mpiwatch-agentd --sp", "--spool"),
    ("mpiwatch-aggregatord --d", "--db"),
])
def test_completion(prefix, line, offers):
    name, *words = line.split(" ")
    done = run("bash", "-c", COMPLETE, prefix / "share/bash-completion/completions" / name,
               prefix / "bin" / name, *words)
    assert (done.stdout.strip(), done.stderr) == (offers, "")

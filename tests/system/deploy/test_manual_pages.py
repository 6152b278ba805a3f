"""The manual's pages hold together: links, indexes, paths, quoted source and typed examples."""

import os
import re
from pathlib import Path

import pytest

import manual
from harness import AGGCTL, ROOT, aggctl_json, query, run

GROUPS = [ROOT / "docs" / name for name in ("using", "running", "reference", "design")]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = ["agentd", "aggregatord", "client", "common", "proto", "schema"]
TOP_FOLDERS = "|".join([*SOURCE_FOLDERS, "deploy", "docs", "tests"])
EXTENSIONS = ["An MPI function", "A per-rank figure", "A table", "A view", "A finding"]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            name, _, anchor = target.partition("#")
            yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_every_link_and_anchor_resolves():
    assert [f"{page.relative_to(ROOT)}: {target}#{anchor}"
            for page in PAGES for target, anchor in links(page)
            if not target.exists() or anchor and anchor not in anchors(target)] == []


def test_every_page_is_in_the_index_of_its_group():
    listed = {target for group in GROUPS for target, _ in links(group / "README.md")
              if target.parent == group}
    indexes = {group / "README.md" for group in GROUPS}
    assert set(PAGES[1:]) == listed | indexes
    assert indexes <= {target for target, _ in links(ROOT / "README.md")}


def test_every_path_of_the_repository_exists():
    named = {(page.name, path.rstrip("./")) for page in PAGES for path in re.findall(
        rf"(?<![\w/.-])(?:{TOP_FOLDERS})/[\w./*-]*", page.read_text())}
    assert named
    assert sorted((page, path) for page, path in named if not any(ROOT.glob(path))) == []


def sources(*folders):
    return {str(path.relative_to(ROOT)): path.read_text()
            for folder in folders for path in (ROOT / folder).rglob("*")
            if path.suffix in (".c", ".h", ".def", ".proto", ".js", ".sql", ".py")}


def squeezed(code):
    """Without what a formatter may change: white space, and the backslashes of macros."""
    return re.sub(r"[\s\\]", "", code)


@pytest.mark.parametrize("heading", EXTENSIONS)
def test_an_example_of_extending_is_in_just_the_files_of_its_steps(heading):
    source = sources(*SOURCE_FOLDERS)
    section = manual.section("extending.md", heading)
    introduction, *steps = re.split(r"^\d\. \*\*`(.*?)`\*\*", section, flags=re.M)
    names = re.findall(r"`(.*?)`", " ".join(introduction.split()).split(".")[0])
    assert names and set(steps[::2]) == {
        path for path, text in source.items()
        if any(re.search(rf"\b{name}\b", text) for name in names)}
    quoted = [(path, block) for path, step in zip(steps[::2], steps[1::2])
              for block in re.findall(r"^ *```\w+\n(.*?)^ *```", step, re.M | re.S)]
    assert quoted and "```" not in introduction
    assert [block for path, block in quoted if squeezed(block) not in squeezed(source[path])] == []


def test_extending_names_only_what_the_code_has():
    page = ROOT / "docs/design/extending.md"
    assert re.findall(r"^## (.*)", page.read_text(), re.M) == EXTENSIONS
    placeholders = {"rule_NAME", "KEY_left_out", "MPI_x_c", "MPIX_x", "ID", "CLASS_", "TRAIT_"}
    code = " ".join(sources(*SOURCE_FOLDERS, "tests/unit", "tests/system/hook").values())
    named = manual.quoted(re.sub(r"`\w+/[\w./]+`", "", prose(page)))
    assert named - set(re.findall(r"\w+", code)) - placeholders == set()


def typed_commands(text):
    """Each command of a console block, with the output that the page shows for it."""
    for block in re.findall(r"^```console\n(.*?)^```", text, re.M | re.S):
        for entry in re.split(r"^\$ ", block, flags=re.M)[1:]:
            command, _, shown = entry.partition("\n")
            yield command, shown


def titles(output):
    """The lines that introduce a table, which do not change from run to run."""
    return set(re.findall(r"^[^\d\n]+:$", output, re.M))


@pytest.mark.alone
def test_the_worked_example_and_the_examples_that_use_its_results(folder):
    """With a tenth of the steps. What the verdict says depends on the machine's load."""
    shortened, count = re.subn(r"^run +3000$", "run 300", (ROOT / "deploy/demo.lammps").read_text(),
                               flags=re.M)
    assert count == 1
    Path("deploy").mkdir()
    Path("deploy/demo.lammps").write_text(shortened)
    env = {"PATH": f"{AGGCTL.parent}:{os.environ['PATH']}"}
    others = [page.read_text() for page in PAGES if page.name != "worked-example.md"]
    for text in [manual.page("worked-example.md"), *others]:
        for command, shown in typed_commands(text):
            done = run("bash", "-ec", command, env=env)
            printed = done.stdout + done.stderr
            assert "aggctl:" not in done.stderr, command
            assert bool(printed) == bool(shown) and titles(shown) <= titles(printed), command

    def most_over_least_atoms(log):
        most, least = re.search(r"Nlocal:.* (\d+) max +(\d+) min", Path(log).read_text()).groups()
        return int(most) / int(least)
    assert most_over_least_atoms("uneven.log") > 4 and most_over_least_atoms("even.log") < 1.2
    assert query("mpiwatch-uneven")["state"] == query("mpiwatch-even")["state"] == "finished"
    [change] = aggctl_json("compare", "uneven", "even")["changes"]
    assert change["basis"] == "whole_run"

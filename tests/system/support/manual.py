"""The manual's pages, and the examples in them."""

import re
import textwrap

from harness import ROOT


def page(name):
    [path] = (ROOT / "docs").glob(f"*/{name}")
    return path.read_text()


def examples(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.M | re.S)


def quoted(text):
    """The words in backquotes."""
    return {word for code in re.findall(r"`([^`]+)`", text) for word in re.findall(r"\w+", code)}


def section(name, heading):
    return page(name).split(f"\n## {heading}\n")[1].split("\n## ")[0]


def commands(name, heading):
    """Each indented block under the heading, as a script."""
    blocks = re.findall(r"(?:^    .+\n)+", section(name, heading), re.M)
    return [textwrap.dedent(block) for block in blocks]

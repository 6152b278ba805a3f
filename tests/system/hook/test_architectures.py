"""The hook is not built for a processor whose stack frames it does not know."""

import pytest

from harness import ROOT, run


@pytest.mark.parametrize("target, known", [
    ("x86_64-linux-gnu", True), ("aarch64-linux-gnu", True), ("powerpc64le-linux-gnu", False),
    ("riscv64-linux-gnu", False), ("aarch64_be-linux-gnu", False), ("x86_64-linux-gnux32", False)])
def test_other_architectures_are_refused(folder, target, known):
    for header in "errno.h", "pthread.h":
        (folder / header).touch()  # no C library is here for the others
    done = run("clang", f"--target={target}", "-E", "-ffreestanding", f"-I{folder}", f"-I{ROOT}",
               ROOT / "client/hook/stack/frame.h", status=0 if known else 1)
    assert ("knows the stack frames of" in done.stderr) != known

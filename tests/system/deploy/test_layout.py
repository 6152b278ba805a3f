"""tests/layout refuses each kind of fault, when it is planted in a copy of the source."""

import shutil

from harness import ROOT, run

PLANTED = {
    "agentd/base/up.c": ('#include "agentd/part/part.h"', "may not include agentd/part/"),
    "agentd/deliver/across.c": ('#include "agentd/ports/ports.h"', "may not include agentd/ports/"),
    "agentd/out.c": ('#include "aggregatord/offline.h"', "may not include aggregatord/"),
    "client/aggctl/in.c": ('#include "aggregatord/store/writer.h"', "may not include aggregatord/"),
    "client/hook/new/file.c": ("", "its folder is not in"),
}


def test_planted_faults_are_named_and_nothing_else(folder):
    for name in "agentd", "aggregatord", "client", "common", "proto", "docs":
        shutil.copytree(ROOT / name, folder / name)
    (folder / "client/hook/new").mkdir()
    for path, (line, _) in PLANTED.items():
        (folder / path).write_text(line + "\n")
    (folder / "proto/again.h").write_text("struct error {\n")
    for number in range(26):
        (folder / f"client/launcher/file{number}.c").touch()
    said = run(ROOT / "tests/layout", folder, status=1).stderr
    expected = [f"{path}: {words}" for path, (_, words) in PLANTED.items()]
    expected += ["error is defined in common/error.h and proto/again.h", "client/launcher: "]
    assert [words for words in expected if words not in said] == []
    assert said.count("\n") == len(expected), said

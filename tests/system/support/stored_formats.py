"""The folders of tests/formats: a database and a results folder from each version of the two."""

import contextlib
import sqlite3
from pathlib import Path

from harness import ROOT

HOME = ROOT / "tests/formats"
FOLDERS = sorted(path for path in HOME.iterdir() if path.name.isdigit())
AT_FRAME_VERSION = 4


def sql(database, statement):
    uri = f"{Path(database).resolve().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True, timeout=60)) as connection:
        return connection.execute(statement).fetchall()


def versions_of(folder):
    """Of the frames in folder/results, and of the schema of folder/runs.db."""
    [frames] = {path.read_bytes()[AT_FRAME_VERSION] for path in folder.glob("results/*.mpw")}
    [(schema,)] = sql(folder / "runs.db", "PRAGMA user_version")
    return frames, schema

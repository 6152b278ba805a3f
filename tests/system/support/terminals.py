"""Real terminals: a bare pty for the bytes that a command writes, and tmux for what they show."""

import errno
import fcntl
import os
import re
import select
import shlex
import struct
import termios
import unicodedata

from harness import PATIENCE_S, eventually, finish, run, start

USUAL = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""}
COLOURS = re.compile("\033\\[[0-9;]*m")
PROGRESS = re.compile("(\rReading the results [^\r\n]*%)+\r\033\\[K")


def width(line):
    return sum(0 if unicodedata.combining(letter)
               else 2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def on_pty(*command, env=None, streams=("stdin", "stdout", "stderr"), lines=24, status=0,
           progress=False):
    """What the command writes to a terminal of 100 columns, which must be UTF-8. A slow machine
    shows progress for any folder, so a bar that was erased again is kept only with `progress`."""
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", lines, 100, 0, 0))
    process = start(*command, env={**USUAL, **(env or {})}, **dict.fromkeys(streams, theirs))
    os.close(theirs)
    written = b""
    try:
        while select.select([ours], [], [], PATIENCE_S)[0] and (more := os.read(ours, 65536)):
            written += more
    except OSError as error:
        assert error.errno == errno.EIO
    finish(process, status)
    os.close(ours)
    text = written.decode().replace("\r\n", "\n")
    return text if progress else PROGRESS.sub("", text)


class Window:
    """An interactive shell in a tmux of its own."""

    def __init__(self, folder, env):
        self.command = ["tmux", "-u", "-f", os.devnull, "-S", folder / "tmux.sock"]
        self.env = {**USUAL, "PS1": "ready>", "HISTFILE": os.devnull, **env}
        self.tmux("new-session", "-d", "-x", 100, "-y", 24, "bash", "--norc")
        self.shows("ready>")

    def tmux(self, *words):
        return run(*self.command, *words, env=self.env, encoding="utf-8").stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, *words):
        self.press(shlex.join(map(str, words)), "Enter")

    def ask(self, what):
        return self.tmux("display-message", "-p", what).strip()

    def text(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        try:
            return eventually(lambda: re.search(pattern, self.text(), re.M | re.S), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}, in:\n{self.text()}") from None

    def close(self):
        self.tmux("kill-server")

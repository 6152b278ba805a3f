"""Drives a headless Chromium through its DevTools pipe, so that no port is opened."""

import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE_S, run, start

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-dev-shm-usage", "--hide-scrollbars",
         "--disable-crash-reporter", "--remote-debugging-pipe",
         # Its sandbox starts neither as root nor in most containers, and it opens only our pages.
         "--no-sandbox",
         # A busy machine must not cost a page its first input, or its process.
         "--allow-pre-commit-input", "--disable-hang-monitor", "--disable-renderer-backgrounding"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37,
             "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "n": 78, "p": 80}
COMPLAINTS = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
              "Page.javascriptDialogOpening")


class Browser:
    def __init__(self, process):
        self.process, self.ids, self.unread = process, itertools.count(1), b""
        self.events, self.session = [], None

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "it is silent"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        request = {"id": next(self.ids), "method": method, "params": parameters}
        if self.session:
            request["sessionId"] = self.session
        self.process.stdin.write(json.dumps(request) + "\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in answer, (method, answer)
        return answer["result"]

    def attach(self):
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target,
                                 flatten=True)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def open(self, path, scheme="light", width=1200, height=6000):
        """The window is so tall by default that no test has to scroll."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.mouse("mouseMoved", 0, 0)
        self.events, self.url = [], Path(path).resolve().as_uri()
        loader = self.call("Page.navigate", url=self.url)["loaderId"]
        while not any(event["loaderId"] == loader and event["name"] == "load"
                      for event in self.seen("Page.lifecycleEvent")):
            self.receive()
        self.await_frame()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def complaints(self):
        """What went to the console, and whatever was requested besides the page."""
        self.evaluate("0")
        return self.seen(*COMPLAINTS) + [
            sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")
            if sent["request"]["url"] != self.url]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def await_frame(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def each(self, selector, expression="e.textContent"):
        return self.evaluate(
            f"Array.from(document.querySelectorAll({json.dumps(selector)}), e => {expression})")

    def one(self, selector, expression="e.textContent"):
        [value] = self.each(selector, expression)
        return value

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)

    def hover(self, selector, across=0.5, down=0.5):
        box = self.one(selector, "e.getBoundingClientRect().toJSON()")
        point = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self.mouse("mouseMoved", *point)
        self.await_frame()
        return point

    def click(self, selector):
        point = self.hover(selector)
        for kind in "mousePressed", "mouseReleased":
            self.mouse(kind, *point, button="left", clickCount=1)

    def press(self, *keys):
        for key, kind in itertools.product(keys, ["keyDown", "keyUp"]):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key,
                      windowsVirtualKeyCode=KEY_CODES[key], text="\r" * (key == "Enter"))


def without_network():
    """Whatever its flags, Chromium asks the kernel for a route to a public address."""
    ways = ["unshare", "--net"], ["unshare", "--map-current-user", "--net"]
    return next((way for way in ways if run(*way, "true", status=None).returncode == 0), [])


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH; tests/run installs it"
    # It wants its pipe on descriptors 3 and 4.
    with tempfile.TemporaryDirectory(prefix="mpiwatch-", ignore_cleanup_errors=True) as home:
        process = start("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh",
                        *without_network(), program, *FLAGS, f"--user-data-dir={home}/profile",
                        cwd=home, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
                        env={"HOME": home, "TMPDIR": home})
        with process:
            try:
                browser = Browser(process)
                browser.attach()
                yield browser
            finally:
                os.killpg(process.pid, signal.SIGKILL)

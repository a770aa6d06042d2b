"""Headless Chromium, driven through its DevTools protocol."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess

import websocket

PROGRAM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--remote-debugging-port=0", "--window-size=1280,900",
)  # fmt: skip


class Page:
    def __init__(self, socket):
        self._socket, self._ids, self._session = socket, itertools.count(), {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": parameters, **self._session}))
        while (message := self._receive()).get("id") != id:
            pass
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def click(self, selector):
        """With the mouse, so that a hidden or covered element fails."""
        element = f"document.querySelector({json.dumps(selector)})"
        box = self.value(f"{element}.scrollIntoView(), {element}.getBoundingClientRect().toJSON()")
        assert box["width"], f"{selector} is hidden"
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def _receive(self):
        self.events.append(json.loads(self._socket.recv()))
        return self.events[-1]


@contextlib.contextmanager
def browser(profile):
    command = [PROGRAM, *_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = []
            for line in process.stderr:
                said.append(line)
                if line.startswith("DevTools listening"):
                    break
            else:
                raise RuntimeError(f"Chromium did not start: {''.join(said)}")
            socket = websocket.create_connection(
                line.split()[-1], timeout=120, suppress_origin=True, http_no_proxy=["*"]
            )
            with contextlib.closing(socket):
                yield Page(socket)
        finally:
            process.terminate()

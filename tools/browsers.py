"""Chromium and Firefox without a window, driven by WebDriver BiDi, for the tests and the benchmark of the page.

They are the installed ones. Nothing is downloaded, and their own traffic is switched off.
"""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from websockets.sync.client import ClientConnection, connect

NAMES = ("chromium", "firefox")
PATIENCE_S = 120
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync "
    "--disable-component-update --disable-default-apps --no-pings --disable-breakpad --mute-audio "
    "--use-fake-device-for-media-stream --use-fake-ui-for-media-stream"
)
SOUND_SERVER = "pulseaudio -n --exit-idle-time=-1 --disable-shm -L module-null-sink -L module-native-protocol-unix"
FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "media.gmp-manager.updateEnabled": False,
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": True,
    "media.volume_scale": "0.0",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "toolkit.telemetry.enabled": False,
    "dom.w3c_touch_events.enabled": 1,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "focusmanager.testmode": True,  # a page without a window has the focus
}
KEYS = {"Enter": "\ue007", "Shift": "\ue008", "Escape": "\ue00c", "Tab": "\ue004", "Space": " ", "PageDown": "\ue00f"}
KEYS |= {"End": "\ue010", "Home": "\ue011", "Left": "\ue012", "Right": "\ue014", "Down": "\ue015"}
Place = tuple[float, float]  # pixels from the window's top left corner


class Missing(Exception):
    """A browser or its driver is not installed."""


class Browser:
    """One tab. Its input goes through the browser as a user's does."""

    def __init__(self, name: str, socket: ClientConnection, capabilities: dict, downloads: Path) -> None:
        self.name, self.downloads, self._socket, self._ids = name, downloads, socket, count()
        self.errors: list[str] = []  # that the page did not catch
        self.send("session.new", capabilities={"alwaysMatch": capabilities})
        self.send("session.subscribe", events=["log.entryAdded"])
        self._tab = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method: str, **parameters: object) -> Any:
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(PATIENCE_S))).get("id") != number:
            if message.get("method") == "log.entryAdded" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        if message["type"] == "error":
            raise RuntimeError(f"{self.name}, {method}: {message['message']}")
        return message["result"]

    def resize(self, width: int, height: int) -> None:
        self.send("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": height})

    def open(self, page: Path | str) -> None:
        url = page.resolve().as_uri() if isinstance(page, Path) else page
        self.send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def back(self) -> None:
        left = self.value("location.href")
        self.send("browsingContext.traverseHistory", context=self._tab, delta=-1)
        for _ in range(20 * PATIENCE_S):
            with suppress(RuntimeError):  # between two pages there is none to ask
                if self.value("document.readyState === 'complete' && location.href") not in (False, left):
                    return
            time.sleep(0.05)

    def value(self, expression: str) -> Any:
        """Of JavaScript, in which `await` may be used. It comes back as JSON does."""
        script = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        outcome = self.send("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        if outcome["type"] == "exception":
            raise RuntimeError(f"{self.name}: {outcome['exceptionDetails']['text']}")
        return json.loads(outcome["result"]["value"])

    def screenshot(self) -> bytes:
        return base64.b64decode(self.send("browsingContext.captureScreenshot", context=self._tab)["data"])

    def press(self, *strokes: str) -> None:
        """Each is a character, a name in KEYS, or a chord such as "Shift Left"."""
        actions = []
        for stroke in strokes:
            keys = [KEYS.get(name, name) for name in stroke.split()]
            actions += [{"type": "keyDown", "value": key} for key in keys]
            actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._act({"type": "key", "id": "keys", "actions": actions})

    def point(self, place: Place) -> None:
        self._act(_pointer("mouse", 0, [_move(place)]))

    def drag(self, *places: Place) -> None:
        """With the mouse's button down. One place makes a click."""
        self._act(_pointer("mouse", 0, _stroke(places)))

    def touch(self, *fingers: list[Place], hold_ms: int = 0) -> None:
        """Each finger goes through its places, all at once."""
        self._act(*(_pointer("touch", number, _stroke(places, hold_ms)) for number, places in enumerate(fingers)))

    def wheel(self, place: Place, down: int = 0, across: int = 0) -> None:
        scroll = _move(place) | {"type": "scroll", "deltaX": across, "deltaY": down}
        self._act({"type": "wheel", "id": "wheel", "actions": [scroll]})

    def _act(self, *sources: dict) -> None:
        self.send("input.performActions", context=self._tab, actions=sources)


def _move(place: Place) -> dict:
    return {"type": "pointerMove", "x": round(place[0]), "y": round(place[1]), "duration": 0}


def _stroke(places: tuple[Place, ...] | list[Place], hold_ms: int = 0) -> list[dict]:
    first, *rest = map(_move, places)
    down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
    return [first, down, {"type": "pause", "duration": hold_ms}, *rest, up]


def _pointer(kind: str, number: int, actions: list[dict]) -> dict:
    return {"type": "pointer", "id": f"{kind}{number}", "parameters": {"pointerType": kind}, "actions": actions}


def _program(*names: str) -> str:
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        raise Missing(f"{names[0]} is not on the PATH")
    return found


@contextmanager
def launched(name: str, folder: Path, microphone: Path | None = None) -> Iterator[Browser]:
    """A fresh browser, which keeps its profile and its downloads in an empty folder.

    Its microphone is simulated. Chromium's plays the WAV file `microphone` over and over; Firefox's gives only a tone.
    """
    profile, downloads, log = folder / "profile", folder / "downloads", folder / "log"
    profile.mkdir()
    downloads.mkdir()
    if name == "firefox":
        preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}
        lines = [f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items()]
        (profile / "user.js").write_text("".join(lines))
        command = [_program("firefox", "firefox-esr"), "--headless", "--no-remote", "--profile", str(profile)]
        command, capabilities = [*command, "--remote-debugging-port=0"], {}
    else:
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        flags += [f"--use-file-for-fake-audio-capture={microphone}"] if microphone else []
        binary, preferences = _program("chromium", "chromium-browser"), {"download.default_directory": str(downloads)}
        options = {"binary": binary, "args": flags, "prefs": preferences}
        command, capabilities = [_program("chromedriver"), "--port=0"], {"goog:chromeOptions": options}
    with ExitStack() as running:
        environment = os.environ | {"HOME": str(folder)}
        if name == "firefox" and shutil.which("pulseaudio"):  # without a loudspeaker, it runs no AudioContext
            sound = Path(running.enter_context(TemporaryDirectory()))  # a socket's path must be short
            environment |= {"PULSE_RUNTIME_PATH": str(sound), "PULSE_SERVER": f"unix:{sound / 'native'}"}
            running.enter_context(_process(SOUND_SERVER.split(), environment, sound / "log"))
        process = running.enter_context(_process(command, environment, log))
        address = f"ws://127.0.0.1:{_port(process, log)}/session"
        with connect(address, max_size=None, proxy=None, ping_interval=None, open_timeout=PATIENCE_S) as socket:
            yield Browser(name, socket, capabilities, downloads)


@contextmanager
def _process(command: list[str], environment: dict[str, str], log: Path) -> Iterator[subprocess.Popen]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _port(process: subprocess.Popen, log: Path) -> int:
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        if said := re.search(r"(?:listening on ws://[\d.]+:|successfully on port )(\d+)\D", log.read_text()):
            return int(said[1])
        time.sleep(0.05)
    raise RuntimeError(f"the browser did not start:\n{log.read_text()[-2000:]}")

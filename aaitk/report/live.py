"""A page on this machine in which the mouth follows the microphone.

The browser records, and posts each piece of audio here; the answer is the mouth's latest frames. Other users and other
sites can reach a loopback port too, so every address holds a secret, and a request must name this server as its host
and origin.
"""

import json
import os
import secrets
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from typing import Any

import numpy as np

from aaitk.dsp.voice import Flaw
from aaitk.errors import AaitkError, option
from aaitk.inference.interface import Model
from aaitk.inference.model import TrainedModel
from aaitk.inference.streaming import Stream
from aaitk.report.anatomy import head_around, paths_in
from aaitk.report.midsagittal import Midsagittal
from aaitk.report.scene import model_note, spelt_out

LOOPBACK = "127.0.0.1"
MOST_BYTES = 1 << 18  # in a request: over a second of float32 at 48 kHz
MOST_CONNECTIONS, IDLE_SECONDS = 16, 10
SMOOTHED_FRAMES = 3  # a causal model jitters
REACH = 1.9  # standard deviations from its mean, to which a sensor is expected to go
SAMPLE = np.dtype("<f4")
SCRIPT = "text/javascript"
ASSETS = {"": ("live.html", "text/html"), "live.css": ("live.css", "text/css")}
ASSETS |= {name: (name, SCRIPT) for name in ("tract.js", "live.js", "microphone.js")}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    """Its arguments are a status and a sentence."""


class LiveMouth:
    """One microphone at a time, of which it holds only what a `Stream` does."""

    def __init__(self, model: Model, name: str, speaker: str | None, mouth: str | None, error_bars: bool) -> None:
        self._model = model = TrainedModel.of(model)
        self._speaker, self._mouth, self._error_bars = speaker, mouth, error_bars
        whose = model.mouth_for(speaker, mouth)
        # There is no recording to fit the head to, so each sensor goes round an ellipse of its likely reach.
        usual, turns = model.mouth(whose), REACH * np.exp(2j * np.pi * np.arange(64) / 64)
        ring = usual.to_mm(np.column_stack([turns.real if name[-1] == "x" else turns.imag for name in model.channels]))
        if not (paths := paths_in(dict(zip(model.channels, ring.T, strict=True)))):
            raise AaitkError(f"{name} gives no sensor's x and y, so no mouth is drawn; leave out {option('page')}")
        shut = None
        if {"UL", "LL"} <= paths.keys():  # the lips meet at one standard deviation below their mean distance
            spread = np.hypot(np.ptp(paths["UL"].imag), np.ptp(paths["LL"].imag)) / (2 * REACH)
            shut = float(abs((paths["UL"] - paths["LL"]).mean()) - spread)
        self._picture = Midsagittal(head_around(paths, shut), paths)
        self.description = {
            "mouth": self._picture.describe(),
            "note": model_note(model, whose),
            "names": {sensor: spelt_out(sensor) for sensor in paths},
            "mostSamples": MOST_BYTES // SAMPLE.itemsize,
        }
        self._lock, self._number = threading.Lock(), 0
        self._stream: Stream | None = None
        self._recent = np.empty((0, len(model.channels)))

    def start(self, rate: int) -> dict[str, object]:
        with self._lock:
            self._stream = Stream(self._model, self._speaker, self._mouth, rate)
            self._number, self._recent = self._number + 1, self._recent[:0]
            return {"number": self._number}

    def stop(self, number: int) -> dict[str, object]:
        with self._lock:
            self._stream = None if number == self._number else self._stream
        return {}

    def hear(self, number: int, samples: np.ndarray) -> dict[str, object]:
        """The frames of the latest trail, if these samples complete any."""
        with self._lock:
            if number != self._number or (stream := self._stream) is None:
                raise Refusal(HTTPStatus.CONFLICT, "the microphone was started in another tab")
            if not len(frames := stream.push(samples)):
                return {}
            recent = self._recent = np.vstack([self._recent, frames.values])[-self._picture.trail_frames :]
        smooth = np.array([recent[max(end - SMOOTHED_FRAMES, 0) : end].mean(0) for end in range(1, len(recent) + 1)])
        columns = dict(zip(stream.channels, smooth.T, strict=True))
        answer = {
            "frames": len(smooth),
            "predicted": {name: own.round(2).tolist() for name, own in columns.items() if np.isfinite(own).all()},
            "moves": self._picture.packed(paths_in(columns)),
            "narrowBand": stream.flaw == Flaw.NARROW_BAND,
        }
        if self._error_bars and frames.deviations is not None:
            latest = zip(stream.channels, frames.deviations[-1].tolist(), strict=True)
            answer["deviation"] = {name: mm for name, mm in latest if np.isfinite(mm)}
        return answer


class LiveServer(socketserver.ThreadingTCPServer):
    """`address` is the page's. `invitation` is for a browser's command line, which other users can read."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would let another program share the port

    def __init__(self, mouth: LiveMouth, port: int = 0) -> None:
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", error)
            raise AaitkError(f"cannot serve on port {port}: {cause}; choose another {option('port')}") from error
        self.mouth, self.secret, self.ticket = mouth, secrets.token_urlsafe(), secrets.token_urlsafe()
        self.guest_key, self._is_redeemed, self._lock = secrets.token_urlsafe(), False, threading.Lock()
        self.hosts = [f"{host}:{self.server_address[1]}" for host in (LOOPBACK, "localhost")]
        self.address, self.invitation = (f"http://{self.hosts[0]}/{key}/" for key in (self.secret, self.ticket))
        self._room = threading.BoundedSemaphore(MOST_CONNECTIONS)

    def redeem(self) -> str | None:
        """The invitation's first user gets a key. A second ends that key, since the first may have been a stranger."""
        with self._lock:
            is_first, self._is_redeemed, self.guest_key = not self._is_redeemed, True, secrets.token_urlsafe()
            return self.guest_key if is_first else None

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except ConnectionError:  # the tab was closed
            pass
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: LiveServer
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", IDLE_SECONDS, True

    def do_GET(self) -> None:
        try:
            self._respond()
        except (Refusal, AaitkError) as error:
            status, why = error.args if isinstance(error, Refusal) else (HTTPStatus.BAD_REQUEST, str(error))
            self._send(why.encode(), "text/plain", status, Connection="close")

    do_POST = do_GET

    def _respond(self) -> None:
        host, origin, server = self.headers["Host"], self.headers["Origin"], self.server
        is_post = self.command == "POST"
        if host not in server.hosts or (origin != f"http://{host}" and (is_post or origin is not None)):
            raise Refusal(HTTPStatus.FORBIDDEN, "this server answers only its own page")
        key, slash, name = self.path.removeprefix("/").partition("/")
        if not is_post and _matches(key, server.ticket) and (guest_key := server.redeem()):
            self._send(b"", "text/plain", HTTPStatus.SEE_OTHER, Location=f"/{guest_key}/")
        elif not (slash and (_matches(key, server.secret) or _matches(key, server.guest_key))):
            raise Refusal(HTTPStatus.FORBIDDEN, "open the whole address that `aaitk stream --page` printed")
        elif is_post:
            self._send(json.dumps(self._act(name)).encode(), "application/json")
        elif name == "mouth.json":
            self._send(json.dumps(server.mouth.description).encode(), "application/json")
        elif name in ASSETS:
            file, media_type = ASSETS[name]
            self._send((files("aaitk.report") / "viewer" / file).read_bytes(), media_type)
        else:
            raise Refusal(HTTPStatus.NOT_FOUND, "there is no such file")

    def _act(self, name: str) -> dict[str, object]:
        """`name` is start/RATE, hear/NUMBER with samples, or stop/NUMBER."""
        if (size := _count(self.headers["Content-Length"] or "")) > MOST_BYTES:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request holds at most {MOST_BYTES} bytes")
        body, (action, _, number) = self.rfile.read(size), name.partition("/")
        if action == "hear" and len(body) % SAMPLE.itemsize == 0:
            return self.server.mouth.hear(_count(number), np.frombuffer(body, SAMPLE))
        if action in ("start", "stop"):
            return getattr(self.server.mouth, action)(_count(number))
        raise Refusal(HTTPStatus.BAD_REQUEST, "this is no request of the page's")

    def _send(self, body: bytes, media_type: str, status: HTTPStatus = HTTPStatus.OK, **more: str) -> None:
        self.send_response(status)
        about = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | about | more).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """There are fifty requests a second, and each holds the secret."""


def _matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _count(text: str) -> int:
    if not (text.isdecimal() and len(text) < 12):
        raise Refusal(HTTPStatus.BAD_REQUEST, "a number is missing from the request")
    return int(text)

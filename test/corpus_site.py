"""A publisher's site on the loopback address, as strict as Zenodo, on a clock that runs only when someone sleeps."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Clock:
    def __init__(self):
        self.now = 1e9

    def sleep(self, seconds):
        self.now += seconds


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.clock = f"http://127.0.0.1:{self.server_port}", Clock()
        self.files, self.ranges = {}, True  # a path's content is bytes, or the path that it redirects to
        self.limits = {60: 133, 3600: 8000}  # seconds: requests
        self.trouble = lambda number: None  # for each request: a status, "hang up" or "cut short"
        self.allowance = 10**12  # bytes, after which every reply is cut off
        self.requests, self.sent, self.too_many = [], 0, 0  # the first holds each request's time


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(now := site.clock.now)
        trouble, content = site.trouble(len(site.requests)), site.files.get(self.path)
        starts = {period: now // period * period for period in site.limits}
        left, reset = min(
            (site.limits[period] - sum(each >= start for each in site.requests), start + period)
            for period, start in starts.items()
        )
        self.extra = {"Retry-After": int(reset - now) + 1}  # on every reply, as Flask-Limiter does
        site.too_many += left < 0
        if not self.headers["User-Agent"].startswith("aaitk/"):
            self.reply(403)
        elif left < 0:
            self.reply(429)
        elif isinstance(trouble, int) or content is None:
            self.extra = {}
            self.reply(trouble or 404)
        elif isinstance(content, str):
            self.extra["Location"] = content
            self.reply(302)
        elif trouble != "hang up":
            self.send_file(memoryview(content), trouble == "cut short")

    def send_file(self, content, cut_short):
        size, wanted = len(content), re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (wanted and self.server.ranges):
            self.reply(200, content, cut_short)
        elif (start := int(wanted[1])) >= size:
            self.reply(416)
        else:
            content = content[start : int(wanted[2] or size) + 1]
            self.extra["Content-Range"] = f"bytes {start}-{start + len(content) - 1}/{size}"
            self.reply(206, content, cut_short)

    def reply(self, status, content=b"", cut_short=False):
        site = self.server
        self.send_response(status)
        for name, value in (self.extra | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        content = content[: min(len(content) // (1 + cut_short), max(0, site.allowance - site.sent))]
        site.sent += len(content)
        with suppress(ConnectionError):  # the client may have heard enough
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()

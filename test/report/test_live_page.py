"""The live page in Chromium and in Firefox, with a simulated microphone."""

import shutil
import threading
import time

import pytest

import aaitk
from aaitk.report.live import LiveMouth, LiveServer


def test_the_live_mouth_follows_the_microphone_and_says_what_is_wrong(browser):
    def until(condition):
        deadline = time.monotonic() + 40
        while not browser.value(condition):
            assert time.monotonic() < deadline, browser.value("element('status').textContent")
            time.sleep(0.1)

    def says(words):
        until(f"element('status').textContent.includes({words!r})")

    if browser.name == "firefox" and not shutil.which("pulseaudio"):
        pytest.skip("pulseaudio is not on the PATH")
    browser.errors.clear()
    with LiveServer(LiveMouth(aaitk.load("mini"), "mini", None, None, error_bars=False)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        browser.resize(500, 400)
        browser.open(server.invitation)
        until("document.activeElement.id === 'listen'")
        at_rest = browser.value("element('tract').toDataURL()")
        button = browser.value("element('listen').getBoundingClientRect()")
        browser.drag((button["x"] + 9, button["y"] + 9))
        until("element('status').textContent.startsWith('Listening') && element('level').value > -40")
        until(f"element('tract').toDataURL() !== '{at_rest}'")
        if browser.name == "chromium":  # which hears speech, and so opens the mouth wider than in a pause
            until("Math.max(...latest.predicted.LA) > 26")
        with server.mouth._lock:  # so that it hangs
            says("does not answer")
            browser.value("(window.track = listener.media.getTracks()[0], track.enabled = false)")
        says("only silence")
        browser.drag((button["x"] + 9, button["y"] + 9))
        assert browser.value("[track.readyState, element('listen').textContent]") == ["ended", "Start"]
        assert browser.errors == []
        server.hosts = None  # a connection that is kept open dies too, as it would with the command
        server.handle_error = lambda *_: None
        server.shutdown()
    browser.drag((button["x"] + 9, button["y"] + 9))
    says("aaitk stream has ended")
    browser.open("about:blank")

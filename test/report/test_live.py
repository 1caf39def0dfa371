"""The live page's server, as its page and as a stranger would call it."""

import base64
import gc
import json
import threading
import time
import tracemalloc
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
from tiny_models import recordings

import aaitk
from aaitk.__main__ import main
from aaitk.report.live import MOST_BYTES, MOST_CONNECTIONS, LiveMouth, LiveServer

SPEECH = soundfile.read(recordings("medium")[0], dtype="float32")[0][:16000]


@pytest.fixture(scope="module")
def server():
    with LiveServer(LiveMouth(aaitk.load("mini"), "mini", None, None, error_bars=False)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def call(server, name, body=None, base=None, **headers):
    """The status and the text. A header that is None is left out."""
    address = urlsplit(base or server.address)
    headers = {"Origin": f"http://{address.netloc}"} | headers
    connection = HTTPConnection(address.netloc, timeout=10)
    method = "GET" if body is None else "POST"
    connection.request(method, address.path + name, body, {name: v for name, v in headers.items() if v is not None})
    response = connection.getresponse()
    answer = response.status, response.getheader("Location") or response.read().decode()
    connection.close()
    return answer


def start(server):
    return json.loads(call(server, "start/16000", b"")[1])["number"]


def test_the_answers_are_the_models_latest_frames(server):
    number = start(server)
    for chunk in np.split(SPEECH, 10):
        answer = json.loads(call(server, f"hear/{number}", chunk.tobytes())[1])
    expected = aaitk.Stream(aaitk.load("mini")).push(SPEECH).values[-3:].mean(axis=0)
    np.testing.assert_allclose([values[-1] for values in answer["predicted"].values()], expected, atol=0.01)
    mouth = json.loads(call(server, "mouth.json")[1])["mouth"]
    moves = np.frombuffer(base64.b64decode(answer["moves"]), "<i2").reshape(answer["frames"], -1, 2)
    pose = mouth["rest"] + mouth["moveUnit"] * moves[-1]
    assert np.linalg.norm(pose - expected[:2], axis=1).min() < 0.03  # a handle is on the tongue tip


@pytest.mark.parametrize(
    ("name", "body", "headers", "status"),
    [
        ("", None, {"Origin": None}, 200),
        ("", None, {"Host": "elsewhere.example", "Origin": None}, 403),
        ("mouth.json", None, {"Origin": "http://elsewhere.example"}, 403),
        ("start/16000", b"", {"Origin": "null"}, 403),
        ("start/16000", b"", {"Origin": None}, 403),
        ("../live.py", None, {}, 404),
        ("start/7", b"", {}, 400),
        ("start/-1", b"", {}, 400),
        ("hear/1", b"odd", {}, 400),
        ("hear/1", b"", {"Content-Length": str(MOST_BYTES + 1)}, 413),
    ],
)
def test_only_the_pages_own_requests_are_answered(server, name, body, headers, status):
    assert call(server, name, body, **headers)[0] == status


def test_it_needs_the_secret(server):
    root = f"http://{server.hosts[0]}/"
    assert server.server_address[0] == "127.0.0.1"
    assert {call(server, name, base=root)[0] for name in ("", "mouth.json", f"{server.secret[:-1]}/")} == {403}


def test_whoever_uses_the_invitation_first_is_shut_out_when_it_is_used_again(server):
    status, path = call(server, "", base=server.invitation)
    granted = f"http://{server.hosts[0]}{path}"
    assert (status, call(server, "mouth.json", base=granted)[0]) == (303, 200)
    assert [call(server, "", base=each)[0] for each in (server.invitation, granted, server.address)] == [403, 403, 200]


def test_no_audio_is_kept(server):
    def held_after(seconds):
        for _ in range(seconds):
            assert call(server, f"hear/{number}", SPEECH.tobytes())[0] == 200
        time.sleep(0.1)  # until the request's thread has ended
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    number = start(server)
    tracemalloc.start()
    try:
        at_first = held_after(5)
        assert held_after(20) - at_first < 3 * SPEECH.nbytes
    finally:
        tracemalloc.stop()


def test_a_stream_ends_with_stop_or_another_start_and_outlives_bad_samples(server):
    first, second, chunk = start(server), start(server), SPEECH[:800].tobytes()
    assert call(server, f"hear/{first}", chunk) == (409, "the microphone was started in another tab")
    assert call(server, f"hear/{second}", np.full(800, np.nan, "<f4").tobytes())[0] == 400
    assert call(server, f"hear/{second}", chunk)[0] == 200
    call(server, f"stop/{second}", b"")
    assert call(server, f"hear/{second}", chunk)[0] == 409


def test_connections_are_bounded(server):
    with LiveServer(server.mouth) as own:
        assert [own.verify_request(None, None) for _ in range(MOST_CONNECTIONS + 1)][-2:] == [True, False]


def test_the_command_serves_mini_and_opens_only_the_invitation(monkeypatch, capsys):
    opened, served = [], []
    asked = threading.Event()
    monkeypatch.setattr("webbrowser.open", lambda address: (opened.append(address), asked.set()))
    monkeypatch.setattr(LiveServer, "serve_forever", lambda server: (served.append(server), asked.wait(10)))
    assert main(["stream", "--page"]) == 0
    assert (opened, capsys.readouterr().out.strip()) == ([served[0].invitation], served[0].address)
    assert "model mini" in served[0].mouth.description["note"]


def test_mistakes_get_one_line(server, capsys):
    for options, message in [
        (["--page", "--port", str(server.server_address[1])], "choose another --port"),
        (["--page", "--port", "70000"], "choose another --port"),
        (["--page", "--rate", "8000"], "leave it out"),
        (["--no-browser"], "add --page"),
    ]:
        assert main(["stream", *options]) == 1 and message in capsys.readouterr().err

import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from tiny_models import recordings, tiny_model

from aaitk.audio import recording
from aaitk.audio import speech as audio
from aaitk.audio.reading import read_audio
from aaitk.audio.speech import Audio
from aaitk.errors import AaitkError
from aaitk.inference.windows import Windows


@pytest.fixture(scope="module")
def speech():
    return np.concatenate(list(map(read_audio, recordings("medium", 30))))


def in_windows_of(longest, model):
    system = model.card.system
    longest = longest if system.encoder else max(longest, 8 * system.windows.margin)
    return model.with_card(
        system=system.model_copy(update={"windows": system.windows.model_copy(update={"longest": longest})})
    )


def hold_only(monkeypatch, seconds):
    monkeypatch.setattr(audio, "HELD_SAMPLES", seconds * 16000)
    for module in (audio, recording):
        monkeypatch.setattr(module, "BLOCK_VALUES", 50_001)


@given(st.integers(1, 3000), st.integers(0, 25), st.integers(4, 25), st.integers(1, 4), st.sets(st.integers(0, 3000)))
def test_windows_cover_every_frame_and_never_use_their_margins(frames, margin, fade, stride, edges):
    plan, edges = Windows(200, margin, fade, stride), sorted(edge for edge in edges if edge <= frames)
    spans = plan.covering(frames, map(slice, edges[::2], edges[1::2]))

    def output(window):
        assert 0 < window.stop - window.start <= 200
        values = np.arange(window.start, window.stop, dtype=np.float32)[:, None]
        values[: margin * (window.start > 0)] = -1
        values[len(values) - margin * (window.stop < frames) :] = -1
        return {"x": values}

    assert np.array_equal(plan.join(spans, map(output, spans))["x"][:, 0], np.arange(frames))


@pytest.mark.parametrize("quiet_s", [3, 4.5, 20])
def test_a_sentence_amid_long_silence_is_heard_in_one_window_whatever_the_silence(quiet_s):
    sentence, model = read_audio(recordings("medium")[0]), tiny_model("encoder")

    def amid(seconds):
        first = int(seconds * 100)
        return model.invert(np.pad(sentence, first * 160), 16000, speaker="small").values[
            first : first + len(sentence) // 160
        ]

    np.testing.assert_allclose(amid(quiet_s), amid(3.5), atol=0.001)


@pytest.mark.parametrize("held_s", [60, 5])
def test_pauses_are_found_under_noise_in_a_recording_of_any_length(monkeypatch, held_s):
    hold_only(monkeypatch, held_s)
    tone = np.sqrt(2) * 0.1 * np.sin(np.arange(48000) * 0.2)
    samples = np.tile(np.pad(tone, (0, 16000)), 3) + 0.02 * np.random.default_rng(0).standard_normal(192000)
    found = [(pause.start, pause.stop) for pause in Audio.from_samples(samples.astype(np.float32)).pauses()]
    np.testing.assert_allclose(found, [(300, 400), (700, 800), (1100, 1200)], atol=3)


def test_windows_that_disagree_are_faded_into_each_other():
    plan = Windows(200, 10, 49)
    outputs = [{"x": np.full((w.stop - w.start, 1), float(n))} for n, w in enumerate(plan.covering(1000))]
    assert np.abs(np.diff(plan.join(plan.covering(1000), outputs)["x"][:, 0])).max() == pytest.approx(1 / 50, abs=1e-5)


@pytest.mark.parametrize("name", ["tcn", "dnn", "mdn", "ensemble", "causal", "blstm", "hierarchical"])
def test_windows_equal_one_piece(speech, name):
    whole, model = (
        in_windows_of(10**9, tiny_model(name)).invert(speech, 16000, speaker="small"),
        in_windows_of(500, tiny_model(name)),
    )
    assert len(Windows.of(model.card.system).covering(len(whole.values))) > 1
    np.testing.assert_allclose(model.invert(speech, 16000, speaker="small").values, whole.values, atol=0.001)


@pytest.mark.parametrize("name", ["tcn", "causal", "encoder"])
def test_a_recording_too_long_to_hold_gives_what_it_would_if_held(speech, monkeypatch, name):
    repeated = 0.01 + np.tile(0.3 * speech[: audio.PIECE_SAMPLES], 8)  # so that any pieces stand for the whole
    model = in_windows_of(500, tiny_model(name))
    held = model.invert(repeated, 16000, speaker="small")
    hold_only(monkeypatch, 20)
    assert not Audio.from_samples(repeated).is_held
    np.testing.assert_allclose(model.invert(repeated, 16000, speaker="small").values, held.values, atol=0.01)


def test_the_sample_of_a_long_recording_finds_its_little_speech(speech, monkeypatch):
    hold_only(monkeypatch, 10)
    samples = 1e-4 * np.random.default_rng(0).standard_normal(40 * audio.PIECE_SAMPLES, np.float32)
    spoken = samples[7 * audio.PIECE_SAMPLES : 8 * audio.PIECE_SAMPLES]
    spoken += speech[: len(spoken)]
    long = Audio.from_samples(samples)
    assert np.array_equal(long.sample, spoken)
    with pytest.raises(AaitkError, match="cut the recording"):
        long.whole()


def test_memory_grows_with_the_result_and_not_with_the_audio(speech, monkeypatch, tmp_path):
    hold_only(monkeypatch, 10)
    model = in_windows_of(1000, tiny_model())
    model.invert(speech[:800], 16000)
    peaks = []
    for copies in (1, 4):
        soundfile.write(tmp_path / "long.wav", np.tile(speech, copies), 16000)
        tracemalloc.start()
        model.invert(tmp_path / "long.wav")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.2 * 3 * speech.nbytes

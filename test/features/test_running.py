import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from aaitk.config.features import FeatureSettings
from aaitk.errors import AaitkError
from aaitk.features import cmvn
from aaitk.features.front_end import FrontEnd
from aaitk.features.level import speech_frames
from aaitk.features.running import CMVN_MEMORY, RunningCmvn, RunningLevel

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CAUSAL = FeatureSettings(causal=True, deltas=False, vtln=False)


@pytest.fixture(scope="module")
def front_end(voices):
    return FrontEnd.fit(CAUSAL, {name: waveforms[:6] for name, waveforms in voices.items()})


@pytest.fixture(scope="module")
def waveform(voices):
    """One utterance, in a room whose noise is 40 dB below it."""
    speech = np.pad(voices["large"][7], 4000)
    return speech + noise(speech.std() / 100, len(speech))


def noise(size, length):
    return size * np.random.default_rng(length).standard_normal(length, np.float32)


def change_in_speech(front_end, waveform, altered):
    """The RMS difference of the speech frames' features, in standard deviations."""
    before, after = (front_end(each, front_end.speakers["large"]) for each in (waveform, altered))
    return np.sqrt(np.mean((after[-len(before) :] - before)[speech_frames(waveform)] ** 2))


@given(cuts=st.lists(st.integers(0, 20_000), max_size=12))
def test_any_chunks_give_the_same_features(front_end, waveform, cuts):
    talker = front_end.enrol([])
    parts = map(front_end.running(talker).push, np.split(waveform[:20_000], sorted(cuts)))
    np.testing.assert_allclose(np.concatenate(list(parts)), front_end(waveform[:20_000], talker), atol=1e-4)


def test_a_frame_depends_on_no_later_sample(front_end, waveform):
    changed = np.concatenate([waveform[: 400 + 160 * 70], noise(0.5, 8000)])
    before, after = (front_end(each, front_end.enrol([each])) for each in (waveform, changed))
    np.testing.assert_allclose(after[:71], before[:71], atol=1e-4)
    assert np.abs(after[71] - before[71]).max() > 0.5


@pytest.mark.parametrize("gain", [0.1, 10])
def test_the_level_is_found(front_end, waveform, gain):
    assert change_in_speech(front_end, waveform, gain * waveform) < 0.25
    original, scaled = (front_end(np.tile(waveform, 2) * each, front_end.speakers["large"]) for each in (1, gain))
    assert np.abs(scaled - original)[len(original) // 2 :].max() < 0.15


def test_a_dc_offset_changes_nothing(front_end, waveform):
    assert change_in_speech(front_end, waveform, waveform + 0.3) < 1e-3


@pytest.mark.parametrize("room_noise", [0, 1])
def test_ten_seconds_of_leading_silence_change_nothing(front_end, waveform, room_noise):
    silence = noise(room_noise * waveform[:4000].std(), 160_000)
    assert change_in_speech(front_end, waveform, np.concatenate([silence, waveform])) < 0.02


def test_digital_silence_is_finite_and_less_than_a_frame_is_an_error(front_end):
    assert np.isfinite(front_end(np.zeros(8000, np.float32), front_end.enrol([]))).all()
    with pytest.raises(AaitkError, match="less than one 25 ms frame"):
        front_end(np.zeros(399, np.float32), front_end.enrol([]))


def test_a_training_speakers_speech_comes_out_standardised(front_end, voices):
    talker = front_end.speakers["small"]
    speech = np.concatenate([front_end(each, talker)[speech_frames(each)] for each in voices["small"][:6]])
    assert np.abs(speech.mean(axis=0)).max() < 0.25
    assert speech.std(axis=0) == pytest.approx(1, abs=0.15)


def test_the_model_file_keeps_where_the_level_starts(front_end, waveform):
    restored = FrontEnd.from_state(CAUSAL, list(front_end.speakers), front_end.state())
    np.testing.assert_array_equal(restored(waveform, restored.enrol([])), front_end(waveform, front_end.enrol([])))


def test_deltas_are_refused():
    with pytest.raises(ValidationError, match="deltas look ahead"):
        FeatureSettings(causal=True)


def test_running_statistics_are_those_of_the_start_and_the_speech_so_far():
    rng = np.random.default_rng(0)
    start, features, speech = rng.normal(size=(50, 3)), rng.normal(2, 3, (40, 3)), rng.random(40) < 0.6
    seen = (np.concatenate([start, features[: t + 1][speech[: t + 1]]]) for t in range(40))
    expected = [(row - each.mean(axis=0)) / each.std(axis=0) for row, each in zip(features, seen, strict=True)]
    np.testing.assert_allclose(RunningCmvn(cmvn.accumulate(start)).standardise(features, speech), expected, atol=1e-5)


def test_a_new_microphone_is_learnt_however_much_went_before():
    rng, frames = np.random.default_rng(0), 6 * CMVN_MEMORY
    running = RunningCmvn(1000 * cmvn.accumulate(rng.normal(size=(1000, 1))))
    assert abs(running.standardise(rng.normal(3, 1, (frames, 1)), [True] * frames)[-1000:].mean()) < 0.1


def test_the_level_follows_a_change_of_gain_and_survives_a_click():
    level, syllable = RunningLevel(1e-3), np.array([1e-7] * 10 + [1e-3] * 20)

    def level_after(powers):
        return [level.hear(power)[0] for power in powers][-1]

    assert level_after([*np.tile(syllable, 15), 1.0]) == pytest.approx(1e-3, rel=0.15)
    assert level_after(np.tile(syllable / 100, 150)) == pytest.approx(1e-5, rel=0.15)

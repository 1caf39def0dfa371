from collections.abc import Sequence

import numpy as np
import pytest
import soxr

from aaitk.audio.reading import read_audio
from aaitk.config.features import FeatureSettings
from aaitk.errors import AaitkError
from aaitk.features.front_end import SAMPLED_RECORDINGS, FrontEnd
from aaitk.features.level import speech_frames
from aaitk.io.kaldi_labels import read_ctm

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PADDING_FRAMES = 300


@pytest.fixture(scope="module")
def front_end(voices):
    return FrontEnd.fit(FeatureSettings(), voices)


@pytest.fixture
def waveform(voices):
    """One utterance, recorded at a healthy level."""
    return 0.9 * voices["large"][1] / np.abs(voices["large"][1]).max()


def alone(front_end, waveform):
    return front_end(waveform, front_end.enrol([waveform]))


def warps(front_end):
    return [talker.warp for talker in front_end.speakers.values()]


def test_the_demo_speakers_true_sizes_are_recovered(front_end):
    assert warps(front_end) == pytest.approx([0.9, 1.0, 1.1], abs=0.03)


def test_a_real_voice_stretched_by_known_factors(real_data):
    waveforms = [read_audio(path) for path in sorted((real_data / "stem_e2va" / "wavfiles").glob("DPM*.wav"))[:45]]
    sizes = (0.88, 1.0, 1.12)
    talkers = {str(size): [soxr.resample(each, 1, size) for each in waveforms[n::3]] for n, size in enumerate(sizes)}
    assert warps(FrontEnd.fit(FeatureSettings(), talkers)) == pytest.approx(sizes, abs=0.045)


def test_an_unknown_talkers_warp_grows_with_the_evidence(voices):
    front_end = FrontEnd.fit(FeatureSettings(), {"medium": voices["medium"]})
    assert warps(front_end) == [1.0]
    full = front_end.enrol(voices["large"]).warp
    assert full == pytest.approx(1.1, abs=0.03)
    assert abs(front_end.enrol([voices["large"][0][8000:12000]]).warp - 1) < (full - 1) / 3


def test_a_training_speakers_speech_is_standardised(front_end, voices):
    talker = front_end.speakers["small"]
    speech = np.concatenate([front_end(each, talker)[speech_frames(each)] for each in voices["small"]])
    np.testing.assert_allclose(speech.mean(axis=0), 0, atol=1e-3)
    np.testing.assert_allclose(speech.std(axis=0), 1, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [lambda waveform: np.round(waveform / 10 * 32768) / 32768, lambda waveform: waveform + 0.2],
    ids=["20 dB quieter in 16 bits", "DC offset"],
)
def test_level_and_offset_change_nothing(front_end, waveform, change):
    difference = alone(front_end, change(waveform)) - alone(front_end, waveform)
    assert difference[speech_frames(waveform)].std() < 0.05


@pytest.mark.parametrize("noise_rms", [0, 1e-3])
def test_quiet_around_the_speech_changes_nothing(front_end, waveform, noise_rms):
    quiet = np.random.default_rng(0).normal(0, noise_rms, 160 * PADDING_FRAMES).astype(np.float32)
    plain = alone(front_end, waveform)
    padded = alone(front_end, np.concatenate([quiet, waveform, quiet]))
    assert np.abs(padded[PADDING_FRAMES:][: len(plain)] - plain)[speech_frames(waveform)].max() < 0.02
    assert np.abs(padded).max() < 10


def test_an_isolated_vowel_keeps_its_identity(front_end, voices, demo_corpus):
    """Cut out and given as an unknown talker's, a vowel is still nearest to that vowel as heard in context."""
    phones = read_ctm(demo_corpus / "phones.ctm")
    in_context, cut_out = {"IY": [], "AA": []}, []
    for path, waveform in zip(sorted((demo_corpus / "medium").glob("*.flac")), voices["medium"], strict=True):
        features = front_end(waveform, front_end.speakers["medium"])
        for phone in phones[path.stem]:
            if (vowel := phone.label.rstrip("012")) in in_context:
                in_context[vowel].append(features[round(100 * phone.start) : round(100 * phone.end) - 2, :13].mean(0))
                clip = waveform[round(16000 * phone.start) : round(16000 * phone.end)]
                cut_out.append((vowel, alone(front_end, clip)[:, :13].mean(axis=0)))
    high, low = (np.mean(means, axis=0) for means in in_context.values())
    cut_high, cut_low = (np.mean([mean for name, mean in cut_out if name == vowel], axis=0) for vowel in in_context)
    assert (cut_high - cut_low) @ (high - low) / np.sum((high - low) ** 2) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("samples", [400, 3200])
@pytest.mark.parametrize("gain", [0, 1])
def test_short_clips_and_digital_silence_stay_in_range(front_end, voices, samples, gain):
    assert np.abs(alone(front_end, gain * voices["small"][0][8000:][:samples])).max() < 10


def test_less_than_a_frame_is_refused(front_end):
    with pytest.raises(AaitkError, match="less than one 25 ms frame"):
        alone(front_end, np.ones(399, np.float32))


def test_a_silent_training_speaker_is_named(voices):
    with pytest.raises(AaitkError, match="speaker mute hold no speech"):
        FrontEnd.fit(FeatureSettings(), {**voices, "mute": [np.zeros(16000, np.float32)]})


def test_a_training_speaker_with_one_frame_gives_finite_features(voices):
    front_end = FrontEnd.fit(FeatureSettings(), {"brief": [voices["small"][0][8000:8400]]})
    assert np.abs(front_end(voices["small"][0], front_end.speakers["brief"])).max() < 1e4


@pytest.mark.parametrize(("deltas", "vtln", "dim"), [(True, True, 39), (False, False, 13)])
def test_fitting_repeats_exactly_and_the_state_restores_it(voices, deltas, vtln, dim):
    settings = FeatureSettings(deltas=deltas, vtln=vtln)
    few = {name: waveforms[:3] for name, waveforms in voices.items()}
    first = FrontEnd.fit(settings, few)
    second = FrontEnd.from_state(settings, list(few), FrontEnd.fit(settings, few).state())
    waveform = voices["large"][-1]
    features = first(waveform, first.speakers["large"])
    assert (features.shape[1], first.dim, features.dtype) == (dim, dim, np.float32)
    assert (warps(first) != [1, 1, 1]) == vtln
    np.testing.assert_array_equal(second(waveform, second.speakers["large"]), features)
    np.testing.assert_array_equal(alone(second, waveform), alone(first, waveform))


def test_a_huge_corpus_is_sampled_evenly(voices):
    read = set()

    class Corpus(Sequence):
        def __len__(self):
            return 1_000_000

        def __getitem__(self, index):
            read.add(index)
            return voices["small"][0][8000:12000]

    FrontEnd.fit(FeatureSettings(), {"talkative": Corpus()})
    assert np.bincount([index // 100_000 for index in read]).tolist() == [SAMPLED_RECORDINGS // 10] * 10


def test_a_recording_alone_is_heard_as_if_it_had_enrolled(demo_corpus):
    waveforms = [read_audio(path) for path in sorted(demo_corpus.glob("*/*_00[12].flac"))]
    front_end = FrontEnd.fit(FeatureSettings(), {"large": waveforms[:2], "medium": waveforms[2:4]})
    talker = front_end.enrol(waveforms[-1:])
    assert talker.warp < 1
    np.testing.assert_array_equal(front_end(waveforms[-1]), front_end(waveforms[-1], talker))

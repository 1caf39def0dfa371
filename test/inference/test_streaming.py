import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import soxr
import yaml
from causal_models import VARIANTS, causal_model, causal_system, with_system
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import not_speech, through_rate
from tiny_models import recordings

import aaitk
from aaitk.audio.reading import read_audio, to_model_rate
from aaitk.config.design import design_of
from aaitk.config.system import System
from aaitk.errors import AaitkError
from aaitk.inference.streaming import PIECE_SAMPLES, Stream

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SPEECH = read_audio(recordings("medium")[0])


@pytest.fixture(scope="module")
def shipped(repository):
    """conf/streaming.yaml, untrained."""
    return with_system(
        System.model_validate(yaml.safe_load((repository / "egs/TEMPLATE/conf/streaming.yaml").read_text()))
    )


def streamed(stream, samples, sizes=(320,)):
    cuts = itertools.takewhile(lambda cut: cut < len(samples), itertools.accumulate(itertools.cycle(sizes)))
    return [*map(stream.push, np.split(samples, list(cuts))), stream.finish()]


def joined(parts, name="values"):
    return np.concatenate([getattr(part, name) for part in parts])


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=20)
@given(
    sizes=st.lists(st.integers(0, 3) | st.integers(0, 3000), min_size=1, max_size=6).filter(lambda s: sum(s) > 300),
    length=st.integers(400, 1200) | st.integers(400, len(SPEECH)),
    speaker=st.sampled_from([None, "small", "large"]),
    mouth=st.sampled_from([None, "small"]),
)
def test_any_chunks_give_the_offline_result(variant, sizes, length, speaker, mouth):
    model, samples = causal_model(variant), SPEECH[:length]
    offline, stream = model.invert(samples, 16000, speaker=speaker, mouth=mouth), Stream(model, speaker, mouth)
    parts = streamed(stream, samples, sizes)
    assert (stream.channels, stream.units, stream.mouth) == (offline.channels, offline.units, offline.mouth)
    np.testing.assert_array_equal(joined(parts, "times"), offline.times)
    np.testing.assert_allclose(joined(parts), offline.values, atol=1e-3)
    if offline.deviations is None:
        assert all(part.deviations is None for part in parts)
    else:
        np.testing.assert_allclose(joined(parts, "deviations"), offline.deviations, rtol=1e-3)


@pytest.mark.parametrize(("length", "size"), [(3000, 1), (3 * PIECE_SAMPLES + 77, 10**7)])
def test_single_samples_and_one_long_chunk(shipped, length, size):
    samples = np.resize(SPEECH[4000:], length)
    np.testing.assert_allclose(
        joined(streamed(Stream(shipped), samples, [size])), shipped.invert(samples, 16000).values, atol=1e-3
    )


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 48000])
@pytest.mark.parametrize("speaker", [None, "small"])
def test_changing_the_future_changes_nothing_50_ms_before_it(shipped, rate, speaker):
    samples = soxr.resample(SPEECH, 16000, rate)[:rate]
    change_s = 0.6125 + 0.05
    changed = samples.copy()
    changed[round(change_s * rate) :] = np.random.default_rng(0).uniform(-1, 1, rate - round(change_s * rate))
    # In one chunk, so that the future is there to be seen.
    before, after = (streamed(Stream(shipped, speaker, rate=rate), each, [rate]) for each in (samples, changed))
    differs = (joined(before) != joined(after)).any(axis=1)
    assert joined(before, "times")[differs][0] == pytest.approx(0.6225)


def test_the_offline_run_does_not_see_the_future_either(shipped):
    changed = np.concatenate([SPEECH[:10_000], 10 * SPEECH[10_000:] + 0.1])
    before, after = shipped.invert(SPEECH, 16000), shipped.invert(changed, 16000)
    earlier = before.times <= 10_000 / 16000 - 0.05
    np.testing.assert_allclose(after.values[earlier], before.values[earlier], atol=1e-4)
    assert np.abs(after.values - before.values).max() > 0.1


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_frame_is_given_as_soon_as_its_look_ahead_has_arrived(shipped, rate):
    stream, size = Stream(shipped, rate=rate), rate // 2000
    waits = [n * size / rate - time for n in range(1, 411) for time in stream.push(np.zeros(size)).times]
    assert stream.look_ahead <= 0.05
    assert waits[:15] == pytest.approx([stream.look_ahead] * 15, abs=0.0006)


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
def test_other_rates_agree_with_a_file_of_that_rate(shipped, rate):
    samples = soxr.resample(SPEECH, 16000, rate)
    offline = shipped.invert(to_model_rate(samples, rate), 16000).values
    live = joined(streamed(Stream(shipped, rate=rate), samples, [rate // 50]))
    assert np.abs(live - offline).max() < 0.01 * offline.std(axis=0).mean()


def test_memory_does_not_grow():
    stream, second = Stream(causal_model(), rate=8000), np.resize(SPEECH[::2], 8000)

    def held_after(seconds):
        for _ in range(seconds):
            stream.push(second)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = held_after(5), held_after(30)
    finally:
        tracemalloc.stop()
    assert late - early < 20_000  # one number for each frame would be more


def test_the_callers_buffer_may_be_reused():
    stream, buffer, parts = Stream(causal_model()), np.empty(100, np.float32), []
    for chunk in SPEECH[:8000].reshape(-1, 100):
        buffer[:] = chunk
        parts.append(stream.push(buffer))
    np.testing.assert_allclose(
        joined([*parts, stream.finish()]), causal_model().invert(SPEECH[:8000], 16000).values, atol=1e-3
    )


def test_a_loaded_model_and_16_bit_samples(tmp_path):
    causal_model().save(tmp_path / "model.safetensors")
    model, pcm = aaitk.load(tmp_path / "model.safetensors"), (SPEECH * 32768).astype(np.int16)
    np.testing.assert_allclose(joined(streamed(Stream(model), pcm)), model.invert(pcm, 16000).values, atol=1e-3)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_less_than_a_frame_gives_no_frames(rate):
    for length in (0, 399):
        assert joined(streamed(Stream(causal_model(), rate=rate), SPEECH[:length])).shape == (0, 4)


def test_a_refused_chunk_leaves_the_stream_as_it_was():
    stream = Stream(causal_model())
    first = stream.push(SPEECH[:5000])
    with pytest.raises(AaitkError, match="NaN"):
        stream.push(np.full(500, np.nan))
    with pytest.raises(AaitkError, match="one channel"):
        stream.push(np.zeros((500, 2)))
    values = joined([first, *streamed(stream, SPEECH[5000:])])
    np.testing.assert_allclose(values, causal_model().invert(SPEECH, 16000).values, atol=1e-3)
    with pytest.raises(AaitkError, match="finished"):
        stream.push(SPEECH)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"network": {"causal": False}}, "network looks ahead"),
        ({"features": {"causal": False}}, "front end looks ahead"),
        ({"encoder": {"name": "tiny", "layers": (1,)}}, "front end looks ahead"),
        ({"network": {"phone_input": True}}, "told what was said"),
        ({"network": {"bottleneck": 4}}, "bottleneck"),
        ({"loss": {"type": "mdn"}}, "loss is mdn"),
    ],
)
def test_a_model_that_cannot_stream_is_refused(change, cause):
    model = causal_model("projected")
    system = design_of(causal_system("projected", **change))
    with pytest.raises(AaitkError, match=f"{cause}.*conf/streaming"):
        Stream(model.with_card(system=system))


def test_an_exported_model_is_refused():
    with pytest.raises(AaitkError, match=r"model\.safetensors"):
        Stream(replace(causal_model(), weights={}, exported=object()))


@pytest.mark.parametrize("arguments", [{"speaker": "nobody"}, {"mouth": "nobody"}, {"rate": 16}, {"rate": 44101}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(AaitkError, match=str(*arguments.values())):
        Stream(causal_model(), **arguments)


@pytest.mark.parametrize(
    "form",
    [np.ndarray.tolist, lambda pcm: pcm.astype(int), np.int32, lambda pcm: pcm.astype(np.int32) << 16],
    ids=["list", "int64", "int32", "full-scale int32"],
)
def test_integers_of_any_type_give_what_int16_does(form):
    model, pcm = causal_model(), np.r_[np.zeros(640), SPEECH * 2**15].astype(np.int16)
    stream = Stream(model)
    parts = [stream.push(form(pcm[first : first + 320])) for first in range(0, len(pcm), 320)]
    np.testing.assert_allclose(
        joined([*parts, stream.finish()]), model.invert(pcm / np.float32(2**15), 16000).values, atol=1e-3
    )


def test_integers_keep_one_scale_through_a_stream():
    model, wide = causal_model(), np.r_[np.tile([256, -512], 160), SPEECH * 2**31].astype(np.int32)
    np.testing.assert_allclose(joined(streamed(Stream(model), wide)), joined(streamed(Stream(model), wide / 2**31)))
    stream = Stream(model)
    stream.push([1, -3, 2])
    with pytest.raises(AaitkError, match="began as 16-bit samples"):
        stream.push([2**20])


def test_error_bars_end_once_the_audio_is_known_to_be_narrow_band(caplog):
    model = causal_model(next(name for name in VARIANTS if causal_model(name).card.deviation_scales))
    after_a_wait = np.r_[np.zeros(50000, np.float32), SPEECH, SPEECH]
    assert np.isfinite(joined(streamed(Stream(model, "small"), after_a_wait), "deviations")).all()
    assert not caplog.text
    bars = joined(streamed(Stream(model, "small"), through_rate(after_a_wait, 8000)), "deviations")
    assert np.isnan(bars[500:]).all()
    assert np.isnan(joined(streamed(Stream(model, "small", rate=8000), SPEECH[::2]), "deviations")).all()
    assert caplog.text.count("the stream is narrow-band") == 2


def test_a_stream_with_no_speech_is_named_at_its_end(caplog):
    streamed(Stream(causal_model()), np.resize(not_speech()["hiss"], 33000))
    assert caplog.messages[-1].startswith("the stream seems to hold no speech")


def test_integers_that_are_held_in_floats_are_still_integers(shipped):
    pcm = np.rint(SPEECH * 2**15).astype(np.int16)
    expected, found = (joined(streamed(Stream(shipped), each)) for each in (pcm, pcm.astype(np.float32)))
    assert np.array_equal(found, expected)


def test_an_enrolled_talker_streams_as_an_unknown_one():
    model = causal_model()
    expected, found = (joined(streamed(Stream(model, each), SPEECH)) for each in (None, model.enrol(SPEECH, 16000)))
    np.testing.assert_array_equal(found, expected)

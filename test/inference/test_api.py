"""What a user with one model file and their own recordings can count on."""

import hashlib
import pickle
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
import torch
from recipe_runs import finished_demo
from tiny_models import CHANNELS, CORPUS, recordings, save_tiny_model, tiny_model, transcript

import aaitk
from aaitk.audio.reading import read_audio
from aaitk.errors import AaitkError
from aaitk.io.kaldi_labels import read_ctm

TAKE = recordings("medium")[0]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return aaitk.load(finished_demo(tmp_path_factory).work_dir / "exp" / "tiny" / "model.safetensors")


@pytest.fixture
def model(tmp_path):
    return aaitk.load(str(save_tiny_model(tmp_path)))


def distance(first, second):
    """Root mean square, in mm."""
    frames = min(len(first.values), len(second.values))
    return np.sqrt(np.mean((first.values[:frames] - second.values[:frames]) ** 2))


def test_importing_aaitk_loads_no_library():
    subprocess.run([sys.executable, "-c", "import aaitk, sys; assert 'numpy' not in sys.modules"], check=True)


def test_a_result_has_names_units_times_and_a_mouth(model):
    result = model.invert(TAKE)
    assert (result.channels, result.units, result.mouth) == (CHANNELS, ("mm", "mm", "mm", "1"), "average")
    assert result.times[:2] == pytest.approx([0.0125, 0.0225])
    assert 0.0125 <= soundfile.info(TAKE).duration - result.times[-1] < 0.0225
    assert np.array_equal(result["TT_y"], result.values[:, 1])
    assert result.deviations is None


def test_the_mouth_only_moves_and_scales_the_result(model):
    small, large = model.invert(TAKE, speaker="small"), model.invert(TAKE, speaker="small", mouth="large")
    assert (small.mouth, large.mouth) == ("small", "large")
    np.testing.assert_allclose((large.values - 10) / 4, small.values / 3, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_an_array_gives_what_its_file_gives(model, dtype):
    assert np.array_equal(model.invert(*soundfile.read(TAKE, dtype=dtype)).values, model.invert(TAKE).values)


def test_a_talker_enrolled_from_one_recording_is_that_recording_alone(model):
    alone = model.invert(TAKE)
    assert distance(model.invert(TAKE, speaker=model.enrol([TAKE])), alone) == 0
    assert distance(model.invert(TAKE, speaker=model.enrol(recordings("medium"))), alone) > 0.01


def test_mistakes_are_explained(model):
    for arguments, options, message in [
        ([np.zeros(800)], {}, "needs its rate"),
        ([TAKE, 16000], {}, "states its own"),
        ([TAKE], {"speaker": "medium"}, "trained on small, large"),
        ([np.ones(399), 16000], {}, "less than one 25 ms frame"),
        ([np.ones(0), 16000], {}, "less than one 25 ms frame"),
    ]:
        with pytest.raises(AaitkError, match=message):
            model.invert(*arguments, **options)


@pytest.mark.parametrize("name", ["tcn", "mdn", "encoder"])
def test_short_and_silent_audio_give_finite_output(tmp_path, name):
    model = aaitk.load(save_tiny_model(tmp_path, name))
    for samples, frames in [(read_audio(TAKE)[8000:11200], 18), (np.zeros(16000), 98), (np.ones(400), 1)]:
        values = model.invert(samples, 16000).values
        assert len(values) == frames
        assert np.isfinite(values).all()


def test_a_model_shows_only_what_users_need():
    model = aaitk.load("mini")
    shown = {name for name in dir(model) if name[0] != "_"}
    methods = {"invert", "invert_many", "enrol", "to_module"}
    assert shown == methods | {"card", "channels", "units", "speakers", "device", "int8"}
    assert isinstance(model, aaitk.Model)


def test_a_model_with_phone_input_takes_a_transcript_or_phones(tmp_path):
    model, take = aaitk.load(save_tiny_model(tmp_path, "phones")), recordings("small")[0]
    with pytest.raises(AaitkError, match="must be told what was said"):
        model.invert(take)
    aligned = model.invert(take, phones=tiny_model("phones").align(read_audio(take), transcript(take)))
    assert distance(model.invert(take, transcript=transcript(take)), aligned) == 0
    assert distance(model.invert(take, phones=read_ctm(CORPUS / "phones.ctm")[take.stem]), aligned) > 0


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "share"),
    [
        ("a.wav", 96000, "PCM_24", 0.1),
        ("a.wav", 44100, "FLOAT", 0.1),
        ("a.flac", 22050, "PCM_16", 0.1),
        ("a.nist", 16000, "PCM_16", 0.001),
        ("a.mp3", 48000, "MPEG_LAYER_III", 0.25),
        ("a.wav", 8000, "PCM_16", 0.8),
    ],
)
def test_rates_and_formats_agree_as_far_as_their_bandwidth_allows(trained, tmp_path, name, rate, subtype, share):
    soundfile.write(tmp_path / name, soxr.resample(read_audio(TAKE), 16000, rate), rate, subtype)
    original = trained.invert(TAKE)
    movement = np.sqrt(original.values.var(axis=0).mean())
    assert distance(trained.invert(tmp_path / name), original) < share * movement


@pytest.mark.parametrize("speaker", [None, "medium"])
def test_gain_and_a_dc_offset_hardly_matter(trained, speaker):
    samples = read_audio(TAKE)
    changed = trained.invert(0.1 * samples + 0.05, 16000, speaker=speaker)
    assert distance(changed, trained.invert(samples, 16000, speaker=speaker)) < 0.001


def test_the_tongue_is_higher_in_i_than_in_a_when_each_is_a_file_of_its_own(trained):
    heights = {"IY": [], "AA": []}
    for name, phones in read_ctm(CORPUS / "phones.ctm").items():
        for start, end, label in phones:
            if label.rstrip("012") in heights:
                samples = read_audio(CORPUS / name.split("_")[0] / f"{name}.flac")
                vowel = trained.invert(samples[round(start * 16000) : round(end * 16000)], 16000)
                heights[label.rstrip("012")].append(vowel["TB_y"].mean())
    assert np.median(heights["IY"]) > np.max(heights["AA"])


def test_samples_that_were_scaled_for_another_width_give_the_same(model):
    pcm, rate = soundfile.read(TAKE, dtype="int16")
    assert distance(model.invert(pcm / 2**31, rate), model.invert(pcm, rate)) < 0.001


def test_one_array_enrols_as_one_recording(model):
    samples, rate = soundfile.read(TAKE)
    for given in (samples, np.c_[samples, samples], samples[None]):
        assert np.array_equal(model.enrol(given, rate).stats, model.enrol([samples], rate).stats)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda model: model.invert(16000, np.ones(800)), "needs its rate"),
        (lambda model: model.invert([TAKE, TAKE]), "one file's name"),
        (lambda model: model.invert(TAKE, channel="1"), "whole number"),
        (lambda model: model.invert(TAKE, speaker=[TAKE]), "enrol"),
        (lambda model: model.invert(TAKE, phones=["sil", "AH"]), "start, end, label"),
        (lambda model: aaitk.load(None), "give general"),
        (lambda model: aaitk.load(model), "give general"),
        (lambda model: model.invert_many(None), "a list of files"),
        (lambda model: model.enrol(CORPUS.glob("*.absent")), "no recordings"),
    ],
)
def test_slips_in_arguments_are_named(model, call, remedy):
    with pytest.raises(AaitkError, match=remedy):
        call(model)


def test_phones_may_be_plain_tuples(tmp_path):
    model, phones = aaitk.load(save_tiny_model(tmp_path, "gvp")), read_ctm(CORPUS / "phones.ctm")[TAKE.stem]
    plain = list(map(tuple, phones))
    assert np.array_equal(model.invert(TAKE, phones=plain).values, model.invert(TAKE, phones=phones).values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_tensor_with_a_gradient_gives_what_its_numbers_give(model, dtype):
    tensor = torch.tensor(read_audio(TAKE), dtype=dtype, requires_grad=True)
    samples = tensor.detach().float().numpy()
    expected = model.invert(samples, 16000)
    results = [model.invert(tensor, 16000), *model.invert_many(tensor, 16000), *model.invert_many(tensor[None], 16000)]
    assert [distance(each, expected) for each in results] == [0, 0, 0]
    assert np.array_equal(model.enrol(tensor, 16000).stats, model.enrol(samples, 16000).stats)


def test_a_model_that_has_run_can_be_sent_to_a_worker_process(tmp_path):
    model = aaitk.load(save_tiny_model(tmp_path, "tcn"))
    expected = model.invert(TAKE)
    assert distance(pickle.loads(pickle.dumps(model)).invert(TAKE), expected) == 0


def test_a_result_says_which_model_predicted_it_and_from_what(tmp_path):
    (folder := tmp_path / "fast").mkdir()
    tiny_model().save(folder / "model.safetensors")
    take = recordings("small")[0]
    origin = aaitk.load(folder / "model.safetensors").invert(take, speaker="small").origin
    assert (str(origin), origin.speaker, origin.audio) == ("predicted by fast/model.safetensors", "small", take.name)
    assert origin.build == hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()[:12]
    assert origin.audio_seconds == pytest.approx(soundfile.info(take).duration, abs=0.01)
    result = aaitk.load("mini").invert(*soundfile.read(take))
    assert (result.origin.model, result.mouth, result.origin.audio_hash) == ("mini", "typical", "")

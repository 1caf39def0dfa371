"""Recordings as people have them, through each command that takes audio."""

import base64
import io
import re
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
import soxr
from media_files import encode, lag
from sounds import CORPUS, LENGTH, not_speech, speech, through_rate
from tiny_models import save_tiny_model, tiny_model

import aaitk
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.io.ark import read_matrices
from aaitk.io.interval import Interval
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import read_csv

ONE, TWO, OTHERS = speech(), speech("small_002"), not_speech()
HISS = OTHERS["hiss"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It has error bars for its training speakers."""
    return save_tiny_model(tmp_path_factory.mktemp("model"), "ensemble")


def save(name, samples, rate=16000):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, samples, rate, format="WAV")
    return Path(name)


def written():
    return sorted(path.stem for path in Path("out").glob("*.csv"))


def assert_inverted(name, samples):
    np.testing.assert_allclose(
        read_csv(Path(f"out/{name}.csv"))[1], tiny_model("ensemble").invert(samples, 16000).values, atol=2e-3
    )


def test_every_recording_in_a_folder_is_inverted_or_named(run_main, model):
    save("in/a.wav", ONE)
    kinds = {"b.m4a": "aac", "c.MP4": "aac", "d.webm": "libopus", "e.caf": "pcm_s16le", "f.oga": "flac", "g.mov": "aac"}
    for name, codec in kinds.items():
        encode(Path("in", name), ONE, codec, 16000, picture=name[0] in "cg")
    passed_over = [save(f"in/{name}", ONE) for name in ("h.WV1", "i", ".j.wav", "k.raw")]
    Path("in/l").symlink_to("unmounted")
    for name in ("._a.wav", "notes.txt", "photo.heic"):
        Path("in", name).write_bytes(b"\0\0\0\x18ftypheic")
    said = run_main("invert", model, "in", "--out", "out")
    assert written() == list("abcdefg") and "7 of 7" in said
    assert sorted(re.findall(r"(\S+) is passed over", said)) == sorted([*map(str, passed_over), "in/l"])


def test_linked_folders_are_read_once(run_main, model):
    for name in ("in/own/a.wav", "elsewhere/b.wav", "outside.wav"):
        save(name, ONE)
    links = {
        "in/alias": "own",
        "in/linked": "../elsewhere",
        "in/own/loop": "..",
        "in/up": "..",
        "elsewhere/back": "../in",
    }
    for name, target in links.items():
        Path(name).symlink_to(target)
    assert "2 of 2" in run_main("invert", model, "in", "--out", "out")
    assert written() == ["a", "b"]


def test_a_wav_scp_is_read_with_the_tables_beside_it(run_main, model):
    save("two.wav", np.c_[ONE, TWO])
    Path("wav.scp").write_text("a two.wav\nb cat two.wav |\n")
    assert (
        run_main("invert", model, "wav.scp", "--out", "out", code=1).count("different speech on channels 1 and 2") == 2
    )
    Path("reco2audio_channel").write_text("a 2\nb 1\n")
    run_main("invert", model, "wav.scp", "--out", "out")
    assert_inverted("a", TWO)
    assert_inverted("b", ONE)

    shutil.rmtree("out")
    Path("segments").write_text("a-1 a 0.25 1\na-2 a 1 -1\na-3 a 0 1 0\na-4 a 5 6\nc-1 c 0 1\n")
    said = run_main("invert", model, "wav.scp", "--out", "out", code=1)
    assert written() == ["a-1", "a-2", "a-3", "b"]
    assert_inverted("a-1", TWO[4000:16000])
    assert_inverted("a-2", TWO[16000:])
    assert_inverted("a-3", ONE[:16000])
    assert "no line for b, taken whole" in said and "a-4 of a: 5 to 6 s lies outside" in said
    assert "c-1: wav.scp has no entry for c" in said


def test_a_segment_gets_no_labels_from_its_whole_recordings_textgrid(run_main, model):
    save("a.wav", ONE)
    write_textgrid(Path("a.TextGrid"), {"phones": [Interval(0, 0.75, "early"), Interval(0.75, 1.75, "late")]})
    Path("wav.scp").write_text("a a.wav\n")
    Path("segments").write_text("a-1 a 1 -1\n")
    run_main("invert", model, "wav.scp", "--table", "frames.csv")
    assert "early" not in Path("frames.csv").read_text()


def test_the_channel_column_of_segments_is_kaldis(run_main, kaldi):
    save("two.wav", np.c_[ONE, TWO])
    Path("wav.scp").write_text("s two.wav\n")
    Path("segments").write_text("s-a s 0 1 0\ns-b s 0.5 1.5 1\n")
    run_main("mfcc", "--segments", "segments", "scp:wav.scp", "ark:ours.ark")
    kaldi(
        "extract-segments scp:wav.scp segments ark:- | "
        "compute-mfcc-feats --window-type=hamming --dither=0 ark:- ark:theirs.ark"
    )
    ours, theirs = dict(read_matrices("ark:ours.ark")), dict(read_matrices("ark:theirs.ark"))
    for key in ("s-a", "s-b"):
        np.testing.assert_allclose(ours[key], theirs[key], atol=0.05)


def test_speech_on_the_second_channel_is_inverted_and_named_once(run_main, model):
    save("take.wav", np.c_[HISS, ONE])
    Path("talkers.txt").write_text("take anna\n")
    assert (
        run_main("invert", model, "take.wav", "--utt2spk", "talkers.txt", "--out", "out").count("using channel 2") == 1
    )
    run_main("invert", model, "take.wav", "--out", "out")
    assert_inverted("take", ONE)


@pytest.mark.parametrize("inverting", [True, False])
def test_the_page_plays_the_speech_of_a_video(run_main, model, inverting):
    encode(Path("take.mp4"), {0.5: np.c_[HISS, ONE]}, "aac", 16000, picture=3)
    source = ["--model", model] if inverting else [CORPUS / "large" / "large_001.csv"]
    assert run_main("view", "take.mp4", *source, "--out", "take.html").count("using channel 2") == 1
    (content,) = re.findall(r'"audio":"([\w+/=]+)"', Path("take.html").read_text("utf-8"))
    played = soundfile.read(io.BytesIO(base64.b64decode(content)))[0]
    assert lag(played, ONE) == 8000
    assert np.corrcoef(played[8000:][:LENGTH], ONE)[0, 1] > 0.95


def stereo_corpus(first_channel):
    """The speech of each recording, by its name."""
    spoken = {}
    for number in range(1, 7):
        stem = CORPUS / "large" / f"large_{number:03}"
        spoken[str(number)] = samples = soundfile.read(stem.with_suffix(".flac"), dtype="float32")[0]
        save(f"corpus/A/{number}.wav", np.c_[np.resize(first_channel, len(samples)), samples])
        shutil.copyfile(stem.with_suffix(".csv"), f"corpus/A/{number}.csv")
    Path("corpus.yaml").write_text('speakers: {A: A}\nema: "*.csv"\nhead_correction: done\n')
    return spoken


def heard_in_adapting(run_main, model, *options):
    with mock.patch("aaitk.pipeline.tuning.tuned", side_effect=lambda model, *_: model) as tuned:
        run_main("adapt", model, "corpus/A", "--out", "a.safetensors", *options)
    return [take.waveform for take in tuned.call_args.args[2]]


def assert_prepared(spoken):
    data = DataDir.load("data/all")
    for name, samples in spoken.items():
        np.testing.assert_array_equal(data.audio(f"A-{name}"), samples)


@pytest.mark.parametrize("other", ["hiss", "tone"])
def test_training_and_adaptation_hear_the_channel_with_the_speech(run_main, model, other):
    spoken = stereo_corpus(OTHERS[other])
    assert "A: in 6 recordings, using audio channel 2" in run_main("prepare", "corpus.yaml", "corpus", "data")
    assert_prepared(spoken)
    encode(Path("corpus/A/1.mp4"), TWO, "aac", 16000, picture=1)  # a video beside the wav is not another recording
    for samples, heard in zip(spoken.values(), heard_in_adapting(run_main, model), strict=True):
        np.testing.assert_array_equal(heard, samples)


def test_training_and_adaptation_name_a_recording_with_no_speech(run_main, model, caplog):
    save("corpus/A/3.wav", np.resize(HISS, len(stereo_corpus(HISS)["3"])))
    assert "No speech was found in A-3;" in run_main("prepare", "corpus.yaml", "corpus", "data")
    heard_in_adapting(run_main, model)
    assert "3.wav seems to hold no speech" in caplog.text


def test_training_and_adaptation_ask_which_of_two_talkers(run_main, model):
    spoken = stereo_corpus(TWO)
    assert "`audio_channel`" in run_main("prepare", "corpus.yaml", "corpus", "data", code=1)
    Path("corpus.yaml").write_text(Path("corpus.yaml").read_text() + "audio_channel: 2\n")
    run_main("prepare", "corpus.yaml", "corpus", "data")
    assert_prepared(spoken)
    assert "--channel" in run_main("adapt", model, "corpus/A", "--out", "a.safetensors", code=1)
    assert "has no channel 3" in run_main("adapt", model, "corpus/A", "--channel", 3, "--out", "a.safetensors", code=1)
    np.testing.assert_array_equal(heard_in_adapting(run_main, model, "--channel", 2)[0], spoken["1"])


def test_recordings_with_no_speech_or_a_narrow_band_are_named_and_get_no_error_bars(run_main, model):
    unspoken = [save(f"in/{name}.wav", OTHERS[name]) for name in ("silence", "hiss", "chords")]
    narrow = [save("in/8k.wav", soxr.resample(ONE, 16000, 8000), 8000), save("in/16k.wav", through_rate(ONE, 8000))]
    save("in/speech.wav", ONE)
    for options, code, names in [(["--error-bars"], 1, 1), (["--overwrite"], 0, 6)]:
        said = run_main("invert", model, "in", "--speaker", "small", "--out", "out", *options, code=code)
        assert len(written()) == names and "speech" in written()
        assert sorted(re.findall(r"(\S+) seems to hold no speech", said)) == sorted(map(str, unspoken))
        assert sorted(re.findall(r"(\S+) is narrow-band", said)) == sorted(map(str, narrow))


def test_python_gives_no_error_bars_that_do_not_hold(model, tmp_path, caplog):
    loaded = aaitk.load(model)
    assert loaded.invert(ONE, 16000, speaker="small").deviations is not None
    for samples, rate, flaw in [(HISS, 16000, "seems to hold no speech"), (ONE[::2], 8000, "is narrow-band")]:
        result = loaded.invert(samples, rate, speaker="small")
        assert result.deviations is None and caplog.messages[-1].startswith(f"the audio {flaw}")
        with pytest.raises(AaitkError, match="no error bars"):
            result.save(tmp_path / "take.csv", error_bars=True)


def test_a_model_of_narrow_band_speech_keeps_its_error_bars_for_it(tmp_path):
    tiny_model("ensemble").with_card(narrow_band=True).save(tmp_path / "model.safetensors")
    loaded = aaitk.load(tmp_path / "model.safetensors")
    assert loaded.invert(ONE[::2], 8000, speaker="small").deviations is not None
    assert loaded.invert(HISS, 16000, speaker="small").deviations is None


def test_python_takes_integers_of_any_type(model):
    loaded, pcm = aaitk.load(model), (soxr.resample(ONE, 16000, 48000) * 2**15).astype(np.int16)
    for samples in (pcm.astype(int), pcm.astype(np.int32), pcm.tolist()):
        np.testing.assert_array_equal(loaded.invert(samples, 48000).values, loaded.invert(pcm, 48000).values)

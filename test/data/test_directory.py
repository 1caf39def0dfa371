import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from sample_directory import contents, sample_directory

from aaitk.data.directory import DataDir
from aaitk.data.sets import combine
from aaitk.data.validate import validate
from aaitk.errors import AaitkError
from aaitk.io.ark import MatrixWriter
from aaitk.io.table import read_table

SAMPLES = np.random.default_rng(0).integers(-9999, 9999, 32000, np.int16)


@pytest.fixture
def wav(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("long take.wav", SAMPLES, 16000)
    return tmp_path / "long take.wav"


def segmented(sources, **segments):
    return DataDir({"utt2spk": dict.fromkeys(segments, "s"), "segments": segments, "wav.scp": sources})


def test_saving_replaces_the_tables_and_nothing_else(tmp_path):
    (tmp_path / "feats.scp").write_text("old old.ark:4\n")
    (tmp_path / "notes.md").write_text("mine")
    with pytest.raises(AaitkError, match="feats.scp exists.*overwrite=True"):
        sample_directory().save(tmp_path)
    sample_directory().save(tmp_path, overwrite=True)
    data = DataDir.load(tmp_path)
    assert data.tables == sample_directory().tables
    assert (tmp_path / "notes.md").exists()
    assert data.lexicon == (tmp_path / "lexicon.txt").read_text() == "read R IY D\nread R EH D\na AH\n"
    assert data.phones("M1-0") == [(0, 0.1, "sil"), (0.1, 0.3, "n")]
    assert data.masked("M1-0") == [(0, 0.5, "TT"), (1, 2, "UL")]
    assert (data.phones("M1-1"), data.masked("M1-1")) == (None, [])
    assert data.corpus("M1") == ("toy", "zh", True, True)


def test_a_save_that_fails_changes_nothing(tmp_path):
    sample_directory().save(tmp_path)
    before, data = contents(tmp_path), sample_directory({"X": 1})
    data.tables["text"]["X-0"] = "two\nlines"
    with pytest.raises(AaitkError, match="line break"):
        data.save(tmp_path)
    assert contents(tmp_path) == before


def test_a_subset_keeps_what_belongs_to_it_in_every_table():
    assert sample_directory().subset(["M10-1", "M10-0"]).tables == sample_directory({"M10": 2}).tables


@given(st.integers(1, 12))
def test_the_parts_of_a_split_are_even_and_valid_and_make_the_whole(jobs):
    data = sample_directory()
    parts = data.split(jobs)
    sizes = [len(validate(part).utterances) for part in parts]
    assert len(parts) == min(jobs, 9) and sum(sizes) == 9 and max(sizes) - min(sizes) <= 1
    assert combine(parts).tables == data.tables


def test_an_empty_set_cannot_be_split():
    with pytest.raises(AaitkError, match="set is empty"):
        sample_directory({}).split(10)


def test_segments_of_a_pipe_are_cut_right_and_run_it_once(wav):
    sources = {take: f"echo {take} >> runs; cat '{wav}' |" for take in "xy"}
    data = segmented(sources, a="x 0.25 0.5", b="y 1 -1", c="x 1.5 2.2", d="y 0 0.1")
    for utterance, cut in zip(
        "abcd", [slice(4000, 8000), slice(16000, None), slice(24000, None), slice(1600)], strict=True
    ):
        data.audio(utterance)[:] = 0  # must not reach the cache
        np.testing.assert_array_equal(data.subset([utterance]).audio(utterance) * 32768, SAMPLES[cut])
    assert (wav.parent / "runs").read_text() == "x\ny\n"


def test_the_cache_is_bounded_but_always_holds_one_recording(wav, monkeypatch):
    monkeypatch.setattr("aaitk.data.directory.CACHE_BYTES", 1000)
    data = segmented({take: f"echo {take} >> runs; cat '{wav}' |" for take in "xy"}, a="x 0 1", b="y 0 1")
    for utterance in "aabba":
        data.audio(utterance)
    assert (wav.parent / "runs").read_text() == "x\ny\nx\n"


def test_segments_agree_with_kaldi(wav, kaldi):
    data = segmented({"x": f"cat '{wav}' |"}, a="x 0.25 0.75", b="x 1.13 -1", c="x 1.5 2.2")
    data.save("data")
    (wav.parent / "cuts.scp").write_text("a a.wav\nb b.wav\nc c.wav\n")
    kaldi("extract-segments scp:data/wav.scp data/segments scp:cuts.scp")
    for utterance in "abc":
        np.testing.assert_array_equal(data.audio(utterance), soundfile.read(f"{utterance}.wav")[0])


@pytest.mark.parametrize(
    ("source", "times", "cause"),
    [
        ("cat absent.wav | cat |", "0 1", "failed with status 1: cat: absent.wav"),
        ("cat long*; echo bad disk >&2; exit 2 |", "0 1", "status 2: bad disk"),
        ("head -c 999 long* |", "0 0.01", "is truncated"),
        ("true |", "0 1", "is empty"),
        ("long take.wav", "2 2.1", "lasts 2 s"),
        ("long take.wav", "1 2.6", "lasts 2 s"),
    ],
)
def test_audio_errors_name_the_keys(wav, source, times, cause):
    with pytest.raises(AaitkError, match=f"^utt of take: .*{cause}"):
        segmented({"take": source}, utt=f"take {times}").audio("utt")


def test_the_channel_of_a_recording(wav):
    soundfile.write(wav, np.stack([SAMPLES[::-1], SAMPLES], 1), 16000)
    data = DataDir({"utt2spk": {"a": "s"}, "wav.scp": {"a": str(wav)}, "reco2audio_channel": {"a": "2"}})
    np.testing.assert_array_equal(data.audio("a") * 32768, SAMPLES)
    assert data.corpus("s") == ("unknown", "und", False, False)


def test_ema(tmp_path):
    values = np.float32([[1, np.nan], [3, 4]])
    with MatrixWriter.to_files(tmp_path / "ema.ark", tmp_path / "ema.scp") as writer:
        writer.write("M1-0", values)
        writer.write("M1-1", np.ones((4, 3)))
    data = DataDir({**sample_directory().tables, "ema.scp": read_table(tmp_path / "ema.scp")})
    track = data.ema("M1-0")
    np.testing.assert_array_equal(track.values, values, strict=True)
    assert (track.channels, track.rate) == (("TT_x", "TT_y"), 250)
    with pytest.raises(AaitkError, match=r"names 2 channels for M1-1, but its EMA has shape \(4, 3\)"):
        data.ema("M1-1")


@pytest.mark.parametrize("source", ["long take.wav", "cat 'long take.wav' |"])
def test_the_fingerprint_follows_the_named_tables_and_their_files(wav, source):
    data = segmented({"x": source}, a="x 0 1")
    everything, audio, speakers = data.fingerprint(), data.fingerprint("wav.scp"), data.fingerprint("utt2spk")
    other_cut = segmented({"x": source}, a="x 0 2")
    assert other_cut.fingerprint() != everything and other_cut.fingerprint("wav.scp") == audio
    soundfile.write(wav, SAMPLES[:99], 16000)
    assert data.fingerprint("wav.scp") != audio and data.fingerprint("utt2spk") == speakers

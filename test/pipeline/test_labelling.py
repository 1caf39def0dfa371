import logging
import re

import numpy as np
import pytest

from aaitk.align.aligner import Aligner
from aaitk.align.lexicon import Lexicon
from aaitk.config.system import AlignSettings
from aaitk.corpora import stem_e2va
from aaitk.data.directory import DataDir
from aaitk.dsp.clock import frame_times
from aaitk.errors import AaitkError
from aaitk.io.kaldi_labels import read_ctm
from aaitk.pipeline import labelling
from aaitk.pipeline.labelling import choose_lexicon, label_sets

QUICK = AlignSettings(passes=1)


def speech(intervals):
    return [interval for interval in intervals if interval.label != "sil"]


def changed(data, **tables):
    """With tables replaced, or dropped by None. `_` stands for the dot in a table's name."""
    merged = data.tables | {name.replace("_", "."): table for name, table in tables.items()}
    return DataDir({name: table for name, table in merged.items() if table is not None})


@pytest.fixture(scope="module")
def demo(demo_corpus, tmp_path_factory):
    """Audio, transcripts and true labels. There is no EMA to be read."""
    folder = tmp_path_factory.mktemp("demo")
    recordings = sorted(demo_corpus.glob("*/*.flac"))
    (folder / "utt2spk").write_text("".join(f"{path.stem} {path.parent.name}\n" for path in recordings))
    (folder / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in recordings))
    for name in ("text", "phones.ctm", "lexicon.txt"):
        (folder / name).symlink_to(demo_corpus / name)
    return DataDir(DataDir.load(folder).tables)


@pytest.fixture(scope="module")
def few(demo):
    return demo.subset(demo.utterances[:6])


@pytest.fixture(scope="module")
def aligned(demo, tmp_path_factory):
    """Trained without the last speaker."""
    folder = tmp_path_factory.mktemp("aligned")
    unlabelled = changed(demo, phones_ctm=None)
    train = unlabelled.subset(utt for utt in demo.utterances if demo.utt2spk[utt] != "small")
    label_sets(AlignSettings(), train, [unlabelled], folder)
    return folder


@pytest.mark.parametrize("speaker", ["large", "small"])
def test_boundaries_are_within_25_ms_of_the_truth(demo, aligned, speaker):
    labels = read_ctm(aligned / "phones.ctm")
    pairs = [
        pair
        for utt in demo.spk2utt[speaker]
        for pair in zip(speech(labels[utt]), speech(demo.phones(utt)), strict=True)
    ]
    assert all(found.label == true.label for found, true in pairs)
    assert np.median([np.abs(np.subtract(found[:2], true[:2])) for found, true in pairs]) <= 0.025


def test_the_saved_aligner_alone_gives_the_same_labels(demo, aligned):
    utt = demo.utterances[0]
    intervals = Aligner.load(aligned / "aligner.safetensors").align(demo.audio(utt), demo.tables["text"][utt])
    assert intervals == read_ctm(aligned / "phones.ctm")[utt]


def test_a_long_quiet_recording_with_digital_silence(demo, aligned):
    utterances, labels = demo.spk2utt["large"], read_ctm(aligned / "phones.ctm")
    pieces = [np.pad(demo.audio(utt), (0, 16000 - len(demo.audio(utt)) % 160)) for utt in utterances]
    starts = np.cumsum([0, *map(len, pieces[:-1])]) / 16000
    expected = [at + phone.start for utt, at in zip(utterances, starts, strict=True) for phone in speech(labels[utt])]
    transcript = " ".join(demo.tables["text"][utt] for utt in utterances)
    found = Aligner.load(aligned / "aligner.safetensors").align(0.01 * np.concatenate(pieces), transcript)
    assert np.percentile(np.abs(np.subtract([phone.start for phone in speech(found)], expected)), 95) < 0.025


def test_hopeless_input_is_explained(demo, aligned):
    aligner, utt = Aligner.load(aligned / "aligner.safetensors"), demo.utterances[0]
    audio, text = demo.audio(utt), demo.tables["text"][utt]
    for waveform, transcript, message in (
        (audio, "...", "no words"),
        (0 * audio, text, "silent"),
        (audio, 50 * f"{text} ", "too short"),
        (audio, "xylophone", "lacks 'xylophone'"),
    ):
        with pytest.raises(AaitkError, match=message):
            aligner.align(waveform, transcript)
    with pytest.raises(AaitkError, match="not an aaitk aligner"):
        Aligner.load(aligned / "phones.ctm")


def test_own_labels_then_transcripts_then_a_counted_skip(few, tmp_path, caplog):
    own, neither, misspelt, *transcribed = few.utterances
    text = {utt: few.tables["text"][utt] for utt in (own, *transcribed)} | {misspelt: "teh"}
    data = changed(few, text=text, phones_ctm={own: "1 0.0 0.5 mine"})
    with caplog.at_level(logging.INFO, "aaitk"):
        label_sets(QUICK, data, [data], tmp_path)
    labels = read_ctm(tmp_path / "phones.ctm")
    assert list(labels) == [own, *transcribed] and labels[own] == data.phones(own)
    assert "Skipped 2" in caplog.text and f"{misspelt}: the lexicon lacks 'teh'" in caplog.text

    label_sets(AlignSettings(passes=1, prefer_corpus_labels=False), data, [data], tmp_path)
    assert read_ctm(tmp_path / "phones.ctm")[own] != data.phones(own)


def test_other_sets_do_not_shape_the_aligner(demo, few, tmp_path):
    label_sets(QUICK, few, [], tmp_path / "alone")
    label_sets(QUICK, few, [changed(demo.subset(demo.utterances[-3:]), phones_ctm=None)], tmp_path / "with")
    assert len({path.read_bytes() for path in tmp_path.glob("*/aligner.safetensors")}) == 1


def test_a_big_corpus_is_sampled_but_all_aligned(few, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(labelling, "TRAINING_FRAMES", 500)
    monkeypatch.setattr(labelling, "BATCH_FRAMES", 300)
    with caplog.at_level(logging.INFO, "aaitk"):
        label_sets(QUICK, changed(few, phones_ctm=None), [], tmp_path)
    assert re.search("on [1-5] of 6", caplog.text)
    assert list(read_ctm(tmp_path / "phones.ctm")) == few.utterances


@pytest.mark.parametrize("dropped", ["text", "lexicon_txt"])
def test_own_labels_need_no_aligner(few, tmp_path, dropped):
    label_sets(QUICK, changed(few, **{dropped: None}), [], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["phones.ctm"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"text": None}, "neither phone labels nor transcripts"),
        ({"lexicon_txt": None}, "set align.lexicon"),
        ({"lexicon_txt": {"other a": ""}}, "6 of 6 utterances cannot be aligned"),
    ],
)
def test_a_corpus_that_cannot_be_labelled_says_why(few, tmp_path, tables, message):
    with pytest.raises(AaitkError, match=message):
        label_sets(QUICK, changed(few, phones_ctm=None, **tables), [], tmp_path)


def test_choice_of_lexicon(few, tmp_path):
    (tmp_path / "mine").write_text("a b\n")
    mandarin = changed(few, lexicon_txt=None, spk2corpus={"large": "x zh real unknown"})
    assert choose_lexicon("auto", mandarin, []) == Lexicon("mandarin")
    assert choose_lexicon("auto", few, [few]) == Lexicon(None, few.lexicon)
    assert choose_lexicon("english", few, []) == Lexicon("english", few.lexicon)
    assert choose_lexicon(str(tmp_path / "mine"), few, []) == Lexicon(None, "a b\n")


@pytest.mark.parametrize(("method", "least"), [("hmm", 0.7), ("ready", 0.9)])
def test_lips_are_shut_during_b_and_m_in_real_speech(method, least, real_data, tmp_path):
    utterances = {utterance.name: utterance for utterance in stem_e2va.read(real_data / "stem_e2va")}
    data = DataDir(
        {
            "utt2spk": {name: utterance.speaker for name, utterance in utterances.items()},
            "wav.scp": {name: str(utterance.audio) for name, utterance in utterances.items()},
            "text": {name: utterance.text for name, utterance in utterances.items()},
        }
    )
    train = data.subset(name for name, utterance in utterances.items() if utterance.text_set == "train")
    label_sets(
        AlignSettings(method=method, lexicon="mandarin", passes=30 if method == "hmm" else 1), train, [data], tmp_path
    )
    shares = []
    for name, intervals in read_ctm(tmp_path / "phones.ctm").items():
        ema = utterances[name].ema
        lips = ema.values[:, [ema.channels.index(channel) for channel in ("UL_x", "UL_y", "LL_x", "LL_y")]]
        times = frame_times(round(100 * intervals[-1].end))
        gap = np.interp(times, np.arange(len(lips)) / ema.rate, np.hypot(*(lips[:, :2] - lips[:, 2:]).T))
        shut = gap < np.percentile(gap, 25)
        shares += [shut[round(100 * a) : round(100 * b)].mean() for a, b, label in intervals if label in ("b", "m")]
    assert len(shares) >= 220 and np.mean(shares) >= least  # chance is 0.25


def test_a_config_can_choose_the_ready_aligner(few, tmp_path):
    unlabelled = changed(few, phones_ctm=None)
    label_sets(AlignSettings(method="ready", passes=1), unlabelled, [unlabelled], tmp_path)
    labels = read_ctm(tmp_path / "phones.ctm")
    pairs = [pair for utt in few.utterances for pair in zip(labels[utt], speech(few.phones(utt)), strict=True)]
    assert np.median([np.abs(np.subtract(found[:2], true[:2])) for found, true in pairs]) <= 0.015

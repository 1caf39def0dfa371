"""The ready aligner, on the demo corpus, which it never heard and whose phone times are known."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from scipy.signal import decimate

from aaitk.align.aligner import Aligner
from aaitk.align.words import align_words
from aaitk.audio.reading import read_audio, to_model_rate
from aaitk.cli.align import ALIGNERS
from aaitk.features.level import speech_power
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.mview import read_mview
from aaitk.io.table import read_table
from aaitk.io.textgrid import read_tier

SAID = "usual with time to voice they"


@pytest.fixture
def take(demo_corpus, tmp_path):
    return shutil.copyfile(demo_corpus / "large" / "large_002.flac", tmp_path / "take.flac")


def labels(path, tier):
    return " ".join(each.label for each in read_tier(Path(path), tier) if each.label)


def starts(phones):
    return np.array([each.start for each in phones if each.label not in ("", "sil", "sp")])


def test_phones_lie_where_the_synthesiser_made_them(demo_corpus, run_main):
    said = run_main("align", demo_corpus / "medium", "--transcripts", demo_corpus / "text", "--out", "o")
    assert "Aligned 30 of 30" in said
    truth, texts, errors = read_ctm(demo_corpus / "phones.ctm"), read_table(demo_corpus / "text"), []
    for path in Path("o").glob("*.TextGrid"):
        assert labels(path, "words") == texts[path.stem]
        errors += list(abs(starts(read_tier(path)) - starts(truth[path.stem])))
    assert np.median(errors) < 0.015 and np.mean(np.array(errors) < 0.05) > 0.88


@pytest.mark.parametrize(
    ("name", "encoding"), [("take.txt", "utf-8-sig"), ("take.TXT", "utf-16"), ("take.lab", "utf-8")]
)
def test_a_transcript_beside_the_audio_gives_a_textgrid_beside_it(name, encoding, take, run_main):
    Path(name).write_bytes("“Usual,” with time\r\n[breath] to voice — they.\r\n".encode(encoding))
    run_main("align", ".")
    grid = textgrid.openTextgrid("take.TextGrid", includeEmptyIntervals=False)
    assert grid.tierNames == ("words", "phones")
    assert grid.maxTimestamp == soundfile.info(take).duration
    words = grid.getTier("words").entries
    assert [word.label for word in words] == SAID.split()
    time = grid.getTier("phones").crop(words[2].start, words[2].end, "strict", False).entries
    assert [phone.label for phone in time] == ["T", "AY", "M"] and (time[0].start, time[-1].end) == words[2][:2]


@pytest.mark.parametrize(
    ("transcript", "cause"),
    [
        ("black sheep graze near farms", "fit"),
        ("usual with time", "fit"),
        ("time to voice they", "fit"),
        (f"{SAID} extraordinary circumstances", "spoken|fit"),
        ("usual with time 2 voice they", "'2'"),
        ("", "no words"),
    ],
)
def test_a_transcript_that_does_not_fit_is_named(transcript, cause, take, run_main):
    said = run_main("align", "take.flac", "--transcript", transcript, code=1)
    assert "take.flac" in said and any(word in said for word in cause.split("|"))
    assert not Path("take.TextGrid").exists()


@pytest.mark.parametrize("flaw", ["noise", "8 kHz"])
def test_poor_audio_is_aligned_and_a_wrong_transcript_still_refused(flaw, real_data):
    texts, rng = read_table(real_data / "librispeech" / "transcripts.tsv"), np.random.default_rng(0)
    aligners, doubted = list(map(Aligner.load, ALIGNERS)), []
    for file in sorted((real_data / "librispeech" / "test-other" / "1998").rglob("*.flac")):
        clean, text = read_audio(file), texts[file.stem]
        noisy = clean + (speech_power(clean) / 10) ** 0.5 * rng.standard_normal(len(clean), "f")
        poor = noisy if flaw == "noise" else to_model_rate(decimate(clean, 2), 8000)
        backward = " ".join(reversed(text.split()))
        doubted.append([bool(align_words(aligners, poor, each).doubt) for each in (text, backward)])
    right, wrong = np.sum(doubted, axis=0)
    assert right <= 1 and wrong >= 9


def test_a_doubtful_textgrid_can_be_kept(take, run_main):
    assert "fit" in run_main("align", take, "--transcript", "usual with time", "--keep-doubtful")
    assert labels("take.TextGrid", "words") == "usual with time"


def test_a_sentence_left_out_of_a_long_recording_is_located(demo_corpus, run_main):
    keys, texts = [f"large_{number:03}" for number in range(1, 21)], read_table(demo_corpus / "text")
    parts = [read_audio(demo_corpus / "large" / f"{key}.flac") for key in keys]
    soundfile.write("long.wav", np.concatenate(parts), 16000)
    run_main("align", "long.wav", "--transcript", " ".join(texts[key] for key in keys))
    said = run_main("align", "long.wav", "--transcript", " ".join(texts[key] for key in keys[:10] + keys[11:]), code=1)
    start = float(said.partition("speech at ")[2].split()[0])
    assert sum(map(len, parts[:10])) / 16000 - 1 < start < sum(map(len, parts[:11])) / 16000


def test_one_failure_does_not_stop_the_others_and_timed_labels_are_no_transcript(take, run_main):
    shutil.copyfile(take, "bare.flac")
    Path("bare.lab").write_text("0 1 a\n")
    Path("take.txt").write_text(SAID)
    said = run_main("align", ".", code=1)
    assert "bare.flac: there is no transcript" in said and "Aligned 1 of 2" in said
    assert [path.name for path in Path().glob("*.TextGrid")] == ["take.TextGrid"]


def test_a_guess_is_named_and_a_lexicon_replaces_it(take, run_main):
    words = ["align", take, "--transcript", SAID.replace("voice", "voyss")]
    assert "guessed `voyss V" in run_main(*words, "--keep-doubtful")
    Path("own.txt").write_text("voyss V OY1 S\n")
    assert "guessed" not in run_main(*words, "--lexicon", "own.txt")
    assert "V OY1 S" in labels("take.TextGrid", "phones")
    Path("own.txt").write_text("voyss v ɔɪ s\n", encoding="utf-8")
    assert "has the phone ɔɪ; write ARPAbet" in run_main(*words, "--lexicon", "own.txt", code=1)


def test_a_data_directory_gives_its_own_text(take, run_main):
    Path("data").mkdir()
    for name, line in {"wav.scp": "u take.flac", "utt2spk": "u s", "text": f"u {SAID}"}.items():
        Path("data", name).write_text(line + "\n")
    assert "--out" in run_main("align", "data", code=1)
    run_main("align", "data", "--out", "o")
    assert labels("o/u.TextGrid", "words") == SAID


def test_it_needs_no_torch_and_ships_no_guesses(take):
    code = "import sys; from aaitk.__main__ import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "align", take, "--transcript", SAID], check=True)
    assert all(Aligner.load(path).lexicon.text == "" for path in ALIGNERS)


def test_real_speech_agrees_with_its_corpus_labels(real_data, run_main):
    path = real_data / "hprc" / "F01_B01_S01_R01_N.mat"
    file = read_mview(path)
    soundfile.write("take.wav", file.audio, file.audio_rate)
    run_main("align", "take.wav", "--transcript", file.sentence)
    ours, theirs = (starts(read_tier(each, "words")) for each in (Path("take.TextGrid"), path))
    assert np.median(abs(ours - theirs)) < 0.025


def test_a_transcript_named_as_audio_gets_one_line(take, run_main):
    take.with_suffix(".txt").write_text(SAID)
    assert "take.txt is not audio" in run_main("align", take, take.with_suffix(".txt"), code=1)
    assert "TextGrids are" not in run_main("align", "my", "takes", code=1)

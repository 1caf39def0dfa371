"""The ready aligner, on the demo corpus, whose phone times are known, and on real speech. It heard neither."""

import csv
import shutil
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from scipy.signal import decimate, lfilter

import aaitk
from aaitk.audio.reading import read_audio, to_model_rate
from aaitk.features.level import speech_power
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.table import read_table
from aaitk.io.textgrid import read_every_tier, write_textgrid

SAID = "usual with time to voice they"
RATE = 16000


@pytest.fixture
def take(demo_corpus, tmp_path):
    return shutil.copyfile(demo_corpus / "large" / "large_002.flac", tmp_path / "take.flac")


@pytest.fixture(scope="module")
def librispeech(real_data):
    """Samples and transcripts of two talkers in turn."""
    texts, folder = read_table(real_data / "librispeech" / "transcripts.tsv"), real_data / "librispeech" / "test-other"
    files = zip(*(sorted((folder / talker).rglob("*.flac")) for talker in ("1688", "1998")), strict=True)
    return [(read_audio(file), texts[file.stem]) for pair in files for file in pair]


def tiers(path):
    return {tier.name: [each for each in tier.labels if each.label] for tier in read_every_tier(Path(path))}


def labels(path, tier):
    return " ".join(each.label for each in tiers(path)[tier])


def save(name, samples, text):
    soundfile.write(f"{name}.wav", samples, RATE, "FLOAT")
    Path(f"{name}.txt").write_text(text, "utf-8")


def edge_errors(ours, theirs):
    """Of the phones that both have."""
    names = ([each.label for each in tier] for tier in (ours, theirs))
    blocks = SequenceMatcher(None, *names, autojunk=False).get_matching_blocks()
    return [
        abs(ours[a + n][edge] - theirs[b + n][edge]) for a, b, size in blocks for n in range(size) for edge in (0, 1)
    ]


def is_marked(word, found):
    return any(each.start <= (word.start + word.end) / 2 <= each.end for each in found.get("doubts", []))


def test_phones_lie_where_the_synthesiser_made_them(demo_corpus, run_main):
    said = run_main("align", demo_corpus / "medium", "--transcripts", demo_corpus / "text", "--out", "o")
    assert "Aligned 30 of 30" in said
    truth = read_ctm(demo_corpus / "phones.ctm")
    errors = [e for path in Path("o").glob("*.TextGrid") for e in edge_errors(tiers(path)["phones"], truth[path.stem])]
    assert len(errors) > 900 and np.median(errors) < 0.015 and np.mean(np.array(errors) < 0.05) > 0.88


def test_boundaries_agree_with_timits(real_data, run_main):
    run_main("align", real_data / "timit", "--out", "o")
    errors = []
    for path in (real_data / "timit").glob("*.ref"):
        right = [Interval(float(a), float(b), label) for a, b, label in map(str.split, path.read_text().splitlines())]
        errors += edge_errors(tiers(f"o/{path.stem}.TextGrid")["phones"], right)
    assert len(errors) > 4000 and np.mean(np.array(errors) <= 0.02) > 0.83


@pytest.mark.parametrize(("folder", "most_refused"), [("children", 2), ("spontaneous", 0), ("syllables", 0)])
def test_other_kinds_of_speech_are_aligned(folder, most_refused, real_data, tmp_path):
    assert len(aaitk.align_recordings(real_data / folder, tmp_path).failed) <= most_refused


def test_sounds_that_are_not_speech_are_pauses(librispeech, run_main):
    (first, before), (second, after) = sorted(librispeech, key=lambda each: len(each[0]))[:2]
    noise = np.random.default_rng(0).standard_normal(RATE)
    sounds = {
        "quiet": np.zeros(RATE),
        "beep": np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE) * (np.arange(RATE) < RATE / 10) * 5,
        "rumble": lfilter([0.15], [1, -0.99], noise),
        "rustle": np.diff(noise, prepend=0) * np.hanning(RATE),
        "hiss": noise / 2,
    }
    for name, sound in sounds.items():
        pause = np.pad(sound * first.std(), RATE // 2)
        save(name, np.concatenate([pause, first, pause, second]), f"{before} [noise] {after}")
    run_main("align", ".")
    right, *others = (np.array([word[:2] for word in tiers(f"{name}.TextGrid")["words"]]) for name in sounds)
    assert all(np.abs(words - right).max() < 0.1 for words in others)


@pytest.mark.parametrize("form", ["txt", "srt", "TextGrid"])
def test_an_interview_with_a_turn_that_nobody_transcribed(form, librispeech, run_main):
    turns, missing = librispeech[:8], 3
    edges = np.cumsum([0, *(len(samples) / RATE for samples, _ in turns)])
    soundfile.write("talk.wav", np.concatenate([samples for samples, _ in turns]), RATE)
    typed = [("AB"[n % 2], Interval(*edges[n : n + 2], text)) for n, (_, text) in enumerate(turns) if n != missing]
    if form == "TextGrid":
        write_textgrid(Path("talk.TextGrid"), {name: [turn for who, turn in typed if who == name] for name in "AB"})
    else:
        stamps = [" --> ".join(f"00:{time // 60:02.0f}:{time % 60:06.3f}" for time in turn[:2]) for _, turn in typed]
        heads = [f"\n{n}\n{stamp.replace('.', ',')}\n" * (form == "srt") for n, stamp in enumerate(stamps, 1)]
        lines = [f"{head}{who}: {turn.label}\n" for head, (who, turn) in zip(heads, typed, strict=True)]
        Path(f"talk.{form}").write_text("".join(lines))
    before = Path(f"talk.{form}").read_bytes()
    for _ in range(1 + (form == "TextGrid")):
        run_main("align", "talk.wav")
    found = tiers("talk.aligned.TextGrid" if form == "TextGrid" else "talk.TextGrid")
    assert list(found)[:4] == ["A - words", "A - phones", "B - words", "B - phones"]
    for who, (start, end, text) in typed:
        heard = [word.label for word in found[f"{who} - words"] if start < word.start < end]
        assert SequenceMatcher(None, heard, text.split()).ratio() > 0.95
    assert is_marked(Interval(*edges[missing : missing + 2], ""), found) == (form == "txt")
    assert Path(f"talk.{form}").read_bytes() == before


def subtitles(turns):
    clocks = ([f"{t // 3600:02.0f}:{t // 60 % 60:02.0f}:{t % 60:06.3f}" for t in turn[:2]] for turn in turns)
    return "WEBVTT\n" + "".join(f"\n{a} --> {b}\n{turn[2]}\n" for (a, b), turn in zip(clocks, turns, strict=True))


@pytest.mark.parametrize("shift", [0, 2.5, 3600])
def test_subtitles_may_be_late_and_end_with_words_that_whisper_made_up(shift, librispeech, run_main):
    turns = librispeech[2:8]
    edges = np.cumsum([shift, *(len(samples) / RATE for samples, _ in turns), 30])
    soundfile.write("talk.wav", np.concatenate([samples for samples, _ in turns]), RATE)
    texts = [f"{'AB'[n % 2]}: {text}" for n, (_, text) in enumerate(turns)] + ["Thanks for watching."]
    Path("talk.vtt").write_text(subtitles(list(zip(edges, edges[1:], texts, strict=False))))
    assert ("only their order" in run_main("align", "talk.wav")) == bool(shift)
    assert labels("talk.TextGrid", "A - words") == " ".join(text for _, text in turns[::2])
    assert "not heard: thanks for watching" in labels("talk.TextGrid", "doubts")


def test_overlapping_talkers_are_measured_and_shown_with_no_options(librispeech, run_main):
    (first, before), (second, after) = librispeech[2:4]
    lead = len(first) - 2 * RATE
    soundfile.write("talk.wav", np.pad(first, (0, len(second) - 2 * RATE)) + np.pad(second, (lead, 0)), RATE)
    turns = {
        "Anna": Interval(0, len(first) / RATE, before),
        "Bob": Interval(lead / RATE, (lead + len(second)) / RATE, after),
    }
    write_textgrid(Path("talk.TextGrid"), {name: [turn] for name, turn in turns.items()})
    run_main("align", ".")
    assert [labels("talk.aligned.TextGrid", f"{name} - words") for name in turns] == [before, after]
    assert all("transcript" not in each.label for each in tiers("talk.aligned.TextGrid").get("doubts", []))
    run_main("measure", ".", "--model", "mini", "--out", "tokens.csv")
    assert {row["talker"] for row in csv.DictReader(Path("tokens.csv").read_text("utf-8-sig").splitlines())} == {*turns}
    run_main("view", "talk.wav", "--model", "mini", "--end", "2", "--out", "talk.html")
    assert "Bob - phones" in Path("talk.html").read_text("utf-8")


def test_23_minutes_with_no_time_stamps(librispeech, run_main):
    turns = librispeech * (1 + 23 * 60 * RATE // sum(len(samples) for samples, _ in librispeech))
    save("talk", np.concatenate([samples for samples, _ in turns]), " ".join(text for _, text in turns))
    run_main("align", "talk.wav")
    starts = [word.start for word in tiers("talk.TextGrid")["words"]]
    counts, _ = np.histogram(starts, np.cumsum([0, *(len(samples) / RATE for samples, _ in turns)]))
    assert np.abs(counts - [len(text.split()) for _, text in turns]).sum() < 0.01 * len(starts)


def test_a_tier_of_translations_is_left_out(librispeech, run_main):
    (samples, text), (_, other) = librispeech[:2]
    soundfile.write("talk.wav", samples, RATE)
    write_textgrid(
        Path("talk.TextGrid"), {n: [Interval(0, len(samples) / RATE, t)] for n, t in (("A", text), ("en", other))}
    )
    assert "leaving out en" in run_main("align", "talk.wav")
    assert labels("talk.aligned.TextGrid", "words") == text


def test_a_replaced_word_is_marked_and_few_others_are(librispeech, run_main):
    rng, vocabulary = np.random.default_rng(0), sorted({word for _, text in librispeech for word in text.split()})
    places = [rng.integers(len(text.split())) for _, text in librispeech]
    for n, ((samples, text), place) in enumerate(zip(librispeech, places, strict=True)):
        words = text.split()
        words[place] = rng.choice([w for w in vocabulary if w != words[place] and abs(len(w) - len(words[place])) < 2])
        save(f"right{n}", samples, text)
        save(f"wrong{n}", samples, " ".join(words))
    run_main("align", ".")
    right, wrong = ([tiers(f"{kind}{n}.TextGrid") for n in range(len(places))] for kind in ("right", "wrong"))
    assert np.mean([is_marked(word, found) for found in right for word in found["words"]]) < 0.03
    assert sum(is_marked(a["words"][place], b) for a, b, place in zip(right, wrong, places, strict=True)) >= 14


@pytest.mark.parametrize("flaw", ["noise", "8 kHz"])
def test_poor_audio_is_aligned_and_a_wrong_transcript_still_refused(flaw, librispeech, run_main):
    rng = np.random.default_rng(0)
    for n, (clean, text) in enumerate(librispeech[:6]):
        noisy = clean + (speech_power(clean) / 10) ** 0.5 * rng.standard_normal(len(clean), "f")
        poor = noisy if flaw == "noise" else to_model_rate(decimate(clean, 2), 8000)
        save(f"right{n}", poor, text)
        save(f"wrong{n}", poor, librispeech[n + 6][1])
    run_main("align", ".", code=1)
    assert len(list(Path().glob("right*.TextGrid"))) == 6 and len(list(Path().glob("wrong*.TextGrid"))) <= 1


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
@pytest.mark.parametrize(
    ("language", "said", "typed", "tier", "expected"),
    [
        ("en", "The pears cost four dollars", "0 45360 The pears cost $4.", "words", "the pears cost four dollars"),
        ("en", "Ask the doctor to come", "Ask the Dr. to come.", "words", "the doctor to"),
        ("en", "We flew to Saint Paul", "ANNA: We flew to St. Paul.", "words", "we flew to saint paul"),
        ("en", "The U S team won", "The US team won.", "phones", "Y UW EH S T IY M"),
        ("en", "It was [[s]] so good", "It was s- so good", "phones", "Z S S OW"),
        ("de", "Wir haben drei Bücher", "Wir haben 3 Bücher.", "phones", "d ɾ aɪ b yː ç ɜ"),
    ],
)
def test_what_is_typed_is_labelled_as_it_was_spoken(language, said, typed, tier, expected, run_main):
    subprocess.run(["espeak-ng", "-v", {"en": "en-us"}.get(language, language), "-w", "take.wav", said], check=True)
    run_main("align", "take.wav", "--transcript", typed, "--language", language)
    assert expected in labels("take.TextGrid", tier)


@pytest.mark.parametrize(("name", "encoding"), [("take.TXT", "utf-16"), ("take.lab", "utf-8-sig")])
def test_a_transcript_beside_the_audio_gives_a_textgrid_beside_it(name, encoding, take, run_main):
    Path(name).write_bytes("“Usual,” with time\r\n[breath] to voice — they.\r\n".encode(encoding))
    run_main("align", ".", "--stress")
    grid = textgrid.openTextgrid("take.TextGrid", includeEmptyIntervals=False)
    assert grid.tierNames[:2] == ("words", "phones")
    assert grid.maxTimestamp == soundfile.info(take).duration
    words = grid.getTier("words").entries
    assert [word.label for word in words] == SAID.split()
    time = grid.getTier("phones").crop(words[2].start, words[2].end, "strict", False).entries
    assert [phone.label for phone in time] == ["T", "AY1", "M"] and (time[0].start, time[-1].end) == words[2][:2]


@pytest.mark.parametrize(
    ("transcript", "cause"),
    [("black sheep graze near farms", "does not fit"), ("привет мир", "cannot pronounce мир"), ("[cough]", "no words")],
)
def test_a_transcript_that_mostly_does_not_fit_is_refused(transcript, cause, take, run_main):
    said = run_main("align", "take.flac", "--transcript", transcript, code=1)
    assert "take.flac" in said and cause in said and not Path("take.TextGrid").exists()
    if cause != "no words":
        run_main("align", "take.flac", "--transcript", transcript, "--keep-doubtful")
        assert labels("take.TextGrid", "doubts")


def test_a_correction_is_kept_and_new_recordings_are_aligned(take, run_main):
    Path("take.txt").write_text(SAID)
    run_main("align", ".")
    corrected = Path("take.TextGrid").read_text().replace('"time"', '"thyme"')
    Path("take.TextGrid").write_text(corrected)
    for name in ("new", "bare"):
        shutil.copyfile(take, f"{name}.flac")
    Path("new.txt").write_text(SAID)
    Path("bare.lab").write_text("0 1 a\n")
    said = run_main("align", ".", code=1)
    assert "take.TextGrid" in said and "overwrite" not in said and "bare.flac: there is no transcript" in said
    assert Path("take.TextGrid").read_text() == corrected and labels("new.TextGrid", "words") == SAID


def test_a_textgrid_with_phones_is_no_transcript(take, run_main):
    write_textgrid(Path("take.TextGrid"), {"words": [Interval(0, 1, SAID)], "phones": [Interval(0, 1, "AH")]})
    assert "there is no transcript" in run_main("align", take, "--out", "o", code=1)


def test_a_guess_is_named_and_a_lexicon_replaces_it(take, run_main):
    words = ["align", take, "--transcript", SAID.replace("voice", "voyss")]
    assert "Guessed `voyss V" in run_main(*words)
    Path("own.txt").write_text("voyss V OY1 S\n")
    assert "Guessed" not in run_main(*words, "--lexicon", "own.txt")
    assert "V OY S" in labels("take.TextGrid", "phones")


def test_a_data_directory_gives_its_own_text(take, run_main):
    Path("data").mkdir()
    for name, line in {"wav.scp": "u take.flac", "utt2spk": "u s", "text": f"u {SAID}"}.items():
        Path("data", name).write_text(line + "\n")
    assert "--out" in run_main("align", "data", code=1)
    run_main("align", "data", "--out", "o")
    assert labels("o/u.TextGrid", "words") == SAID
    Path("data/spk2corpus").write_text("s lab zh real unknown\n")
    assert "cannot pronounce" in run_main("align", "data", "--out", "mandarin", code=1)


def test_it_needs_no_torch(take):
    code = "import sys; from aaitk.__main__ import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "align", take, "--transcript", SAID], check=True)

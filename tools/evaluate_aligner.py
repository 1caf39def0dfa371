"""Measure the ready aligner, for docs/results.md.

python tools/evaluate_aligner.py boundaries FOLDER LANGUAGE   audio, each with a .txt and its own labels (.ref, .MAU)
python tools/evaluate_aligner.py doubts DATA_DIR              LibriSpeech with its transcripts right, and spoilt
python tools/evaluate_aligner.py interview DATA_DIR MINUTES   its utterances as two talkers' turns: time and memory
"""

import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
import soxr

from aaitk.align.languages import Language
from aaitk.align.phone_set import is_silence
from aaitk.align.tiers import Alignment, align_turns
from aaitk.audio.reading import to_model_rate
from aaitk.data.recording_set import RecordingSet
from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.features.level import speech_power
from aaitk.inference.phone_network import phone_scores, spectrogram
from aaitk.io.interval import Interval
from aaitk.io.textgrid import DOUBT_TIER, read_every_tier, read_tier, write_textgrid
from aaitk.io.transcripts import Turn

# Other labellers have other alphabets, so all vowels count as one, and consonants go by their first letter.
ROUGHLY = str.maketrans("aeiouyAEIOUY@269ɑɐɒæʌɛəɜɪɨɔɵʊʏøœ" + "ɡɾɭʃɕʒʑxç", "V" * 32 + "grlsszzhh")


def aligned(samples: np.ndarray, texts: list[str], language: Language) -> list[Alignment]:
    heard = (features := spectrogram([samples])), phone_scores(features), len(samples) / SAMPLE_RATE
    return [align_turns([Turn("", text)], language, *heard) for text in texts]


def boundaries(folder: str, code: str) -> None:
    """Of the starts and ends of the phones that both have."""
    errors, total, refused, language = [], 0, 0, Language(code)
    for recording in (recordings := RecordingSet(folder, "audio")):
        [alignment] = aligned(recording.samples(), [recording.transcript()], language)
        given = read_tier(next(path for path in recording.beside if path.suffix in (".ref", ".MAU")))
        ours, theirs = (
            [each for each in tier if not is_silence(each.label)] for tier in (alignment.tiers["phones"], given)
        )
        a, b = (
            [each.label if code == "en" else each.label[0].translate(ROUGHLY) for each in tier]
            for tier in (theirs, ours)
        )
        for i, j, size in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
            errors += [np.subtract(theirs[i + n][:2], ours[j + n][:2]) for n in range(size)]
        total, refused = total + len(theirs), refused + (not alignment.fits())
    sizes = 1000 * np.abs(errors)
    print(
        f"{refused} of {len(recordings)} refused; {len(errors)} of {total} phones matched; median "
        f"{np.median(sizes):.1f} ms, {np.mean(sizes <= 20.001):.3f} within 20 ms, {np.mean(sizes <= 50):.3f} within 50"
    )


def is_marked(word: Interval, alignment: Alignment) -> bool:
    return any(each.start <= (word.start + word.end) / 2 <= each.end for each in alignment.tiers.get(DOUBT_TIER, []))


def doubts(data: str) -> None:
    recordings, english, chance, rng = RecordingSet(data), Language(), random.Random(0), np.random.default_rng(0)
    vocabulary, found = [word for each in recordings for word in each.transcript().split()], defaultdict(list)
    for recording in recordings:
        samples, words = recording.samples(), recording.transcript().split()
        places, start = chance.choices(range(len(words)), k=4), chance.randrange(len(vocabulary) - len(words))
        versions = [words, vocabulary[start : start + len(words)][::-1]]
        for place in places:
            alike = [word for word in vocabulary if word != words[place] and abs(len(word) - len(words[place])) < 2]
            versions.append([*words[:place], chance.choice(alike), *words[place + 1 :]])
        sounds = {
            "as recorded": samples,
            "10 dB SNR": samples + (speech_power(samples) / 10) ** 0.5 * rng.standard_normal(len(samples), "f"),
            "8 kHz": to_model_rate(soxr.resample(samples, SAMPLE_RATE, 8000), 8000),
        }
        for sound, heard in sounds.items():
            right, wrong, *replaced = aligned(heard, list(map(" ".join, versions)), english)
            spoken = right.tiers["words"][:-1]
            found["right transcripts refused", sound].append(not right.fits())
            found["wrong transcripts refused", sound].append(not wrong.fits())
            found["right words marked", sound] += [is_marked(word, right) for word in spoken]
            found["right words marked", sound] += [True] * (len(words) - len(spoken))  # those that were not heard
            for place, version, each in zip(places, versions[2:], replaced, strict=True):
                named = " ".join(doubt.label for doubt in each.tiers.get(DOUBT_TIER, [])).split(":")[1:]
                found["replaced words marked", sound].append(version[place] in " ".join(named).replace(";", "").split())
    for (what, sound), cases in sorted(found.items()):
        print(f"{what}, {sound}: {sum(cases)} of {len(cases)}")


def interview(data: str, minutes: str) -> None:
    """The utterances repeat until the time is full."""
    turns: list[Interval] = []
    with tempfile.TemporaryDirectory() as name:
        with soundfile.SoundFile(audio := Path(name, "talk.wav"), "w", SAMPLE_RATE, 1) as file:
            for recording in cycle(RecordingSet(data)):
                if (start := file.frames / SAMPLE_RATE) >= 60 * float(minutes):
                    break
                file.write(recording.samples())
                turns.append(Interval(start, file.frames / SAMPLE_RATE, recording.transcript()))
        write_textgrid(audio.with_suffix(".TextGrid"), {"A": turns[::2], "B": turns[1::2]})
        for form in ("with time stamps", "without"):
            job = subprocess.Popen([sys.executable, "-m", "aaitk", "align", audio], stderr=subprocess.DEVNULL)
            *_, used = os.wait4(job.pid, 0)
            tiers = read_every_tier(audio.with_suffix(".aligned.TextGrid"))
            right = sum(
                word.label in turn.label.split()
                for own, tier in zip((turns[::2], turns[1::2]), tiers[:4:2], strict=True)
                for turn in own
                for word in tier.labels
                if turn.start <= word.start < turn.end
            )
            print(
                f"{form}: {start / (used.ru_utime + used.ru_stime):.0f} x real time, {used.ru_maxrss / 1024:.0f} MB; "
                f"{right} of {sum(len(turn.label.split()) for turn in turns)} words lie in their own turn"
            )
            lines = (f"{'AB'[number % 2]}: {turn.label}\n" for number, turn in enumerate(turns))
            audio.with_suffix(".txt").write_text("".join(lines))


if __name__ == "__main__":
    jobs: dict[str, Callable[..., None]] = {"boundaries": boundaries, "doubts": doubts, "interview": interview}
    jobs[sys.argv[1]](*sys.argv[2:])

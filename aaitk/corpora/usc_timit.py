"""The EMA part of USC-TIMIT: four speakers read MOCHA-TIMIT's 460 sentences, five to a file."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from aaitk.audio.reading import to_model_rate
from aaitk.corpora.catalogue import Download
from aaitk.corpora.files import find
from aaitk.corpora.splits import NO_SET, set_by_number
from aaitk.corpora.utterance import Utterance, Waveform, arpabet, audio_and_ema, cover, cut
from aaitk.data.entries import CorpusInfo
from aaitk.dsp.clock import frame_times
from aaitk.errors import AaitkError
from aaitk.features.level import speech_frames
from aaitk.io.interval import Interval
from aaitk.io.mview import read_mview
from aaitk.io.text import read_text

CORPUS = CorpusInfo("usc_timit", "en", synthetic=False, origin_at_incisors=False)  # it differs by speaker
RECORDINGS = r"usctimit_ema_([fm]\d)_(\d{3})_(\d{3})\.mat"  # speaker, first and last sentence
INPUTS = r"[^/]+\.(?:mat|trans)"
CREDIT = "USC-TIMIT is licensed CC BY 4.0, by the authors whom https://zenodo.org/records/19422914 names."
DOWNLOAD = Download(
    terms=CREDIT,
    page="https://zenodo.org/records/19422914",
    url="https://zenodo.org/api/records/19422914/files/{}/content",
    archives=("USC-TIMIT.zip",),
    members=r"EMA/(?:[^/]+/)*(?:mat/[^/]+\.mat|trans/[^/]+\.trans)",
)
F5_LAST_SHIFTED = 65  # her sentences up to this one lie about 12 mm from the rest
MARGIN = 0.2  # seconds of silence kept on each side of a sentence
SHORTEST = 0.2  # seconds; less is a scrap of a sentence that lies in the neighbouring file
CLEARLY = 1.5  # times longer than any other, a pause that is taken to lie between two sentences


@dataclass
class Sentence:
    text: str | None = None
    phones: list[Interval] = field(default_factory=list)


def read(folder: Path) -> Iterator[Utterance]:
    recordings = find(folder, RECORDINGS, "EMA/Data/F1/mat/usctimit_ema_f1_001_005.mat")
    # M3's transcripts are of his MRI recordings. They are named usctimit_mri_*, so this does not find them.
    transcripts = {path: _read_transcript(path.parents[1] / "trans" / f"{path.stem}.trans") for path, _ in recordings}
    files_of_sentence = Counter((match[1], number) for path, match in recordings for number in transcripts[path])
    for path, match in recordings:
        person, first, last = match[1].upper(), int(match[2]), int(match[3])
        audio, ema = audio_and_ema(path, read_mview(path))
        whole = Utterance(
            corpus=CORPUS,
            speaker=f"F5_v{1 + (first > F5_LAST_SHIFTED)}" if person == "F5" else person,
            person=person,
            name=f"{first:03}_{last:03}",
            prompt=f"timit_{first:03}_{last:03}",
            audio=audio,
            ema=ema,
            text_set=NO_SET,
        )
        sentences = transcripts[path]
        spans = _spans_of_labels(sentences, audio.duration) or _spans_between_pauses(audio, range(first, last + 1))
        if not spans:
            yield whole
        for number, (start, end) in _with_margins(spans, audio.duration).items():
            sentence = sentences.get(number, Sentence())
            labelled = replace(whole, phones=cover(sentence.phones, audio.duration))
            yield replace(
                cut(labelled, start, end),
                name=f"{whole.name}_{number:03}",
                prompt=f"timit_{number:03}",
                text_set=set_by_number(number),
                # The piece of a sentence that runs over two files does not say all of its text.
                text=sentence.text if files_of_sentence[match[1], number] == 1 else None,
            )


def _read_transcript(path: Path) -> dict[int, Sentence]:
    """Each sentence's speech sounds. Pauses are left out, and so are rows that end before they start."""
    sentences: dict[int, Sentence] = defaultdict(Sentence)
    for line in filter(str.strip, read_text(path).splitlines() if path.exists() else []):
        try:
            start, end, label, _, *text, number = line.split(",")
            phone = Interval(float(start), float(end), arpabet(label.strip()))
            if number.strip() and phone.label != "sil" and phone.start < phone.end:
                sentences[int(number)].text = ",".join(text)
                sentences[int(number)].phones.append(phone)
        except ValueError:
            raise AaitkError(f"{path}: {line[:60]!r} is not start,end,phone,word,text,number; fetch it again") from None
    return dict(sentences)


def _spans_of_labels(sentences: dict[int, Sentence], duration: float) -> dict[int, tuple[float, float]]:
    spans = {number: (s.phones[0].start, min(s.phones[-1].end, duration)) for number, s in sentences.items()}
    return {number: (start, end) for number, (start, end) in spans.items() if end - start >= SHORTEST}


def _spans_between_pauses(audio: Waveform, numbers: range) -> dict[int, tuple[float, float]]:
    """Takes the longest pauses for those between sentences. Empty if that leaves any doubt."""
    is_speech = speech_frames(to_model_rate(audio.samples, audio.rate))
    times = frame_times(len(is_speech))[is_speech]
    if len(times) < len(numbers):
        return {}
    breaks = np.sort(np.argsort(-np.diff(times), kind="stable")[: len(numbers) - 1])
    spans = [(float(run[0]), float(run[-1])) for run in np.split(times, breaks + 1)]
    pauses = [after[0] - before[1] for before, after in pairwise(spans)]
    inside = np.delete(np.diff(times), breaks).max(initial=0)
    if min(end - start for start, end in spans) < SHORTEST or min(pauses, default=1) < max(0.05, CLEARLY * inside):
        return {}
    return dict(zip(numbers, spans, strict=True))


def _with_margins(spans: dict[int, tuple[float, float]], duration: float) -> dict[int, tuple[float, float]]:
    """Neighbours share the pause between them."""
    middles = [(before[1] + after[0]) / 2 for before, after in pairwise(spans.values())]
    limits = pairwise([0, *middles, duration])
    return {
        number: (max(start - MARGIN, low), min(end + MARGIN, high))
        for (number, (start, end)), (low, high) in zip(spans.items(), limits, strict=False)
    }

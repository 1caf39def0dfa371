"""The phones that a model knows, and labels as phone numbers on its frames."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np

from aaitk.dsp.clock import FRAME_LENGTH, FRAME_RATE, FRAME_SHIFT, SAMPLE_RATE, frame_times
from aaitk.errors import AaitkError, logger
from aaitk.io.interval import Interval, in_order
from aaitk.io.text import composed

SILENCE = "sil"
SILENCE_SPELLINGS = frozenset({"", SILENCE, "sp", "spn", "pau", "h#", "<sil>", "<eps>", "<p:>"})
SLACK = 0.02  # s by which labels may miss the end of their audio
SILENT_SLACK = 0.25  # s, the same when they end in silence, where nothing is at stake
# Consonants that are made in about the same place, in pinyin and in ARPAbet. Neighbours are most alike.
PLACES = "p b m, f v, t d n l, c z s, ch zh sh r, q j x, k g h, P B M, F V, TH DH, T D N L, S Z, CH JH SH ZH, K G NG"
VOWEL_LETTERS = "aeiouvAEIOU"  # pinyin types ü as v


def is_silence(label: str) -> bool:
    return label.strip().lower() in SILENCE_SPELLINGS


def base_phone(phone: str) -> str:
    """Without its tone or stress digit."""
    return phone.rstrip("0123456789") or phone


class PhoneSet:
    """Numbers for phones. Silence is number 0, however it is spelt."""

    def __init__(self, phones: Iterable[str]) -> None:
        self.phones = list(dict.fromkeys([SILENCE, *(phone for phone in phones if not is_silence(phone))]))
        spellings = (composed, str)  # a phone is found however its accents are stored
        self._ids = {spell(phone): number for spell in spellings for number, phone in enumerate(self.phones)}

    @classmethod
    def from_labels(cls, labels: Iterable[Iterable[Interval]]) -> "PhoneSet":
        """The commonest phones come first, which makes them the preferred stand-ins."""
        counts = Counter(composed(interval.label) for intervals in labels for interval in intervals)
        return cls(sorted(counts, key=lambda phone: (-counts[phone], phone)))

    def ids(self, labels: Sequence[str]) -> np.ndarray:
        """(labels,) int64. A phone outside the set takes the number of its `stand_in`."""
        labels = [label if label in self._ids else composed(label) for label in labels]
        speech = [label for label in labels if not is_silence(label)]
        stand_ins = {phone: self.stand_in(phone) for phone in sorted(set(speech) - self._ids.keys())}
        known = self._ids | {phone: self._ids[other] for phone, other in stand_ins.items()}
        if len(strangers := [label for label in speech if not known[label]]) > max(1, len(speech) / 2):
            raise AaitkError(
                f"most labels ({', '.join(list(dict.fromkeys(strangers))[:5])}) are unlike the model's phones "
                f"({', '.join(self.phones[1:6])}); use the phone alphabet that it was trained on"
            )
        self._ids = known
        for phone, other in stand_ins.items():
            logger.info("The phone %s was not seen in training; %s stands in for it", phone, other)
        return np.array([known.get(label, 0) for label in labels], np.int64)

    def stand_in(self, phone: str) -> str:
        """The first that exists of: the phone without tone or stress, or with another; a consonant of the same
        place; the vowel, or consonant, spelt most alike; silence.
        """
        base = base_phone(phone)
        place = next((group.split() for group in PLACES.split(", ") if base in group.split()), [])

        def likeness(other: str) -> tuple[bool, bool, float, float]:
            other_base = base_phone(other)
            nearness = 1 / (1 + abs(place.index(base) - place.index(other_base))) if other_base in place else 0
            same_kind = (base[0] in VOWEL_LETTERS) == (other_base[0] in VOWEL_LETTERS)
            spelling = same_kind * SequenceMatcher(None, base, other_base).ratio()
            return other == base, other_base.lower() == base.lower(), nearness, spelling

        best = max(self.phones[1:], key=likeness, default=SILENCE)
        return best if any(likeness(best)) else SILENCE

    def frame_ids(self, intervals: Sequence[Interval], frames: int) -> np.ndarray:
        """(frames,) int64 for audio of so many frames. Time without a label is silence."""
        return np.repeat(*self.frame_runs(intervals, frames))

    def frame_runs(self, intervals: Sequence[Interval], frames: int) -> tuple[np.ndarray, np.ndarray]:
        """Each successive phone's number and length in frames. A phone said twice is two runs, a pause only one."""
        check_fit(intervals, frames)
        speech = sorted(interval for interval in intervals if not is_silence(interval.label))
        edges = np.array([interval[:2] for interval in speech]).reshape(-1) * FRAME_RATE
        # Labels that count frames, as Kaldi's and the HMM's do, write frame t as t x 10 to (t + 1) x 10 ms.
        counts_frames = np.allclose(edges[::2], edges[::2].round(), rtol=0, atol=1e-3)
        centres = np.arange(frames) + 0.5 if counts_frames else frame_times(frames) * FRAME_RATE
        bounds = np.maximum.accumulate(np.searchsorted(centres, edges))
        lengths = np.diff(bounds, prepend=0, append=frames)
        ids = np.zeros(len(lengths), np.int64)
        ids[1::2] = self.ids([interval.label for interval in speech])
        return ids[lengths > 0], lengths[lengths > 0]


class LabelsStopEarly(AaitkError):
    """They may be right as far as they go, which is enough where they are only shown."""


def check_fit(intervals: Sequence[Interval], frames: int) -> None:
    """Refuse labels that cannot belong to audio of so many frames. All labels that meet their audio pass here."""
    ordered = in_order(intervals) or [Interval(0, 0, "")]
    if all(label and start == end for start, end, label in ordered):
        raise AaitkError("the labels mark single moments, which only `aaitk measure` takes; give intervals")
    shortest = (FRAME_LENGTH + (frames - 1) * FRAME_SHIFT) / SAMPLE_RATE
    longest = shortest + 1 / FRAME_RATE

    def slack(interval: Interval) -> float:
        return (SILENT_SLACK if is_silence(interval.label) else SLACK) + 1e-6

    first, last = ordered[0], max(ordered, key=lambda interval: interval.end)
    mismatch = (
        f"the labels {f'start at {first.start:.2f} s and ' if abs(first.start) > SILENT_SLACK else ''}"
        f"end at {last.end:.2f} s but the audio at {shortest:.2f} s; "
        "check that they belong to this recording and count from its start"
    )
    if any(interval.end > longest + slack(interval) for interval in ordered):
        raise AaitkError(mismatch)
    if any(interval.start < -slack(interval) for interval in ordered):
        raise AaitkError(f"the labels start at {first.start:.2f} s, before the audio does; shift their times to 0")
    # Labels that list speech alone may stop anywhere. Those that mark pauses too are meant to reach the end.
    if last.end < shortest - slack(last) and any(is_silence(interval.label) for interval in ordered):
        raise LabelsStopEarly(mismatch)

"""What the quality check found."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import product
from pathlib import Path

import numpy as np

from aaitk.errors import counted
from aaitk.io.columns import as_text
from aaitk.io.delimited import write_cells
from aaitk.io.interval import Interval

EXAMPLES, MOST_NAMES = 3, 6  # of each kind, in the summary
THROUGHOUT = ((0.0, math.inf),)  # as `unusable`: all of each of the subject's utterances


class Kind(Enum):
    """In the summary's order: the faults that spoil a whole speaker come first."""

    GEOMETRY = "unlikely unit, axes or channels"
    LAG = "audio-to-EMA lag"
    HEAD = "head movement"
    DEAD = "dead channel"
    TWO_PLACES = "coil in two places"
    DISPLACED = "displaced coil"
    STEP = "re-attached or shifted coil"
    SPIKE = "spike"
    DROPOUT = "dropout"
    LENGTH = "unequal lengths"
    LABELS = "labels do not fit the audio"
    CLIPPING = "clipped audio"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    subject: str  # an utterance, or a speaker when it holds for all that they said
    detail: str
    sensor: str = ""  # none when it holds for all
    unusable: tuple[tuple[float, float], ...] = ()  # (start, end) in seconds from the first sample


@dataclass(frozen=True)
class QualityReport:
    findings: list[Finding]
    durations: dict[str, dict[str, float]]  # speaker -> utterance -> seconds of EMA
    centres: dict[str, dict[str, np.ndarray]]  # speaker -> sensor -> (their utterances, 3) median positions, mm

    @classmethod
    def joined(cls, reports: Sequence["QualityReport"]) -> "QualityReport":
        return cls(
            [finding for report in reports for finding in report.findings],
            {speaker: own for report in reports for speaker, own in report.durations.items()},
            {speaker: own for report in reports for speaker, own in report.centres.items()},
        )

    def of_kind(self, kind: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind is kind]

    def ruinous(self) -> list[Finding]:
        """The findings that leave nothing of a speaker to learn from."""
        return [f for f in self.findings if f.subject in self.durations and f.unusable == THROUGHOUT and not f.sensor]

    def stretches(self) -> Iterator[tuple[Finding, str, Interval]]:
        """Each masked stretch, labelled with its sensor, after its finding and its utterance."""
        speakers = {utterance: speaker for speaker, own in self.durations.items() for utterance in own}
        for finding in self.findings:
            for utterance in self.durations.get(finding.subject, [finding.subject]) if finding.unusable else ():
                speaker = speakers[utterance]
                sensors = [finding.sensor] if finding.sensor else self.centres[speaker]
                for (start, end), sensor in product(finding.unusable, sensors):
                    yield finding, utterance, Interval(start, min(end, self.durations[speaker][utterance]), sensor)

    def unusable(self) -> dict[str, list[Interval]]:
        stretches: dict[str, set[Interval]] = defaultdict(set)
        for _, utterance, stretch in self.stretches():
            stretches[utterance].add(stretch)
        return {utterance: sorted(intervals) for utterance, intervals in sorted(stretches.items())}

    def masks(self) -> dict[str, str]:
        """The utt2masked table."""
        rows = self.unusable().items()
        return {name: " ".join(f"{sensor} {start:.3f} {end:.3f}" for start, end, sensor in own) for name, own in rows}

    def summary(self) -> str:
        utterances = sum(map(len, self.durations.values()))
        checked = f"Checked {counted(utterances, 'utterance')} of {counted(len(self.centres), 'speaker')}"
        if not self.findings:
            return f"{checked}: nothing found."
        lines = [f"{checked}:", *(line for kind in Kind for line in self._summarise(kind))]
        if masked := len(self.unusable()):
            lines += [f"Masks cover stretches of {counted(masked, 'utterance')}: these are not trained on or measured."]
        if ruined := dict.fromkeys(finding.subject for finding in self.ruinous()):
            lines.append(f"Nothing of {', '.join(ruined)} will be trained on until this is corrected.")
        return "\n".join(lines)

    def _summarise(self, kind: Kind) -> Iterator[str]:
        if not (found := self.of_kind(kind)):
            return
        subjects = Counter("speaker" if name in self.centres else "utterance" for name in {f.subject for f in found})
        extent = " and ".join(counted(number, noun) for noun, number in sorted(subjects.items()))
        yield f"  {kind.value}: {extent}{', masked' if any(finding.unusable for finding in found) else ''}"
        for finding in found[:EXAMPLES]:
            yield f"    {finding.subject} {finding.sensor}".rstrip() + f": {finding.detail}"
        if rest := found[EXAMPLES:]:
            names = list(dict.fromkeys(finding.subject for finding in rest))
            yield f"    and {len(rest)} more" + (f", in {' '.join(names)}" if len(names) <= MOST_NAMES else "")

    def write_findings(self, path: Path) -> None:
        """Every finding, as CSV."""
        rows = [["kind", "subject", "sensor", "detail", "masked_s"]]
        for finding in (finding for kind in Kind for finding in self.of_kind(kind)):
            spans = " ".join(f"{start:.3f}-{end:.3f}" for start, end in finding.unusable)
            masked = "all" if finding.unusable == THROUGHOUT else spans
            rows.append([finding.kind.value, finding.subject, finding.sensor, finding.detail, masked])
        write_cells(path, ([*map(as_text, row)] for row in rows))

"""What the quality check found."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np

from aaitk.io.atomic import whole_file
from aaitk.io.interval import Interval
from aaitk.io.trajectories import as_text
from aaitk.plural import counted

EXAMPLES, MOST_NAMES = 3, 6  # of each kind, in the summary


class Kind(Enum):
    """In the summary's order: the faults that spoil a whole speaker come first."""

    GEOMETRY = "unlikely unit or axes"
    LAG = "audio-to-EMA lag"
    DEAD = "dead channel"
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
    sensor: str = ""
    unusable: tuple[tuple[float, float], ...] = ()  # (start, end) in seconds


@dataclass(frozen=True)
class QualityReport:
    utterances: int
    findings: list[Finding]
    centres: dict[str, dict[str, np.ndarray]]  # speaker -> sensor -> (their utterances, 3) median positions, mm

    def of_kind(self, kind: Kind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind is kind]

    def masks(self) -> dict[str, str]:
        """The utt2masked table."""
        stretches: dict[str, list[Interval]] = {}
        for finding in self.findings:
            for start, end in finding.unusable:
                stretches.setdefault(finding.subject, []).append(Interval(start, end, finding.sensor))
        return {
            utterance: " ".join(f"{sensor} {start:.3f} {end:.3f}" for start, end, sensor in sorted(set(intervals)))
            for utterance, intervals in sorted(stretches.items())
        }

    def summary(self) -> str:
        checked = f"Checked {counted(self.utterances, 'utterance')} of {counted(len(self.centres), 'speaker')}"
        if not self.findings:
            return f"{checked}: nothing found."
        lines = [f"{checked}:", *(line for kind in Kind for line in self._summarise(kind))]
        if masked := len(self.masks()):
            lines.append(f"Masks cover stretches of {counted(masked, 'utterance')}, for training only.")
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
        with whole_file(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["kind", "subject", "sensor", "detail", "masked_s"])
            for kind in Kind:
                for finding in self.of_kind(kind):
                    masked = " ".join(f"{start:.3f}-{end:.3f}" for start, end in finding.unusable)
                    writer.writerow(map(as_text, [kind.value, finding.subject, finding.sensor, finding.detail, masked]))

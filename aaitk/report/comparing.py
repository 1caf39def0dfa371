"""Making two tracks comparable: bringing them into one mouth, and matching their timing."""

from dataclasses import dataclass, field, replace

import numpy as np

from aaitk.dsp.clock import FRAME_RATE
from aaitk.ema.anatomy import TONGUE
from aaitk.ema.palate import Palate
from aaitk.ema.signals import signals_of
from aaitk.ema.tract_variables import CONSTRICTIONS
from aaitk.report.matching import match
from aaitk.report.scene import Scene
from aaitk.trajectories import Trajectories, unit_of

# In one mouth, a signal's means in two tracks differ by less than this.
SAME_SPEECH_MM, OTHER_SPEECH_MM = 5, 15


@dataclass(frozen=True)
class Shift:
    """What is added to each signal of a track, to bring it into another mouth. Sizes and speeds stay as they are."""

    mm: dict[str, float] = field(default_factory=dict)

    @classmethod
    def between(cls, track: Trajectories, reference: Trajectories, tolerance_mm: float = SAME_SPEECH_MM) -> "Shift":
        """It gives each signal the reference's mean. It is none if the two lie in one mouth."""
        own, theirs = _means(track), _means(reference)
        mm = {name: theirs[name] - own[name] for name in own if name in theirs}
        return cls(mm if any(abs(each) > tolerance_mm for each in mm.values()) else {})

    def of(self, signal: str) -> float:
        return self.mm.get(signal, 0.0)

    def palate(self, palate: Palate | None) -> Palate | None:
        """Moved with the tongue."""
        moves = [(self.of(f"{sensor}_x"), self.of(f"{sensor}_y")) for sensor in TONGUE if f"{sensor}_y" in self.mm]
        return replace(palate, points=palate.points + np.mean(moves, axis=0)) if palate and moves else palate

    def remarks(self, subject: str, reference: str) -> list[str]:
        if not self.mm:
            return []
        most = max(map(abs, self.mm.values()))
        return [
            f"{subject} shifted by up to {most:.0f} mm, so that each signal has the same mean as in {reference}: "
            "compare movements, not positions."
        ]


def _means(track: Trajectories) -> dict[str, float]:
    """Of the signals that depend on the mouth. A constriction counts from the palate in any."""
    return {
        name: float(np.nanmean(values))
        for name, values in signals_of(track, 0).items()
        if unit_of(name) == "mm" and name not in CONSTRICTIONS and np.isfinite(values).any()
    }


def compared(scene: Scene, other: Scene, one_mouth: bool = False) -> Scene:
    """`scene` with a second recording, which is brought into its mouth unless the two are known to share one."""
    tracks = [Trajectories(each.predicted, tuple(each.channels), FRAME_RATE) for each in (other, scene)]
    shift = Shift() if one_mouth else Shift.between(tracks[0], tracks[1], OTHER_SPEECH_MM)
    offsets = np.array([shift.of(name) for name in other.channels], np.float32)
    if shift.mm:
        other = replace(other, predicted=other.predicted + offsets, palate=shift.palate(other.palate), head=None)
    remarks = [*scene.remarks, *shift.remarks(f"{other.title} is", scene.title)]
    return replace(scene, other=other, match=match(scene, other), remarks=remarks)

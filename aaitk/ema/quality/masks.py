"""The check that one talker's measured recordings get wherever they are cleaned, measured or scored."""

import logging
from collections.abc import Iterable, Mapping

import numpy as np

from aaitk.ema.anatomy import anatomy_doubts, centre
from aaitk.ema.quality.check import check_coils
from aaitk.ema.quality.findings import Finding, Kind, QualityReport
from aaitk.ema.quality.placement import DISPLACED_MM, Placement, Whereabouts
from aaitk.errors import AaitkError, option
from aaitk.io.interval import Interval
from aaitk.io.sweep import ARTICULATORS
from aaitk.trajectories import Trajectories

logger = logging.getLogger(__name__)

SAME_PLACE_MM = 6  # a coil's median position varies at least so much with what is said
MOST_ASTRAY = 0.25  # of one visit's recordings


def find_masks(
    talker: str, tracks: Iterable[tuple[str, Trajectories]], may_be_several: bool = False, must_be_one: bool = False
) -> dict[str, list[Interval]]:
    """Each recording's faulty stretches, for `without_stretches`. They are logged; what spoils all is refused.

    Args:
        talker: the name for messages.
        tracks: each recording with its name, in the order of the visit. None is kept in memory.
        may_be_several: only their folder says that the tracks are of one talker's visit.
        must_be_one: they will share a palate, or a map for rebuilding.
    """
    faults, places = [], {}
    for name, track in tracks:
        found, places[name], _ = check_coils(name, track)
        faults += found
    if not places:
        return {}
    report = _placed(talker, places, faults)
    if may_be_several and (stranger := _stranger(talker, report)):
        doubt = f"{talker} may hold several talkers or visits, since the sensors of {stranger} lie elsewhere"
        remedy = f"keep each visit in a folder of its own, or name the visits with {option('utt2spk')}"
        if must_be_one:
            raise AaitkError(f"{doubt}; {remedy}")
        logger.warning("%s. Each recording is checked alone, which can miss a loose coil; %s", doubt, remedy)
        report = QualityReport.joined([_placed(name, {name: place}, []) for name, place in places.items()])
        report.findings.extend(faults)
    if ruinous := report.ruinous():
        raise AaitkError(f"{ruinous[0].subject}: {ruinous[0].detail}")
    for finding in report.findings:
        if finding.unusable or finding.kind in (Kind.HEAD, Kind.STEP):
            what = " ".join(filter(None, [finding.subject, finding.sensor, f"({finding.kind.value})"]))
            logger.warning("%s %s: %s", "Masked" if finding.unusable else "warning:", what, finding.detail)
    masks = report.unusable()
    return {
        name: [Interval(place.start + a, place.start + b, sensor) for a, b, sensor in masks.get(name, ())]
        for name, place in places.items()
    }


def _placed(talker: str, places: Mapping[str, Whereabouts], faults: list[Finding]) -> QualityReport:
    placement = Placement(talker, places, ())
    durations = {name: each.duration for name, each in places.items()}
    return QualityReport([*faults, *placement.findings()], {talker: durations}, {talker: placement.centres})


def _stranger(talker: str, report: QualityReport) -> str | None:
    """A recording whose displaced coil may as well be a sound coil in another mouth.

    Coils come loose by as little as mouths differ. So unless anatomy blames the coil, the recording's other coils
    must be in their usual places, and most recordings must agree on those.
    """
    centres = {sensor: rows for sensor, rows in report.centres[talker].items() if sensor in ARTICULATORS}
    offsets = {sensor: np.linalg.norm(rows - centre(rows), axis=1) for sensor, rows in centres.items()}
    is_settled = np.mean(np.any([each > DISPLACED_MM for each in offsets.values()], axis=0)) <= MOST_ASTRAY
    rows, displaced = {name: row for row, name in enumerate(report.durations[talker])}, report.of_kind(Kind.DISPLACED)
    sound = np.delete(np.array(list(offsets.values())), [rows[each.subject] for each in displaced], axis=1)
    usual = np.nanmax(sound, initial=SAME_PLACE_MM)
    for finding in displaced:
        row = rows[finding.subject]
        blamed = {doubt.sensor for doubt in anatomy_doubts({sensor: own[row] for sensor, own in centres.items()})}
        moved = {sensor for sensor, own in offsets.items() if own[row] > usual} - blamed - {finding.sensor}
        if finding.sensor not in blamed and (moved or not is_settled):
            return finding.subject
    return None

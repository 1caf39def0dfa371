"""One HTML file that plays a scene, and needs nothing else. The scripts in viewer/ draw it."""

import io
import json
import zlib
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np
import soundfile

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.io.atomic import write_text
from aaitk.io.overwrite import guarded, samples_source
from aaitk.report.midsagittal import Midsagittal
from aaitk.report.scene import ASPECTS, LANDMARKS, LIP_SIGNALS, REBUILT_COLOUR, Scene, colour, parts, spelt_out, unit

# They share one scope, and the last opens the page.
SCRIPTS = "take pair canvas viewport spectrogram rows plots pointer player readout tract pane snapshot viewer controls"
GAP = -(2**31)  # among packed values
TIME_STEP_S = 1e-5


def write_page(scene: Scene, path: Path, *, overwrite: bool = False) -> None:
    def asset(name: str) -> str:
        return (files("aaitk.report") / "viewer" / name).read_text(encoding="utf-8")

    knots, by, doubt = scene.match or (None, "sound", "")
    match = {"knots": None if knots is None else knots.T.tolist(), "by": by, "isDoubted": bool(doubt)}
    takes = [_describe_take(each) for each in (scene, scene.other) if each]
    # The user's text enters the page only as JSON, which without "<" cannot end its element.
    data = json.dumps({"takes": takes, "match": match}, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    script = "\n".join(asset(f"{name}.js") for name in SCRIPTS.split())
    page = Template(asset("page.html")).substitute(style=asset("page.css"), scene=data, script=script)
    with guarded("view", [path], [samples_source(scene.audio)], overwrite=overwrite):
        write_text(path, page)


def _describe_take(scene: Scene) -> dict[str, object]:
    """As take.js reads it."""
    phones = set(scene.phones or ())
    return {
        "title": scene.title,
        "note": scene.note,
        "remarks": scene.all_remarks,
        "palateRemark": scene.palate_remark,
        "kind": scene.kind,
        "rebuiltColour": REBUILT_COLOUR,
        "start": float(scene.start),
        "end": float(scene.end),
        "audio": _flac(scene.audio),
        "times": packed(scene.times, TIME_STEP_S),
        "channels": [_describe_channel(scene, name) for name in scene.channel_order],
        "shown": scene.shown_signals,
        "areChosen": bool(scene.signals),
        "tiers": [
            {
                "name": name,
                "arePoints": are_points,
                "holdsPhones": bool(labels) and phones.issuperset(labels),
                "labels": [(float(a), float(b), text) for a, b, text in labels if b >= scene.start and a <= scene.end],
            }
            for name, labels, are_points in scene.all_tiers
        ],
        "landmarks": LANDMARKS,
        "tokens": [each._asdict() | {"times": np.round(each.times, 4).tolist()} for each in scene.gestures],
        "sensors": {name: spelt_out(name) for name in scene.sensors},
        "mouth": Midsagittal.of(scene).describe(scene) if scene.sensors else None,
    }


def _describe_channel(scene: Scene, name: str) -> dict[str, object]:
    sensor, aspect = parts(name)
    series = {"predicted": scene.predicted, "measured": scene.measured, "deviation": scene.deviation}
    return {
        "name": name,
        "words": spelt_out(name),
        "group": spelt_out(sensor) if aspect else "lips" if name in LIP_SIGNALS else "other",
        "aspect": ASPECTS.get(aspect, spelt_out(name)),
        "unit": unit(name),
        "colour": colour(name),
        "rebuilt": scene.rebuilt_stretches(name),
    } | {kind: packed(scene.column(name, values)) for kind, values in series.items()}


def packed(values: np.ndarray, step: float | None = None) -> dict[str, object] | None:
    """(frames,) values as whole steps above the least, whose differences compress well. None if all is gap."""
    known = np.isfinite(values)
    if not known.any():
        return None
    least = np.floor(values[known].min())
    spread = max(np.ptp(values[known]), 0.01)
    step = max(step or min(10 ** np.floor(np.log10(spread / 2000)), 0.1), spread / 1e9)
    steps = np.where(known, np.rint((values - least) / step), GAP).astype(np.int64)
    differences = np.diff(steps, prepend=0).astype("<i4")  # they may wrap round, as their sums then do
    return {"least": float(least), "step": float(step), "data": b64encode(zlib.compress(differences.data, 4)).decode()}


def _flac(audio: np.ndarray) -> str:
    """Without loss, since the page draws its waveform and its spectrogram from it."""
    file = io.BytesIO()
    soundfile.write(file, audio * (0.9 / max(np.abs(audio).max(), 1e-3)), SAMPLE_RATE, "PCM_16", format="FLAC")
    return b64encode(file.getvalue()).decode()

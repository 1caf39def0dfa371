"""One HTML file that plays a scene, and needs nothing else."""

import base64
import io
import json
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np
import soundfile
from PIL import Image

from aaitk.dsp.clock import SAMPLE_RATE
from aaitk.report.midsagittal import describe_mouth
from aaitk.report.scene import Scene, colour, spectrogram, unit
from aaitk.storage.atomic import write_text
from aaitk.storage.overwrite import guarded, samples_source

SCRIPTS = ("canvas.js", "tract.js", "timeline.js", "player.js")


def write_page(scene: Scene, path: Path, *, overwrite: bool = False) -> None:
    def asset(name: str) -> str:
        return (files("aaitk.report") / "viewer" / name).read_text(encoding="utf-8")

    # The user's text enters the page only as JSON, which without "<" cannot end its element.
    data = json.dumps(describe(scene), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    template = Template(asset("page.html"))
    page = template.substitute(style=asset("page.css"), scene=data, script="\n".join(map(asset, SCRIPTS)))
    with guarded("view", [path], [samples_source(scene.audio)], overwrite=overwrite):
        write_text(path, page)


def describe(scene: Scene) -> dict[str, object]:
    """The scene as the page's scripts read it."""
    return {
        "title": scene.title,
        "note": scene.note,
        "start": scene.start,
        "end": scene.end,
        "audio": audio_uri(scene.audio),
        "spectrogram": spectrogram_uri(scene.audio),
        "phones": [[float(start), float(end), label] for start, end, label in scene.phones or []],
        "times": rounded(scene.times),
        "channels": [
            {
                "name": name,
                "unit": unit(name),
                "colour": colour(name),
                "range": scene.value_range(name),
                "predicted": rounded(scene.column(name, scene.predicted)),
                "measured": rounded(scene.column(name, scene.measured)),
                "deviation": rounded(scene.column(name, scene.deviation)),
            }
            for name in scene.channel_order
        ],
        "sensors": scene.sensors,
        "mouth": describe_mouth(scene),
    }


def rounded(values: np.ndarray) -> list:
    """Short numbers for JSON, with null for a gap. Values that are all gap become an empty list."""
    known = np.isfinite(values)
    return np.where(known, values.astype(float).round(4), np.array(None)).tolist() if known.any() else []


def audio_uri(audio: np.ndarray) -> str:
    file = io.BytesIO()
    soundfile.write(file, 0.9 * audio / max(np.abs(audio).max(), 1e-3), SAMPLE_RATE, "PCM_16", format="WAV")
    return data_uri("audio/wav", file)


def spectrogram_uri(audio: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(spectrogram(audio)).save(file, "PNG")
    return data_uri("image/png", file)


def data_uri(media_type: str, file: io.BytesIO) -> str:
    return f"data:{media_type};base64,{base64.b64encode(file.getvalue()).decode()}"

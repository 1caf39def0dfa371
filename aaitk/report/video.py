"""A scene as a video with its sound, for slides: H.264 and AAC in MP4, which presentation programs play."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aaitk.audio.media import OUR_VIDEO
from aaitk.dsp.clock import FRAME_LENGTH, SAMPLE_RATE
from aaitk.io.interval import clip_ordered
from aaitk.report.figure import caption, draw_timeline, drawing, entry, legend_entries, shortened
from aaitk.report.head_drawing import IDLE
from aaitk.report.midsagittal import OTHER_COLOUR
from aaitk.report.mouth_plot import FAINT, INK, STILL, MouthPlot
from aaitk.report.scene import SENSOR_NAMES, Scene, colour, spelt_out

WIDTH, HEIGHT, DPI = 1280, 720, 100
FRAMES_A_SECOND = 50  # so that no closure falls between two
AUDIO_RATE = 48000  # PowerPoint and QuickTime are surest of it
PAGE_SECONDS = 3  # at most, in the plots at one time
MOST_TIERS, MOST_SIGNALS = 5, 5
CURSOR = "#cf222e"
PLOTS = {"left": 0.655, "right": 0.98, "bottom": 0.25, "top": 0.95, "hspace": 0.12}  # shares of the picture
# The colours are converted as BT.709 and marked so, or players would differ in them.
ENCODER = {"preset": "ultrafast", "crf": "23", "x264-params": "colorprim=bt709:transfer=bt709:colormatrix=bt709"}
TO_VIDEO: dict = {"format": "yuv420p", "dst_colorspace": "ITU709", "dst_color_range": "MPEG"}
TO_VIDEO["interpolation"] = "FAST_BILINEAR"  # only the colours are scaled, so no line is blurred by it


def write_video(scene: Scene, path: Path, *, overwrite: bool = False) -> None:
    with (
        drawing(scene, path, 9, overwrite) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", {"movflags": "+faststart"}) as file,
    ):
        file.metadata["comment"] = OUR_VIDEO
        video = file.add_stream("libx264", FRAMES_A_SECOND, ENCODER, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p")
        sound = file.add_stream("aac", AUDIO_RATE, layout="mono")
        samples = (0.9 * scene.audio / max(np.abs(scene.audio).max(), 1e-3)).astype(np.float32)
        step, converter = SAMPLE_RATE // FRAMES_A_SECOND, VideoReformatter()
        for number, picture in enumerate(pictures(scene)):
            frame = converter.reformat(av.VideoFrame.from_numpy_buffer(picture, "rgba"), **TO_VIDEO)
            chunk = av.AudioFrame.from_ndarray(samples[None, number * step : (number + 1) * step], "fltp", "mono")
            frame.pts, chunk.pts, chunk.sample_rate = number, number * step, SAMPLE_RATE
            file.mux([*video.encode(frame), *sound.encode(chunk)])
        file.mux([*video.encode(), *sound.encode()])


def pictures(scene: Scene) -> Iterator[np.ndarray]:
    """(HEIGHT, WIDTH, 4) RGBA, each of the middle of the time for which it is shown. The next one overwrites it."""
    count = -(-len(scene.audio) * FRAMES_A_SECOND // SAMPLE_RATE)
    times = np.minimum(scene.start + (np.arange(count) + 0.5) / FRAMES_A_SECOND, scene.end)
    frames = _frames_at(scene, times)
    other_frames = _frames_at(scene.other, scene.counterparts(times)) if scene.other else [-1] * count

    figure = Figure((WIDTH / DPI, HEIGHT / DPI), DPI)
    figure.subplots_adjust(**PLOTS)
    canvas, mouth = FigureCanvasAgg(figure), _draw_still_parts(figure, scene)
    figure.add_artist(cursor := Line2D([], [], color=CURSOR, linewidth=1.3, animated=True))
    phone = figure.text(0.5, 0.86, "", size=26, weight="bold", ha="center", animated=True)
    phones = [each for each in scene.phones or [] if each.label]  # one talker's pause lasts while another speaks
    pages = int(np.ceil((scene.end - scene.start) / PAGE_SECONDS))
    for page in np.array_split(np.arange(count), pages):
        first, last = scene.start + (page[0] + np.array([0, len(page)])) / FRAMES_A_SECOND
        last = max(last, first + FRAME_LENGTH / SAMPLE_RATE)
        tiers, signals = scene.all_tiers[:MOST_TIERS], scene.signals or scene.shown_signals[:MOST_SIGNALS]
        inches = (PLOTS["right"] - PLOTS["left"]) * WIDTH / DPI
        plots = draw_timeline(figure, scene, (first, last), tiers, signals, inches)
        if mouth:
            mouth.marks = [part for name, part in mouth.own.parts(None).items() if name.startswith(STILL)]
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        # Text is slow to draw, so the names are kept as pixels.
        boxes = [name.get_bbox_patch() for name in figure.axes[0].texts] if mouth else []
        names = [canvas.copy_from_bbox(box.get_window_extent().padded(1)) for box in boxes if box]
        for number in page:
            canvas.restore_region(background)
            across = np.interp(times[number], (first, last), (PLOTS["left"], PLOTS["right"]))
            cursor.set_data([across, across], [PLOTS["bottom"], PLOTS["top"]])
            now = clip_ordered(phones, times[number], times[number] + 0.002)
            phone.set_text(shortened(now[0].label, 6) if now else "")
            if mouth:
                mouth.marks = list(mouth.moment(frames[number], other_frames[number]))
            for artist in filter(None, [cursor, phone, mouth]):
                figure.draw_artist(artist)
            for name in names:
                canvas.restore_region(name)
            yield np.asarray(canvas.buffer_rgba())
        for axes in plots:
            axes.remove()


def _frames_at(scene: Scene, times: np.ndarray) -> list[int]:
    """The nearest to each time; -1 where the trajectories do not reach."""
    nearest = np.rint(np.interp(times, scene.times, np.arange(len(scene.times)))).astype(int)
    is_near = np.abs(scene.times[nearest] - times) <= np.diff(scene.times[:2]).max(initial=1 / FRAMES_A_SECOND)
    return np.where(is_near, nearest, -1).tolist()


def _draw_still_parts(figure: Figure, scene: Scene) -> MouthPlot | None:
    figure.text(0.015, 0.975, shortened(scene.title, 55), size=15, weight="bold", va="top")
    key, mouth = [entry("now", CURSOR, marker="|", ls=""), *legend_entries(scene)], None
    sentences = [caption(scene)]
    if scene.sensors:
        axes = figure.add_axes((0.015, 0.19, 0.45, 0.73))
        axes.set_axis_off()
        mouth = MouthPlot(axes, scene, weight=1.3, letter=10)
        key += [entry("sensor, with its last 120 ms", colour("TT"), marker="o")]
        key += [entry("measured sensor", INK, marker="o", mfc="none", ls="")] * (scene.measured is not None)
        key += [entry("other's sensor", OTHER_COLOUR, marker="s", mfc="white", ls="")] * bool(scene.other)
        key += [entry("lip or tongue with no data", IDLE[0], lw=6)]
        sentences += [
            mouth.mouth.caption(scene),
            *(f"{s}: {spelt_out(s)}." for s in scene.sensors if s in SENSOR_NAMES),
        ]
    figure.legend(handles=key, loc="upper left", bbox_to_anchor=(0.01, 0.185), ncols=6, frameon=False, fontsize=8)
    words = " ".join(sentences).strip()
    size = min(8, 8 * (780 / max(len(words), 1)) ** 0.5)  # so that none of it is left out
    figure.text(0.015, 0.01, textwrap.fill(words, round(1640 / size)), size=size, color=FAINT)
    return mouth

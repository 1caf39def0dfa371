"""The head, judged by the shapes that are drawn, on made sensors and on real speech."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import soundfile
from matplotlib.path import Path
from scenes import PLACES, crossings, moving_scene
from scipy.signal import resample_poly

import aaitk
from aaitk.audio.reading import Reader
from aaitk.corpora.stem_e2va import LAYOUT
from aaitk.ema.palate import Palate, read_palate
from aaitk.io.interval import Interval
from aaitk.report import viewing
from aaitk.report.anatomy import fit_head, paths_in
from aaitk.report.midsagittal import Midsagittal, xy
from aaitk.report.sounds import Sounds
from aaitk.report.viewing import view

heard = Sounds().or_heard


def describe_mouth(scene):
    return Midsagittal.of(scene).describe(scene)


def shapes_at(head, paths, frame, sounds=Sounds()):  # noqa: B008
    pose = head.pose({s: path[frame : frame + 1] for s, path in paths.items()}, sounds, np.array([frame / 100]))[0]
    return {outline.name: outline.at(pose) for outline in head.outlines}


def lip_gap(head, paths, frame):
    """The mm between the drawn lips; 0 if they overlap."""
    shapes = shapes_at(head, paths, frame)
    upper, lower = shapes["upper lip"], shapes["lower lip"]
    return 0 if Path(xy(upper)).intersects_path(Path(xy(lower))) else np.abs(upper[:, None] - lower).min()


def meet(shapes, one, other):
    return Path(xy(shapes[one])).intersects_path(Path(xy(shapes[other])), filled=False)


def paths_of(track):
    return paths_in({name: track[name] for name in track.channels})


def made(sensors=tuple(PLACES)):
    scene = moving_scene(sensors)
    paths = scene.paths(scene.predicted)
    return fit_head(paths, scene.times), paths


@pytest.fixture(scope="module")
def stem(real_data):
    """Gives the paths, times and audio of recordings joined end to end, as measured or as predicted."""
    general = aaitk.load("general")

    def joined(pattern, predicted=False):
        takes = []
        for file in sorted((real_data / "stem_e2va/matfiles").glob(f"{pattern}.mat")):
            audio = np.concatenate(list(Reader(file.parents[1] / f"wavfiles/{file.stem}.wav", quiet=True).blocks()))
            track = general.invert(audio, 16000) if predicted else aaitk.read_ema(file, LAYOUT)
            times = np.arange(len(audio) // 160) / 100
            takes.append(({s: np.interp(times, track.times, path) for s, path in paths_of(track).items()}, audio))
        paths = {sensor: np.concatenate([own[sensor] for own, _ in takes]) for sensor in takes[0][0]}
        audio = np.concatenate([audio[: len(audio) // 160 * 160] for _, audio in takes])
        return paths, np.arange(len(audio) // 160) / 100, audio

    return joined


@pytest.mark.parametrize("predicted", [False, True])
@pytest.mark.parametrize("pattern", ["DPMNE03", "DPMNE0[3-9]"])
def test_real_lips_shut_for_m_and_open_for_vowels(stem, pattern, predicted):
    """The text is "ta mei ge zhou mo dou hui dao na qu yi tang"."""
    paths, times, audio = stem(pattern, predicted)
    head = fit_head(paths, times, heard(audio))
    assert [min(lip_gap(head, paths, m + late) for late in range(3 if predicted else 1)) for m in (71, 129)] == [0, 0]
    assert min(lip_gap(head, paths, frame) for frame in (52, 225, 300)) > 8
    assert min(lip_gap(head, paths, frame) for frame in (85, 113, 143, 255)) > 0


@pytest.mark.parametrize("predicted", [False, True])
def test_real_lips_stay_open_in_a_clip_with_no_labial(stem, predicted):
    paths, times, audio = stem("DPMNE03", predicted)
    clip = slice(185, 310)  # "dao na qu yi tang"
    paths = {sensor: path[clip] for sensor, path in paths.items()}
    head = fit_head(paths, times[clip] - times[clip.start], heard(audio[160 * clip.start : 160 * clip.stop]))
    assert min(lip_gap(head, paths, frame) for frame in range(0, 125, 3)) > 0


@pytest.mark.parametrize("sound", ["none", "silence", "hiss", "narrow band"])
def test_measured_lips_shut_whatever_the_audio_holds(stem, sound):
    paths, times, audio = stem("DPMNE03")
    hiss, narrow = np.random.default_rng(0).normal(0, 0.1, len(audio)), resample_poly(resample_poly(audio, 1, 2), 2, 1)
    head = fit_head(
        paths, times, heard({"none": audio[:0], "silence": 0 * audio, "hiss": hiss, "narrow band": narrow}[sound])
    )
    assert [lip_gap(head, paths, frame) == 0 for frame in (52, 71, 129, 255)] == [False, True, True, False]


def test_a_clip_may_start_with_its_only_closure(stem):
    paths, times, audio = stem("DPMNE03")
    paths = {sensor: path[72:115] for sensor, path in paths.items()}  # "mei ge zh"
    assert lip_gap(fit_head(paths, times[:43], heard(audio[160 * 72 : 160 * 115])), paths, 0) == 0


def test_a_leap_of_a_lip_coil_hides_no_closure(stem):
    paths, times, audio = stem("DPMNE03")
    paths["LL"][200:205] -= 300j
    assert lip_gap(fit_head(paths, times, heard(audio)), paths, 129) == 0


def test_a_held_vowel_is_wide_open(stem):
    paths, times, audio = stem("DPMNE03")
    held = {sensor: np.full(100, path[52]) for sensor, path in paths.items()}
    assert lip_gap(fit_head(held, times[:100], heard(np.tile(audio[7700:9300], 10))), held, 50) > 5


@pytest.mark.parametrize("pattern", ["DPM[NM][EJ]*", "CXYFNE*", "JJWMNE*"])
def test_a_long_recording_has_a_solid_palate_above_its_tongue(stem, pattern):
    paths, times, _ = stem(pattern)
    head = fit_head(paths, times)
    shapes = shapes_at(head, paths, 100)
    assert [crossings(shapes[name]) for name in ("upper head", "hard palate")] == [0, 0]
    tongue = np.concatenate([paths[sensor] for sensor in ("TT", "TB", "TD")])
    assert Path(xy(shapes["upper head"])).contains_points(xy(tongue)).mean() < 0.001
    assert np.abs(tongue[::5, None] - head.placed(head.roof)).min() < 1.5
    assert not any(crossings(shapes_at(head, paths, frame)["tongue"]) for frame in range(0, len(times), 97))


@pytest.mark.parametrize(
    ("ema", "palate"),
    [("en_mocha_fsew0", "mocha/fsew0_pal.dat"), ("en_xrmb_jw11", "xrmb/jw11_pal.dat")],
)
def test_a_traced_palate_is_the_roof(real_data, ema, palate):
    track = aaitk.read_ema(real_data / f"other_labs/{ema}.csv")
    trace, paths = read_palate(real_data / palate, [track]), paths_of(track)
    upper_head = shapes_at(fit_head(paths, track.times, palate=trace), paths, 200)["upper head"]
    assert np.abs((trace.points @ (1, 1j))[:, None] - upper_head).min(axis=1).max() < 0.3
    assert crossings(upper_head) == 0


@pytest.mark.parametrize("labels", ["T AA K AA T AA N AA S", "t a kʰ a t̪ a n a ʃ", "d a1 g a1 d a1 n a1 sh"])
@pytest.mark.parametrize("is_traced", [False, True])
def test_the_tongue_touches_in_stops_but_not_in_one_that_the_data_miss(labels, is_traced):
    """Each phone lasts 0.2 s. The tip hardly rises for the second t."""
    times = np.arange(180) / 100
    paths = {sensor: np.full(180, complex(*place)) for sensor, place in PLACES.items()}
    for sensor, heights in {"TT": [5, -6, -6, -6, -5, -6, 5, -6, 5], "TD": [0, 0, 8, 0, 0, 0, 0, 0, 0]}.items():
        paths[sensor] += 1j * np.interp(times, 0.1 + 0.2 * np.arange(9), heights)
    sounds = Sounds.of([Interval(n / 5, (n + 1) / 5, label) for n, label in enumerate(labels.split())])
    x = np.linspace(-5, -55, 26)
    trace = Palate(np.c_[x, np.interp(-x, [5, 20, 35, 55], [3, 9, 13, 12])], "trace") if is_traced else None
    head = fit_head(paths, times, sounds, trace)
    drawn = [shapes_at(head, paths, frame, sounds) for frame in range(10, 180, 20)]
    assert [meet(each, "tongue", "upper head") for each in drawn] == [1, 0, 1, 0, 0, 0, 1, 0, 0]
    assert [meet(each, "skull", "upper head") for each in drawn] == [1, 1, 1, 1, 1, 1, 0, 1, 1]  # the velum
    assert not is_traced or np.abs(head.placed(head.roof)[:, None] - trace.points @ (1, 1j)).min(axis=0).max() < 1e-6


def test_a_measured_d_touches_though_its_sensor_stays_low(real_data):
    scene = view(take := real_data / "hprc/F01_B01_S01_R01_N.mat", take)
    paths, touches = scene.paths(scene.predicted), []
    poses = scene.head.pose(paths, scene.sounds, scene.times)
    for seconds in (1.3, 1.4):  # "slid on"
        shapes = {each.name: each.at(poses[np.abs(scene.times - seconds).argmin()]) for each in scene.head.outlines}
        touches.append(meet(shapes, "tongue", "upper head"))
    assert touches == [True, False]


def test_a_part_has_the_head_and_the_values_of_the_whole(demo_corpus, tmp_path, monkeypatch):
    take = demo_corpus / "medium/medium_001.flac"
    monkeypatch.setattr(viewing, "LONG_S", 5)
    monkeypatch.setattr(viewing, "PIECE_S", 1)
    soundfile.write(tmp_path / "long.wav", audio := np.tile(soundfile.read(take)[0], 60), 16000)
    whole, part = (view(tmp_path / "long.wav", model="mini", **part) for part in ({}, {"start": 65, "end": 67}))
    assert len(audio) > 67 * 16000
    np.testing.assert_allclose(
        part.predicted, whole.predicted[np.isin(whole.times.round(4), part.times.round(4))], atol=0.01
    )
    first, second = map(describe_mouth, (whole, part))
    assert first["outlines"]
    assert [first[key] == second[key] for key in ("outlines", "view", "sensors", "moves")] == [True, True, True, False]


@pytest.mark.parametrize(
    "sensors", [subset for size in range(1, 7) for subset in combinations(PLACES, size)], ids="-".join
)
def test_any_sensors_have_a_head_that_they_lie_on(sensors):
    head, paths = made(sensors)
    shapes = shapes_at(head, paths, 30)
    assert np.isfinite(np.concatenate(list(shapes.values()))).all()
    for sensor in set(sensors) - {"LI"}:
        part, limit = {"UL": ("upper head", 2.5), "LL": ("lower head", 2.5)}.get(sensor, ("tongue", 2))
        assert np.abs(shapes[part] - paths[sensor][30]).min() < limit


@pytest.mark.parametrize("lost", PLACES)
def test_a_gap_in_one_sensor_leaves_the_rest_drawn(lost):
    head, paths = made()
    whole, broken = shapes_at(head, paths, 30), shapes_at(head, paths | {lost: paths[lost] * np.nan}, 30)
    assert max(np.abs(broken[name] - whole[name]).max() for name in whole) < 8
    for sensor in {"TT", "TB"} - {lost}:
        assert np.abs(broken["tongue"] - paths[sensor][30]).min() < 1e-6


@pytest.mark.parametrize(("tilt", "origin"), [(0.6, 150 - 80j), (-0.5, -30j)])
def test_the_head_follows_any_origin_and_tilt(tilt, origin):
    still = {sensor: np.full(10, complex(*place)) for sensor, place in PLACES.items()}
    moved = {sensor: path * np.exp(1j * tilt) + origin for sensor, path in still.items()}
    first, second = (shapes_at(fit_head(paths, np.arange(10) / 100), paths, 0) for paths in (still, moved))
    for name, points in first.items():
        np.testing.assert_allclose(second[name], points * np.exp(1j * tilt) + origin, atol=1e-5)


def test_the_leap_of_a_failing_coil_changes_neither_the_head_nor_the_view():
    scene = moving_scene()
    predicted = scene.predicted.copy()
    predicted[40, scene.channels.index("TB_y")] += 300
    sound, failing = Midsagittal.of(scene), Midsagittal.of(replace(scene, predicted=predicted))
    np.testing.assert_allclose([*failing.view, *failing.head.roof], [*sound.view, *sound.head.roof], atol=0.5)


def test_no_head_is_drawn_around_what_is_not_a_mouth():
    scene = moving_scene()
    for predicted in (scene.predicted - scene.predicted.mean(axis=0), scene.predicted * np.tile([-1, 1], 6)):
        assert describe_mouth(replace(scene, predicted=predicted))["outlines"] == []


def test_names_of_lips_that_lie_far_forward_are_in_view(real_data):
    track = aaitk.read_ema(real_data / "other_labs/de_ag501.csv")
    mouth = Midsagittal(fit_head(paths_of(track), track.times), paths_of(track))
    assert max(place.real for place in mouth.names.values()) + mouth.letter < mouth.view[2]


def test_names_of_sensors_in_one_place_do_not_overprint():
    mouth = Midsagittal(None, {name: np.array([0, 1 + 1j]) for name in ("TT", "TB", "TBL", "TBR", "left")})
    for first, second in combinations(mouth.names.values(), 2):
        assert abs((first - second).imag) > mouth.letter or abs((first - second).real) > 2.4 * mouth.letter


def test_the_caption_tells_unnamed_sensors_from_misplaced_ones():
    unnamed, named = (Midsagittal(None, {name: np.array([0, 1 + 1j])}).caption() for name in ("ch7", "TT"))
    assert "sensors=" in unnamed and "do not lie as in a mouth" in named


@pytest.mark.parametrize(
    ("alphabet", "labels", "shut", "apart"),
    [
        ("arpabet", "B M F T AA1 sil pau", "B M", "F T AA1"),
        ("ipa", "pʰ mː β w a", "pʰ mː", "β w a"),
        ("sampa", "p_h B t", "p_h", "B t"),
        ("sampa", "每 个 map", "", ""),
    ],
)
def test_only_phones_tell_whether_the_lips_meet(alphabet, labels, shut, apart):
    sounds = Sounds.of([Interval(n, n + 1, label) for n, label in enumerate(labels.split())], alphabet)
    assert [" ".join(labels.split()[start] for start, _ in spans) for spans in sounds[:2]] == [shut, apart]

"""Faults that spoil much or all of a speaker, planted in the demo corpus."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ema_corpus import demo_speaker

from aaitk.audio.reading import read_audio
from aaitk.ema.quality.check import Recorded, check_speaker
from aaitk.ema.quality.findings import Kind

FILES = range(16)


@cache
def clean(corpus):
    audio, tracks, _ = demo_speaker(corpus, "large")
    return [(read_audio(audio[key]), tracks[key]) for key in list(audio)[: len(FILES)]]


@pytest.fixture
def check(demo_corpus):
    """The report on speaker A, after `change(values)` has made the (samples, sensors, 2) positions of `files` anew."""

    def check(change, files=FILES, joined=False):
        recordings = clean(demo_corpus)
        if joined:
            sounds = [np.resize(sound, 160 * len(track.values)) for sound, track in recordings]
            values = np.concatenate([track.values for _, track in recordings])
            recordings = [(np.concatenate(sounds), replace(recordings[0][1], values=values))]
        changed = []
        for number, (sound, track) in enumerate(recordings):
            values = track.values.reshape(len(track.values), -1, 2).copy()
            values = change(values) if number in files else values
            track = replace(track, values=values.reshape(len(values), -1).astype(np.float32))
            changed.append(Recorded(f"{number:02}", sound, track))
        return check_speaker("A", changed)

    return check


SENSORS = ["TT", "TB", "TD", "UL", "LL", "LI"]  # as in the demo corpus


def moved(sensor, offset, samples=slice(None)):
    def change(values):
        values[samples, SENSORS.index(sensor)] += offset
        return values

    return change


def swapped(first, second):
    order = [SENSORS.index({first: second, second: first}.get(name, name)) for name in SENSORS]
    return lambda values: values[:, order]


def masked(report):
    return {(int(name), stretch.label) for name, stretches in report.unusable().items() for stretch in stretches}


@pytest.mark.parametrize(
    ("change", "milliseconds", "side"),
    [
        (lambda values: np.roll(values, 60, axis=0), 600, "late"),
        (lambda values: values[90:], 900, "early"),
        (lambda values: np.pad(values, ((500, 0), (0, 0), (0, 0)), mode="edge"), 5000, "late"),
    ],
)
def test_a_long_lag(check, change, milliseconds, side):
    report = check(change)
    (finding,) = report.of_kind(Kind.LAG)
    assert finding.detail.startswith(f"the EMA is about {milliseconds} ms {side}") and report.ruinous() == [finding]
    assert len(masked(report)) == len(FILES) * len(SENSORS) and "Nothing of A will be trained on" in report.summary()


def test_one_long_recording_whose_ema_is_seconds_early(check):
    (finding,) = check(lambda values: values[400:], joined=True).of_kind(Kind.LAG)
    assert finding.subject == "A" and "4000 ms early: add 4 to audio_offset_s" in finding.detail


def test_one_file_with_a_long_lag(check):
    report = check(lambda values: np.roll(values, 50, axis=0), files=[3])
    assert [(f.subject, f.detail) for f in report.of_kind(Kind.LAG)] == [("03", "the EMA is about 500 ms late")]
    assert masked(report) == {(3, sensor) for sensor in SENSORS}


def test_files_that_are_paired_wrongly(demo_corpus):
    sounds, tracks = zip(*clean(demo_corpus), strict=True)
    report = check_speaker("A", [Recorded(str(number), sounds[number], tracks[number - 1]) for number in FILES])
    (finding,) = report.ruinous()
    assert "which files are paired" in finding.detail


@pytest.mark.parametrize(("between", "within"), [(5, 4), (5, 0), (0, 5)])
def test_head_movement(check, between, within):
    rng = np.random.default_rng(0)

    def sway(values):
        times = np.arange(len(values))[:, None, None] / 100
        return values + rng.normal(0, between, 2) + within * np.sin(times * [2.5, 1.9] + rng.uniform(0, 6, 2))

    assert [(finding.kind, finding.subject) for finding in check(sway).findings] == [(Kind.HEAD, "A")]


@pytest.mark.parametrize(
    ("sensor", "offset", "files", "step"),
    [
        ("TT", (40, -50), FILES[5:], 5),
        ("TT", (40, -50), FILES[1:], 1),
        ("TD", (-10, -25), FILES[:12], 12),
        ("LL", (5, -30), FILES[3:], 3),
        ("UL", (15, 5), FILES[14:], 14),
        ("LI", (0, 90), FILES[14:], 14),
        ("TB", (200, 200), FILES[4:], 4),
    ],
)
def test_anatomy_says_which_side_of_a_step_is_bad(check, sensor, offset, files, step):
    report = check(moved(sensor, offset), files)
    assert masked(report) == {(number, sensor) for number in files}
    others = [(f.kind, int(f.subject), f.sensor) for f in report.findings if f.kind is not Kind.DISPLACED]
    assert others == [(Kind.STEP, step, sensor)] * (step > 1)


def test_where_anatomy_cannot_say_both_sides_are_kept_from_training(check):
    report = check(moved("UL", (15, 5)), FILES[8:])
    assert masked(report) == {(number, "UL") for number in FILES}
    others = [(f.kind, int(f.subject), f.sensor) for f in report.findings if f.kind is not Kind.TWO_PLACES]
    assert others == [(Kind.STEP, FILES[8], "UL")]  # which the picture marks, for the user to choose a side


@pytest.mark.parametrize("samples", [(-20, -10, 900, 910), (40, 60, 150, 170)])
def test_a_mouth_that_is_held_open_is_not_masked(check, samples):
    def yawn(values):
        opening = np.interp(np.arange(len(values)), samples, [0, 1, 1, 0])[:, None, None]
        return values + opening * np.outer([24, 20, 16, 0, 20, 18], [0, -1])

    assert not masked(check(yawn, [3]))


@pytest.mark.parametrize("step", [5, 11])
def test_a_small_step_near_an_end_is_placed_rightly(check, step):
    (finding,) = check(moved("LI", (5, 0)), FILES[step:]).findings
    assert (finding.kind, int(finding.subject), finding.unusable) == (Kind.STEP, step, ())


def test_a_coil_that_dangles_somewhere_else_in_each_file(check):
    rng = np.random.default_rng(0)
    report = check(lambda values: moved("TD", rng.normal((30, -70), 15))(values), FILES[4:])
    assert masked(report) == {(number, "TD") for number in FILES[4:]}


def test_a_second_coil_is_lost_after_the_first(check):
    numbers = iter(FILES[3:])
    report = check(
        lambda values: moved("UL", (0, -90 * (next(numbers) >= 6)))(moved("TT", (40, -50))(values)), FILES[3:]
    )
    assert masked(report) == {(number, "TT") for number in FILES[3:]} | {(number, "UL") for number in FILES[6:]}


def test_a_coil_that_was_never_in_place(check):
    report = check(moved("TT", (40, -50)))
    assert [(finding.kind, finding.sensor) for finding in report.findings] == [(Kind.GEOMETRY, "TT")]
    assert masked(report) == {(number, "TT") for number in FILES} and not report.ruinous()


@pytest.mark.parametrize(("offset", "second"), [((40, -50), 7.3), ((10, -35), 7.3), ((10, -35), 29.5)])
def test_a_coil_lost_within_one_long_recording(check, offset, second):
    report = check(moved("TT", offset, slice(round(100 * second), None)), joined=True)
    (stretches,) = report.unusable().values()
    times = np.arange(0, report.durations["A"]["00"] - 0.01, 0.01)
    is_masked = np.any([(start <= times) & (times <= end) for start, end, _ in stretches], axis=0)
    assert is_masked[times >= second].all() and not is_masked[times < second - 5].any()
    assert {stretch.label for stretch in stretches} == {"TT"}


def test_a_coil_that_lies_still_where_it_came_off(check):
    def jitter(values):
        values[:, 1] = values[0, 1] + np.random.default_rng(0).normal(0, 0.1, (len(values), 2))
        return values

    report = check(jitter, FILES[4:])
    assert masked(report) == {(number, "TB") for number in FILES[4:]}


@pytest.mark.parametrize("pair", [("UL", "LL"), ("TT", "TD"), ("TB", "TD"), ("LL", "LI"), ("TT", "LI")])
def test_swapped_channels(check, pair):
    (finding,) = check(swapped(*pair)).ruinous()
    assert "channels" in finding.detail
    assert masked(check(swapped(*pair), FILES[5:])) == {(number, name) for number in FILES[5:] for name in pair}


@pytest.mark.parametrize("factor", [0.001, 1 / 25.4, 0.1, 10, 100])
def test_other_units(check, factor):
    (finding,) = check(lambda values: values * factor).ruinous()
    assert "check the unit" in finding.detail
    report = check(lambda values: values * factor, FILES[5:])
    assert [int(finding.subject) for finding in report.of_kind(Kind.GEOMETRY)] == list(FILES[5:])
    assert masked(report) == {(number, sensor) for number in FILES[5:] for sensor in SENSORS}

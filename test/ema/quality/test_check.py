from dataclasses import replace

import numpy as np
import pytest
import soundfile
from ema_corpus import data_directory, demo_speaker

from aaitk.config.ema_layout import EmaLayout
from aaitk.data.directory import DataDir
from aaitk.data.ema import check_corpus
from aaitk.ema.quality.check import speaker_lag
from aaitk.ema.quality.findings import Kind
from aaitk.ema.reading import read_ema
from aaitk.io.interval import Interval


def columns(track, sensor):
    return [track.channels.index(f"{sensor}_{axis}") for axis in "xy"]


def delayed(track, samples):
    return replace(track, values=np.pad(track.values, ((samples, 0), (0, 0)), mode="edge")[:-samples])


@pytest.fixture
def check_changed(demo_corpus, tmp_path):
    """The report on one speaker, after `change(place, track)` has made each of their tracks anew."""

    def check(change):
        audio, tracks, _ = demo_speaker(demo_corpus, "medium")
        changed = {key: change(place, track) for place, (key, track) in enumerate(tracks.items())}
        return check_corpus(data_directory(tmp_path, audio, changed))

    return check


@pytest.mark.parametrize("speaker", ["small", "medium", "large"])
def test_the_demo_corpus_is_clean(demo_corpus, tmp_path, speaker, monkeypatch):
    lags = []

    def noting_the_lag(changes):
        lags.append(speaker_lag(changes))
        return lags[-1]

    monkeypatch.setattr("aaitk.ema.quality.check.speaker_lag", noting_the_lag)
    report = check_corpus(data_directory(tmp_path, *demo_speaker(demo_corpus, speaker)))
    assert report.findings == [] and report.masks() == {} and "nothing found" in report.summary()
    ((frames, clarity),) = lags
    assert abs(frames) <= 2 and clarity > 10


def test_each_planted_fault_is_found_and_nothing_else(demo_corpus, tmp_path):
    audio, tracks, phones = demo_speaker(demo_corpus, "medium")
    keys = list(audio)
    values = [track.values for track in tracks.values()]
    tip, lip = columns(tracks[keys[0]], "TT"), columns(tracks[keys[0]], "LL")
    values[0][50:80, tip] = np.nan
    values[1][50:53, lip] = 0
    values[2][40:80, tip] = values[2][40, tip] + 2
    values[3][70, tip[1]] += 7
    values[4][60:80, lip[0]] += 25
    values[5][:, tip] = np.nan
    values[6][:, lip] = values[6][0, lip]
    values[7][:, tip[0]] -= 15
    tracks[keys[8]] = replace(tracks[keys[8]], values=values[8][:-15])
    tracks[keys[9]] = delayed(tracks[keys[9]], 20)
    samples, rate = soundfile.read(audio[keys[10]])
    audio[keys[10]] = tmp_path / "clipped.wav"
    soundfile.write(audio[keys[10]], np.clip(3 * samples / np.abs(samples).max(), -1, 1), rate)
    phones[keys[11]].append(Interval(phones[keys[11]][-1].end, 9, "sil"))
    end = phones[keys[12]][-1].end
    phones[keys[12]] = [Interval(end - stop, end - start, label) for start, stop, label in reversed(phones[keys[12]])]

    data = data_directory(tmp_path / "data", audio, tracks, phones)
    report = check_corpus(data)
    assert {(keys.index(finding.subject), finding.kind, finding.sensor) for finding in report.findings} == {
        (0, Kind.DROPOUT, "TT"),
        (1, Kind.DROPOUT, "LL"),
        (2, Kind.DROPOUT, "TT"),
        (3, Kind.SPIKE, "TT"),
        (4, Kind.SPIKE, "LL"),
        (5, Kind.DEAD, "TT"),
        (6, Kind.DEAD, "LL"),
        (7, Kind.DISPLACED, "TT"),
        (8, Kind.LENGTH, ""),
        (9, Kind.LAG, ""),
        (10, Kind.CLIPPING, ""),
        (11, Kind.LABELS, ""),
        (12, Kind.LABELS, ""),
    }
    masked = DataDir({**data.tables, "utt2masked": report.masks()}).masked
    assert [place for place, key in enumerate(keys) if masked(key)] == [1, 2, 3, 4, 6, 7, 9]
    assert masked(keys[3]) == [Interval(0.68, 0.73, "TT")]
    assert masked(keys[4]) == [Interval(0.58, 0.83, "LL")]
    assert masked(keys[7]) == [Interval(0, len(values[7]) / 100, "TT")]


def test_a_speakers_lag_is_measured(check_changed):
    report = check_changed(lambda _, track: delayed(track, 12))
    assert [(finding.kind, finding.subject) for finding in report.findings] == [(Kind.LAG, "medium")]
    assert report.findings[0].detail.partition(":")[0] in [f"the EMA is about {ms} ms late" for ms in (110, 120, 130)]


def test_a_reattached_coil_is_located_and_not_masked(check_changed):
    def reattach(place, track):
        track.values[:, columns(track, "UL")[0]] += 5 * (place >= 14)
        return track

    report = check_changed(reattach)
    (finding,) = report.findings
    assert (finding.kind, finding.sensor) == (Kind.STEP, "UL") and "5 mm, mostly forward" in finding.detail
    assert report.centres["medium"]["UL"][14, 0] - report.centres["medium"]["UL"][13, 0] > 3 and not report.masks()


@pytest.mark.parametrize(
    ("x", "y", "remedy"), [(0.1, 0.1, "unit"), (10, 10, "unit"), (-1, 1, "forward axis"), (1, -1, "up axis")]
)
def test_wrong_units_and_axes(check_changed, x, y, remedy):
    report = check_changed(lambda _, track: replace(track, values=track.values * np.float32([x, y] * 6)))
    (finding,) = report.of_kind(Kind.GEOMETRY)
    assert finding.subject == "medium" and remedy in finding.detail and report.ruinous() == [finding]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [0, 1, 3])
def test_tiny_tracks(check_changed, samples):
    report = check_changed(lambda _, track: replace(track, values=track.values[:samples]))
    assert len(report.of_kind(Kind.LENGTH)) == len(report.durations["medium"])


def test_the_known_faults_of_stem_e2va(real_data, tmp_path):
    layout = EmaLayout(sensors={"UL": 1, "LL": 2, "TD": 5, "TB": 6, "TT": 7}, rate=250, unit="mm", forward="x", up="z")
    paths = {f"{path.stem[:-4]}-{path.stem}": path for path in (real_data / "stem_e2va/matfiles").glob("*.mat")}
    audio = {key: real_data / "stem_e2va/wavfiles" / f"{path.stem}.wav" for key, path in paths.items()}
    report = check_corpus(data_directory(tmp_path, audio, {key: read_ema(path, layout) for key, path in paths.items()}))

    loose = {f"JJWM-JJWMMS{text}" for text in range(10, 17)} & set(paths) | {"CXYF-CXYFNE07"}
    displaced = report.of_kind(Kind.DISPLACED)
    assert {(finding.subject, finding.sensor) for finding in displaced} == {(name, "TD") for name in loose}
    assert not report.of_kind(Kind.STEP) and not report.of_kind(Kind.HEAD)
    assert [finding.subject for finding in report.of_kind(Kind.LAG)] == ["JJWM-JJWMIJ12"]
    assert set(report.masks()) == {finding.subject for finding in displaced}
    assert [(f.subject, f.detail) for f in report.of_kind(Kind.LENGTH)] == [
        ("JJWM-JJWMIJ12", "112 ms more audio than EMA")
    ]
    assert 1 / 8 < len(report.of_kind(Kind.CLIPPING)) / len(paths) < 1 / 4
    assert not report.of_kind(Kind.GEOMETRY) and len(report.summary().splitlines()) < 25


def test_test_texts_have_no_say_in_what_is_masked_in_training(demo_corpus, tmp_path):
    audio, tracks, _ = demo_speaker(demo_corpus, "medium")
    keys = list(tracks)
    for key in keys[9:]:  # most of the speaker's utterances
        tracks[key].values[:, columns(tracks[key], "TD")] += 20
    data = data_directory(tmp_path, audio, tracks)
    data.tables["utt2text_set"] = {key: "train" if key in keys[:9] else "test" for key in keys}
    assert list(check_corpus(data).masks()) == keys[9:]

"""Palates and constrictions, against closed forms and real traces."""

import numpy as np
import pytest
from scipy.io import savemat

from aaitk.ema.palate import FROM_TONGUE, Palate, palate_from_tongue, read_palate, with_constrictions
from aaitk.ema.reader import EmaReader
from aaitk.ema.reading import read_ema
from aaitk.errors import AaitkError
from aaitk.io.trajectory_files import write_csv
from aaitk.trajectories import Trajectories

CENTRE, RADIUS = np.array([-35, -25]), 40


def on_circle(degrees, radius=RADIUS):
    """The palate of these tests is an arc from 45 to 115 degrees."""
    angles = np.radians(degrees)
    return CENTRE + np.asarray(radius)[..., None] * np.column_stack([np.cos(angles), np.sin(angles)])


ARC = on_circle(np.linspace(45, 115, 71))


def tip(points):
    return Trajectories(points.astype(np.float32), ("TT_x", "TT_y"), 100)


def speech(count=5000):
    rng = np.random.default_rng(0)
    return tip(on_circle(rng.uniform(50, 110, count), RADIUS - rng.uniform(0, 15, count)))


def assert_is_the_arc(palate, within):
    probe = with_constrictions(tip(on_circle(np.linspace(60, 100, 30), RADIUS - 5)), palate)
    assert probe["TTCD"] == pytest.approx(5, abs=within)
    assert probe["TTCP"][-1] > probe["TTCP"][0] + 20


def test_degree_and_place_under_an_arc():
    rng = np.random.default_rng(1)
    degrees, depths = rng.uniform(60, 105, 20_000), rng.uniform(-2, 10, 20_000)
    track = tip(on_circle(degrees, RADIUS - depths))
    track.values[7] = np.nan
    found = with_constrictions(track, Palate(ARC, "arc"))
    depths[7] = degrees[7] = np.nan
    assert found.channels == ("TT_x", "TT_y", "TTCD", "TTCP") and set(found.units) == {"mm"}
    np.testing.assert_allclose(found["TTCD"], depths, atol=0.01)
    np.testing.assert_allclose(found["TTCP"], RADIUS * np.radians(degrees - 45), atol=0.1)


def test_beyond_its_ends_the_ends_are_nearest():
    found = with_constrictions(tip(np.array([ARC[0] + [4, 3], ARC[-1] - [3, 4]])), Palate(ARC, "arc"))
    assert found["TTCD"] == pytest.approx([5, 5], abs=1e-3)
    assert found["TTCP"] == pytest.approx([0, RADIUS * np.radians(70)], abs=0.01)


@pytest.mark.parametrize(
    ("points", "options"),
    [
        (ARC, {}),
        (ARC[::-1] * [-1000, 1000], {"delimiter": "\t"}),
        (ARC[:, ::-1] / 10, {"delimiter": ",", "header": "Y (cm),X (cm)", "comments": ""}),
        (np.random.default_rng(0).permutation(ARC), {"delimiter": ";", "header": "palate_x;palate_y"}),
        (np.column_stack([np.full(71, 50), -ARC[:, 0], ARC[:, 1]]), {}),
    ],
)
def test_the_tongue_settles_a_tables_unit_and_axes(tmp_path, points, options):
    np.savetxt(tmp_path / "palate.txt", points, **options)
    assert_is_the_arc(read_palate(tmp_path / "palate.txt", [speech()]), 0.05)


def test_a_matrix_that_fits_in_two_ways_needs_its_axes(tmp_path):
    savemat(tmp_path / "palate.mat", {"pal": np.column_stack([ARC[:, 0], ARC[:, 1] + 2, ARC[:, 1]])})
    with pytest.raises(AaitkError, match="more than one way"):
        read_palate(tmp_path / "palate.mat", [speech()])
    assert_is_the_arc(read_palate(tmp_path / "palate.mat", [speech()], EmaReader(forward="x", up="z")), 0.05)


def test_of_a_sweep_only_the_top_is_the_palate(tmp_path):
    there_and_back = [on_circle(np.linspace(45, 115, 500)), on_circle(np.linspace(105, 55, 500), RADIUS - 9)]
    drawn = np.vstack(there_and_back)
    drawn[200, 1] += 20
    write_csv(tmp_path / "a.csv", np.arange(1000) / 100, np.hstack([drawn, 0 * drawn]), ["P_x", "P_y", "UL_x", "UL_y"])
    assert_is_the_arc(read_palate(tmp_path / "a.csv", [speech()], sensor="p"), 0.1)
    with pytest.raises(AaitkError, match="which of P, UL traced"):
        read_palate(tmp_path / "a.csv", [speech()])


@pytest.mark.parametrize("points", [ARC + [0, 30], ARC - [0, 15], ARC + [200, 0], ARC[:1], ARC * np.nan])
def test_a_trace_from_another_frame_is_refused(tmp_path, points):
    np.savetxt(tmp_path / "palate.txt", points)
    with pytest.raises(AaitkError, match="does not lie over the tongue"):
        read_palate(tmp_path / "palate.txt", [speech()])


def test_the_tongues_envelope_stands_in_and_passes_over_spikes():
    track = speech(150_000)
    track.values[::5000, 1] += 30
    palate = palate_from_tongue([track, track])
    assert palate.source == FROM_TONGUE
    assert_is_the_arc(palate, 0.4)
    for useless in (tip(np.ones((50, 2))), Trajectories(ARC, ("UL_x", "UL_y"), 100)):
        with pytest.raises(AaitkError, match="give a trace"):
            palate_from_tongue([useless])


@pytest.mark.parametrize(
    ("recording", "trace"), [("mocha/fsew0_001.ema", "fsew0_pal.dat"), ("xrmb/jw11_tp005.txy", "jw11_pal.dat")]
)
def test_the_tip_comes_nearest_to_a_real_palate_in_alveolars(real_data, recording, trace):
    path = real_data / recording
    if path.suffix == ".txy":
        rows = np.loadtxt(path)[:, 5:7]
        track = Trajectories(np.where(rows == 1e6, np.nan, rows / 1000), ("TT_x", "TT_y"), 1e6 / 6866)
    else:
        track = read_ema(path)
    degree = with_constrictions(track, read_palate(path.with_name(trace), [track]))["TTCD"]
    middles = {True: [], False: []}
    for start, end, phone in map(str.split, path.with_suffix(".lab").read_text().splitlines()):
        middle = round((float(start) + float(end)) / 2 * track.rate)
        if phone not in ("sil", "breath") and middle < len(degree):
            middles[phone in ("s", "z")].append(degree[middle])
    assert max(middles[True]) < np.median(middles[False])
    assert 0 < min(middles[True]) < min(middles[False])


def test_the_envelope_keeps_a_steep_ridge_in_front():
    rng = np.random.default_rng(0)
    tongue = tip(on_circle(rng.uniform(15, 110, 50_000), RADIUS - rng.uniform(0, 15, 50_000)))
    found = with_constrictions(tip(on_circle([23], RADIUS - 1)), palate_from_tongue([tongue]))
    assert found["TTCD"] == pytest.approx(1, abs=0.5)

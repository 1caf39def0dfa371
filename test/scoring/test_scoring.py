import numpy as np
import pytest
from scipy import stats

from aaitk.ema.mouth import Mouth, moments
from aaitk.scoring.metrics import Protocol, calibration, score_channels, summarise
from aaitk.scoring.summary import how_seen

AVERAGE = Mouth(np.zeros(1), np.ones(1))


def drifting(count):
    """Utterance n lies at n mm, give or take one."""
    return {f"A-{n:03}": moments(np.array([[n - 1.0], [n + 1.0]])) for n in range(count)}


def test_metrics_agree_with_scipy_and_skip_gaps():
    predicted, measured = np.random.default_rng(0).normal(size=(2, 80, 1))
    measured[20:30] = np.nan
    known = np.isfinite(measured)
    scores = score_channels(predicted, measured)
    assert scores.pcc[0] == pytest.approx(stats.pearsonr(predicted[known], measured[known]).statistic)
    assert scores.rmse[0] == pytest.approx(np.linalg.norm((predicted - measured)[known]) / 70**0.5)


def test_a_constant_channel_scores_zero_and_an_unmeasured_one_not_at_all():
    scores = score_channels(np.ones((5, 2)), np.column_stack([np.arange(5.0), np.full(5, np.nan)]))
    np.testing.assert_array_equal(scores.pcc, [0, np.nan])


def test_the_summary_averages_utterances_and_keeps_tract_variables_apart():
    def halved(frames, size):
        measured = np.tile([[size, 100.0], [-size, -100.0]], (frames, 1))
        return score_channels(measured / 2, measured)

    summary = summarise({"a": halved(5, 2), "b": halved(500, 6)}, {"a": "A", "b": "B"}, ["TT_x", "LA"], ["TT_x"])
    assert (summary.rmse, summary.pcc, summary.rmse_sd) == pytest.approx((2, 1, 1))
    assert (summary.range_ratio, summary.peak_velocity_ratio) == pytest.approx((0.5, 0.5))
    assert (summary.by_speaker["B"].rmse, summary.by_channel["LA"].rmse) == pytest.approx((3, 50))


@pytest.mark.parametrize(("count", "enrolled"), [(9, 3), (100, 20)])
def test_strict_never_scores_what_an_unseen_speaker_enrolled_with(count, enrolled):
    own = drifting(count)
    protocol = Protocol.strict({"A": list(own)}, own, {}, AVERAGE, ["TT_x"])
    assert list(protocol.mouths) == list(own)[enrolled:]
    assert {mouth.mean[0] for mouth in protocol.mouths.values()} == {(enrolled - 1) / 2}


def test_strict_takes_nothing_from_the_scored_data_of_a_known_speaker():
    own = drifting(9)
    protocol = Protocol.strict({"A": list(own)}, own, {"A": Mouth(np.array([-5.0]), np.ones(1))}, AVERAGE, ["TT_x"])
    assert [mouth.mean[0] for mouth in protocol.mouths.values()] == [-5] * 9
    assert protocol.channels_in_mean(["TT_x", "LA", "TTCL"]) == ["TT_x"]


def test_paper_follows_drift_over_sixty_utterances():
    own = drifting(200)
    protocol = Protocol.paper({"A": list(own)}, own)
    assert (protocol.mouths["A-100"].mean[0], protocol.mouths["A-000"].mean[0]) == (99.5, 14.5)
    assert protocol.channels_in_mean(["TT_x", "TTCL"]) == ["TT_x", "TTCL"]


def test_nothing_is_called_unseen_that_may_not_be():
    tested = {"a"}, {"a", "c"}, {"c"}, {"c", ""}
    assert [how_seen(each, {"a", "b"}) for each in tested] == ["seen", "partly seen", "unseen", "unknown"]
    assert how_seen({"c"}, {"a", ""}) == how_seen({""}, {""}) == "unknown"


def test_calibration_finds_the_true_spread():
    ratios = np.random.default_rng(0).normal(size=(20000, 2)) * [0.5, 3]
    assert calibration(ratios) == pytest.approx((0.5, 3), rel=0.03)

"""What `compare` claims, on made-up scores whose true difference is known."""

import itertools
import re

import numpy as np
import pytest

from aaitk.errors import AaitkError
from aaitk.pipeline.comparison import Comparison, paired_difference
from aaitk.scoring.summary import Assessment, RecordingScore

TAKES = list(itertools.product(("anna", "ben", "cy"), ("one", "two"), range(7)))


@pytest.fixture
def scored(tmp_path, monkeypatch):
    """Writes a file as `aaitk score` does, for a model whose mean error is `rmse`."""
    monkeypatch.chdir(tmp_path)

    def write(name, rmse, seed=None, training="", text="{text}"):
        noise = np.random.default_rng(list(name.encode())).normal(0, 0.02, len(TAKES))
        rows = {
            (key := f"{talker}-{said}{take}"): RecordingScore(
                rmse=rmse + error, pcc=0.7, talker=talker, text=text.format(text=said, name=key)
            )
            for (talker, said, take), error in zip(TAKES, noise - noise.mean(), strict=True)
        }
        figures = {
            "rmse": rmse,
            "pcc": 0.7,
            "utterances": len(rows),
            "channels_in_mean": ["TT_x"],
            "by_recording": rows,
        }
        how = {"synthetic": True, "lowpass_hz": 10, "predicted": "", "measured": ""}
        scores = Assessment(**figures, **how, seed=seed, training=training)
        (tmp_path / name).write_text(scores.model_dump_json())
        return tmp_path.joinpath(name).relative_to(tmp_path)

    return write


def claims(*paths, pools=()):
    first, second = Comparison(paths, pools=pools).rows
    difference = second.minus(first, "rmse")
    assert (difference.p_value < 0.05) == (np.prod(difference.interval) > 0)
    return difference.p_value < 0.05


def test_two_seeds_given_as_two_systems_do_not_differ_but_a_better_system_does(scored):
    seeds = [scored(f"{n}.json", rmse) for n, rmse in enumerate(np.random.default_rng(0).normal(2.5, 0.04, 7))]
    assert sum(claims(*pair) for pair in itertools.combinations(seeds, 2)) <= 1
    assert claims(seeds[0], scored("better.json", 2.0))


@pytest.mark.parametrize(("spread", "is_claimed"), [(0.005, True), (0.1, False)])
def test_seeds_are_pooled_and_their_own_spread_decides(scored, spread, is_claimed):
    def runs(name, rmse, training):
        return [scored(f"{name}{n}.json", rmse + spread * (n - 2), n, training) for n in range(5)]

    assert claims(*runs("a", 2.5, "a"), *runs("b", 2.42, "b")) == is_claimed
    assert claims(*runs("a", 2.5, ""), *runs("b", 2.42, ""), pools=["a*", "b*"]) == is_claimed
    assert not claims(runs("a", 2.5, "a")[2], runs("b", 2.42, "b")[2])


def test_one_model_scored_twice_is_not_two_seeds(scored):
    assert len(Comparison([scored(name, 2.5, 0, "a") for name in ("a.json", "b.json")]).rows) == 2
    with pytest.raises(AaitkError, match="no row matches c"):
        Comparison([scored("a.json", 2.5)], pools=["c*"])


@pytest.mark.parametrize(("text", "said"), [("{text}", "and 2 texts"), ("", "are unknown"), ("{name}", "are unknown")])
def test_unknown_texts_are_not_counted(scored, text, said):
    note = Comparison([scored(name, 2.5, text=text) for name in ("a.json", "b.json")]).markdown({})
    assert said in note and set(re.findall(r"(\d+) texts", note)) <= {"2"}


def test_a_gain_for_one_speaker_or_one_text_is_doubted():
    speakers, texts = np.repeat(list("ABCD"), 50), np.tile(np.arange(50).astype(str), 4)
    noise = np.random.default_rng(0).normal(0, 0.1, 200)
    assert paired_difference(noise + 0.2, speakers, texts).interval == pytest.approx((0.2, 0.2), abs=0.04)
    assert paired_difference(noise + np.where(speakers == "A", 1.0, -0.05), speakers, texts).p_value > 0.05
    assert paired_difference(noise + np.tile([1.0, -0.05], 100), speakers, [""] * 200).p_value > 0.05

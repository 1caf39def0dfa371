"""The reader of SPIRE EMA, on a synthetic miniature whose true positions are known."""

import shutil

import miniatures
import numpy as np
import pytest
import torch

from aaitk.corpora import spire_ema
from aaitk.errors import AaitkError


def edit(folder, change):
    for path in folder.rglob("*.pt"):
        content = torch.load(path, weights_only=False)
        change(content)
        torch.save(content, path)


def assert_true_positions(utterance, sensors=miniatures.SENSORS):
    said = miniatures.clip(1)
    for sensor in sensors:
        columns = [utterance.ema.channels.index(f"{sensor}_{axis}") for axis in "xy"]
        np.testing.assert_allclose(utterance.ema.values[:, columns], said.at(sensor, 100)[5:-3] + 7, atol=1e-3)


@pytest.mark.parametrize(
    ("scale", "rear"), [((1, 1), ("TB", "TD")), ((-0.1, 0.1), ("TD", "TB")), ((-100, 100), ("TB", "TD"))]
)
def test_the_unit_the_direction_and_the_tongue_are_settled_from_the_files(tmp_path, scale, rear):
    (utterance,) = spire_ema.read(miniatures.spire_ema(tmp_path, [1], [1], scale, rear))
    assert_true_positions(utterance)
    assert (utterance.speaker, utterance.prompt, utterance.segment.start) == ("spk1", "timit_001", 0.05)
    heard, said = (
        [phone for phone in phones if phone.label != "sil"] for phones in (utterance.phones, miniatures.clip(1).phones)
    )
    assert [phone.label for phone in heard] == [phone.label for phone in said]
    np.testing.assert_allclose([phone.end + 0.05 for phone in heard], [phone.end for phone in said], atol=0.006)


@pytest.mark.parametrize("scale", [(3, 3), (1, -1)])
def test_what_makes_no_mouth_is_refused(tmp_path, scale):
    with pytest.raises(AaitkError, match="spk1: the sensors make no mouth"):
        list(spire_ema.read(miniatures.spire_ema(tmp_path, [1], [1], scale)))


def test_a_tongue_that_is_not_in_the_standardised_copy_is_refused(tmp_path):
    miniatures.spire_ema(tmp_path, [1], [1])
    edit(tmp_path, lambda content: np.random.default_rng(0).shuffle(content["ema_trimmed"][:, 14:]))
    with pytest.raises(AaitkError, match="standardised copy"):
        list(spire_ema.read(tmp_path))


def test_a_speaker_with_a_dead_coil_is_read_as_the_others_are(tmp_path):
    miniatures.spire_ema(tmp_path, [1, 2, 3], [1])
    edit(tmp_path / "processed" / "spk1", lambda content: content["ema_trimmed"][:, 16:].fill(np.nan))
    assert_true_positions(next(spire_ema.read(tmp_path)), ["TT", "TB", "LI"])


def test_what_is_missing_is_named(tmp_path):
    shutil.rmtree(miniatures.spire_ema(tmp_path, [1], [1]) / "audios")
    with pytest.raises(AaitkError, match=r"has no spk1/eng_m_0001\.wav .*audios\.zip"):
        list(spire_ema.read(tmp_path))
    edit(tmp_path, lambda content: content.pop("begin_end"))
    with pytest.raises(AaitkError, match=r"0001\.pt .*lacks 'begin_end'"):
        list(spire_ema.read(tmp_path))

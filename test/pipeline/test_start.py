"""Starting from a trained model."""

import json
import shutil

import numpy as np
import pytest
import soundfile
import torch
from recipe_runs import DEMO, TINY, InProcess
from tiny_models import tiny_model

from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.config.design import design_of
from aaitk.config.lookup import find_config, load_system
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.pipeline.examples import TrainingData
from aaitk.pipeline.leaks import named_leaks
from aaitk.pipeline.plan import Request
from aaitk.training.start import Start, find_start, started


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def design(conf, *assignments):
    return design_of(load_system(find_config(conf, []), DEMO, assignments))


def outputs(model, weights, speaker):
    network = model.untrained_network().eval()
    network.load_weights(weights)
    features = torch.randn(50, model.card.input_dim, generator=torch.Generator().manual_seed(0))
    phones = torch.full((50,), model.card.phones.index("a"))
    with torch.no_grad():
        return network({"features": features, "speakers": torch.tensor([speaker]), "phones": phones})


def one_network(model, member):
    return model.with_card(system=model.card.system.members()[member])


def started_from(start, model, member=0):
    return started(model.untrained_network().weights(), model.card, start.card, start.weights, member)


@pytest.mark.parametrize("member", [0, 1])
def test_channels_and_speakers_are_matched_by_name_and_members_by_type(member):
    start = tiny_model("ensemble")  # TT_x, TT_y, LA and TTCL of small and large
    alone = one_network(start, member)
    own = {
        name.replace(f"members.{member}", "members.0"): array
        for name, array in start.weights.items()
        if name.startswith(f"members.{member}")
    }
    new = alone.with_card(channels=("LA", "UL_x", "TT_x"), speakers=("large", "anna", "ben"))
    weights = started_from(start, new)
    for was, now in ((2, 1), (0, 2), (0, 0)):  # large; anna, who starts as an unknown talker; and such a talker
        before, after = outputs(alone, own, was), outputs(new, weights, now)
        for name in ("trajectories", "deviations"):
            np.testing.assert_allclose(after[name][:, [0, 2]], before[name][:, [2, 0]], atol=1e-5)


def test_a_mixture_keeps_each_channels_three_streams():
    start = tiny_model("mdn")
    new = start.with_card(channels=("LA", "TT_x"))
    before, after = outputs(start, start.weights, 0), outputs(new, started_from(start, new), 0)
    for name in ("means", "variances"):
        np.testing.assert_allclose(after[name], before[name][..., [2, 0, 6, 4, 10, 8]], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["mini", "general"])
def test_the_settings_that_a_refusal_gives_make_the_model_fit(name):
    with pytest.raises(AaitkError, match=f"{name} has another architecture") as refusal:
        find_start(name, design("blstm"))
    advice = [each.strip(" '") for each in str(refusal.value).split("--set")[1:]]
    assert find_start(name, design("blstm", *advice, "network.post_filter=false")).name == name


def test_auto_takes_no_weights_that_do_not_fit():
    assert find_start("auto", design("tcn512")) is None


def first_loss(folder):
    return json.loads((folder / "history.json").read_text())["epochs"][0]["valid_loss"]


def test_a_recipe_goes_on_from_a_model_whose_content_keys_the_work(work, tmp_path):
    work.stage(5)
    start = shutil.copyfile(work.exp / "tiny" / "model.safetensors", tmp_path / "start.safetensors")
    options = "--tag=on", f"--set=train.init={start}", "--set=targets.sensors=[LL,TT]", "--set=train.max_epochs=1"
    work.stage(5, *options)
    work.stage(5, *options, "--tag=anew", "--set=train.init=null")
    assert first_loss(work.exp / "tiny_on") < first_loss(work.exp / "tiny_anew") - 0.02
    assert work.stage(5, *options) == []

    model = TrainedModel.load(start)
    earlier = model.card.trained_on[0].model_copy(update={"corpus": "earlier"})
    model.with_card(trained_on=(earlier,)).save(start)
    assert work.stage(5, *options) == [("train", 1)]
    card = TrainedModel.load(work.exp / "tiny_on" / "model.safetensors").card
    assert [source.corpus for source in card.trained_on] == ["demo", "earlier"]
    assert "--set network.width=16" in work.failure("check", *options, "--set=network.width=8")

    assert main(["prepare", "demo", str(DEMO / "corpus"), str(work.work_dir / "data"), "--split", "loso"]) == 0
    model.save(start)
    assert "has learnt from large, whom" in work.failure(2, *options, "--split=loso")


def test_a_model_that_has_learnt_a_held_out_recording_is_refused(work, tmp_path, monkeypatch):
    work.stage(5, "--set=train.max_epochs=1", "--train-set=all", "--tag=all")
    monkeypatch.setenv("HOME", str(work.exp))
    assert "whose text" in work.failure(2, "--set=train.init=~/tiny_all/model.safetensors")

    adapted, test = tmp_path / "adapted.safetensors", work.work_dir / "data" / "test"
    assert main(["adapt", "mini", str(test), "--speaker", "small", "--out", str(adapted)]) == 0
    assert "has learnt from small-" in work.failure(2, "--conf=streaming", f"--set=train.init={adapted}")


def test_a_model_that_was_adapted_to_a_test_speaker_under_another_name_is_refused(work, tmp_path):
    for number in (3, 13):  # validation texts, which no set of this speaker's fold has
        soundfile.write(
            tmp_path / f"x{number}.wav", read_audio(DEMO / f"corpus/large/large_{number:03}.flac") / 2, 16000
        )
        shutil.copy(DEMO / f"corpus/large/large_{number:03}.csv", tmp_path / f"x{number}.csv")
    assert main(["adapt", "mini", str(tmp_path), "--speaker=anna", "--out", str(tmp_path / "a.safetensors")]) == 0
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(work.work_dir / "data"), "--split", "loso"]) == 0
    options = "--conf=streaming", f"--set=train.init={tmp_path / 'a.safetensors'}", "--split=loso"
    assert "has learnt from the recording large-large_003" in work.failure(2, *options)


@pytest.mark.parametrize(("known", "held_out"), [("f1", "usc_f1"), ("usc_f1", "f1")])
def test_a_speaker_is_the_same_with_the_corpus_before_the_name(known, held_out):
    def data(speaker):
        return DataDir({"utt2spk": {"take": speaker}, "spk2corpus": {speaker: "usc en real unknown"}})

    card = tiny_model("mdn").card
    source = card.trained_on[0].model_copy(update={"corpus": "usc", "speakers": (known,)})
    card = card.model_copy(update={"trained_on": (source,)})
    assert not list(named_leaks(card, data(held_out), data("m1")))
    assert next(named_leaks(card, data("m1"), data(held_out))).startswith(f"{held_out}, whom")


@pytest.mark.parametrize(("conf", "name"), [("light", "light_start"), ("streaming", "mini")])
def test_the_small_systems_fit_their_shipped_weights(conf, name):
    assert find_start("auto", design(conf)).name == name


def test_a_copy_that_rehearses_has_the_starts_output_for_an_unknown_talker(work, monkeypatch):
    start = tiny_model("ensemble")
    options = "augment=[{speed: 0.9}, {rehearse: true}]", "targets.sensors=[TT,TB]"
    work.stage(2, *(f"--set={each}" for each in options))
    (experiment,) = Request(DEMO, work.work_dir, str(TINY), options).experiments()
    channels = experiment.channels
    monkeypatch.setattr(type(experiment), "start_of", lambda *_: Start("ensemble", start, ""))
    examples = TrainingData(experiment, experiment.system).examples(
        "train", experiment.system.augment, torch.device("cpu")
    )
    measured, slower, rehearsed = (examples[len(examples) * third // 3 - 1] for third in (1, 2, 3))
    assert [each["speakers"].item() for each in (measured, slower, rehearsed)] == [3, 3, 0]
    expected = start.network({"features": torch.tensor(measured["features"]), "speakers": torch.tensor([0])})
    given = rehearsed["targets"]
    np.testing.assert_allclose(given[:, channels.index("TT_y")], expected["trajectories"][:, 1].detach(), atol=1e-4)
    assert np.isnan(given[:, channels.index("TB_x")]).all()

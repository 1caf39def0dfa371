import shutil

import numpy as np
import pytest
from recipe_runs import InProcess
from tiny_models import save_tiny_model, tiny_model

import aaitk
from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.data.directory import DataDir
from aaitk.ema.palate import palate_from_tongue, with_constrictions
from aaitk.ema.reading import read_ema
from aaitk.inference.model import TrainedModel
from aaitk.io.trajectory_files import read_csv, write_csv
from aaitk.pipeline.tuning import Tuner
from aaitk.training.trainer import Trainer


def adapt(*words):
    return main(["adapt", *map(str, words)])


def test_a_new_speaker_gets_their_own_millimetres(tmp_path_factory, tmp_path, capsys, demo_corpus):
    recipe = InProcess(tmp_path_factory, capsys)
    train = DataDir.load(recipe.work_dir / "data" / "train")
    train.subset(each for each in train.utterances if train.utt2spk[each] != "large").save(train.path, overwrite=True)
    recipe.stage(5, "--conf=light", "--tag=t", "--set=network.width=16", "--set=augment=[]", "--set=train.max_epochs=3")
    base, anna = recipe.exp / "light_t" / "model.safetensors", tmp_path / "anna"
    anna.mkdir()
    for sound in sorted(demo_corpus.glob("large/*.flac"))[:9]:
        times, values, channels = read_csv(sound.with_suffix(".csv"))
        kept = [column for column, name in enumerate(channels) if not name.startswith("LI")]
        shutil.copy(sound, anna)
        write_csv(anna / f"{sound.stem}.csv", times, values[:, kept] + 100, [channels[column] for column in kept])
    held_out = sound.name
    (anna / held_out).unlink()

    assert adapt(base, anna, "--out", tmp_path / "anna.safetensors") == 0
    before, after = TrainedModel.load(base), TrainedModel.load(tmp_path / "anna.safetensors")
    assert after.card.speakers == ("anna",) and not after.card.deviation_scales
    assert all(speed > 1 for _, speed in before.card.movement_factors["seen"].values())
    assert set(after.card.movement_factors) == {"seen"} and "LI_x" not in after.card.movement_factors["seen"]
    own, unadapted = after.invert(read_audio(sound), 16000, speaker="anna"), before.invert(read_audio(sound), 16000)
    truth = np.interp(own.times, times, values[:, channels.index("TB_y")] + 100)
    rescaled = after.mouth("anna").to_mm(before.mouth("average").to_z(unadapted.values))[:, own.channels.index("TB_y")]
    assert np.abs(own["TB_y"] - truth).mean() < np.abs(rescaled - truth).mean() < 10
    assert np.isnan(own["LI_x"]).all()
    scores, said = after.card.scores, capsys.readouterr().out
    assert scores["after"].rmse < scores["before"].rmse and f"after   RMSE {scores['after'].rmse:.2f} mm" in said

    assert main(["export", str(base), str(tmp_path / "base.onnx")]) == 0
    assert adapt(tmp_path / "base.onnx", anna, "--out", tmp_path / "new") == 1
    assert "exported model cannot be adapted" in capsys.readouterr().err

    (anna / "large_001.csv").unlink()
    for words, message in [
        ((anna, "--out", tmp_path / "new"), "has no large_001.csv or other EMA beside it"),
        ((train.path, "--out", tmp_path / "new"), "choose one with --speaker"),
        ((anna, "--out", tmp_path / "new.onnx"), "would not be an ONNX file"),
        ((train.path, "--speaker", "small", "--out", base), "is also an input"),
    ]:
        assert adapt(base, *words) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def speaker_folder(folder, demo_corpus, change):
    """Eight recordings, after `change(number, values)` has made the (samples, channels) EMA of each anew."""
    folder.mkdir()
    for number, sound in enumerate(sorted(demo_corpus.glob("large/*.flac"))[:8]):
        times, values, channels = read_csv(sound.with_suffix(".csv"))
        shutil.copy(sound, folder)
        values = np.c_[change(number, values), values[:, :2] * 0 + 50]
        write_csv(folder / f"{sound.stem}.csv", times, values, [*channels, "NOSE_x", "NOSE_y"])
    return folder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, values: values / 10, "check the unit"),
        (lambda _, values: values[:, [0, 1, 2, 3, 4, 5, 8, 9, 6, 7, 10, 11]], "UL is not above LL"),
        (lambda _, values: np.roll(values, 60, axis=0), "600 ms late"),
    ],
)
def test_ruined_ema_is_refused(tmp_path, capsys, demo_corpus, change, message):
    base = save_tiny_model(tmp_path)
    assert adapt(base, speaker_folder(tmp_path / "anna", demo_corpus, change), "--out", tmp_path / "new") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "anna" in line and message in line and not (tmp_path / "new").exists()


def test_constrictions_are_learnt_from_a_palate(tmp_path, demo_corpus):
    tiny_model().with_card(channels=("TT_x", "TT_y", "TTCD", "TBCD")).save(tmp_path / "base.safetensors")
    anna = speaker_folder(tmp_path / "anna", demo_corpus, lambda _, values: values)
    tracks = [read_ema(path) for path in anna.glob("*.csv")]
    palate = palate_from_tongue(tracks)
    np.savetxt(tmp_path / "palate.txt", palate.points)
    assert adapt(tmp_path / "base.safetensors", anna, "--palate", tmp_path / "palate.txt", "--out", tmp_path / "a") == 0
    predicted = TrainedModel.load(tmp_path / "a" / "model.safetensors").invert(
        next(anna.glob("*.flac")), speaker="anna"
    )
    measured = np.concatenate([with_constrictions(track, palate)["TTCD"] for track in tracks])
    assert predicted["TTCD"].mean() == pytest.approx(measured.mean(), abs=float(measured.std()))


def test_a_lost_coil_is_left_out(tmp_path, caplog, demo_corpus):
    def lose_the_tip(number, values):
        values[:, :2] += np.array([40, -50]) * (number > 2)
        return values

    base = save_tiny_model(tmp_path)
    anna = speaker_folder(tmp_path / "anna", demo_corpus, lose_the_tip)
    assert adapt(base, anna, "--out", tmp_path / "anna.safetensors") == 0
    model = TrainedModel.load(tmp_path / "anna.safetensors")
    sound = np.concatenate([read_csv(path)[1][:, 1] for path in sorted(anna.glob("*.csv"))[:3]])
    assert model.mouth("anna").mean[model.card.channels.index("TT_y")] == pytest.approx(sound.mean(), abs=0.5)
    assert "displaced coil" in caplog.text and "NOSE, and adapting adds no" in caplog.text
    assert "train_loss" in caplog.text and "valid_loss" not in caplog.text


def test_the_score_is_of_a_text_that_the_trial_has_not_learnt(tmp_path, demo_corpus, caplog, monkeypatch):
    anna = speaker_folder(tmp_path / "anna", demo_corpus, lambda _, values: values)
    for number, sound in enumerate(sorted(anna.glob("*.flac"))):
        sound.with_suffix(".txt").write_text(f"sentence {number % 4}")
    learnt, trained = [], Tuner.trained

    def watched(tuner, members, takes):
        learnt.append({each.name[-1] for each in takes})
        return trained(tuner, members, takes)

    monkeypatch.setattr(Tuner, "trained", watched)
    monkeypatch.setattr(Trainer, "_train_epoch", lambda *_: 0.0)
    model = aaitk.adapt(tiny_model("encoder"), anna, tmp_path / "anna.safetensors")
    assert learnt == [set("124568"), set("12345678")]
    assert model.card.scores["after"].conditions == "2 recordings held out in adapting; unseen texts"
    assert [each.type for each in model.card.system.networks] == ["tcn", "blstm", "blstm"]
    assert np.isfinite(model.invert(sound, speaker="anna")["TT_y"]).all()
    assert caplog.text.count("does not say whether it was measured") == 1

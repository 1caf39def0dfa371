"""Training, adapting and inverting hear a long utterance in the same windows."""

from unittest import mock

import numpy as np
import pytest
import soundfile
from recipe_runs import InProcess
from tiny_encoders import save_tiny_encoder
from tiny_models import recordings

from aaitk.audio.reading import read_audio
from aaitk.data.directory import DataDir
from aaitk.inference.model import TrainedModel
from aaitk.pipeline.tuning import Take, tuned
from aaitk.training.trainer import Trainer

QUICK = "features.vtln=false", "train.max_epochs=1", "network.width=8", "network.layers=1", "network.stride=2"


@pytest.fixture
def recipe(tmp_path_factory, capsys):
    """Three training utterances, the first of which lasts 12 s and has a pause. Its EMA ends early."""
    recipe = InProcess(tmp_path_factory, capsys)
    train = DataDir.load(recipe.work_dir / "data" / "train")
    speech = np.concatenate(list(map(read_audio, recordings("large", 12))))[: 11 * 16000]
    soundfile.write(recipe.work_dir / "long.wav", np.insert(speech, 60000, np.zeros(16000)), 16000)
    train.tables["wav.scp"][train.utterances[0]] = str(recipe.work_dir / "long.wav")
    train.subset(train.utterances[:3]).save(train.path, overwrite=True)
    save_tiny_encoder(recipe.work_dir / "encoder")
    return recipe


def examples_of(training):
    with mock.patch.object(Trainer, "fit", autospec=True, side_effect=Trainer.fit) as fit:
        training()
    return list(fit.call_args.args[1])


def train(recipe, *settings):
    encoder = f"encoder.name={recipe.work_dir / 'encoder'}", "encoder.layers=[1]"
    options = (f"--set={each}" for each in (*QUICK, *encoder, *settings))
    examples = examples_of(lambda: recipe.stage(5, "--tag=long", *options))
    return examples, TrainedModel.load(next(recipe.exp.glob("*_long/model.safetensors")))


def heard_by_invert(model, waveform):
    """The encoder's input, and its output at the frames that the network reads, for each window."""
    inputs, outputs = [], []

    def note(_module, given, output):
        inputs.append(given[0].numpy())
        outputs.append(output.numpy())

    model.runner.batch_frames = 0  # so that the windows come one by one, in order
    with model.runner.network.encoder.register_forward_hook(note):
        model.invert(waveform, 16000)
    return inputs, outputs


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_the_examples_are_the_windows_that_invert_hears(recipe, lora_rank):
    examples, model = train(recipe, f"encoder.lora_rank={lora_rank}")
    data = DataDir.load(recipe.work_dir / "data" / "train")
    waveform, track = data.audio(data.utterances[0]), data.ema(data.utterances[0])
    samples, features = heard_by_invert(model, waveform)
    assert len(features) >= 4 and len(examples) == len(features) + 2
    stride = model.card.system.network.stride
    for example, rows, encoded in zip(examples, samples, features, strict=False):
        given, expected = (example["features"], rows) if lora_rank else (example["features"][::stride], encoded)
        rounding = 0 if lora_rank else np.ptp(expected, axis=0) / 510  # to one byte a value
        assert (np.abs(given - expected) <= rounding + 1e-5).all()
        assert len(example["targets"]) == len(example["features"]) == len(rows)
    assert np.isfinite(examples[0]["targets"][:50]).all() and np.isnan(examples[len(features) - 1]["targets"]).all()

    with mock.patch.object(Trainer, "_train_epoch", return_value=0.0):
        adapting = examples_of(lambda: tuned(model, "anna", [Take("long", waveform, track)], model.card.trained_on[0]))
    for example, expected in zip(adapting[: len(features)], features, strict=True):
        np.testing.assert_allclose(example["features"][::stride], expected, atol=1e-5)


def test_a_recipe_leaves_a_pinned_encoder_out_on_request(recipe, hub):
    files = {path.name: path.read_bytes() for path in (recipe.work_dir / "encoder").iterdir()}
    commit = hub.put("lab/whisper", files)
    hub.put("lab/whisper", {"model.safetensors": "newer weights"})
    pinned = "encoder.name=lab/whisper", "encoder.layers=[1]", f"encoder.revision={commit}"
    options = [f"--set={each}" for each in (*QUICK, *pinned)]
    recipe.stage(0, *options)
    recipe.stage(5, *options, "--tag=inside")
    with mock.patch.object(Trainer, "fit", side_effect=AssertionError("it is trained already")):
        recipe.stage(5, *options, "--tag=named", "--set=encoder.by_reference=true")
    inside, named = (
        TrainedModel.load(next(recipe.exp.glob(f"*_{tag}/model.safetensors"))) for tag in ("inside", "named")
    )
    assert named.weights.keys() == {name for name in inside.weights if "encoder." not in name} != inside.weights.keys()
    waveform = read_audio(recordings("medium")[0])
    np.testing.assert_array_equal(named.invert(waveform, 16000).values, inside.invert(waveform, 16000).values)

import importlib
from math import prod
from pathlib import Path

import onnx

from aaitk.audio.reading import read_audio
from aaitk.inference.lookup import READY_FOLDER
from aaitk.inference.phone_network import NETWORK
from aaitk.io.table import read_table


def test_the_recipe_trains_a_network_of_the_size_that_ships(demo_corpus, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "egs" / "librispeech" / "local")
    recipe, texts = importlib.import_module("ready_aligner"), read_table(demo_corpus / "text")
    spoken = [(read_audio(file), texts[file.stem]) for file in sorted(demo_corpus.glob("large/*.flac"))[:3]]
    [first], [second] = recipe.by_hmm([spoken]), recipe.by_network([spoken], NETWORK)
    network = recipe.trained(recipe.FINAL, recipe.Copies(first, 2), recipe.Copies(second, 1), "cpu")
    shipped = [prod(weight.dims) for weight in onnx.load(READY_FOLDER / "aligner.onnx").graph.initializer]
    trained = [weight.numel() for weight in network.parameters()]
    assert sorted(size for size in shipped if size > 1000) == sorted(size for size in trained if size > 1000)

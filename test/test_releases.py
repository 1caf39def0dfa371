"""What the releases' docs showed can be imported, and what their code stored opens whole."""

import contextlib
import json
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import safetensors
from format_2.make import FILES, HERE, MODELS, contents, outputs, resumed_losses

import aaitk
from aaitk.__main__ import main

EXPECTED = np.load(HERE / "expected.npz")
IN_THE_DOCS = {
    "aaitk": "AaitkError Model Stream Trajectories __version__ load measure read_ema score",
    "aaitk.config.base": "Settings",
    "aaitk.config.ema_layout": "EmaLayout",
    "aaitk.config.features": "FeatureSettings",
    "aaitk.corpora.catalogue": "Download",
    "aaitk.corpora.files": "find",
    "aaitk.corpora.splits": "set_by_number",
    "aaitk.corpora.utterance": "Utterance cover cut",
    "aaitk.data.directory": "DataDir",
    "aaitk.data.entries": "CorpusInfo",
    "aaitk.ema.palate": "read_palate with_constrictions",
    "aaitk.ema.reading": "read_ema",
    "aaitk.errors": "AaitkError SomeFailed",
    "aaitk.features.front_end": "FrontEnd",
    "aaitk.features.mfcc": "mel_filters",
    "aaitk.features.spectrum": "centred_blocks frame_view power_spectra",
    "aaitk.inference.module": "InversionModule",
    "aaitk.inference.streaming": "Frames Stream",
    "aaitk.io.ark": "MatrixWriter load_matrix read_matrices",
    "aaitk.io.mview": "read_mview",
    "aaitk.launch.submit": "submit",
    "aaitk.measures.study": "Measures",
    "aaitk.nn.layout": "Chain Splice",
    "aaitk.nn.losses.joint": "joint_loss",
    "aaitk.report.figure": "write_figure",
    "aaitk.report.page": "write_page",
    "aaitk.report.scene": "Scene",
    "aaitk.report.video": "write_video",
    "aaitk.scoring.summary": "Assessment",
}


@pytest.mark.parametrize("module", IN_THE_DOCS)
def test_the_imports_in_the_released_docs_work(module):
    assert all(pkgutil.resolve_name(f"{module}:{name}") for name in IN_THE_DOCS[module].split())


@pytest.mark.parametrize("file", FILES)
def test_a_file_of_format_2_gives_the_numbers_that_it_gave(file):
    np.testing.assert_allclose(outputs(file), EXPECTED[file], atol=0.002)


def holds(found, stored):
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(found, stored, strict=True))
    return found == stored


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_format_2_keeps_all_that_it_said_of_itself(name):
    with safetensors.safe_open(HERE / f"{name}.safetensors", "numpy") as file:
        stored = json.loads(file.metadata()["aaitk"])["card"]
    assert holds(aaitk.load(HERE / f"{name}.safetensors").card.model_dump(mode="json"), stored)


def test_a_checkpoint_of_format_2_resumes_as_it_did(tmp_path, caplog):
    with caplog.at_level("INFO", "aaitk"):
        np.testing.assert_allclose(resumed_losses(tmp_path), EXPECTED["losses"], atol=1e-4)
    assert "Resuming at epoch 2" in caplog.text


@pytest.mark.parametrize("release", ["format_1", "format_2"])
def test_a_data_directory_of_each_release_reads_as_it_did(release):
    folder = Path(__file__).with_name(release) / "data"
    assert contents(folder) == json.loads((folder / "expected.json").read_text())
    with contextlib.chdir(folder):
        assert main(["data", "validate", "all"]) == 0
